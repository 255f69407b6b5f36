//! A database that is late, down, silent, or replaced by its standby.

use serde_json::json;
use spawnmeter::engine::offline::catch_up;
use spawnmeter::facts::Entry;

use crate::cluster::{Cluster, url_at};
use crate::place::{replica, replicas, reports, store_at};
use crate::relays::{Fault, Network};
use crate::support::{COST, Collector, Export, eventually, request};

fn dollars(cost: f64) -> Export {
    request(cost, cost, json!({ "session.id": format!("spent-{cost}") }))
}

fn wait_for(collector: &Collector, path: &str, status: u16) {
    eventually(&format!("{status} from {path}"), 90, || (collector.get(path, &[]).status == status).then_some(()));
}

fn assert_out(collector: &Collector) {
    // With no traffic at all, it finds out by itself.
    wait_for(collector, "/-/ready", 503);
    let paths = ["/metrics", "/api/v1/sessions", "/-/healthy", "/metrics/replica"];
    assert_eq!(paths.map(|path| collector.get(path, &[]).status), [503, 503, 200, 200]);
    assert_eq!(collector.post(&dollars(64.0), &[]).unwrap().status, 503);
}

fn wait_until_healed(collector: &Collector) {
    ["/metrics", "/-/ready"].into_iter().for_each(|path| wait_for(collector, path, 200));
}

#[test]
#[ignore = "needs postgresql"]
fn a_late_database_is_waited_for_and_an_outage_heals() {
    let cluster = Cluster::stopped();
    let mut collector = replica(&cluster.url(), &[]);
    let log = collector.folder.path().join("log");
    std::thread::scope(|scope| {
        scope.spawn(|| collector.resume());
        eventually("it to wait", 60, || std::fs::read_to_string(&log).ok().filter(|log| log.contains("waiting")));
        cluster.resume();
    });
    collector.send([&dollars(1.0)]);
    cluster.crash();
    assert_out(&collector);
    cluster.resume();
    wait_until_healed(&collector);
    collector.send([&dollars(2.0)]);
    assert_eq!(collector.sum(COST), 3.0);
}

#[test]
#[ignore = "needs postgresql"]
fn no_setting_of_the_server_lets_an_export_be_acknowledged_before_its_standby_has_it() {
    let cluster = Cluster::stopped();
    cluster.configure("synchronous_commit = local");
    cluster.resume();
    let [collector] = replicas(&cluster.url(), &[]);
    collector.send([&dollars(1.0)]);
    cluster.configure("synchronous_commit = off\nsynchronous_standby_names = absent");
    cluster.sql("SELECT pg_reload_conf()");
    eventually("a refusal", 60, || (collector.post(&dollars(2.0), &[]).unwrap().status == 503).then_some(()));
}

#[test]
#[ignore = "needs postgresql"]
fn connections_that_were_closed_while_idle_fail_no_call() {
    let cluster = Cluster::start();
    let store = store_at(cluster.url());
    store.append(0, vec![1]).unwrap();
    cluster.stop();
    cluster.resume();
    assert_eq!((store.append(0, vec![2]).unwrap().seq, store.stored_seq().unwrap()), (2, 0));
}

#[test]
#[ignore = "needs postgresql"]
fn a_silent_database_gives_503_and_heals() {
    let cluster = Cluster::start();
    let network = Network::to(cluster.address);
    let [collector] = replicas(&url_at(network.address), &[]);
    collector.send([&dollars(1.0)]);
    *network.fault.lock() = Fault::Silence;
    assert_out(&collector);
    // What was sent meanwhile is never answered, so only giving up on those connections can heal it.
    *network.fault.lock() = Fault::None;
    wait_until_healed(&collector);
    eventually("an export to be taken", 60, || {
        (collector.post(&dollars(2.0), &[]).unwrap().status == 200).then_some(())
    });
    let sessions = collector.json("/api/v1/sessions?q=spent-&sort=cost_usd&order=asc&limit=2")["sessions"].clone();
    assert_eq!([&sessions[0]["cost_usd"], &sessions[1]["cost_usd"]], [1.0, 2.0]);
}

#[test]
#[ignore = "needs postgresql"]
fn an_append_whose_answer_is_lost_counts_once() {
    let cluster = Cluster::start();
    let network = Network::to(cluster.address);
    let [collector] = replicas(&url_at(network.address), &[]);
    *network.fault.lock() = Fault::LoseAnswerTo("spent-1");
    eventually("it to be taken", 60, || (collector.post(&dollars(1.0), &[]).unwrap().status == 200).then_some(()));
    wait_until_healed(&collector);
    assert_eq!(collector.sum(COST), 1.0);
    let own = collector.get("/metrics/replica", &[]).text();
    assert!(own.contains(r#"spawnmeter_records_total{reason="",result="repeated",signal="logs"} 1"#), "{own}");
}

#[test]
#[ignore = "needs postgresql"]
fn a_frozen_replica_loses_the_checkpoint_lock() {
    let cluster = Cluster::start();
    let network = Network::to(cluster.address);
    let (frozen, other) = (store_at(url_at(network.address)), store_at(cluster.url()));
    other.append(0, Entry::Checkpoint.encode()).unwrap();
    let locks = |granted: bool| {
        let count = format!("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted = {granted}");
        (cluster.number(&count) == 1).then_some(())
    };
    // It is kept waiting for the lock until it has been cut off.
    let mut holder = cluster.client();
    holder.batch_execute("SELECT pg_advisory_lock(hashtext('spawnmeter'), hashtext('public'))").unwrap();
    std::thread::spawn(move || catch_up(&frozen).is_ok());
    eventually("it to ask for the lock", 60, || locks(false));
    *network.fault.lock() = Fault::Silence;
    holder.batch_execute("SELECT pg_advisory_unlock_all()").unwrap();
    assert!(locks(true).is_some());

    catch_up(&other).unwrap();
    assert_eq!(other.stored_seq().unwrap(), 1);
}

/// Two replicas that know both servers, after one dollar has reached the standby.
fn with_standby() -> (Cluster, Cluster, [Collector; 2]) {
    let primary = Cluster::start();
    let standby = primary.standby();
    standby.resume();
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
    primary.sql("SELECT pg_reload_conf()");
    let synchronous = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'";
    eventually("the standby", 60, || (primary.number(synchronous) == 1).then_some(()));
    let replicas = replicas(&url_at(format!("{},{}", standby.address, primary.address)), &[]);
    replicas[0].send([&dollars(1.0)]);
    (primary, standby, replicas)
}

#[test]
#[ignore = "needs postgresql"]
fn a_failover_to_a_synchronous_standby_loses_nothing() {
    let (primary, standby, replicas) = with_standby();
    primary.crash();
    standby.promote();
    replicas.iter().for_each(wait_until_healed);
    replicas[1].send([&dollars(2.0)]);
    assert_eq!(replicas.each_ref().map(|replica| replica.sum(COST)), [3.0, 3.0]);
}

#[test]
#[ignore = "needs postgresql"]
fn after_a_failover_that_loses_commits_replicas_agree_and_counters_restart() {
    let (primary, standby, mut replicas) = with_standby();
    standby.stop();
    primary.sql("ALTER SYSTEM RESET synchronous_standby_names");
    primary.sql("SELECT pg_reload_conf()");
    // More commits than follow the failover, so that their numbers are all used again.
    (0..40).for_each(|_| replicas[0].send([&dollars(2.0)]));
    assert_eq!(replicas.each_ref().map(|replica| replica.sum(COST)), [3.0, 3.0]);
    primary.crash();
    standby.resume();
    standby.promote();
    replicas.iter().for_each(wait_until_healed);
    assert!(replicas[0].log().contains("has lost commits"), "{}", replicas[0].log());

    replicas[1].send([&dollars(4.0)]);
    assert_eq!(replicas.each_ref().map(|replica| replica.sum(COST)), [4.0, 4.0]);
    let before = reports(&replicas[0]);
    assert_eq!(before[0]["total_cost_usd"], 5.0);
    replicas[1].kill();
    replicas[1].resume();
    assert_eq!(reports(&replicas[1]), before);
}
