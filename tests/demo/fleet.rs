//! The generator against the real collector, and against a real client's recording.

use serde_json::Value;
use spawnmeter::claude_code::{self, Intake};
use spawnmeter::facts::{SECOND, usd};
use spawnmeter::otlp::{Encoding, Signal};
use spawnmeter::simulation::{Exporter, Fleet, Session, Setup, Shape, interleave};

use crate::support::{COST, Collector, EPOCH_MS, Export, assert_close};

fn sessions(seed: u64, count: u64) -> impl Iterator<Item = Session> {
    let fleet = Fleet { seed, users: 20, setups: Setup::MIXED };
    (0..count).map(move |number| fleet.session(number, EPOCH_MS + number as i64 * 700, Shape::Exactly(60)))
}

fn exports(sessions: impl Iterator<Item = Session>, encoding: Encoding) -> Vec<Export> {
    let is_json = encoding == Encoding::Json;
    let encoded = interleave(sessions).map(|(_, export)| export.message);
    encoded.map(|message| Export { signal: message.signal(), body: message.encode(encoding), is_json }).collect()
}

#[test]
fn the_collector_finds_the_true_spend_and_tree_of_every_kind_of_client() {
    let count = Setup::MIXED.len() as u64;
    let collector = Collector::start();
    collector.send(&exports(sessions(7, count), Encoding::Protobuf));
    assert_close(collector.sum(COST), usd(sessions(7, count).map(|session| session.cost()).sum::<u64>()));
    for (session, setup) in sessions(7, count).zip(Setup::MIXED) {
        let seen = collector.session(&session.id);
        assert_close(seen["cost_usd"].as_f64().unwrap(), usd(session.cost()));
        assert_eq!(seen["requests"].as_u64(), setup.events.then_some(60));
        assert_eq!(seen["spawned"].as_u64(), setup.events.then_some(session.subagents() as u64));
        if setup.traces || (setup.events && setup.version == Setup::EVENTS.version) {
            let agents = seen["agents"].as_array().unwrap();
            assert_eq!(agents.len(), session.subagents());
            assert!(agents.iter().all(|agent| agent["depth"] != Value::Null && agent["status"] != "running"), "{seen}");
        }
    }
}

fn read(signal: Signal, encoding: Encoding, body: &[u8]) -> claude_code::Export {
    let export = claude_code::read(&Intake::default(), i64::MAX / 2, signal, encoding, body).unwrap();
    assert_eq!(export.first_rejection, None);
    export
}

#[test]
fn json_says_what_protobuf_says() {
    for (_, export) in interleave(sessions(3, 10)) {
        let [protobuf, json] = [Encoding::Protobuf, Encoding::Json]
            .map(|encoding| read(export.message.signal(), encoding, &export.message.encode(encoding)));
        assert_eq!((json.entries, json.ignored), (protobuf.entries, protobuf.ignored));
    }
}

#[test]
fn a_seed_gives_one_fleet_in_order_of_time() {
    let bodies = |seed| exports(sessions(seed, 6), Encoding::Protobuf).into_iter().map(|export| export.body);
    assert!(bodies(1).eq(bodies(1)) && !bodies(1).eq(bodies(2)));
    assert!(interleave(sessions(1, 6)).map(|(_, export)| export.at).is_sorted());
}

#[test]
fn sessions_have_ten_to_ten_thousand_requests_and_average_a_hundred() {
    let fleet = Fleet { seed: 1, users: 100, setups: Setup::MIXED };
    let sizes: Vec<_> = (0..5000).map(|number| fleet.session(number, 0, Shape::UpTo(10_000)).requests()).collect();
    let (most, mean) = (*sizes.iter().max().unwrap(), sizes.iter().sum::<u64>() / 5000);
    assert_eq!(sizes.iter().min(), Some(&10));
    assert!((5000..=10_000).contains(&most) && (80..=120).contains(&mean), "most {most}, mean {mean}");
}

/// Bytes a record, and the share of records that the collector ignores.
fn profile(signal: Signal, bodies: impl Iterator<Item = Vec<u8>>) -> [f64; 2] {
    let (mut bytes, mut records, mut ignored) = (0, 0, 0);
    for body in bodies {
        let export = read(signal, Encoding::Protobuf, &body);
        (bytes, records, ignored) =
            (bytes + body.len(), records + export.accepted + export.ignored, ignored + export.ignored);
    }
    [bytes as f64 / records as f64, ignored as f64 / records as f64]
}

#[test]
fn records_are_as_large_and_as_often_ignored_as_a_real_clients() {
    const SETUP: Setup = Setup { metrics_interval: 5 * SECOND, ..Setup::ALL_SIGNALS };
    let recording = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/steady-2.1.358/otlp");
    for signal in Signal::ALL {
        let files = std::fs::read_dir(recording).unwrap().map(|file| file.unwrap().path());
        let files = files.filter(|file| file.to_string_lossy().ends_with(&format!("-{}.pb", signal.as_str())));
        let real = profile(signal, files.map(|file| std::fs::read(file).unwrap()));
        let session = Fleet { seed: 1, users: 1, setups: &[SETUP] }.session(0, EPOCH_MS, Shape::Exactly(300));
        let messages = Exporter::new(session).map(|export| export.message).filter(|message| message.signal() == signal);
        let simulated = profile(signal, messages.map(|message| message.encode(Encoding::Protobuf)));
        let is_alike = (simulated[0] / real[0] - 1.0).abs() < 0.1 && (simulated[1] - real[1]).abs() < 0.1;
        assert!(is_alike, "{signal:?}: simulated {simulated:?}, real {real:?}");
    }
}
