//! The `qlive` program. It is a library only so that benchmarks can run it, and nothing here is stable.

mod alerts;
mod assessment;
mod audit;
mod cli;
mod console;
mod demo;
mod directory;
mod dossier;
mod http;
mod output;
pub mod proto;
mod record;
mod review;
mod runtime;
mod scoring;
mod series;
mod setting;
mod simulator;
mod users;
mod why;
mod wire;
mod words;

use std::{
    io::{Write, stderr},
    process::ExitCode,
};

use clap::Parser;
use qlive_contracts::BadInput;

/// `clock_offset_ms` moves the daemon's clock, so that a benchmark can trade at any hour.
pub fn run(clock_offset_ms: i64) -> ExitCode {
    match cli::run(cli::Arguments::parse(), runtime::Clock::Host { offset_ms: clock_offset_ms }) {
        Ok(code) => code,
        Err(error) => {
            _ = writeln!(stderr(), "error: {}", output::printable(&error.to_string()));
            ExitCode::from(if error.is::<BadInput>() { 2 } else { 3 })
        }
    }
}
