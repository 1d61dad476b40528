//! Reads what a strategy scores: a universe with factors, a universe alone, or a research run's model.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Exchange, Symbol, Timing,
    bundle::{Backtest, Bundle, FORMAT_VERSION, Manifest, Model, Processor, QlibBacktest, Research, Rule, Universe},
};
use qlive_market::user_files::parse_instrument;

use crate::{node::Node, qlib, research};

/// No stock moves a hundredfold in a day.
pub(super) const NO_THRESHOLD: f64 = 100.0;
const MAX_FACTORS: usize = 1000;
/// These files of a run are about its own portfolio rule, which the strategy replaces.
const OF_THE_RUNS_RULE: [&str; 4] =
    ["evidence/orders.csv", "evidence/positions.csv", "evidence/report.csv", "evidence/metrics.json"];

/// Returns a manifest that still lacks its rule, with the files that its model needs.
pub(super) fn read(root: &Node<'_>, path: &Path) -> Result<(Manifest, BTreeMap<String, Vec<u8>>), BadInput> {
    let scores = root.at("scores");
    if scores.is_given() {
        if let Some(other) = ["universe", "factors"].into_iter().map(|name| root.at(name)).find(Node::is_given) {
            return other.fail("`scores` brings its own universe and model, so leave this out");
        }
        let folder = path_beside(path, &scores)?;
        let run = if qlib::is_source(&folder) { qlib::import_scores(&folder)? } else { research::open(&folder)? };
        return of_run(&run, &scores);
    }
    let mut manifest = without_model(universe(&root.at("universe"))?);
    let factors = root.at("factors");
    if factors.is_given() {
        add_factors(&mut manifest, &factors)?;
    }
    Ok((manifest, BTreeMap::new()))
}

pub(super) fn of_instruments(symbols: Vec<Symbol>) -> Manifest {
    without_model(Universe::Instruments(symbols))
}

/// A path in a strategy counts from the strategy's own folder.
pub(super) fn path_beside(file: &Path, setting: &Node<'_>) -> Result<PathBuf, BadInput> {
    Ok(file.with_file_name(setting.text()?))
}

pub(super) fn instrument(node: &Node<'_>) -> Result<Symbol, BadInput> {
    let text = if node.value.is_number() { node.value.to_string() } else { node.text()?.to_owned() };
    parse_instrument(&text).or_else(|cause| node.fail(cause))
}

fn universe(node: &Node<'_>) -> Result<Universe, BadInput> {
    if let Some(name) = node.value.as_str() {
        return Ok(name
            .parse()
            .map_or_else(|_| Universe::Market(name.to_owned()), |one| Universe::Instruments(vec![one])));
    }
    let items = node.list().unwrap_or_default();
    if items.is_empty() {
        return node.fail("expected a membership list of the data, such as csi300, or a list of instruments");
    }
    let symbols: BTreeSet<Symbol> = items.iter().map(instrument).collect::<Result<_, _>>()?;
    Ok(Universe::Instruments(symbols.into_iter().collect()))
}

/// One factor is the score as it stands. Several are put on one scale first, each day, and then summed by their weights.
fn add_factors(manifest: &mut Manifest, factors: &Node<'_>) -> Result<(), BadInput> {
    let Some(named) = factors.value.as_object().filter(|named| (1..=MAX_FACTORS).contains(&named.len())) else {
        return factors.fail(format!("expected 1 to {MAX_FACTORS} names, each with its expression"));
    };
    let mut coefficients = Vec::new();
    for name in named.keys() {
        let factor = factors.member(name);
        let mut expression = factor.clone();
        let mut weight = 1.0;
        if factor.value.is_object() {
            factor.require_names("expression weight")?;
            expression = factor.at("expression");
            weight = factor.at("weight").optional(|node| node.between(-1e6, 1e6))?.unwrap_or(1.0);
        }
        manifest.features.insert(name.clone(), expression.text()?.to_owned());
        coefficients.push(weight);
    }
    if coefficients.len() > 1 {
        manifest.processors = vec![Processor::InfinityToDayMean, Processor::DayZScore];
    }
    manifest.model = Model::Linear { coefficients, intercept: 0.0 };
    Ok(())
}

fn of_run(run: &Bundle, setting: &Node<'_>) -> Result<(Manifest, BTreeMap<String, Vec<u8>>), BadInput> {
    let manifest = run.manifest().clone();
    if matches!(manifest.rule, Rule::Signals | Rule::Targets(_)) {
        return setting.fail("expected the bundle or the export folder of a Qlib run, whose model gives scores");
    }
    let kept = manifest.files.keys().filter(|name| !OF_THE_RUNS_RULE.contains(&name.as_str()));
    let files = kept.map(|name| Ok((name.clone(), run.bytes(name)?.to_vec()))).collect::<Result<_, BadInput>>()?;
    Ok((manifest, files))
}

fn without_model(universe: Universe) -> Manifest {
    let (first_signal_day, last_signal_day) = Research::open_period();
    // Fees come from the cost policy, and so there are none here.
    let backtest = QlibBacktest {
        quoted: universe.clone(),
        buy_price_field: Timing::Open.to_string(),
        sell_price_field: Timing::Open.to_string(),
        limit_threshold: NO_THRESHOLD,
        buy_cost: 0.0,
        sell_cost: 0.0,
        min_cost: 0.0,
        impact_cost: 0.0,
        trade_unit: None,
        step: Default::default(),
    };
    let research = Research {
        first_signal_day,
        last_signal_day,
        start: first_signal_day,
        end: None,
        fitted_until: None,
        capital: 1e6,
        benchmark: vec![Symbol::new(Exchange::Shanghai, 300)],
        backtest: Backtest::Qlib(backtest),
        objections: Vec::new(),
        intraday: None,
    };
    Manifest {
        format_version: FORMAT_VERSION,
        features: IndexMap::new(),
        stream_start: None,
        missing_together: Vec::new(),
        tables: BTreeMap::new(),
        universe,
        processors: Vec::new(),
        model: Model::Given,
        rule: Rule::Signals,
        research,
        provenance: BTreeMap::new(),
        files: BTreeMap::new(),
    }
}
