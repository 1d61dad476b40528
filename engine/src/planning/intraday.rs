//! Asks for the scores of each bar as it closes, and skips a bar whose scores do not come in time.
//!
//! A plan expires with the bar in which it trades, and the next is made only once its orders have ended. So a newer
//! decision starts from a settled book, and nothing is traded twice.

use qlive_contracts::{
    BarEnd, Day, Fact, InstanceName, Intraday, Purpose, ScoreOutcome, ScoreRequest, ScoreResult, closed_minutes,
};

use super::{
    bar_plan, bars, mandate,
    open_plans::{record_plan, report_delay},
    requests::ScoreRequests,
};
use crate::{feed::Feed, step::Step};

const RETRY_SECONDS: u32 = 1;
const AWAY: &str = "the daemon was off, or had no time to decide";

pub(crate) fn minutes_closed(step: &Step<'_>, feed: &Feed) -> u32 {
    if step.is_day_open() { closed_minutes(step.now, feed.latest_quote) } else { 0 }
}

/// `signal_day` is the latest trading day to have closed.
pub(super) fn ask(
    step: &mut Step<'_>,
    (requests, feed): (&mut ScoreRequests, &Feed),
    name: &InstanceName,
    schedule: Intraday,
    signal_day: Day,
) {
    let instance = &step.state().instances[name];
    let Some(bar) = bars::latest(schedule, signal_day, (step.today(), minutes_closed(step, feed))) else { return };
    let last_bar = instance.intraday.last_bar;
    if last_bar >= Some(bar) || instance.spec.first_signal_day > Some(bar.day) {
        return;
    }
    let calendar = &step.rules.calendar;
    let is_late = step.now >= bars::deadline(schedule, bar, bars::trade_day(bar, calendar));
    // An instance that was deployed a moment ago has missed nothing.
    let mut skipped = last_bar.map(|last| bars::between(schedule, last, bar, calendar)).unwrap_or_default();
    if is_late && (last_bar.is_some() || requests.bar_asked_for(name) == Some(bar)) {
        skipped.push(bar);
    }
    skip(step, requests, name, &skipped);
    if is_late || working_order(step, name).is_some() || !requests.is_due_for_bar(name, bar, step.now) {
        return;
    }
    let request = ScoreRequest { bar: Some(bar), ..step.state().instances[name].score_request(bar.day, step.now) };
    requests.begin(&request);
    step.effects.score_requests.push(request);
}

/// An exit may rest for hours at a price limit, and must not hold the strategy up.
fn working_order(step: &Step<'_>, name: &InstanceName) -> Option<String> {
    let state = step.state();
    let is_exit = |plan| state.plans.get(plan).is_some_and(|open| open.plan.purpose != Purpose::Strategy);
    let mut own = state.orders.open().filter(|order| order.terms.instance == *name && !is_exit(&order.terms.plan));
    own.next().map(|order| order.terms.id.to_string())
}

fn skip(step: &mut Step<'_>, requests: &ScoreRequests, name: &InstanceName, skipped: &[BarEnd]) {
    let calendar = &step.rules.calendar;
    let trade_day = |&bar: &BarEnd| bars::trade_day(bar, calendar);
    for of_day in skipped.chunk_by(|one, next| trade_day(one) == trade_day(next)) {
        let through = of_day[of_day.len() - 1];
        let was_asked = requests.bar_asked_for(name).is_some_and(|bar| of_day.contains(&bar));
        let reason = match (working_order(step, name), &step.state().instances[name].planning_problem) {
            (Some(order), _) => format!("the broker has not said how order {order} ended"),
            (None, _) if was_asked && requests.is_awaited(name) => "its scores came too late".to_owned(),
            (None, Some(problem)) if was_asked => problem.clone(),
            (None, _) => AWAY.to_owned(),
        };
        let (trade_day, count) = (trade_day(&through), of_day.len() as u32);
        step.record(Fact::BarsSkipped { instance: name.clone(), through, trade_day, count, reason });
    }
}

pub(super) fn on_scores(
    step: &mut Step<'_>,
    requests: &mut ScoreRequests,
    feed: &Feed,
    result: &ScoreResult,
    bar: BarEnd,
) {
    let ScoreResult { request, outcome } = result;
    let name = &request.instance;
    let Some(instance) = step.state().instances.get(name) else { return };
    let Some(schedule) = instance.spec.deal.intraday else { return };
    let trade_day = bars::trade_day(bar, &step.rules.calendar);
    if instance.intraday.last_bar >= Some(bar) || step.now >= bars::deadline(schedule, bar, trade_day) {
        return;
    }
    let retry_seconds = if bar.is_close() { step.rules.as_of.retry_seconds.max(1) } else { RETRY_SECONDS };
    if !requests.end(request, step.now.plus_seconds(retry_seconds)) {
        return;
    }
    if instance.has_changed_since(request) {
        return requests.forget(name);
    }
    match outcome {
        ScoreOutcome::Scores(scores) => {
            let (decision, plan) = bar_plan::decide(step, feed, name, bar, scores);
            step.record(Fact::BarDecided { instance: name.clone(), decision });
            // The day's last scores are kept whole, as a daily instance's are, for the evening's monitors.
            if schedule.decisions().next_back() == Some(bar.minutes) {
                let scores = scores.clone();
                step.record(Fact::ScoresUsed { instance: name.clone(), day: bar.day, bundle: request.bundle, scores });
            }
            if !plan.lines.is_empty() {
                record_plan(step, plan);
            }
            mandate::apply_or_ask(step, feed, name, trade_day);
        }
        ScoreOutcome::Unavailable(reason) => report_delay(step, name, bar.day, reason.clone()),
        ScoreOutcome::Bars(_) => {}
    }
}
