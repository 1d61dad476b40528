//! What an instance would trade if it planned from the latest day of history.

use anyhow::{Context, Result};
use qlive_contracts::{
    BadInput, BarEnd, Instance, Line, LineProgress, Locate, Money, Plan, Side, Timestamp, bundle::Bundle, cents,
};
use qlive_market::{MinuteFolder, Provider};
use qlive_replay::{Evidence, HistoryVerdict};
use qlive_reports::{AppContext, check_minute_bars, check_tradable};

use super::messages::line_message;
use crate::{
    decider::{Decider, HomeBars},
    proto,
    security_master::SecurityMaster,
};

/// Refuses a bundle that would not trade what its run did. Scores can come later, so a day that has none is only a warning.
pub(crate) fn preview(
    context: &AppContext,
    security_master: &SecurityMaster,
    now: Timestamp,
    instance: &Instance,
    (bundle, evidence): (&Bundle, &Evidence),
    warnings: &mut Vec<String>,
) -> Result<Option<proto::Preview>, BadInput> {
    let mut decider = Decider::new(context, bundle, evidence)?;
    let scorer = &mut decider.scorer;
    let history = context.history()?;
    let verdict = scorer.verify(context, bundle, evidence)?;
    if bundle.manifest().research.has_run() && !matches!(verdict, HistoryVerdict::Agrees { .. }) {
        warnings.push(verdict.to_string());
    }
    warnings.extend(check_tradable(&history, &bundle.manifest().universe, &context.rules.market)?);
    if let Some(length) = bundle.manifest().research.bar_length() {
        warnings.extend(check_minute_bars(&history, &bundle.manifest().universe, length)?);
    }
    warnings.extend(history.passed_over_warning(&bundle.manifest().universe)?);
    warnings.extend(history.missing_field_warnings_for(bundle.manifest(), &scorer.strategy.fields())?);
    if !bundle.manifest().tables.is_empty() && context.config.nightly.is_none() {
        warnings.push("it reads dated tables, and makes no plan without them: set `nightly` in qlive.yaml, or schedule `qlive-nightly`".to_owned());
    }
    let table = scorer.strategy.target_rule().and_then(|rule| rule.table());
    if let Some(last) = table.and_then(|table| table.0.keys().next_back()).filter(|&&last| last < history.last_day()) {
        warnings.push(format!("its weights end on {last}; from then on it holds, until `qlive targets` gives it more"));
    }
    // A gateway's simulated clock has no time until its first frame.
    let now = Some(now).filter(|&now| now != Timestamp::default());
    let now = now.unwrap_or(history.last_day().plus(1).at(context.rules.as_of.history_deadline));
    if let Some(minutes) = history.minute_folder_for(&bundle.manifest().research)? {
        let plan =
            latest_bar_plan(context, security_master, now, instance, &mut decider, &minutes).at("the preview")?;
        return Ok(plan.map(|plan| message(instance, &plan)));
    }
    let plan = latest_plan(context, security_master, now, instance, &mut decider, &history);
    let step = instance.spec.deal.step;
    if plan.as_ref().is_ok_and(|plan| !step.ends_on(plan.trade_day, &context.current_calendar())) {
        warnings.push(format!("it trades only on each {step}'s last trading day, so the preview has no lines"));
    }
    Ok(plan
        .inspect_err(|cause| warnings.push(format!("there is no preview: {cause}")))
        .ok()
        .map(|plan| message(instance, &plan)))
}

fn latest_plan(
    context: &AppContext,
    security_master: &SecurityMaster,
    now: Timestamp,
    instance: &Instance,
    decider: &mut Decider,
    history: &Provider,
) -> Result<Plan> {
    let rules = &context.current_rules();
    let day = *history
        .days()
        .iter()
        .rfind(|&&day| rules.as_of.bar_available_at(day) <= now)
        .context("the history has no day yet")?;
    let scores = security_master.annotate(decider.scorer.score_unchecked(context, day, now)?, day);
    let scores = decider.add_targets(context, &instance.score_request(day, now), scores)?;
    Ok(qlive_engine::preview(rules, instance, &scores, day)?)
}

/// Minute bars that cannot be scored now could not be continued either, so their error refuses the bundle.
fn latest_bar_plan(
    context: &AppContext,
    security_master: &SecurityMaster,
    now: Timestamp,
    instance: &Instance,
    decider: &mut Decider,
    minutes: &MinuteFolder,
) -> Result<Option<Plan>> {
    let rules = &context.current_rules();
    let closes =
        rules.calendar.between(*minutes.days().start(), *minutes.days().end()).iter().map(|&day| BarEnd::close_of(day));
    let Some(bar) = closes.rev().find(|&close| close.at() <= now && minutes.has_bar(close)) else { return Ok(None) };
    let request = &instance.score_request(bar.day, now);
    let scores = decider.decide_bar(&mut HomeBars { context, live: None }, security_master, (request, bar))?;
    Ok(Some(qlive_engine::preview_bar(rules, instance, &scores, bar)?))
}

fn message(instance: &Instance, plan: &Plan) -> proto::Preview {
    let total = |side: Side| -> Money {
        let trades = |line: &&Line| line.side == side && line.warning.is_none() && !line.size.is_conditional();
        plan.lines.iter().filter(trades).map(|line| line.price.value_of(line.quantity)).sum()
    };
    let sells = total(Side::Sell);
    let buys = total(Side::Buy);
    let untouched = LineProgress::default();
    proto::Preview {
        signal_day: plan.signal_day.to_string(),
        lines: plan.lines.iter().map(|line| line_message((line, &untouched))).collect(),
        passed_over: plan.passed_over.iter().map(|(symbol, refusal)| format!("{symbol}: {refusal}")).collect(),
        sells: cents(sells).to_string(),
        buys: cents(buys).to_string(),
        idle_cash: cents((instance.book.cash + sells - buys).max(Money::ZERO)).to_string(),
        equity: cents(instance.book.equity()).to_string(),
    }
}
