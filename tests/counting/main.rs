//! The counting rules, through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod recordings;
