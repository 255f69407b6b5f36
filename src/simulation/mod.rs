//! A seeded, simulated fleet that speaks real OTLP, for the demo and the benchmark.
