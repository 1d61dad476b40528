//! Making a home, and running a daemon or a simulated gateway.

use std::{
    path::{self, PathBuf},
    time::Duration,
};

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use qlive_config::{ClockSource, Home, LoopbackAddress, Setup};
use qlive_contracts::{BadInput, Day, Locate, Timestamp};
use qlive_market::{INVENTED_PATH, Provider, SimulatedMarket, read_snapshots, synthetic};
use qlive_policies::{Library, built_in_calendar, calendar_warning};

use super::{HomeOption, built_in_rules};
use crate::{
    output::{say, shell_word, warn},
    runtime::{Clock, Daemon, HomeLock, listen, read_token},
    simulator::{Pace, Simulator},
};

#[derive(Args)]
pub(super) struct Init {
    /// The data folder that strategies are scored from
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Follow the clock of `qlive gateway simulate`, not this machine's
    #[arg(long)]
    simulated: bool,
    #[command(flatten)]
    home: HomeOption,
}

impl Init {
    pub(super) fn run(self) -> Result<()> {
        let home = Home::at(&self.home.home);
        if home.exists() {
            return Err(
                BadInput::new(home.root().display(), "is a home already; edit its qlive.yaml to change it").into()
            );
        }
        let provider = self.data.as_deref().map(Provider::open).transpose()?;
        let history = self.data.as_ref().map(|data| path::absolute(data).at(data.display())).transpose()?;
        // A simulation over history trades that history's days, which may lie outside the built-in calendar.
        let calendar = provider.filter(|_| self.simulated).map(|provider| provider.calendar()).transpose()?;
        let clock = if self.simulated { ClockSource::Gateway } else { ClockSource::Host };
        home.create(&Setup { history, clock, calendar })?;
        say!("Made a home. Check {}, then: qlive run --home {}", home.config_path().display(), shell_word(home.root()));
        if !self.simulated {
            warn(calendar_warning(&home.calendar()?, Clock::HOST.now().day()));
        }
        Ok(())
    }
}

pub(super) fn run(home: &Home) -> Result<()> {
    let config = home.config()?;
    let token = config.gateway.token_file.as_deref().map(read_token).transpose()?;
    let clock = match config.gateway.clock {
        ClockSource::Host => Clock::HOST,
        ClockSource::Gateway => Clock::Gateway { start: Timestamp::default() },
    };
    let daemon = Daemon::start(home, HomeLock::acquire(home)?, &config, clock)?;
    daemon.renew_certificates()?;
    tracing::info!("serving gRPC on {}", daemon.address());
    daemon.connect_feed(config.gateway.url, token);
    daemon.run_until(std::future::pending())
}

#[derive(Subcommand)]
pub(super) enum Policies {
    /// Freeze the policy files that are new in the home
    Lock(HomeOption),
}

impl Policies {
    pub(super) fn run(self) -> Result<()> {
        let Self::Lock(home) = self;
        let locked = Library::lock_new(&home.open()?.policies())?;
        locked.iter().for_each(|policy| say!("Locked {} as {}.", policy.id, policy.hash));
        say!(
            "{}",
            if locked.is_empty() {
                "Every policy is locked already."
            } else {
                "A daemon sees them from its next start."
            }
        );
        Ok(())
    }
}

#[derive(Subcommand)]
pub(super) enum Gateway {
    /// Serve a simulated market to a home made with `qlive init --simulated`
    Simulate(Simulate),
}

#[derive(Args)]
#[command(group(ArgGroup::new("source").args(["data", "snapshots"])))]
pub(super) struct Simulate {
    /// A data folder, whose daily bars are expanded along an invented path [default: the synthetic market]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// CSV files of recorded snapshots
    #[arg(long, value_name = "FILE", num_args = 1..)]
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
    /// Milliseconds to wait after each step; 0 runs flat out
    #[arg(long, value_name = "MS", default_value_t = 250, value_parser = clap::value_parser!(u64).range(..=5000))]
    pause: u64,
}

impl Gateway {
    pub(super) fn run(self) -> Result<()> {
        let Self::Simulate(options) = self;
        let token = options.token_file.as_deref().map(read_token).transpose()?;
        let market = options.market()?;
        let (Some(&first), Some(&last_day)) = (market.days().first(), market.days().last()) else {
            return Err(BadInput::new("--snapshots", "no snapshot lies between --start and --end").into());
        };
        let listener = listen(options.listen)?;
        say!("Serving {first} to {last_day} on ws://{}", listener.local_addr()?);
        if options.snapshots.is_empty() {
            say!("{INVENTED_PATH}");
        }
        Simulator { market, last_day, token, pause: Duration::from_millis(options.pause) }
            .serve(&listener, |_| Ok(Pace::Go))?;
        say!("Served the last day.");
        Ok(())
    }
}

impl Simulate {
    fn market(&self) -> Result<SimulatedMarket> {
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
            return Ok(SimulatedMarket::from_snapshots(quotes, rules.market, &rules.as_of));
        }
        let scratch = tempfile::tempdir()?;
        if self.data.is_none() {
            synthetic::generate(synthetic::DEMO_SEED).write(scratch.path())?;
        }
        let provider = Provider::open(self.data.as_deref().unwrap_or(scratch.path()))?;
        let (start, end) = (self.start.unwrap_or(provider.days()[0]), self.end.unwrap_or(provider.last_day()));
        Ok(SimulatedMarket::from_daily_bars(&provider, start, end, rules.market, &rules.as_of)?)
    }
}
