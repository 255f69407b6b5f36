//! Stores that released versions wrote. Their files never change: a new format adds a folder, and a migration.

use std::path::Path;

use crate::support::{COST, Collector, Recording, assert_close};

/// Sent in this order. The last is only in the journal, as after a crash.
const IN_FORMAT_1: [&str; 5] =
    ["review-2.1.247", "across-clear-2.1.358", "no-session-id-2.1.358", "searches-2.1.358", "failure-2.1.358"];

#[test]
fn a_store_of_format_1_opens_whole() {
    let mut collector = Collector::stopped(&["--retention", "36500d"]);
    std::fs::create_dir(collector.data_dir()).unwrap();
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ledger/format-1").read_dir().unwrap() {
        let file = file.unwrap();
        std::fs::write(collector.data_dir().join(file.file_name()), std::fs::read(file.path()).unwrap()).unwrap();
    }
    collector.resume();
    let recordings = IN_FORMAT_1.map(Recording::named);
    let live: f64 = recordings.iter().map(Recording::cost).sum();
    let imported = Recording::named("json-details-2.1.358");
    // Again after everything is sent a second time: the stored keys must still be the ones that records get.
    for _ in 0..2 {
        assert_close(collector.sum(COST), live);
        assert_close(
            collector.json("/api/v1/spend?group_by=user")["total_cost_usd"].as_f64().unwrap(),
            live + imported.cost(),
        );
        assert_close(collector.session(imported.session_ids()[0])["cost_usd"].as_f64().unwrap(), imported.cost());
        for recording in &recordings {
            recording.session_ids().into_iter().for_each(|id| recording.assert_rollup(&collector.session(id)));
            collector.send(&recording.exports);
        }
    }
}
