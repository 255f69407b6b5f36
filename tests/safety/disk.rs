//! A disk that is full, or that does not answer.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use spawnmeter::otlp::Signal;

use crate::support::{COST, Collector, eventually};
use crate::tools::{Protocol, UNAVAILABLE, dollar, refusal};

fn assert_refuses_exports_but_answers_reads(collector: &Collector, spent: f64) {
    for protocol in [Protocol::Protobuf, Protocol::Json, Protocol::Grpc] {
        let reply = protocol.send(collector, &protocol.dollar(Signal::Logs, 0, &format!("{protocol:?}")), &[]);
        protocol.assert_refused(&reply, UNAVAILABLE, "could not be stored");
    }
    let ready = collector.get("/-/ready", &[]);
    assert_eq!((ready.status, &*ready.text()), (503, "not ready: the journal cannot be written\n"));
    assert_eq!(collector.get("/-/healthy", &[]).status, 200);
    assert_eq!(collector.sum_by("spawnmeter_store_healthy", "part")["journal"], 0.0);
    assert_eq!(collector.sum(COST), spent);
    assert_eq!(collector.session("s")["cost_usd"], spent);
    assert_eq!(collector.json("/api/v1/spend")["total_cost_usd"], spent);
    assert_eq!(collector.log().matches("the journal cannot be written").count(), 1, "{}", collector.log());
}

/// With no export to prompt it, since a load balancer sends none to a collector that is not ready.
fn assert_recovers(collector: &mut Collector, spent: f64) {
    eventually("readiness", 60, || (collector.get("/-/ready", &[]).status == 200).then_some(()));
    eventually("health", 60, || (collector.sum("spawnmeter_store_healthy") == 2.0).then_some(()));
    for protocol in Protocol::ALL {
        let retry = protocol.dollar(Signal::Logs, 0, &format!("{protocol:?}"));
        protocol.assert_accepted(&protocol.send(collector, &retry, &[]));
    }
    assert_eq!(collector.sum(COST), spent + 3.0);
    collector.kill();
    collector.resume();
    assert_eq!(collector.sum(COST), spent + 3.0);
}

fn hold_up_writes(collector: &Collector) -> rusqlite::Connection {
    let journal = rusqlite::Connection::open(collector.data_dir().join("journal.db")).unwrap();
    journal.execute_batch("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE").unwrap();
    journal
}

#[test]
fn a_write_that_hangs_is_refused_in_time_to_retry_and_counts_once() {
    let mut collector = Collector::start();
    collector.send([&dollar(Signal::Logs, 0, &[])]);
    let hold = hold_up_writes(&collector);
    assert_refuses_exports_but_answers_reads(&collector, 1.0);
    drop(hold);
    assert_recovers(&mut collector, 1.0);
}

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn under(collector: &Collector) -> Self {
        std::fs::create_dir(collector.data_dir()).unwrap();
        let mount =
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(collector.data_dir()).status();
        assert!(mount.unwrap().success());
        Self(collector.data_dir())
    }

    fn fill(&self) {
        let mut filler = std::fs::File::create(self.0.join("filler")).unwrap();
        assert_eq!(filler.write_all(&vec![1; 4 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    }

    fn free(&self) {
        std::fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).status().unwrap();
    }
}

/// Returns what was spent before the disk was full.
fn start_and_fill(collector: &mut Collector, disk: &SmallDisk) -> f64 {
    collector.resume();
    collector.send([&dollar(Signal::Logs, 0, &[])]);
    disk.fill();
    let refused = (1..1000).find(|&at| collector.post(&dollar(Signal::Logs, at, &[]), &[]).unwrap().status != 200);
    refused.expect("a full disk refuses an export") as f64
}

#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_full_disk_refuses_exports_answers_reads_and_recovers() {
    let mut collector = Collector::stopped(&[]);
    let disk = SmallDisk::under(&collector);
    let spent = start_and_fill(&mut collector, &disk);
    assert_refuses_exports_but_answers_reads(&collector, spent);
    disk.free();
    assert_recovers(&mut collector, spent);
}

#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn grpc_waits_for_a_disk_that_is_full_for_a_moment() {
    let mut collector = Collector::stopped(&[]);
    let disk = SmallDisk::under(&collector);
    let spent = start_and_fill(&mut collector, &disk);
    std::thread::scope(|threads| {
        let call = threads.spawn(|| collector.grpc(&dollar(Signal::Logs, 5000, &[]), &[]));
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert!(!call.is_finished());
        disk.free();
        assert_eq!(call.join().unwrap().status, 0);
    });
    assert_eq!(collector.sum(COST), spent + 1.0);
}

#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_restart_on_a_full_disk_loses_nothing() {
    let mut collector = Collector::stopped(&[]);
    let disk = SmallDisk::under(&collector);
    let spent = start_and_fill(&mut collector, &disk);
    assert!(collector.terminate().success());
    collector.resume();
    assert_eq!(collector.sum(COST), spent);
    disk.free();
    assert_recovers(&mut collector, spent);

    // After a clean stop the logs are empty, so there is no room at all. It either starts or says why not.
    assert!(collector.terminate().success());
    disk.fill();
    if collector.try_resume().is_err() {
        assert!(refusal(&mut collector).contains("full"), "{}", collector.log());
    }
    collector.kill();
    disk.free();
    collector.resume();
    assert_eq!(collector.sum(COST), spent + 3.0);
}
