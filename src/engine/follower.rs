//! The one loop that applies the journal to the ledger.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::{Engine, Progress};
use crate::facts::Commit;
use crate::ledger::{Checkpoint, Ledger};
use crate::store::{Result, StoreError};

/// How soon it sees what another process has appended.
const POLL: Duration = Duration::from_millis(250);
/// It waits for the checkpointer rather than get further ahead than this, since what is not stored is in memory.
const LEAD_BYTES: usize = 96 << 20;

pub type Checkpoints = Sender<(Instant, Arc<Checkpoint>)>;

pub fn run(engine: &Engine, commits: &Receiver<Commit>, checkpoints: &Checkpoints) {
    let (mut has_recovered, mut last_fault) = (false, String::new());
    while !engine.is_stopping() {
        let followed = recover(engine, checkpoints).and_then(|()| {
            (has_recovered, last_fault) = (true, String::new());
            follow(engine, commits, checkpoints)
        });
        let Err(fault) = followed else { return };
        *engine.ledger.lock() = None;
        match &fault {
            StoreError::Damaged(_) if !has_recovered => {
                return drop(engine.progress.send_replace(Progress::Failed(fault.to_string())));
            }
            _ => drop(engine.progress.send_replace(Progress::Recovering)),
        }
        if matches!(fault, StoreError::Overtaken) {
            tracing::info!("{fault}; reloading from that checkpoint");
            continue;
        }
        if last_fault != fault.to_string() {
            last_fault = fault.to_string();
            tracing::error!("cannot follow the journal, and will keep trying: {fault}");
        }
        std::thread::sleep(2 * POLL);
    }
}

/// The ledger is shown only once it has reached the head, so that no read sees a counter lower than it has been.
fn recover(engine: &Engine, checkpoints: &Checkpoints) -> Result {
    let mut ledger = engine.store.recover()?;
    engine.store.replay(ledger.seq(), |commit| {
        apply(engine, &mut ledger, commit, checkpoints)?;
        wait_for_checkpointer(engine, |stored| backlog_after(&mut ledger, stored));
        Ok(())
    })?;
    ledger.take_tally();
    let seq = ledger.seq();
    *engine.ledger.lock() = Some(ledger);
    engine.progress.send_replace(Progress::At(seq));
    Ok(())
}

fn follow(engine: &Engine, commits: &Receiver<Commit>, checkpoints: &Checkpoints) -> Result {
    let locked = || parking_lot::MutexGuard::map(engine.ledger.lock(), |ledger| ledger.get_or_insert_default());
    let mut seq = locked().seq();
    while !engine.is_stopping() {
        let is_behind = engine.head.load(Relaxed) > seq;
        let next = match commits.recv_timeout(if is_behind { Duration::from_millis(1) } else { POLL }) {
            Ok(commit) if commit.seq <= seq => continue,
            Ok(commit) if commit.seq == seq + 1 => vec![commit],
            _ => match engine.store.commits_after(seq) {
                // The ledger is still whole, so there is nothing to reload once the store is back.
                Err(StoreError::Unavailable(_)) => {
                    std::thread::sleep(POLL);
                    continue;
                }
                commits => commits?,
            },
        };
        for commit in &next {
            let mut ledger = engine.ledger.lock();
            let applied = apply(engine, ledger.get_or_insert_default(), commit, checkpoints);
            // Under the same lock, so that no read sees a half-applied commit.
            applied.inspect_err(|_| *ledger = None)?;
            seq = commit.seq;
        }
        engine.stats.count(&locked().take_tally());
        engine
            .progress
            .send_if_modified(|progress| std::mem::replace(progress, Progress::At(seq)) != Progress::At(seq));
        wait_for_checkpointer(engine, |stored| backlog_after(&mut locked(), stored));
        engine.stats.resident_sessions.set(locked().residents().len() as i64);
    }
    Ok(())
}

fn apply(engine: &Engine, ledger: &mut Ledger, commit: &Commit, checkpoints: &Checkpoints) -> Result {
    if let Some(checkpoint) = engine.store.apply(ledger, commit)? {
        // The checkpointer outlives the follower.
        checkpoints.send((Instant::now(), checkpoint)).ok();
    }
    Ok(())
}

fn backlog_after(ledger: &mut Ledger, stored: u64) -> usize {
    if stored <= ledger.seq() {
        ledger.stored(stored);
    }
    ledger.backlog()
}

/// `backlog` is told the last stored checkpoint, and says how much journal is not covered by it.
fn wait_for_checkpointer(engine: &Engine, mut backlog: impl FnMut(u64) -> usize) {
    loop {
        let stored = *engine.stored.borrow();
        let bytes = backlog(stored);
        engine.stats.backlog_bytes.set(bytes as i64);
        // While checkpoints fail, reads must go on, and it is exports that are refused in the end.
        if bytes < LEAD_BYTES || engine.stats.checkpoints_healthy.get() == 0 || engine.is_stopping() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
