//! `qlive gateway simulate`: serves a simulated market and broker.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{ArgGroup, Args};
use qlive_config::LoopbackAddress;
use qlive_contracts::{BadInput, BarLength, Day, Money, bundle::Universe, parse_capital};
use qlive_gateway::{
    read_token,
    simulator::{Broker, ClockControl, Simulator},
};
use qlive_market::{INVENTED_INSIDE_BARS, SimulatedMarket, describe_simulation, read_snapshots, synthetic};
use qlive_policies::built_in_calendar;
use qlive_reports::say;
use qlive_runtime::web::listen;

use crate::{
    cli::options::{MinutesOption, VolumeUnitOption},
    rules::built_in_rules,
};

#[derive(Args)]
#[command(group(ArgGroup::new("source").args(["data", "snapshots"])))]
pub(crate) struct Simulate {
    /// A data folder, whose daily bars are expanded into quotes [default: the synthetic market]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    unit: VolumeUnitOption,
    #[command(flatten)]
    minutes: MinutesOption,
    /// Make quotes that add up to the data's own bars of this length, for an intraday strategy [default: the shortest, if
    /// the data has only minute bars]
    #[arg(long, value_name = "LENGTH", requires = "data")]
    freq: Option<BarLength>,
    /// CSV files of recorded snapshots
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "minutes")]
    snapshots: Vec<PathBuf>,
    /// The first day [default: the data's]
    #[arg(long, value_name = "D")]
    start: Option<Day>,
    /// The last day [default: the data's]
    #[arg(long, value_name = "D")]
    end: Option<Day>,
    /// The loopback address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7801")]
    listen: LoopbackAddress,
    /// A file with the token that a daemon must give
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Also be a broker, with this much in an account named `simulated`
    #[arg(long, value_name = "CNY", value_parser = parse_capital)]
    cash: Option<Money>,
    /// Milliseconds to wait after each step; 0 runs flat out
    #[arg(long, value_name = "MS", default_value_t = 250, value_parser = clap::value_parser!(u64).range(..=5000))]
    pause: u64,
}

impl Simulate {
    pub(super) fn run(self) -> Result<()> {
        let token = self.token_file.as_deref().map(read_token).transpose()?;
        let (market, description) = self.market()?;
        let (Some(&first), Some(&last_day)) = (market.days().first(), market.days().last()) else {
            return Err(BadInput::new("--snapshots", "no snapshot lies between --start and --end").into());
        };
        let listener = listen(self.listen.0)?;
        say!("Serving {first} to {last_day} on ws://{}", listener.local_addr()?);
        if let Some(description) = description {
            say!("{description}");
        }
        let broker = self.cash.map(|cash| Broker::new(&built_in_rules(built_in_calendar()), cash));
        let mut connection = Simulator { market, last_day, broker, token, pause: Duration::from_millis(self.pause) }
            .serve(&listener, |_| Ok(ClockControl::Advance))?;
        _ = connection.close(None);
        say!("Served the last day.");
        Ok(())
    }

    /// Returns the market, with what is invented in it.
    fn market(&self) -> Result<(SimulatedMarket, Option<String>)> {
        let rules = built_in_rules(built_in_calendar());
        if !self.snapshots.is_empty() {
            let mut quotes = Vec::new();
            for file in &self.snapshots {
                quotes.extend(read_snapshots(file)?);
            }
            quotes.retain(|quote| {
                self.start.is_none_or(|start| start <= quote.at.day())
                    && self.end.is_none_or(|end| quote.at.day() <= end)
            });
            return Ok((SimulatedMarket::from_snapshots(quotes, rules.market, &rules.as_of), None));
        }
        let scratch = tempfile::tempdir()?;
        if self.data.is_none() {
            synthetic::generate(synthetic::DEMO_SEED).write(scratch.path())?;
        }
        let provider = self.unit.open(self.data.as_deref().unwrap_or(scratch.path()))?;
        let start = self.start.unwrap_or(provider.days()[0]);
        let end = self.end.unwrap_or(provider.last_day());
        let only_minutes = provider.bar_lengths().first().copied().filter(|_| provider.is_merged_from_minutes());
        if let Some(length) = self.freq.or(only_minutes) {
            let root = self.minutes.minutes.clone().unwrap_or(provider.root().to_owned());
            let folder = provider.with_minute_folder(&root).minute_folder(length)?;
            let all = (&Universe::Market("all".to_owned()), &[][..]);
            let market = SimulatedMarket::from_minute_bars(&folder, all, (start, end), rules.market, &rules.as_of)?;
            return Ok((market, Some(INVENTED_INSIDE_BARS.to_owned())));
        }
        let provider = self.minutes.add_to(provider, start, end)?;
        let market = SimulatedMarket::from_daily_bars(&provider, start, end, rules.market, &rules.as_of)?;
        Ok((market, Some(describe_simulation(&provider))))
    }
}
