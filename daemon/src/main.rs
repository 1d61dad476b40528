//! The `qlive` program.

mod cli;
mod demo;
mod dossier;
mod output;
mod proto;
mod record;
mod runtime;
mod simulator;
mod wire;

use std::{
    io::{Write, stderr},
    process::ExitCode,
};

use clap::Parser;
use qlive_contracts::BadInput;

fn main() -> ExitCode {
    match cli::run(cli::Arguments::parse()) {
        Ok(code) => code,
        Err(error) => {
            _ = writeln!(stderr(), "error: {}", output::printable(&error.to_string()));
            ExitCode::from(if error.is::<BadInput>() { 2 } else { 3 })
        }
    }
}
