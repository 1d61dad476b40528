//! `qlive data show`: describes a data folder, or prints one instrument's bars.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::Args;
use qlive_contracts::{BarLength, Symbol, bundle::Universe};
use qlive_market::{
    Provider,
    user_files::{MinuteSummary, daily_bars, minute_frequencies, parse_instrument, stored_minute_bars},
};
use qlive_reports::say;

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// A data folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print this instrument's bars [default: describe the folder]
    #[arg(value_parser = parse_instrument)]
    instrument: Option<Symbol>,
    /// The minute bars of this frequency, such as 15min [default: the daily bars, or else the finest]
    #[arg(long, value_name = "FREQ")]
    freq: Option<BarLength>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let folder = &self.folder;
        let frequencies = self.freq.map_or_else(|| minute_frequencies(folder), |frequency| vec![frequency]);
        let shows_daily = self.freq.is_none() && (frequencies.is_empty() || folder.join("calendars/day.txt").exists());
        match self.instrument {
            Some(symbol) if shows_daily => {
                print_rows("date", daily_bars(folder, symbol)?.into_iter().map(|bar| (bar.day, bar.values)));
            }
            Some(symbol) => {
                let rows = stored_minute_bars(folder, frequencies[0], symbol)?.into_iter().map(|bar| {
                    let [open, high, low, close] = bar.prices;
                    let amount = if bar.amount > 0.0 { (bar.amount * 100.0).round() / 100.0 } else { f64::NAN };
                    (bar.stamp, [open, high, low, close, bar.volume.round(), amount])
                });
                print_rows("time", rows);
            }
            None => {
                if shows_daily {
                    describe_daily(folder)?;
                }
                for frequency in frequencies {
                    say!("{}", MinuteSummary::survey(folder, frequency)?);
                }
            }
        }
        Ok(())
    }
}

fn print_rows(first_column: &str, rows: impl Iterator<Item = (impl Display, [f64; 6])>) {
    say!("{first_column},open,high,low,close,volume,amount");
    for (when, values) in rows {
        let cells = values.map(|value| if value.is_nan() { String::new() } else { value.to_string() });
        say!("{when},{}", cells.join(","));
    }
}

fn describe_daily(folder: &Path) -> Result<()> {
    let provider = Provider::open(folder)?;
    let instruments = provider.last_days(&Universe::Market("all".to_owned()))?.len();
    let days = provider.days();
    say!("Daily bars: {instruments} instruments on {} days, from {} to {}.", days.len(), days[0], provider.last_day());
    say!("Fields: ${}", Vec::from_iter(provider.field_names()).join(" $"));
    say!("Conventions: {}.", provider.conventions());
    Ok(())
}
