//! `qlive data`: commands that make and show market data.

pub(super) mod import;
mod postgres;
mod show;
mod sync;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use clap::Subcommand;
use qlive_contracts::{Bar, BarLength, Day, Money, Quote, Symbol};
use qlive_gateway::Clock;
use qlive_market::{LiveDay, day_bars, minute_bars, read_snapshots, synthetic};
use qlive_policies::{Library, ids};
use qlive_reports::{note, say};

const COLUMNS: &str = "instrument,open,high,low,close,volume,amount";

#[derive(Subcommand)]
pub(super) enum Data {
    /// Make or update a data folder from Tushare, TDX or Tencent
    Sync(sync::Arguments),
    /// Turn files or database tables of daily bars, minute bars and other columns into a data folder
    Import(import::Arguments),
    /// Describe a data folder, or print an instrument's bars as CSV, in CNY and shares
    Show(show::Arguments),
    /// Write the synthetic market as a Qlib data folder
    Synthetic {
        /// The same seed gives the same bytes; the default is the demo's
        #[arg(long, default_value_t = synthetic::DEMO_SEED)]
        seed: u64,
        /// Also write bars of this length, such as 15min, for the last 40 days
        #[arg(long, value_name = "LENGTH")]
        freq: Option<BarLength>,
        /// A new folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Print bars as CSV: those that recorded snapshots give, or those that the daemon has kept
    Bars {
        /// A CSV file of snapshots, or a day's file of a home's `minutes` folder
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
            Self::Show(arguments) => arguments.run(),
            Self::Synthetic { seed, freq, out } => {
                let daily = synthetic::generate(seed);
                let minutes = freq.map(|length| synthetic::minutes(&daily, seed, length, synthetic::DAYS_OF_MINUTES));
                daily.write_with(minutes.as_ref(), &out)?;
                say!("Wrote the synthetic market of seed {seed} to {}.", out.display());
                Ok(())
            }
            Self::Bars { file, .. } if file.extension().is_some_and(|extension| extension == "minutes") => {
                print_kept(&LiveDay::read(&file)?);
                Ok(())
            }
            Self::Bars { file, minutes } => print_bars(read_snapshots(&file)?, minutes),
        }
    }
}

fn print(when: String, Bar { symbol, open, high, low, close, volume, amount_cents, .. }: Bar) {
    say!("{when},{symbol},{open},{high},{low},{close},{volume},{}", Money::new(amount_cents, 2));
}

fn print_kept(day: &LiveDay) {
    say!("time,{COLUMNS}");
    for (end, bar) in day.symbols().into_iter().flat_map(|symbol| day.traded_minutes(symbol)) {
        print(end.to_string(), bar);
    }
}

fn print_bars(quotes: Vec<Quote>, minutes: bool) -> Result<()> {
    let sessions = Library::built_in().market(ids::MARKET)?.sessions;
    let mut instrument_days: BTreeMap<(Day, Symbol), Vec<Quote>> = BTreeMap::new();
    for quote in quotes {
        instrument_days.entry((quote.at.day(), quote.symbol)).or_default().push(quote);
    }
    say!("{},{COLUMNS}", if minutes { "time" } else { "date" });
    for ((day, symbol), mut quotes) in instrument_days {
        quotes.sort_by_key(|quote| (quote.at, quote.volume));
        if minutes {
            for (end, bar) in minute_bars(&quotes) {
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
