//! qlive's side of the comparisons that run in one process. Each prints one JSON object; `benches/compare` reads them.

mod engine;
mod optimiser;
mod scoring;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};
use qlive_benches::{Market, write_copies};
use rayon::ThreadPoolBuilder;
use serde_json::json;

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
    Quotes {
        instances: usize,
        holdings: usize,
    },
    Decide,
    Replay,
    /// Also writes the last day's values to `out`.
    Factors {
        export: PathBuf,
        data: PathBuf,
        out: PathBuf,
    },
    /// Also writes the rows and their scores to `out`.
    Model {
        export: PathBuf,
        data: PathBuf,
        out: PathBuf,
    },
    /// Factors, keeping only the latest day's.
    Stream {
        export: PathBuf,
        data: PathBuf,
    },
    Optimiser {
        names: usize,
    },
    /// Writes a data folder of another size, and times nothing.
    Copy {
        data: PathBuf,
        instruments: usize,
        days: usize,
        out: PathBuf,
        #[arg(long, default_value_t = 0)]
        minute_days: usize,
    },
}

fn main() -> Result<()> {
    // The peers of these benchmarks run on one thread.
    ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let result = match Arguments::parse().work {
        Some(Work::Quotes { instances, holdings }) => engine::quotes(instances, holdings),
        Some(Work::Decide) | None => engine::decide(),
        Some(Work::Replay) => engine::replay(),
        Some(Work::Factors { export, data, out }) => scoring::factors(&export, &data, &out),
        Some(Work::Model { export, data, out }) => scoring::model(&export, &data, &out),
        Some(Work::Stream { export, data }) => scoring::stream(&export, &data),
        Some(Work::Optimiser { names }) => optimiser::rebalance(names),
        Some(Work::Copy { data, instruments, days, out, minute_days }) => {
            write_copies(&data, &Market::of(instruments), (days, minute_days), &out).map(|()| json!({}))
        }
    };
    println!("{}", result?);
    Ok(())
}
