//! `qlive data`: commands that make and show market data.

mod import;
mod postgres;
mod sync;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use clap::Subcommand;
use qlive_contracts::{Bar, Day, Money, Quote, Symbol};
use qlive_gateway::Clock;
use qlive_market::{
    day_bars, minute_bars, read_snapshots, synthetic,
    user_files::{daily_bars, parse_instrument},
};
use qlive_policies::{Library, ids};
use qlive_reports::{note, say};

#[derive(Subcommand)]
pub(super) enum Data {
    /// Make or update a data folder from Tushare, TDX or Tencent
    Sync(sync::Arguments),
    /// Turn files or database tables of daily bars and other columns into a data folder
    Import(import::Arguments),
    /// Print an instrument's daily bars as CSV, in CNY and shares
    Show {
        /// A data folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[arg(value_parser = parse_instrument)]
        instrument: Symbol,
    },
    /// Write the synthetic market as a Qlib data folder
    Synthetic {
        /// The same seed gives the same bytes; the default is the demo's
        #[arg(long, default_value_t = synthetic::DEMO_SEED)]
        seed: u64,
        /// A new folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Build bars from recorded snapshots, and print them as CSV
    Bars {
        /// A CSV file of snapshots
        file: PathBuf,
        /// Minute bars, stamped with their end, in place of daily ones
        #[arg(long)]
        minutes: bool,
    },
}

impl Data {
    pub(super) fn run(self, clock: Clock) -> Result<()> {
        match self {
            Self::Sync(arguments) => arguments.run(clock),
            Self::Import(arguments) => arguments.run(),
            Self::Show { folder, instrument } => {
                let bars = daily_bars(&folder, instrument)?;
                say!("date,open,high,low,close,volume,amount");
                for bar in bars {
                    let cells = bar.values.map(|value| if value.is_nan() { String::new() } else { value.to_string() });
                    say!("{},{}", bar.day, cells.join(","));
                }
                Ok(())
            }
            Self::Synthetic { seed, out } => {
                synthetic::generate(seed).write(&out)?;
                say!("Wrote the synthetic market of seed {seed} to {}.", out.display());
                Ok(())
            }
            Self::Bars { file, minutes } => print_bars(read_snapshots(&file)?, minutes),
        }
    }
}

fn print_bars(quotes: Vec<Quote>, minutes: bool) -> Result<()> {
    let sessions = Library::built_in().market(ids::MARKET)?.sessions;
    let mut instrument_days: BTreeMap<(Day, Symbol), Vec<Quote>> = BTreeMap::new();
    for quote in quotes {
        instrument_days.entry((quote.at.day(), quote.symbol)).or_default().push(quote);
    }
    let print = |when: String, Bar { symbol, open, high, low, close, volume, amount_cents, .. }: Bar| {
        say!("{when},{symbol},{open},{high},{low},{close},{volume},{}", Money::new(amount_cents, 2));
    };
    say!("{},instrument,open,high,low,close,volume,amount", if minutes { "time" } else { "date" });
    for ((day, symbol), mut quotes) in instrument_days {
        quotes.sort_by_key(|quote| (quote.at, quote.volume));
        if minutes {
            for (end, bar) in minute_bars(&quotes, &sessions) {
                print(end.to_string(), bar);
            }
            continue;
        }
        let last = quotes.iter().reduce(|held, next| if next.follows(held) { next } else { held });
        let built = day_bars(day, last, &sessions);
        for bar in built.bars {
            print(day.to_string(), bar);
        }
        if !built.unfinished.is_empty() {
            note!("warning: {symbol} has no daily bar for {day}: its snapshots stop before the close");
        }
    }
    Ok(())
}
