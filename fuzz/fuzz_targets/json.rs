//! Our JSON decoder, and on through the reader and the ledger, with each input read as each signal.
#![no_main]

#[path = "../../tests/safety/decoders/fold.rs"]
mod fold;

use spawnmeter::otlp::{Encoding, Signal};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for signal in Signal::ALL {
        fold::assert_folds(signal, Encoding::Json, body);
    }
});
