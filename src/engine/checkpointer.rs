//! Stores the follower's checkpoints in order, and trims the journal behind them.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::Engine;
use crate::ledger::Checkpoint;

/// A replica that a stored checkpoint overtakes must reload everything, so the others are given time to get there.
const REPLICA_GRACE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(500);

pub fn run(engine: &Engine, checkpoints: &Receiver<(Instant, Arc<Checkpoint>)>) {
    let healthy = &engine.stats.checkpoints_healthy;
    for (taken, checkpoint) in checkpoints {
        if engine.store.is_shared() {
            std::thread::sleep(REPLICA_GRACE.saturating_sub(taken.elapsed()));
        }
        let started = Instant::now();
        while let Err(error) = engine.store.write_checkpoint(&checkpoint) {
            if healthy.get() == 1 {
                healthy.set(0);
                tracing::error!("a checkpoint cannot be written; the journal keeps everything meanwhile: {error}");
            }
            if engine.is_stopping() {
                return;
            }
            std::thread::sleep(RETRY);
        }
        engine.stats.checkpoint_seconds.observe(started.elapsed().as_secs_f64());
        if healthy.get() == 0 {
            healthy.set(1);
            tracing::info!("checkpoints can be written again");
        }
        // If it fails, the next one takes these commits too.
        if let Err(error) = engine.store.trim(checkpoint.seq) {
            tracing::warn!("the journal could not be trimmed: {error}");
        }
        engine.stored.send_modify(|stored| *stored = checkpoint.seq.max(*stored));
    }
}
