//! Plans that only sell: for stops, and for a switch that flattens. What one day leaves is planned again for the next.

use std::collections::BTreeMap;

use qlive_contracts::{
    Day, Instance, Line, Money, Plan, PlanId, Purpose, Reason, Refusal, RefusalCode, Side, Size, State, Strength,
    Symbol,
};
use qlive_strategies::portfolio::TradeIntent;

use super::{plans::PlanWorker, router::Router};
use crate::{
    corporate_actions::announcements::Announcements,
    feed::Feed,
    planning::{open_plans::record_plan, planner::Planner},
    step::{Step, key_after},
    watch::prices::HoldingPricer,
};

pub(crate) fn plan_exits(step: &mut Step<'_>, worker: &mut PlanWorker<'_>, announcements: &Announcements) {
    let state = step.state();
    if state.halts.is_empty() && state.instances.values().all(|instance| instance.exits.is_empty()) {
        return;
    }
    let Some(day) = exit_day(step) else { return };
    let mut next = key_after(&state.instances, None);
    while let Some(name) = next {
        for purpose in [Purpose::Flatten, Purpose::Stop] {
            let instance = &step.state().instances[&name];
            let leaving = unplanned_exits(step.state(), instance, purpose);
            if leaving.is_empty() {
                continue;
            }
            let Router { feed, link, .. } = &worker.router;
            let pricer = HoldingPricer::new(feed, announcements, link, step.rules, step.now);
            let plan = exit_plan(step, &pricer, instance, purpose, day, leaving);
            let id = plan.id.clone();
            record_plan(step, plan);
            worker.work_plan(step, &id);
        }
        next = key_after(&step.state().instances, Some(&name));
    }
}

/// Today while the market may still trade, and otherwise the next trading day.
fn exit_day(step: &Step<'_>) -> Option<Day> {
    if !step.has_time() {
        return None;
    }
    let calendar = &step.rules.calendar;
    let today = step.today();
    if calendar.is_trading_day(today) == Ok(true) && step.now.time() < step.rules.market.sessions.close {
        return Some(today);
    }
    calendar.next_trading_day(today).ok()
}

/// The holdings that must be sold for this purpose, and that no open line is selling for it.
fn unplanned_exits(state: &State, instance: &Instance, purpose: Purpose) -> Vec<(Symbol, Reason)> {
    let positions = &instance.book.positions;
    let is_flattening = |symbol| state.is_flattening(&instance.spec, Some(symbol));
    let mut leaving = Vec::new();
    if purpose == Purpose::Stop {
        for (&symbol, exit) in &instance.exits {
            let is_due = positions.contains_key(&symbol) && instance.is_exiting(symbol) && !is_flattening(symbol);
            if is_due && !is_planned(state, instance, purpose, symbol) {
                leaving.push((symbol, Reason::Stop(exit.stop)));
            }
        }
    } else if state.halts.iter().any(|halt| halt.switch.strength == Strength::Flatten) {
        for &symbol in positions.keys() {
            if is_flattening(symbol) && !is_planned(state, instance, purpose, symbol) {
                leaving.push((symbol, Reason::Flatten));
            }
        }
    }
    leaving
}

fn is_planned(state: &State, instance: &Instance, purpose: Purpose, symbol: Symbol) -> bool {
    let plans =
        state.plans.values().filter(|open| open.plan.instance == instance.spec.name && open.plan.purpose == purpose);
    plans.flat_map(|open| open.lines()).any(|(line, progress)| line.symbol == symbol && progress.end.is_none())
}

fn exit_plan(
    step: &Step<'_>,
    pricer: &HoldingPricer<'_>,
    instance: &Instance,
    purpose: Purpose,
    trade_day: Day,
    leaving: Vec<(Symbol, Reason)>,
) -> Plan {
    let name = &instance.spec.name;
    let planner = Planner::of(step, pricer.feed, name);
    let mut lines = Vec::with_capacity(leaving.len());
    for (number, (symbol, reason)) in (1..).zip(leaving) {
        let price = pricer.price(instance, symbol).unwrap_or(instance.book.positions[&symbol].mark);
        let intent = TradeIntent { symbol, side: Side::Sell, size: Size::Holding, reason };
        let warning = hindrance(step.state(), pricer.feed, instance, symbol, trade_day);
        lines.push(Line { number, warning, ..planner.estimate(intent, price, Money::ZERO) });
    }
    let sessions = &step.rules.market.sessions;
    let needs_no_approval = purpose == Purpose::Flatten || planner.policies.risk.stops.sell_without_approval;
    let has_traded_today = step.now.time() >= sessions.opening_uncross;
    Plan {
        id: PlanId::new(format!("{name}-{}-X{}", trade_day.compact(), instance.exit_plans + 1)),
        instance: name.clone(),
        purpose,
        signal_day: if has_traded_today { step.today() } else { step.today().plus(-1) },
        trade_day,
        expires_at: trade_day.at(sessions.close),
        approvers: if needs_no_approval { 0 } else { planner.approvers(&lines) },
        source: None,
        members_as_of: None,
        volume_curves: BTreeMap::new(),
        follows: None,
        lines,
        passed_over: Vec::new(),
        bar: None,
    }
}

/// What can be seen now to keep some of a holding from being sold on `day`.
fn hindrance(state: &State, feed: &Feed, instance: &Instance, symbol: Symbol, day: Day) -> Option<Refusal> {
    let book = &instance.book;
    let details = feed.details.get(symbol).filter(|details| details.day == day);
    if details.is_some_and(|details| details.suspended) {
        return Some(Refusal::new(RefusalCode::Suspended, "trading", "suspended"));
    }
    let sellable = if state.opened_day == Some(day) { book.sellable(symbol) } else { book.delivered(symbol) };
    if sellable < book.held(symbol) {
        return Some(Refusal::new(RefusalCode::SellableShares, sellable, book.held(symbol)));
    }
    let floor = details?.limits?.down;
    let quote = feed.quotes.get(symbol)?;
    let is_locked = quote.last == floor && quote.best(Side::Buy).is_none();
    is_locked.then(|| Refusal::new(RefusalCode::LimitLocked, floor, "no buyers"))
}
