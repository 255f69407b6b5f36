//! Three replicas on one PostgreSQL, all on this machine.

use std::rc::Rc;
use std::time::{Duration, Instant};

use spawnmeter::simulation::Setup;

use crate::Run;
use crate::cluster::Cluster;
use crate::figures::{figure, percentile};
use crate::link::{BUSY, Connections, Link, PROTOBUF, Parcel};
use crate::process::reaped_cpu_seconds;
use crate::support::Collector;
use crate::traffic::{ANY_SIZE, cost, sessions, spread};

const REPLICAS: usize = 3;
/// Together they take 5,000 exports a second.
const GAP: Duration = Duration::from_micros(200 * REPLICAS as u64);

pub fn paced(run: &Run) {
    let count = run.scaled(3000);
    let sessions = sessions(run.fleet(count, &[Setup::EVENTS_AND_METRICS]), count, ANY_SIZE);
    let (cost, requests) = (cost(&sessions), sessions.iter().map(|session| session.requests()).sum::<u64>());
    let mut shares = [const { Vec::new() }; REPLICAS];
    spread(sessions)
        .for_each(|(client, message)| shares[client % REPLICAS].push(Parcel::new(client, PROTOBUF, &message)));
    let exports = shares.iter().map(Vec::len).sum::<usize>();

    let cluster = Cluster::start();
    let mut replicas = [(); REPLICAS].map(|()| {
        let mut replica = Collector::isolated(&[]);
        replica.wrapper.push(format!("SPAWNMETER_DATABASE_URL={}", cluster.url()));
        replica.resume();
        replica
    });
    let logged = || cluster.number("SELECT (pg_current_wal_lsn() - '0/0')::BIGINT");
    let (log_before, started) = (logged(), Instant::now());
    let mut waits: Vec<f64> = std::thread::scope(|scope| {
        let send = |(replica, share): (&Collector, Vec<Parcel>)| {
            // Long sessions make the shares unequal, and all should last as long.
            let (endpoint, gap) =
                (replica.otlp.parse().unwrap(), GAP * (exports / REPLICAS) as u32 / share.len() as u32);
            scope.spawn(move || Link::new(endpoint, Connections::Shared(BUSY)).send(&Rc::from(share), Some(gap)))
        };
        let senders: Vec<_> = replicas.iter().zip(shares).map(send).collect();
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });
    let (exports, seconds) = (exports as f64, started.elapsed().as_secs_f64());
    replicas.iter().for_each(|replica| replica.assert_counted(cost));
    figure("exports", exports, "", None);
    figure("exports a second", exports / seconds, "", None);
    figure("acknowledgement, median", percentile(&mut waits, 50), "ms", None);
    figure("acknowledgement, p99", percentile(&mut waits, 99), "ms", None);
    figure("write-ahead log an export", (logged() - log_before) as f64 / exports, "bytes", None);
    let used = replicas.each_mut().map(Collector::finish);
    let cpu_seconds = used.iter().map(|usage| usage.cpu_seconds).sum::<f64>() / REPLICAS as f64;
    figure("each replica: CPU an export of the fleet", cpu_seconds * 1e6 / exports, "µs", None);
    figure("each replica: peak memory", used.iter().map(|usage| usage.peak_mib).fold(0.0, f64::max), "MiB", None);
    let size = cluster.number("SELECT sum(pg_total_relation_size(relid))::BIGINT FROM pg_stat_user_tables");
    figure("tables and indexes, for each API request", size as f64 / requests as f64, "bytes", None);
    let before = reaped_cpu_seconds();
    cluster.stop();
    figure("database: CPU an export", (reaped_cpu_seconds() - before) * 1e6 / exports, "µs", None);
}
