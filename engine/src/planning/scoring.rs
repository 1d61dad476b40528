//! Asks for each evening's scores, and takes the answers.

use std::collections::BTreeSet;

use qlive_contracts::{Day, Fact, InstanceName, OrderState, ScoreOutcome, ScoreRequest, ScoreResult, Symbol};
use qlive_risk::BrokerView;

use super::{
    intraday,
    open_plans::{is_too_late, report_delay, signal_and_trade_day},
    requests::ScoreRequests,
    revision, strategy_plan,
};
use crate::{feed::Feed, step::Step};

pub(crate) fn ask_for_scores(step: &mut Step<'_>, requests: &mut ScoreRequests, feed: &Feed, broker: &BrokerView) {
    if !step.has_time() {
        return;
    }
    let days = signal_and_trade_day(step);
    step.for_each_instance(|step, name| match &days {
        Ok((day, trade_day)) => match step.state().instances[name].spec.deal.intraday {
            Some(schedule) => intraday::ask(step, (requests, feed), name, schedule, *day),
            None => ask_for_instance(step, requests, broker, name, *day, *trade_day),
        },
        Err(outside) if step.state().instances[name].spec.first_signal_day > Some(outside.day) => {}
        Err(outside) => report_delay(step, name, step.today(), outside.to_string()),
    });
}

fn ask_for_instance(
    step: &mut Step<'_>,
    requests: &mut ScoreRequests,
    broker: &BrokerView,
    name: &InstanceName,
    day: Day,
    trade_day: Day,
) {
    // The next plan starts from the book that the missed lines leave.
    if let Some(missed_day) = step.state().missed_day(name) {
        return ask_for_bars(step, requests, name, missed_day);
    }
    let instance = &step.state().instances[name];
    if instance.last_signal_day >= Some(day) || instance.spec.first_signal_day > Some(day) {
        return;
    }
    if is_too_late(step, name, trade_day) {
        if !instance.spec.deal.step.ends_on(trade_day, &step.rules.calendar) {
            return strategy_plan::hold(step, name, day, trade_day);
        }
        let reason = format!("no plan was made in time for {trade_day}, and a missed plan is not caught up");
        step.record(Fact::PlanMissed { instance: name.clone(), day, reason });
        return;
    }
    // The plan starts from the book, so the broker must first say how the day's orders ended.
    let unfinished =
        step.state().orders.open().find(|order| order.terms.instance == *name && order.placed_at.day() <= day);
    if let Some(order) = unfinished {
        if order.state == OrderState::Unknown || !broker.is_reconciled {
            let reason = format!("the broker has not said how order {} ended", order.terms.id);
            report_delay(step, name, day, reason);
        }
        return;
    }
    if requests.is_due(name, day, &[], step.now) {
        let request = instance.score_request(day, step.now);
        requests.begin(&request);
        step.effects.score_requests.push(request);
    }
}

fn ask_for_bars(step: &mut Step<'_>, requests: &mut ScoreRequests, name: &InstanceName, day: Day) {
    if step.now < step.rules.as_of.bar_available_at(day) {
        return;
    }
    let instance = &step.state().instances[name];
    let plans = step.state().plans.values().filter(|open| open.plan.instance == *name);
    let planned = plans.flat_map(|open| &open.plan.lines).map(|line| line.symbol);
    let symbols: BTreeSet<Symbol> = planned.chain(instance.book.positions.keys().copied()).collect();
    let bars_of: Vec<Symbol> = symbols.into_iter().collect();
    if requests.is_due(name, day, &bars_of, step.now) {
        let request = ScoreRequest { bars_of, snapshot: None, ..instance.score_request(day, step.now) };
        requests.begin(&request);
        step.effects.score_requests.push(request);
    }
}

/// A result that was not asked for may revise the plan. One that comes after the plan's window is discarded.
pub(crate) fn on_scores(step: &mut Step<'_>, requests: &mut ScoreRequests, feed: &Feed, result: &ScoreResult) {
    let ScoreResult { request, outcome } = result;
    if let Some(bar) = request.bar {
        return intraday::on_scores(step, requests, feed, result, bar);
    }
    let ask_again_at = step.now.plus_seconds(step.rules.as_of.retry_seconds.max(1));
    if !requests.end(request, ask_again_at) {
        revision::on_revised_scores(step, feed, request, outcome);
        return;
    }
    let Ok(trade_day) = step.rules.calendar.next_trading_day(request.day) else { return };
    if request.bars_of.is_empty() && is_too_late(step, &request.instance, trade_day) {
        return;
    }
    // Targets that were decided from an outdated book are refused, and asked for again.
    if step.state().instances[&request.instance].has_changed_since(request) {
        requests.forget(&request.instance);
        return;
    }
    match outcome {
        ScoreOutcome::Unavailable(reason) => report_delay(step, &request.instance, request.day, reason.clone()),
        ScoreOutcome::Scores(scores) if request.bars_of.is_empty() => {
            strategy_plan::make(step, feed, request, trade_day, scores);
        }
        ScoreOutcome::Scores(_) | ScoreOutcome::Bars(_) => {}
    }
}
