//! What a process has used, from `/proc`, and the collector as the benchmark runs it.

use std::time::{Duration, Instant};

use spawnmeter::facts::usd;

use crate::figures::percentile;
use crate::support::{COST, Collector};

/// `USER_HZ`, the unit of times in `/proc`.
const TICKS_A_SECOND: f64 = 100.0;
/// Places in `/proc/PID/stat`, counted from after the command's name. The system time follows each.
const OWN_TIME: usize = 11;
const REAPED_CHILDREN_TIME: usize = 13;

fn seconds(pid: u32, place: usize) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).expect("the process's entry in /proc");
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(place).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

pub fn cpu_seconds(pid: u32) -> f64 {
    seconds(pid, OWN_TIME)
}

/// Of the children that this process has waited for, and theirs.
pub fn reaped_cpu_seconds() -> f64 {
    seconds(std::process::id(), REAPED_CHILDREN_TIME)
}

fn status_mib(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

pub fn resident_mib(pid: u32) -> f64 {
    status_mib(pid, "VmRSS:").expect("a running process")
}

/// `None` once it has exited.
pub fn peak_mib(pid: u32) -> Option<f64> {
    status_mib(pid, "VmHWM:")
}

pub struct Usage {
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Collector {
    /// Not started yet. Its store is beside the build, since a sync costs nothing where `/tmp` is in memory, and it
    /// has no environment, which could name a real database.
    pub fn isolated(flags: &[&str]) -> Self {
        let mut collector = Self::stopped(flags);
        collector.folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        collector.wrapper = vec!["env".into(), "-i".into()];
        collector
    }

    pub fn fresh() -> Self {
        let mut collector = Self::isolated(&[]);
        collector.resume();
        collector
    }

    /// Stops it, and says what it used in its whole life, the last checkpoint included.
    pub fn finish(&mut self) -> Usage {
        let pid = self.pid();
        let (before, peak) = (reaped_cpu_seconds(), peak_mib(pid).expect("a running collector"));
        std::thread::scope(|scope| {
            let watch = move || {
                let readings = std::iter::from_fn(|| {
                    std::thread::sleep(Duration::from_millis(2));
                    peak_mib(pid)
                });
                readings.fold(peak, f64::max)
            };
            let watcher = scope.spawn(watch);
            assert!(self.terminate().success(), "{}", self.log());
            Usage { cpu_seconds: reaped_cpu_seconds() - before, peak_mib: watcher.join().unwrap() }
        })
    }

    #[track_caller]
    pub fn assert_counted(&self, nanodollars: u64) {
        assert_total(self.sum(COST), nanodollars);
    }

    /// The median of several requests, in milliseconds.
    pub fn time(&self, path: &str, requests: usize) -> f64 {
        let once = |_| {
            let started = Instant::now();
            let reply = self.get(path, &[]);
            assert_eq!(reply.status, 200, "{path}: {}", reply.text());
            started.elapsed().as_secs_f64() * 1e3
        };
        percentile(&mut (0..requests).map(once).collect::<Vec<_>>(), 50)
    }
}

/// The margin allows for adding floats, and is far less than any one request costs.
pub fn is_total(counted: f64, nanodollars: u64) -> bool {
    (counted - usd(nanodollars)).abs() < 1e-4
}

#[track_caller]
pub fn assert_total(counted: f64, nanodollars: u64) {
    assert!(is_total(counted, nanodollars), "counted ${counted}, but the fleet spent ${}", usd(nanodollars));
}
