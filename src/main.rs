#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default, freed memory stays resident for seconds, which a relay's bursts add up in.
const RETURN_MEMORY_AFTER_MILLIS: std::ffi::c_long = 50;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, RETURN_MEMORY_AFTER_MILLIS);
    spawnmeter::cli::main()
}
