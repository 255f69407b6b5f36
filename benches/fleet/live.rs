//! What a collector holds: with nothing, and with a large fleet active.

use std::sync::OnceLock;
use std::time::Duration;

use spawnmeter::simulation::Session;

use crate::Run;
use crate::figures::{MIB, figure};
use crate::process::resident_mib;
use crate::support::Collector;
use crate::traffic::{ANY_SIZE, TERSE, cost, preload, sessions, spread};

pub fn idle(_: &Run) {
    let collector = Collector::fresh();
    collector.assert_counted(0);
    std::thread::sleep(Duration::from_secs(2));
    figure("memory, after a scrape", resident_mib(collector.pid()), "MiB", Some(20.0));
}

struct LargeFleet {
    sessions: f64,
    requests: f64,
    resident_mib: f64,
    peak_mib: f64,
    scrape_ms: f64,
    scrape_bytes: f64,
    disk_bytes: f64,
}

/// Three scenarios read it, so it is sent once.
fn large_fleet(run: &Run) -> &'static LargeFleet {
    static MEASURED: OnceLock<LargeFleet> = OnceLock::new();
    MEASURED.get_or_init(|| {
        let (count, users) = (run.scaled(10_000), run.scaled(5000));
        let sessions = sessions(run.fleet(users, TERSE), count, ANY_SIZE);
        let (cost, requests) = (cost(&sessions), sessions.iter().map(Session::requests).sum::<u64>());
        let mut collector = Collector::fresh();
        preload(&collector, spread(sessions).map(|(_, message)| message));
        collector.assert_counted(cost);
        assert_eq!(collector.sum("spawnmeter_active_sessions"), count as f64);
        assert_eq!(collector.sum_by("spawnmeter_user_cost_usd_total", "user").len() as u64, users);

        let (scrape_ms, scrape_bytes) = (collector.time("/metrics", 11), collector.get("/metrics", &[]).body.len());
        let (resident_mib, peak_mib) = (resident_mib(collector.pid()), collector.finish().peak_mib);
        let files = std::fs::read_dir(collector.data_dir()).unwrap();
        let disk_bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        collector.resume();
        collector.assert_counted(cost);
        LargeFleet {
            sessions: count as f64,
            requests: requests as f64,
            resident_mib,
            peak_mib,
            scrape_ms,
            scrape_bytes: scrape_bytes as f64,
            disk_bytes: disk_bytes as f64,
        }
    })
}

pub fn memory(run: &Run) {
    let fleet = large_fleet(run);
    figure("active sessions", fleet.sessions, "", None);
    figure("API requests a session", fleet.requests / fleet.sessions, "", None);
    figure("memory", fleet.resident_mib, "MiB", Some(200.0));
    figure("peak memory, to the last checkpoint", fleet.peak_mib, "MiB", None);
}

pub fn scrape(run: &Run) {
    let fleet = large_fleet(run);
    figure("size", fleet.scrape_bytes / MIB, "MiB", None);
    figure("scrape, median", fleet.scrape_ms, "ms", Some(50.0));
}

pub fn disk(run: &Run) {
    let fleet = large_fleet(run);
    figure("data folder, after a stop", fleet.disk_bytes / MIB, "MiB", None);
    figure("for each API request", fleet.disk_bytes / fleet.requests, "bytes", Some(250.0));
}
