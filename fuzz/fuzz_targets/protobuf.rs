//! Our protobuf decoder against `opentelemetry-proto`, with each input read as each signal.
#![no_main]

#[path = "../../tests/safety/decoders/fold.rs"]
mod fold;
#[path = "../../tests/safety/decoders/reference.rs"]
mod reference;

use spawnmeter::otlp::{Encoding, Signal};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for signal in Signal::ALL {
        reference::assert_agrees(signal, body);
        fold::assert_folds(signal, Encoding::Protobuf, body);
    }
});
