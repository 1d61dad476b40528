//! Reads a strategy's settings, and seals them into a bundle.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use qlive_contracts::{
    BadInput, DatedTargets, Money, Timing,
    bundle::{Backtest, Bundle, MANIFEST_FILE, Manifest, PythonClass, Rebalancing, Rule, TargetSettings, TargetSource},
    files::{self, has_ending},
};
use qlive_market::user_files::read_weights_file;
use qlive_strategies::Strategy;
use serde::Serialize;
use serde_json::Value;

use super::{portfolio, schedule, signal};
use crate::{node::Node, qlib};

/// Every kind of strategy has these settings.
const SHARED: &str = "$schema benchmark trade_at band least_order_value";
/// At this value, the usual minimum commission of 5 CNY is 25 basis points.
const LEAST_ORDER_VALUE: u32 = 2000;
const MAX_LOOKBACK: u32 = 2500;
const MAX_TIME_LIMIT_SECONDS: u32 = 3600;

type Files = BTreeMap<String, Vec<u8>>;

/// The Python file that `path` is, or that an export folder has for its strategy.
pub fn python_file(path: &Path) -> Option<PathBuf> {
    if path.is_file() { has_ending(path, &["py"]).then(|| path.to_owned()) } else { qlib::class_file(path) }
}

/// Bundles and research runs are folders.
pub(crate) fn is_strategy(path: &Path) -> bool {
    path.is_file()
}

/// Opens a strategy file, or a table of weights.
pub(crate) fn open(path: &Path) -> Result<Bundle, BadInput> {
    let place = path.display().to_string();
    if python_file(path).is_some() {
        return Err(BadInput::new(
            place,
            "a Python file is no bundle; give the `bundle` folder that `qlive backtest` wrote",
        ));
    }
    if !has_ending(path, &["yaml", "yml", "json"]) {
        return of_table(read_weights_file(path)?, &Node::root(&place, &Value::Null), path);
    }
    let document: Value = files::read_yaml(path)?;
    let root = Node::root(&place, &document);
    if root.at("weights").is_given() {
        root.require_names(&format!("weights {SHARED}"))?;
        return of_table(read_weights_file(&signal::path_beside(path, &root.at("weights"))?)?, &root, path);
    }
    root.require_names(&format!("universe factors scores portfolio schedule decide_at {SHARED}"))?;
    if !root.at("factors").is_given() && !root.at("scores").is_given() {
        return root.fail("a strategy file needs `factors`, `scores` or `weights`");
    }
    let (manifest, mut files) = signal::read(&root, path)?;
    let source = portfolio::read(&root.at("portfolio"), path, &mut files)?;
    seal((manifest, files), source, &root, path)
}

/// Makes the bundle of a Python file. `settings` is its class's attributes as JSON, which only Python can find.
pub fn open_class(path: &Path, code: &str, settings: &str) -> Result<Bundle, BadInput> {
    let place = path.display().to_string();
    let document: Value = files::parse_json(settings.as_bytes(), &place)?;
    let root = Node::root(&place, &document);
    let up_to = |name: &str, most: u32| match root.at(name).count(1)? {
        count if count > most => root.at(name).fail(format!("{count} is over the limit of {most}")),
        count => Ok(count),
    };
    let fields = root.at("fields").one_or_many();
    let class = PythonClass {
        lookback: up_to("lookback", MAX_LOOKBACK)?,
        fields: fields.iter().map(portfolio::field_name).collect::<Result<_, _>>()?,
        time_limit_seconds: up_to("time_limit_seconds", MAX_TIME_LIMIT_SECONDS)?,
    };
    let (manifest, mut files) = signal::read(&root, path)?;
    files.insert(TargetSettings::CODE_FILE.to_owned(), code.into());
    seal((manifest, files), TargetSource::Python(class), &root, path)
}

fn of_table(table: DatedTargets, root: &Node<'_>, path: &Path) -> Result<Bundle, BadInput> {
    let manifest = signal::of_instruments(table.symbols().into_iter().collect());
    let files = Files::from([(TargetSettings::TABLE_FILE.to_owned(), json(&table))]);
    seal((manifest, files), TargetSource::Table, root, path)
}

fn seal(
    (mut manifest, mut files): (Manifest, Files),
    source: TargetSource,
    root: &Node<'_>,
    path: &Path,
) -> Result<Bundle, BadInput> {
    let least_order_value = root.at("least_order_value").optional(|node| node.count(0))?.unwrap_or(LEAST_ORDER_VALUE);
    manifest.rule = Rule::Targets(Rebalancing {
        band: root.at("band").optional(|node| node.between(0.0, 1.0))?.unwrap_or(0.0),
        least_order_value: Money::from(least_order_value),
    });
    if let Some(benchmark) = root.at("benchmark").optional(signal::instrument)? {
        manifest.research.benchmark = vec![benchmark];
    }
    if let Backtest::Qlib(backtest) = &mut manifest.research.backtest {
        if let Some(timing) = root.at("trade_at").optional(Node::parsed::<Timing>)? {
            backtest.buy_price_field = timing.to_string();
            backtest.sell_price_field = timing.to_string();
        }
        // Only the exchange's own limits hold a trade back.
        backtest.limit_threshold = signal::NO_THRESHOLD;
        // It takes each day's scores, however often their run traded.
        backtest.step = Default::default();
    }
    let schedule = schedule::read(root, &source, &mut manifest.research)?;
    files.insert(TargetSettings::FILE.to_owned(), json(&TargetSettings { schedule, source }));

    let bundle = Bundle::seal(manifest, files, path.display().to_string());
    // The manifest has no file of its own, and what can be wrong in it came from the factors.
    let in_file = |error: BadInput| BadInput {
        place: error.place.replace(&bundle.place(MANIFEST_FILE), &path.display().to_string()),
        ..error
    };
    Strategy::load(&bundle, None).map_err(in_file)?;
    Ok(bundle)
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it has only text keys")
}
