//! Makes or reopens a demo's home. Every step can be repeated, so a kill at any point does no harm.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use qlive_config::{ClockSource, Home, Setup};
use qlive_contracts::{BadInput, Calendar, Hash, InstanceName, InstanceSpec, Locate, Symbol, bundle::Bundle, files};
use qlive_market::{Provider, SimulatedMarket, synthetic};
use qlive_replay::{research_spec, simulated_market};
use qlive_reports::{check_tradable, checked_period, output::warn};
use qlive_runtime::HomeLock;
use qlive_strategies::Strategy;
use serde::{Deserialize, Serialize};

use super::options::Options;
use crate::rules::built_in_rules;

const SYNTHETIC_HISTORY: &str = "history";
/// These industries go into the synthetic stocks' names, each of which begins with "simulated".
const TRADES: [&str; 7] = ["科技", "医药", "能源", "银行", "食品", "电子", "材料"];
const BUILT_IN_EXPORT: [(&str, &[u8]); 4] = [
    ("conf.yaml", include_bytes!("../../../examples/demo/run/conf.yaml")),
    ("features.json", include_bytes!("../../../examples/demo/run/features.json")),
    ("processors.json", include_bytes!("../../../examples/demo/run/processors.json")),
    ("model.txt", include_bytes!("../../../examples/demo/run/model.txt")),
];

const INTRADAY_STRATEGY: (&str, &str) =
    ("intraday_dips.yaml", include_str!("../../../examples/strategies/intraday_dips.yaml"));

/// Says that a home is a demo's, so that simulated days never enter a real one.
#[derive(PartialEq, Serialize, Deserialize)]
struct Marker {
    bundle: Hash,
    /// The data folder, or `None` for the synthetic market.
    data: Option<PathBuf>,
}

pub(super) struct Prepared {
    pub(super) home: Home,
    pub(super) lock: HomeLock,
    pub(super) spec: InstanceSpec,
    pub(super) market: SimulatedMarket,
}

pub(super) fn prepare(options: &Options, name: InstanceName) -> Result<Prepared> {
    let stored = options.home.as_deref().map(read_marker).transpose()?.flatten();
    let given_data = options.data.as_ref().map(|data| fs::canonicalize(data).at(data.display())).transpose()?;
    let (bundle, data) = match (&options.bundle, &stored, &options.home) {
        (Some(bundle), ..) => (qlive_bridge::open(bundle)?, given_data),
        (None, ..) if options.intraday => (intraday_bundle()?, None),
        (None, Some(marker), Some(root)) => (Bundle::open(&Home::at(root).bundle(marker.bundle))?, marker.data.clone()),
        _ => (
            qlive_bridge::import_files(
                Path::new("demo"),
                BUILT_IN_EXPORT.map(|(name, bytes)| (name.to_owned(), bytes.to_vec())).into(),
            )?,
            None,
        ),
    };
    let marker = Marker { bundle: bundle.hash(), data };
    if stored.is_some_and(|stored| stored != marker) {
        return Err(BadInput::new("--home", "that demo runs another bundle or data folder; choose a new home").into());
    }
    // A user's files are checked before anything is written.
    let checked = marker.data.as_ref().map(|data| simulate(&bundle, data, options, &name)).transpose()?;

    let home = Home::at(&match &options.home {
        Some(root) => root.clone(),
        None => tempfile::Builder::new().prefix("qlive-demo-").tempdir()?.keep(),
    });
    let lock = HomeLock::acquire(&home)?;
    bundle.write(&home.bundle(marker.bundle))?;
    files::write_whole(&home.demo_marker(), serde_json::to_vec_pretty(&marker)?)?;
    let (spec, market, calendar) = match checked {
        Some(checked) => checked,
        None => {
            let history = home.root().join(SYNTHETIC_HISTORY);
            if !history.exists() {
                let market = synthetic::generate(synthetic::DEMO_SEED);
                let row = |symbol: Symbol| {
                    format!(
                        "{symbol},模拟{}{:02}\n",
                        TRADES[symbol.code() as usize % TRADES.len()],
                        symbol.code() % 100
                    )
                };
                let rows: String = market.instruments.iter().map(|instrument| row(instrument.symbol)).collect();
                files::write_whole(&home.instruments(), format!("instrument,name\n{rows}"))?;
                let length = bundle.manifest().research.bar_length();
                let minutes =
                    length.map(|it| synthetic::minutes(&market, synthetic::DEMO_SEED, it, synthetic::DAYS_OF_MINUTES));
                market.write_with(minutes.as_ref(), &history)?;
            }
            simulate(&bundle, &history, options, &name)?
        }
    };
    if home.exists() {
        // The data may have grown since the last run.
        home.write_calendar(&calendar)?;
    } else {
        let history = Some(marker.data.unwrap_or(SYNTHETIC_HISTORY.into()));
        home.create(&Setup { history, clock: ClockSource::Gateway, calendar: Some(calendar), ..Setup::default() })?;
    }
    Ok(Prepared { home, lock, spec, market })
}

fn intraday_bundle() -> Result<Bundle> {
    let folder = tempfile::tempdir()?;
    let (name, text) = INTRADAY_STRATEGY;
    fs::write(folder.path().join(name), text)?;
    Ok(qlive_bridge::open(&folder.path().join(name))?)
}

fn read_marker(root: &Path) -> Result<Option<Marker>, BadInput> {
    let home = Home::at(root);
    if home.demo_marker().exists() {
        return files::read_json(&home.demo_marker()).map(Some);
    }
    let own = [
        home.config_path(),
        home.journal(),
        home.calendar_path(),
        home.policies(),
        home.instruments(),
        root.join(SYNTHETIC_HISTORY),
    ];
    match own.iter().find(|path| path.exists()) {
        Some(path) => Err(BadInput::new(path.display(), "exists, and the demo did not make it; choose a new --home")),
        None => Ok(None),
    }
}

fn simulate(
    bundle: &Bundle,
    data: &Path,
    options: &Options,
    name: &InstanceName,
) -> Result<(InstanceSpec, SimulatedMarket, Calendar), BadInput> {
    let strategy = Strategy::load(bundle, None)?;
    let provider = Provider::open(data)?;
    let period = checked_period(&strategy, &provider, None, None)?;
    let available = provider.days_between(period.first_day(), provider.last_day())?;
    let wanted = options.days.map_or(period.days.len(), |days| days as usize);
    let Some(&last_day) = available.get(wanted - 1) else {
        let cause = format!("the data has only {} trading days from {}", available.len(), period.first_day());
        return Err(BadInput::new("--days", cause));
    };
    // Reading the history now names a damaged file before a home is made.
    strategy.start(&provider)?;
    let rules = built_in_rules(provider.calendar()?);
    warn(check_tradable(&provider, &bundle.manifest().universe, &rules.market)?);
    let spec = research_spec(name.clone(), bundle.hash(), &strategy, &period, &rules);
    let market = simulated_market(&strategy, &provider, (period.first_day(), last_day), &rules)?;
    Ok((spec, market, rules.calendar))
}
