//! Making a home, and running its daemon.

use std::path::{self, PathBuf};

use anyhow::Result;
use clap::Args;
use qlive_config::{ClockSource, HistoryVendor, Home, QuoteVendor, Setup};
use qlive_contracts::{BadInput, Locate, Timestamp};
use qlive_gateway::{Clock, protocol::Endpoint, sources::Failover};
use qlive_policies::calendar_warning;
use qlive_reports::{
    output::{shell_word, warn},
    say,
};
use qlive_runtime::{
    Daemon, EarlyStop, HomeLock, JournalAhead,
    ops::{LeaderLease, MonitoringServer},
};

use super::options::{HomeOption, VolumeUnitOption, vendor};
use crate::startup;

#[derive(Args)]
pub(super) struct Init {
    /// The data folder that strategies are scored from
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    unit: VolumeUnitOption,
    /// The minute bars of intraday strategies, if they are not in the data folder
    #[arg(long, value_name = "DIR", requires = "data")]
    minutes: Option<PathBuf>,
    /// Follow the clock of `qlive gateway simulate`, not this machine's
    #[arg(long)]
    simulated: bool,
    /// The broker's account that live instances trade
    #[arg(long, value_name = "ID", value_parser = account_id)]
    account: Option<String>,
    /// Take quotes from this public source, for paper trading with no gateway
    #[arg(long, value_name = "SOURCE", value_parser = vendor::<QuoteVendor>(), conflicts_with_all = ["simulated", "account"])]
    feed: Option<QuoteVendor>,
    /// Continue the data folder each evening from this source
    #[arg(long, value_name = "SOURCE", value_parser = vendor::<HistoryVendor>(), conflicts_with = "simulated")]
    history_source: Option<HistoryVendor>,
    #[command(flatten)]
    home: HomeOption,
}

fn account_id(text: &str) -> Result<String, &'static str> {
    let is_word = (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
    is_word.then(|| text.to_owned()).ok_or("an account is one word of printable ASCII")
}

impl Init {
    pub(super) fn run(self) -> Result<()> {
        let home = Home::at(&self.home.home);
        if home.exists() {
            return Err(
                BadInput::new(home.root().display(), "is a home already; edit its qlive.yaml to change it").into()
            );
        }
        let provider = self.data.as_deref().map(|data| self.unit.open(data)).transpose()?;
        let history = self.data.as_ref().map(|data| path::absolute(data).at(data.display())).transpose()?;
        // A simulation over history trades that history's days, which may lie outside the built-in calendar.
        let calendar = match provider {
            Some(provider) if self.simulated => Some(provider.calendar()?),
            _ => None,
        };
        let clock = if self.simulated { ClockSource::Gateway } else { ClockSource::Host };
        home.create(&Setup {
            history,
            history_volume_unit: self.unit.volume_unit,
            minute_folder: self
                .minutes
                .as_ref()
                .map(|folder| path::absolute(folder).at(folder.display()))
                .transpose()?,
            clock,
            account: self.account,
            calendar,
            feed: self.feed,
            history_source: self.history_source,
            ..Setup::default()
        })?;
        say!("Made a home. Check {}, then: qlive run --home {}", home.config_path().display(), shell_word(home.root()));
        if !self.simulated {
            warn(calendar_warning(&home.calendar()?, Clock::HOST.now().day()));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Run {
    /// Go back to this machine's time, after a wrong clock has carried the journal ahead of it
    #[arg(long)]
    reset_clock: bool,
    #[command(flatten)]
    home: HomeOption,
}

pub(super) fn run(options: &Run, host_clock: Clock) -> Result<()> {
    let home = &options.home.open()?;
    let ahead = if options.reset_clock { JournalAhead::Reset } else { JournalAhead::Wait };
    serve(home, HomeLock::acquire(home)?, host_clock, ahead, |_| Ok(()))
}

/// Runs a home's daemon until it is told to stop. `once_started` runs when it has its quotes and takes commands.
pub(super) fn serve(
    home: &Home,
    lock: HomeLock,
    host_clock: Clock,
    ahead: JournalAhead,
    once_started: impl FnOnce(&Daemon) -> Result<()>,
) -> Result<()> {
    let config = home.config()?;
    let gateway = &config.gateway;
    let vendors = config.feed.vendor().map(|vendor| Failover::new(vendor, config.feed.url.as_ref())).transpose()?;
    let read_endpoint = || Endpoint::read(&gateway.url, gateway.token_file.as_deref(), gateway.ca_file.as_deref());
    let endpoint = vendors.is_none().then(read_endpoint).transpose()?;
    let clock = match gateway.clock {
        ClockSource::Host => host_clock,
        ClockSource::Gateway => Clock::Gateway { start: Timestamp::default() },
    };
    let monitor = MonitoringServer::start(&config.monitoring)?;
    let early_stop = EarlyStop::watch()?;
    let lease = LeaderLease::take(home, lock, |can_take_over| monitor.stand_by(can_take_over))?;
    let stop = early_stop.disarm();
    let mut daemon = startup::start(lease, clock, endpoint.as_ref(), ahead)?;
    monitor.activate(&daemon.service());
    daemon.renew_certificates()?;
    tracing::info!("serving gRPC on {}", daemon.address());
    tracing::info!("serving the console on {}; `qlive console` prints a link that signs in", daemon.console_url());
    if let Some(endpoint) = endpoint {
        daemon.connect(endpoint)?;
    }
    if let Some(vendors) = vendors {
        daemon.poll(vendors)?;
    }
    match once_started(&daemon) {
        Ok(()) => daemon.run_until(stop),
        Err(error) => daemon.run_until(async { Err(error) }),
    }
}
