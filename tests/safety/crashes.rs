//! `kill -9` at seeded moments. `SAFETY_ROUNDS` and `SAFETY_SEED` ask for more rounds, and other ones.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::thread::{scope, sleep};
use std::time::Duration;

use fastrand::Rng;
use spawnmeter::facts::{Entry, now};
use spawnmeter::otlp::Signal;
use spawnmeter::store::{Location, Store};

use crate::support::{BINARY, COST, Collector, Export, parse_samples};
use crate::tools::{dollar, setting};

const RECORDS_IN_AN_EXPORT: usize = 4;

/// One client, with a team of its own, and its ledger of what was acknowledged.
struct Sender {
    team: String,
    signal: Signal,
    random: Rng,
    clock: u64,
    acknowledged: Vec<Export>,
    unanswered: Option<Export>,
}

impl Sender {
    fn record(&mut self) -> Export {
        self.clock += 1;
        let session = format!("{}-{}", self.team, self.random.u64(..20 + self.clock / 100));
        let agent = format!("a{session}-{}", self.random.u8(..4));
        let attributes = [("team.id", &*self.team), ("session.id", &session), ("agent_id", &agent)];
        dollar(self.signal, self.clock, &attributes)
    }

    fn send_until_it_dies(&mut self, collector: &Collector) {
        while self.unanswered.is_none() {
            let export = Export::merged(&[(); RECORDS_IN_AN_EXPORT].map(|()| self.record()));
            match collector.post(&export, &[]) {
                Ok(reply) if reply.status == 200 => self.acknowledged.push(export),
                _ => self.unanswered = Some(export),
            }
        }
    }

    /// What is counted beyond what was acknowledged.
    fn surplus(&self, totals: &BTreeMap<String, f64>) -> f64 {
        totals.get(&self.team).unwrap_or(&0.0) - (self.acknowledged.len() * RECORDS_IN_AN_EXPORT) as f64
    }
}

/// The last value of each counter series that outlives the process.
#[derive(Default)]
struct Counters(BTreeMap<String, f64>);

impl Counters {
    /// Returns whether the collector answered.
    fn assert_none_falls(&mut self, collector: &Collector) -> bool {
        let Ok(reply) = collector.call("GET", &format!("{}/metrics", collector.web_url()), &[], &[]) else {
            return false;
        };
        assert_eq!(reply.status, 200, "{}", reply.text());
        let samples = parse_samples(&reply.text()).into_iter();
        let kept = samples.filter(|sample| sample.name.ends_with("_total") && sample.labels.contains_key("team_id"));
        let new: BTreeMap<_, _> =
            kept.map(|found| (format!("{}{:?}", found.name, found.labels), found.value)).collect();
        for (series, old) in &self.0 {
            assert!(new.get(series).is_some_and(|new| new >= old), "{series} fell from {old} to {:?}", new.get(series));
        }
        self.0 = new;
        true
    }
}

fn with_store<T>(collector: &Collector, work: impl FnOnce(&Store) -> T) -> T {
    work(&Store::open(&Location::Folder(collector.data_dir()), None).unwrap())
}

#[test]
fn every_acknowledged_export_survives_kill_9() {
    let (rounds, mut random) = (setting("SAFETY_ROUNDS", 6), Rng::with_seed(setting("SAFETY_SEED", 1)));
    // So few that sessions keep leaving memory and coming back.
    let mut collector = Collector::with_flags(&["--max-live-sessions", "20"]);
    let sender = |number: usize| Sender {
        team: format!("t{number}"),
        signal: [Signal::Logs, Signal::Metrics][number % 2],
        random: random.fork(),
        clock: 0,
        acknowledged: Vec::new(),
        unanswered: None,
    };
    let (mut senders, mut counters): (Vec<_>, _) = ((0..4).map(sender).collect(), Counters::default());
    let (mut last_request, mut stored_unanswered) = (0, 0);
    for round in 0..rounds {
        scope(|threads| {
            for sender in &mut senders {
                threads.spawn(|| sender.send_until_it_dies(&collector));
            }
            threads.spawn(|| {
                while counters.assert_none_falls(&collector) {
                    sleep(Duration::from_millis(20));
                }
            });
            // Checkpoints are a minute apart unless the journal asks for one. The store is closed again before the
            // kill, or this process would spare the next one SQLite's own recovery.
            for _ in 0..random.u8(1..=3) {
                sleep(Duration::from_millis(random.u64(..120)));
                last_request =
                    with_store(&collector, |store| store.append(now(), Entry::Checkpoint.encode()).unwrap().seq);
            }
            sleep(Duration::from_micros(random.u64(..60_000)));
            crate::support::signal("KILL", collector.pid());
        });
        collector.kill();
        collector.resume();

        assert!(counters.assert_none_falls(&collector));
        let totals = collector.sum_by(COST, "team_id");
        for sender in &mut senders {
            let surplus = sender.surplus(&totals);
            assert!([0.0, RECORDS_IN_AN_EXPORT as f64].contains(&surplus), "round {round}: {surplus} too many");
            stored_unanswered += u32::from(surplus > 0.0);
            sender.acknowledged.extend(sender.unanswered.take());
            collector.send([sender.acknowledged.last(), random.choice(&sender.acknowledged)].into_iter().flatten());
        }
        let totals = collector.sum_by(COST, "team_id");
        assert!(senders.iter().all(|sender| sender.surplus(&totals) == 0.0), "round {round}: {totals:?}");
        assert_eq!(collector.json("/api/v1/spend")["total_cost_usd"], totals.values().sum::<f64>(), "round {round}");
    }
    crate::support::eventually("the last checkpoint", 60, || {
        (with_store(&collector, |store| store.stored_seq().unwrap()) >= last_request).then_some(())
    });
    let exports: usize = senders.iter().map(|sender| sender.acknowledged.len()).sum();
    println!("{rounds} rounds, {exports} exports, {stored_unanswered} of them stored but not answered");
}

#[test]
fn a_first_start_can_be_killed_at_any_moment() {
    let mut random = Rng::with_seed(setting("SAFETY_SEED", 1));
    for _ in 0..setting("SAFETY_ROUNDS", 20) {
        let mut collector = Collector::stopped(&[]);
        let mut command = Command::new(BINARY);
        command.args(["--otlp-listen", &collector.otlp, "--web-listen", &collector.web, "--data-dir"]);
        let mut first = command.arg(collector.data_dir()).stdout(Stdio::null()).spawn().unwrap();
        while !collector.data_dir().exists() && first.try_wait().unwrap().is_none() {
            sleep(Duration::from_micros(100));
        }
        sleep(Duration::from_micros(random.u64(..15_000)));
        first.kill().and_then(|()| first.wait()).unwrap();

        collector.resume();
        collector.send([&dollar(Signal::Logs, 0, &[])]);
        assert_eq!(collector.sum(COST), 1.0);
    }
}
