//! States a day's scores, book and policies as the optimiser's problem, and its solution as targets.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{
    Money, Score, Side, Symbol, Target, Targets,
    bundle::{Optimiser, Schedule},
};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::day::DecisionDay;
use crate::portfolio::optimiser::{
    Constraint, Group, OptimiserError, Problem, RiskModel, Settings, Solution, expected_returns, optimise,
};

/// A backtest starts once it has so many days for its risk model.
pub(super) const LEAST_RISK_DAYS: usize = 60;
/// A name's usual volume is its mean over so many days.
const VOLUME_DAYS: usize = 20;
/// Prices move before the orders go out, so the optimiser keeps this far inside the risk policy's limits.
const SHARE_OF_A_LIMIT: f64 = 0.95;
/// Orders go out in a short window, which sees about this share of a day's volume.
const WINDOW_SHARE_OF_VOLUME: f64 = 0.1;
const CONSTRAINTS_NAMED: usize = 8;

/// A member or a holding.
struct Name<'a> {
    symbol: Symbol,
    score: Option<&'a Score>,
    /// Its column in the bars.
    column: Option<usize>,
    held: f64,
}

pub(super) fn targets(
    (rule, schedule): (&Optimiser, Schedule),
    industries: &BTreeMap<Symbol, String>,
    day: &DecisionDay<'_>,
) -> Result<Targets, OptimiserError> {
    let equity = float(day.equity());
    let names = names(day, equity);
    let each = |value: &dyn Fn(&Name<'_>) -> f64| names.iter().map(value).collect::<Vec<f64>>();
    let returns: Vec<Vec<f64>> = names.iter().map(|name| daily_returns(name, day)).collect();
    let risk = RiskModel::estimate(&returns, RiskModel::DEFAULT_FACTORS)?;
    let scores = each(&|name| name.score.map_or(f64::NAN, |score| score.value));
    let solution = optimise(&Problem {
        expected_returns: &expected_returns(&scores, &risk, rule.ic)?,
        risk: &risk,
        held: &each(&|name| name.held),
        eligible: &names.iter().map(|name| name.score.is_some() || lacks_data(name, day)).collect::<Vec<bool>>(),
        benchmark: Some(&each(&|name| benchmark_weight(name, rule, day))),
        industries: &names.iter().map(|name| industries.get(&name.symbol).map(String::as_str)).collect::<Vec<_>>(),
        groups: &boards(&names, day),
        buy_costs: &each(&|name| fee_rate(name, Side::Buy, day) + rule.buy_slippage),
        sell_costs: &each(&|name| fee_rate(name, Side::Sell, day) + rule.sell_slippage),
        max_buys: &each(&|name| if (day.may_buy)(name.symbol) { tradable_value(name, day) / equity } else { 0.0 }),
        max_sells: &each(&|name| tradable_value(name, day) / equity),
        settings: settings(rule, schedule, day),
    })?;
    Ok(as_targets(&names, &solution, day))
}

fn float(number: Decimal) -> f64 {
    number.to_f64().unwrap_or_default()
}

fn names<'a>(day: &DecisionDay<'a>, equity: f64) -> Vec<Name<'a>> {
    let scores = day.scores.scores.iter().filter(|score| day.market.board(score.symbol).is_some());
    let scores: BTreeMap<Symbol, &Score> = scores.map(|score| (score.symbol, score)).collect();
    let symbols: BTreeSet<Symbol> = scores.keys().chain(day.instance.book.positions.keys()).copied().collect();
    let name = |symbol: Symbol| Name {
        symbol,
        score: scores.get(&symbol).copied(),
        column: day.index_of(symbol),
        held: float(day.value_held(symbol)) / equity,
    };
    symbols.into_iter().map(name).collect()
}

fn lacks_data(name: &Name<'_>, day: &DecisionDay<'_>) -> bool {
    day.scores.missing.contains(&name.symbol)
}

/// The name's value of a field on each of the last `days`, oldest first.
fn recent(name: &Name<'_>, field: &str, days: usize, day: &DecisionDay<'_>) -> Vec<f64> {
    let last = day.row.number();
    let value = |number: usize| Some(f64::from(day.row.back_to(number)?.value(field, name.column?)));
    ((last + 1).saturating_sub(days)..=last).map(|number| value(number).unwrap_or(f64::NAN)).collect()
}

fn daily_returns(name: &Name<'_>, day: &DecisionDay<'_>) -> Vec<f64> {
    let closes = recent(name, "close", RiskModel::DEFAULT_DAYS + 1, day);
    closes.windows(2).map(|pair| pair[1] / pair[0] - 1.0).collect()
}

/// A suspended name has a gap in every field, so it keeps the last weight that it had.
fn benchmark_weight(name: &Name<'_>, rule: &Optimiser, day: &DecisionDay<'_>) -> f64 {
    let Some(field) = &rule.benchmark_weight else { return f64::from(name.score.is_some()) };
    let known = name.score.and(name.column).and_then(|column| Some(day.row.last_traded(column)?.value(field, column)));
    known.map(f64::from).filter(|weight| *weight > 0.0).unwrap_or(0.0)
}

fn fee_rate(name: &Name<'_>, side: Side, day: &DecisionDay<'_>) -> f64 {
    // The order is large enough that the minimum commission does not count.
    let value = Money::from(1_000_000);
    let fees = day.market.board(name.symbol).map(|board| day.cost.fees(board.class, day.trade_day(), side, value));
    float(fees.unwrap_or_default() / value)
}

/// The most of a name that the risk policy is likely to let it trade in a day, in CNY.
fn tradable_value(name: &Name<'_>, day: &DecisionDay<'_>) -> f64 {
    let is_suspended = recent(name, "close", 1, day)[0].is_nan() && name.score.is_some();
    if is_suspended || lacks_data(name, day) {
        return 0.0;
    }
    let Some((share, column)) = day.risk.max_volume_share.zip(name.column) else { return f64::INFINITY };
    let last = day.row.number();
    let rows = ((last + 1).saturating_sub(VOLUME_DAYS)..=last).filter_map(|number| day.row.back_to(number));
    let volumes: Vec<f64> = rows.map(|row| row.shares_traded(column).0 as f64).filter(|&shares| shares > 0.0).collect();
    if volumes.is_empty() {
        return f64::INFINITY;
    }
    let usual = volumes.iter().sum::<f64>() / volumes.len() as f64;
    usual * day.price(name.symbol).as_f64() * WINDOW_SHARE_OF_VOLUME * float(share)
}

/// A limit of all that there is needs no margin.
fn inside(limit: Decimal) -> f64 {
    if limit == Decimal::ONE { 1.0 } else { float(limit) * SHARE_OF_A_LIMIT }
}

fn boards(names: &[Name<'_>], day: &DecisionDay<'_>) -> Vec<Group> {
    let group = |(board, &limit): (&String, &Decimal)| {
        let is_on_it = |&index: &usize| day.market.board(names[index].symbol).is_some_and(|own| own.name == *board);
        let members = (0..names.len()).filter(is_on_it).collect();
        Group { name: format!("the board {board}"), members, max_weight: inside(limit) }
    };
    day.risk.max_board_weight.iter().map(group).collect()
}

/// Each bound is the tighter of the strategy's and the risk policy's.
fn settings(rule: &Optimiser, schedule: Schedule, day: &DecisionDay<'_>) -> Settings {
    let policy = day.risk;
    let tighter = |own: Option<f64>, limit: Option<Decimal>| own.into_iter().chain(limit.map(inside)).reduce(f64::min);
    // A portfolio that is built from cash would otherwise stay in cash for many decisions.
    let max_turnover = match day.instance.is_building {
        true => tighter(None, policy.max_build_turnover),
        false => tighter(rule.max_turnover, policy.max_daily_turnover),
    };
    let invested = tighter(Some(rule.invested), policy.max_gross_exposure).unwrap_or(rule.invested);
    Settings {
        risk_aversion: rule.risk_aversion,
        holding_days: if schedule == Schedule::Monthly { 20.0 } else { 5.0 },
        max_weight: rule.max_weight.min(inside(policy.max_position_weight)),
        max_active_weight: rule.max_active_weight,
        max_industry_weight: policy.max_industry_weight.map(inside),
        max_industry_active_weight: rule.max_active_industry_weight,
        min_invested: invested,
        max_invested: invested,
        max_turnover,
        ..Settings::default()
    }
}

/// A holding that is sold out is listed too, so that `qlive why` has its note.
fn as_targets(names: &[Name<'_>], solution: &Solution, day: &DecisionDay<'_>) -> Targets {
    let mut items = Vec::new();
    for ((name, &weight), binding) in names.iter().zip(&solution.weights).zip(&solution.binding_by_name) {
        if weight > 0.0 || day.instance.book.held(name.symbol).is_positive() {
            items.push(Target { symbol: name.symbol, weight, note: describe("The name", binding) });
        }
    }
    items.sort_by(|one, other| other.weight.total_cmp(&one.weight).then(one.symbol.cmp(&other.symbol)));
    Targets { items, note: describe("The portfolio", &solution.binding) }
}

fn describe(subject: &str, binding: &[Constraint]) -> String {
    let named: Vec<String> = binding.iter().take(CONSTRAINTS_NAMED).map(Constraint::to_string).collect();
    match binding.len() {
        0 => format!("{subject} is held back by no constraint."),
        1..=CONSTRAINTS_NAMED => format!("{subject} is held back by {}.", named.join("; ")),
        all => format!("{subject} is held back by {}; and {} more.", named.join("; "), all - CONSTRAINTS_NAMED),
    }
}
