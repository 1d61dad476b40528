//! The real daemon, in a process of its own and over sockets. Each work prints one JSON object for `benches/compare`.
//!
//! The daemon is this same program, run again with its clock moved into a trading day. Memory and processor time are
//! read from `/proc`, so these need Linux.

mod evening;
mod gateway;
mod intraday;
mod latency;
mod program;
mod public_feed;
mod running;
mod year;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use qlive_gateway::protocol::Encoding;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    work: Option<Work>,
    /// `cargo bench` passes it.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Work {
    Wire {
        #[arg(long)]
        spin: bool,
    },
    Burst {
        #[arg(long)]
        json: bool,
    },
    PublicFeed,
    Halt,
    Idle,
    Soak,
    Year,
    Restart {
        export: PathBuf,
        data: PathBuf,
    },
    /// `data` has the whole market's minutes.
    Intraday {
        export: PathBuf,
        data: PathBuf,
    },
    /// `data` has the whole market.
    Evening {
        export: PathBuf,
        data: PathBuf,
        #[arg(long)]
        revised: bool,
    },
}

fn main() -> Result<ExitCode> {
    if let Ok(offset_ms) = env::var(program::CLOCK_OFFSET) {
        return Ok(qlive::run(offset_ms.parse()?));
    }
    let result = match Arguments::parse().work.unwrap_or(Work::Wire { spin: false }) {
        Work::Wire { spin } => latency::wire(spin),
        Work::Burst { json } => latency::burst(if json { Encoding::Json } else { Encoding::Protobuf }),
        Work::PublicFeed => public_feed::replies(),
        Work::Halt => latency::halt(),
        Work::Idle => running::idle(),
        Work::Soak => running::soak(),
        Work::Year => year::unattended(),
        Work::Restart { export, data } => running::restart(&export, &data),
        Work::Intraday { export, data } => intraday::bars(&export, &data),
        Work::Evening { export, data, revised } => evening::plans(&export, &data, revised),
    };
    println!("{}", result?);
    Ok(ExitCode::SUCCESS)
}
