//! The `qlive` program: its commands, its demo, and the start-up that joins the other crates.
//!
//! - `cli` parses the command line. A command reads a home through `qlive-reports`, or calls a running daemon through
//!   the `Client` of `qlive-runtime`.
//! - `startup` starts the runtime together with the console.
//! - `demo` runs that same daemon against the simulator of `qlive-gateway`.
//!
//! It is a library only so that benchmarks can call [`run`], and nothing here is stable.

mod cli;
mod demo;
mod logging;
mod rules;
mod startup;

use std::{
    io::{Write, stderr},
    process::ExitCode,
    thread,
};

use anyhow::{Result, bail};
use qlive_contracts::BadInput;
use qlive_gateway::Clock;
use qlive_reports::{ReadError, output};
use qlive_store::JournalError;
use rayon::ThreadPoolBuilder;
use tracing::Level;

/// `clock_offset_ms` moves the daemon's clock, so that a benchmark can trade at any hour.
pub fn run(clock_offset_ms: i64) -> ExitCode {
    match run_and_print(Clock::Host { offset_ms: clock_offset_ms }) {
        Ok(code) => code,
        Err(error) => {
            let message = output::printable(&error.to_string());
            if logging::is_json() && tracing::enabled!(Level::ERROR) {
                tracing::error!("{message}");
            } else {
                _ = writeln!(stderr(), "error: {message}");
            }
            ExitCode::from(if is_bad_input(&error) { 2 } else { 3 })
        }
    }
}

fn run_and_print(clock: Clock) -> Result<ExitCode> {
    share_out_cores()?;
    let code = cli::run(clock)?;
    if let Some(error) = output::printing_failure() {
        bail!("the output could not be written: {error}");
    }
    Ok(code)
}

/// A command computes on every core, and its own thread is one of them. A daemon's own thread only waits, so its reviews
/// leave one core to quotes and orders. They need a second thread even where there is no second core.
fn share_out_cores() -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    Ok(ThreadPoolBuilder::new().num_threads(cores.max(2)).use_current_thread().build_global()?)
}

/// Returns whether a person must change something before another try can succeed.
fn is_bad_input(error: &anyhow::Error) -> bool {
    let (input, journal) = match error.downcast_ref::<ReadError>() {
        Some(ReadError::Input(input)) => (Some(input), None),
        Some(ReadError::Journal(journal)) => (None, Some(journal)),
        None => (error.downcast_ref::<BadInput>(), error.downcast_ref::<JournalError>()),
    };
    input.is_some_and(|input| !input.is_lack_of_space()) || journal.is_some_and(JournalError::is_bad_input)
}
