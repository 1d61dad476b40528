//! The options that several commands share.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use anyhow::Result;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use qlive_config::{Home, PolicyIds};
use qlive_contracts::{BadInput, Day, Locate, VolumeUnit, bundle::Bundle};
use qlive_market::{Provider, user_files::read_minutes};
use qlive_policies::{Library, ids};
use qlive_replay::Period;
use qlive_reports::output::warn;
use qlive_runtime::control::Client;
use qlive_strategies::Strategy;
use strum::VariantNames;

#[derive(Args)]
pub(super) struct HomeOption {
    /// The daemon's folder
    #[arg(long, value_name = "DIR", env = "QLIVE_HOME", default_value = "qlive-home")]
    pub(super) home: PathBuf,
}

impl HomeOption {
    pub(super) fn open(&self) -> Result<Home, BadInput> {
        Home::open(&self.home)
    }
}

#[derive(Args)]
pub(super) struct DaemonOptions {
    /// Why, for the journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    pub(super) home: HomeOption,
}

impl DaemonOptions {
    pub(super) fn client(&self) -> Result<Client> {
        Client::connect(&self.home.open()?)
    }

    pub(super) fn reason(&self) -> String {
        self.reason.clone().unwrap_or_default()
    }
}

#[derive(Args)]
pub(super) struct Listing {
    /// Print an array of objects
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) home: HomeOption,
}

#[derive(Args, Clone, Copy)]
pub(super) struct VolumeUnitOption {
    /// What the data's volume counts, `shares` or `lots`, if the data does not show it
    #[arg(long, value_name = "UNIT")]
    pub(super) volume_unit: Option<VolumeUnit>,
}

impl VolumeUnitOption {
    /// Opens a data folder whose liquidity matters, and warns if its unit has to be assumed.
    pub(super) fn open(self, folder: &Path) -> Result<Provider, BadInput> {
        let provider = Provider::open(folder)?.with_volume_unit(self.volume_unit)?;
        warn(provider.conventions().warning().map(str::to_owned));
        Ok(provider)
    }
}

#[derive(Args)]
pub(super) struct MinutesOption {
    /// Minute bars for simulated quotes to follow: a file, a folder of files, or a Qlib folder. An intraday strategy reads
    /// this folder, if its bars are not in the data folder
    #[arg(long, value_name = "PATH")]
    pub(super) minutes: Option<PathBuf>,
}

impl MinutesOption {
    /// Gives the data the minute bars from `first` to `last`, if there are any.
    pub(super) fn add_to(&self, provider: Provider, first: Day, last: Day) -> Result<Provider, BadInput> {
        let Some(path) = &self.minutes else { return Ok(provider) };
        let market = Library::built_in().market(ids::MARKET).expect("it is built in");
        let minutes = read_minutes(path, &provider, first..=last, &market.sessions)?;
        Ok(provider.with_minutes(minutes))
    }

    /// The same, for the period over which a bundle will be replayed.
    pub(super) fn add_for(
        &self,
        provider: Provider,
        bundle: &Bundle,
        (start, end): (Option<Day>, Option<Day>),
    ) -> Result<Provider, BadInput> {
        let Some(path) = &self.minutes else { return Ok(provider) };
        let provider = provider.with_minute_folder(path);
        if bundle.manifest().research.intraday.is_some() {
            return Ok(provider);
        }
        let period = Period::of(&*Strategy::load(bundle, None)?, &provider, start, end)?;
        self.add_to(provider, period.first_day(), period.last_day())
    }
}

/// Where a proof takes its policies from.
#[derive(Args)]
pub(super) struct PolicySource {
    /// Use this home's policies, not the built-in ones
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The risk policy to hold the strategy against [default: the home's, or the built-in one]
    #[arg(long, value_name = "ID")]
    risk_policy: Option<String>,
}

impl PolicySource {
    pub(super) fn load(&self, bundle: &Bundle) -> Result<(Arc<Library>, PolicyIds), BadInput> {
        let (library, mut ids) = match self.home.as_deref().map(Home::open).transpose()? {
            Some(home) => (Library::open(&home.policies())?, home.config()?.policies),
            None => (Library::built_in(), PolicyIds::built_in()),
        };
        ids.risk = self.risk_policy.as_deref().unwrap_or(ids.risk_for(bundle)).to_owned();
        library.risk(&ids.risk).at("--risk-policy")?;
        Ok((Arc::new(library), ids))
    }
}

pub(super) fn check_order(start: Day, end: Day) -> Result<(), BadInput> {
    if start > end { Err(BadInput::new("--start", format!("{start} is after --end {end}"))) } else { Ok(()) }
}

/// Reads the name of a source, and lets `--help` list the names.
pub(super) fn vendor<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).map(|name| name.parse().expect("it is one of the names"))
}
