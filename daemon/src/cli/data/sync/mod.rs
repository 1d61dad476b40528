//! `qlive data sync`: makes or updates a data folder from a history source.
//!
//! What has been fetched waits in a `cache` beside the folder, so a run that is cut off goes on from there. It then
//! goes through the same import as a user's own files. Minute bars follow the daily ones, which give their factors.

mod by_day;
mod by_instrument;
mod cache;
mod job;
mod lists;
mod minutes;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use qlive_config::{HistoryVendor, SourceUrl};
use qlive_contracts::{BadInput, BarLength, Day, Symbol};
use qlive_gateway::{
    Clock,
    sources::{BarClient, MinuteClient, SourceError, Tushare},
};
use qlive_market::user_files::parse_instrument;
use qlive_policies::{Library, ids};

use self::{job::Job, minutes::MinuteJob};
use crate::cli::options::vendor;

const DEFAULT_YEARS: i32 = 5;

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// Tushare needs your token in TUSHARE_TOKEN
    #[arg(long, value_parser = vendor::<HistoryVendor>())]
    source: HistoryVendor,
    /// A new folder, or one that `data sync` or `data import` has made
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The first day [default: where the folder ends, or else five years ago, and 90 days ago for minute bars]
    #[arg(long, value_name = "D")]
    start: Option<Day>,
    /// The last day [default: the latest that has closed]
    #[arg(long, value_name = "D")]
    end: Option<Day>,
    /// Also fetch minute bars: 1min, 5min, 15min, 30min or 60min
    #[arg(long, value_name = "FREQ")]
    freq: Option<BarLength>,
    /// Only these, separated by commas; Tushare's daily bars are always the whole market's [default: the folder's, or all]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = parse_instrument)]
    instruments: Vec<Symbol>,
    /// Another scheme, host and port for the source
    #[arg(long)]
    url: Option<SourceUrl>,
}

impl Arguments {
    pub(super) fn run(self, clock: Clock) -> Result<()> {
        let source = self.source;
        self.sync(clock).map_err(|error| match error.downcast_ref::<SourceError>() {
            Some(cause) if cause.needs_a_person() => BadInput::new(source, cause).into(),
            Some(cause) => anyhow!("{source} {cause}. Run the same command later, and it goes on from here"),
            None => error,
        })
    }

    fn sync(self, clock: Clock) -> Result<()> {
        let now = clock.now();
        let is_final = now >= Library::built_in().as_of(ids::AS_OF)?.bar_available_at(now.day());
        let last = now.day().plus(if is_final { 0 } else { -1 }).min(self.end.unwrap_or(Day::MAX));
        if self.start > Some(last) {
            return Err(BadInput::new("--start", format!("it is after the last day, {last}")).into());
        }
        let url = self.url.as_ref();
        let job = || Job::open(&self.out, self.source, (self.start, last.plus(-365 * DEFAULT_YEARS), last));
        match self.source {
            HistoryVendor::Tushare if !self.instruments.is_empty() && self.freq.is_none() => {
                Err(BadInput::new("--instruments", "Tushare gives the whole market at once, so leave this out").into())
            }
            HistoryVendor::Tushare => by_day::sync(&mut Tushare::new(url, None)?, job()?),
            HistoryVendor::Tdx => by_instrument::sync(&mut BarClient::tdx(url), job()?, &self.instruments),
            HistoryVendor::Tencent => by_instrument::sync(&mut BarClient::tencent(url)?, job()?, &self.instruments),
        }?;
        let Some(frequency) = self.freq else { return Ok(()) };
        let Self { source, start, .. } = self;
        let job = MinuteJob { out: &self.out, source, frequency, chosen: &self.instruments, start, last };
        minutes::sync(&mut MinuteClient::new(source, url, frequency)?, job)
    }
}
