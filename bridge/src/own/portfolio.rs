//! Reads a strategy file's portfolio rule.

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{
    BadInput, Symbol,
    bundle::{Optimiser, TargetSettings, TargetSource, Top},
};
use qlive_market::user_files::read_profile_file;
use qlive_strategies::portfolio::optimiser::{DEFAULT_IC, Settings};

use super::signal::path_beside;
use crate::{feedback::Feedback, node::Node};

/// The rest pays for fees, and for prices that rise before the buys are done.
const INVESTED: f64 = 0.95;
const SLIPPAGE: f64 = 0.0005;
const MAX_SLIPPAGE: f64 = 0.1;

/// Adds any file that the rule needs to `files`.
pub(super) fn read(
    portfolio: &Node<'_>,
    path: &Path,
    files: &mut BTreeMap<String, Vec<u8>>,
) -> Result<TargetSource, BadInput> {
    let rule = portfolio.at("rule");
    match rule.value.as_str() {
        Some("top") => top(portfolio).map(TargetSource::Top),
        Some("optimiser" | "optimizer") => {
            let industries = portfolio.at("industries").optional(|node| industries(&path_beside(path, node)?))?;
            let optimiser = optimiser(portfolio, path)?;
            if optimiser.max_active_industry_weight.is_some() && industries.is_none() {
                return portfolio.at("industries").fail("missing; a bound on industries needs a file that lists them");
            }
            files.extend(industries.map(|json| (TargetSettings::INDUSTRIES_FILE.to_owned(), json)));
            Ok(TargetSource::Optimiser(optimiser))
        }
        _ => rule.fail("expected top or optimiser, as in `portfolio: {rule: top, count: 20}`"),
    }
}

/// Reads a field of the data, such as `close`, with or without Qlib's `$`.
pub(super) fn field_name(node: &Node<'_>) -> Result<String, BadInput> {
    let name = node.text()?.trim_start_matches('$').to_lowercase();
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain { Ok(name) } else { node.fail("expected the name of a field of the data, such as close") }
}

fn fraction(portfolio: &Node<'_>, name: &str) -> Result<Option<f64>, BadInput> {
    portfolio.at(name).optional(|node| node.between(0.0, 1.0))
}

fn top(portfolio: &Node<'_>) -> Result<Top, BadInput> {
    portfolio.require_names("rule count invested min_score keep_within")?;
    let count = portfolio.at("count").count(1)?;
    Ok(Top {
        count,
        invested: fraction(portfolio, "invested")?.unwrap_or(INVESTED),
        min_score: portfolio.at("min_score").optional(Node::number)?,
        keep_within: portfolio.at("keep_within").optional(|node| node.count(count))?.unwrap_or(count),
    })
}

fn optimiser(portfolio: &Node<'_>, path: &Path) -> Result<Optimiser, BadInput> {
    portfolio.require_names(
        "rule invested risk_aversion ic max_weight max_active_weight max_active_industry_weight industries \
         max_turnover benchmark_weight slippage",
    )?;
    let defaults = Settings::default();
    let [buy_slippage, sell_slippage] = slippage(&portfolio.at("slippage"), path)?;
    Ok(Optimiser {
        invested: fraction(portfolio, "invested")?.unwrap_or(INVESTED),
        risk_aversion: portfolio
            .at("risk_aversion")
            .optional(|node| node.between(1e-3, 5e3))?
            .unwrap_or(defaults.risk_aversion),
        ic: fraction(portfolio, "ic")?.unwrap_or(DEFAULT_IC),
        max_weight: fraction(portfolio, "max_weight")?.unwrap_or(defaults.max_weight),
        max_active_weight: fraction(portfolio, "max_active_weight")?,
        max_active_industry_weight: fraction(portfolio, "max_active_industry_weight")?,
        max_turnover: portfolio.at("max_turnover").optional(|node| node.between(0.0, 2.0))?,
        benchmark_weight: portfolio.at("benchmark_weight").optional(field_name)?,
        buy_slippage,
        sell_slippage,
    })
}

/// Returns that of buys and that of sells. The setting is a number, or a file of LiveFeedback that has measured them.
fn slippage(setting: &Node<'_>, path: &Path) -> Result<[f64; 2], BadInput> {
    if !setting.value.is_string() {
        return Ok([setting.optional(|node| node.between(0.0, MAX_SLIPPAGE))?.unwrap_or(SLIPPAGE); 2]);
    }
    let costs = Feedback::read(&path_beside(path, setting)?)?.cost_model;
    match (costs.buy.slippage, costs.sell.slippage) {
        // Trading at better prices than the backtest is luck, and no reason to trade more.
        (Some(buy), Some(sell)) => Ok([buy, sell].map(|measured| measured.value.clamp(0.0, MAX_SLIPPAGE))),
        _ => setting.fail("that feedback has too few orders to measure slippage; give a number for now"),
    }
}

fn industries(path: &Path) -> Result<Vec<u8>, BadInput> {
    let profiles = read_profile_file(path)?.into_iter();
    let industries: BTreeMap<Symbol, _> =
        profiles.filter_map(|(symbol, profile)| Some((symbol, profile.industry?))).collect();
    if industries.is_empty() {
        return Err(BadInput::new(path.display(), "it gives no instrument an industry"));
    }
    Ok(serde_json::to_vec(&industries).expect("it has only text keys"))
}
