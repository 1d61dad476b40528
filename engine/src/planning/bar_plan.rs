//! Makes the plan of one bar. It has only the lines that can trade, since the next bar decides afresh.

use std::collections::BTreeSet;

use qlive_contracts::{
    BarDecision, BarEnd, Instance, InstanceName, Line, Money, Plan, PlanId, RefusalCode, Score, Scores, Side, Size,
    Symbol, SymbolMap, minute_end, minute_start,
};
use qlive_policies::PolicyError;
use qlive_risk::forbids;

use super::{bars, planner::Planner};
use crate::{feed::Feed, rules::Rules, step::Step};

/// The plan that an intraday `instance` would make of these scores.
pub fn preview_bar(rules: &Rules, instance: &Instance, scores: &Scores, bar: BarEnd) -> Result<Plan, PolicyError> {
    let policies = &rules.of_instance(&instance.spec.policies)?;
    Ok(plan(Planner { rules, policies, instance, details: &SymbolMap::default(), bar: Some(bar) }, scores, bar).0)
}

pub(super) fn decide(
    step: &Step<'_>,
    feed: &Feed,
    name: &InstanceName,
    bar: BarEnd,
    scores: &Scores,
) -> (BarDecision, Plan) {
    let instance = &step.state().instances[name];
    let (plan, unsettled) = plan(Planner { bar: Some(bar), ..Planner::of(step, feed, name) }, scores, bar);
    let mut used = Vec::new();
    if !plan.lines.is_empty() {
        let in_use: BTreeSet<Symbol> =
            plan.lines.iter().map(|line| line.symbol).chain(instance.book.positions.keys().copied()).collect();
        used.extend(scores.scores.iter().filter(|score| in_use.contains(&score.symbol)));
    }
    let targets = scores.targets.clone().filter(|_| !plan.lines.is_empty());
    let (scored, digest) = (scores.scores.len() as u32, Score::digest(&scores.scores));
    (BarDecision { bar, bundle: instance.spec.bundle, scored, digest, scores: used, targets, unsettled }, plan)
}

/// Returns with the names that T+1 keeps it from selling.
fn plan(planner: Planner<'_>, scores: &Scores, bar: BarEnd) -> (Plan, Vec<Symbol>) {
    let Planner { rules, instance, .. } = planner;
    let schedule = instance.spec.deal.intraday.expect("only an intraday instance has bars");
    let minutes = schedule.trade_minutes(bar);
    let trade_day = bars::trade_day(bar, &rules.calendar);
    let whole = planner.plan(scores, bar.day, trade_day);

    let has_code = |line: &Line, code: RefusalCode| line.warning.as_ref().is_some_and(|warning| warning.code == code);
    let unsettled = whole.lines.iter().filter(|line| has_code(line, RefusalCode::SellableShares));
    let unsettled = unsettled.map(|line| line.symbol).collect();
    let mut cash = instance.book.spendable_cash();
    let mut lines = Vec::new();
    for line in &whole.lines {
        let Some(board) = rules.market.board(line.symbol) else { continue };
        let cannot_trade = [RefusalCode::SellableShares, RefusalCode::Suspended, RefusalCode::BelowOneLot];
        let is_unpaid = matches!(line.size, Size::Value(_)) && cash < line.price.value_of(board.lot.minimum);
        if is_unpaid
            || cannot_trade.iter().any(|&code| has_code(line, code))
            || line.warning.as_ref().is_some_and(forbids)
        {
            continue;
        }
        let value = line.price.value_of(line.quantity);
        cash = if line.side == Side::Sell { cash + value } else { (cash - value).max(Money::ZERO) };
        lines.push(Line { number: lines.len() as u32 + 1, ..line.clone() });
    }

    // An id such as `alpha-20251009-0945` has the start of the bar in which the plan trades.
    let start = minute_start(minutes.start).to_string()[..5].replace(':', "");
    let day = format!("{}-{}", instance.spec.name, trade_day.compact());
    let id = PlanId::new(whole.id.as_str().replacen(&day, &format!("{day}-{start}"), 1));
    let expires_at = trade_day.at(minute_end(minutes.end));
    (Plan { id, expires_at, approvers: planner.approvers(&lines), lines, ..whole }, unsettled)
}
