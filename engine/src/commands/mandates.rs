//! Gives an intraday instance its mandate for a day, and takes it back.

use qlive_contracts::{Actor, Decision, Fact, InstanceName, MandateTerms, Stage, Verdict};
use rust_decimal::Decimal;

use super::error::{CommandError, active_instance, refuse};
use crate::{
    feed::Feed,
    planning::{mandate::apply_or_ask, open_plans::signal_and_trade_day},
    step::Step,
};

/// A fund that may be sold on the day of purchase can turn over many times, but not more than this.
const MOST_TURNOVER: Decimal = Decimal::ONE_HUNDRED;

pub(super) fn approve(
    step: &mut Step<'_>,
    feed: &Feed,
    name: &InstanceName,
    terms: &MandateTerms,
    by: &Actor,
) -> Result<(), CommandError> {
    let instance = active_instance(step.state(), name)?;
    if instance.spec.deal.intraday.is_none() {
        return refuse(format!(
            "{name} makes one plan a day, so approve that plan; a mandate is for an intraday instance"
        ));
    }
    if instance.stage != Stage::Approve {
        return Err(CommandError::NotAtApprove { instance: name.clone(), stage: instance.stage });
    }
    if instance.spec.bundle != terms.bundle {
        return refuse(format!("{name} has been given another bundle meanwhile; look at the mandate again"));
    }
    let (_, trade_day) = signal_and_trade_day(step).map_err(|cause| CommandError::Other(cause.to_string()))?;
    if terms.day != trade_day {
        return refuse(format!("the mandate is for {}, and {name} trades next on {trade_day}", terms.day));
    }
    let limits = [
        ("gross exposure", terms.max_gross_exposure, Decimal::ONE),
        ("turnover", terms.max_turnover, MOST_TURNOVER),
        ("loss", terms.max_loss, Decimal::ONE),
    ];
    if let Some((what, given, most)) = limits.into_iter().find(|&(_, it, most)| it < Decimal::ZERO || it > most) {
        return refuse(format!(
            "a mandate's {what} is a share of equity from 0 to {most}, not {given}; write 2% as 0.02"
        ));
    }
    let known = instance.intraday.mandate.as_ref();
    if known.is_some_and(|mandate| mandate.terms == *terms && mandate.approved_by.contains(&by.who)) {
        return Ok(());
    }
    // The whole day's value counts, so that many small plans do not get around the limit.
    let value = terms.max_turnover * instance.book.equity();
    let approvers = 1 + u8::from(step.instance_rules[name].risk.two_people_above.is_some_and(|limit| value > limit));
    step.record(Fact::MandateApproved { instance: name.clone(), terms: terms.clone(), approvers, by: by.clone() });
    if step.state().instances[name].intraday.mandate.as_ref().is_some_and(|it| it.is_in_force_on(trade_day)) {
        apply_or_ask(step, feed, name, trade_day);
    }
    Ok(())
}

pub(super) fn withdraw(step: &mut Step<'_>, name: &InstanceName, by: &Actor) -> Result<(), CommandError> {
    if active_instance(step.state(), name)?.intraday.mandate.is_none() {
        return Ok(());
    }
    let mut facts = vec![Fact::MandateWithdrawn { instance: name.clone(), by: by.clone() }];
    for open in step.state().plans.values().filter(|open| open.plan.instance == *name) {
        let cleared = open.lines().filter(|(_, it)| it.is_under_mandate && it.verdict == Some(Verdict::Approved));
        let lines: Vec<u32> = cleared.filter(|(_, it)| it.end.is_none()).map(|(line, _)| line.number).collect();
        if !lines.is_empty() {
            let decision =
                Decision { plan: open.plan.id.clone(), plan_hash: open.hash, lines, verdict: Verdict::Rejected };
            facts.push(Fact::Decided { decision, by: by.clone() });
        }
    }
    for fact in facts {
        step.record(fact);
    }
    Ok(())
}
