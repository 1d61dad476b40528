//! Gives an instance its next targets.

use qlive_contracts::{Actor, DatedTargets, Fact, Hash, InstanceName};

use super::error::{CommandError, active_instance, refuse};
use crate::{
    planning::{
        open_plans::{is_too_late, replan, signal_and_trade_day},
        requests::ScoreRequests,
    },
    step::Step,
};

/// A date beyond this is taken for a slip of the hand.
const MOST_DAYS_AHEAD: i32 = 366;

/// A table that grows by a date at a time may be given whole, because its past dates are left out.
pub(super) fn give_targets(
    step: &mut Step<'_>,
    requests: &mut ScoreRequests,
    (name, bundle): (&InstanceName, Hash),
    table: &DatedTargets,
    sequence: Option<u64>,
    by: &Actor,
) -> Result<(), CommandError> {
    let instance = active_instance(step.state(), name)?;
    if instance.spec.bundle != bundle {
        return refuse(format!("{name} has been given another bundle meanwhile; send the targets again"));
    }
    // A simulated clock has no time until the gateway's first frame, so nothing is past yet.
    if !step.has_time() {
        step.record(Fact::TargetsGiven { instance: name.clone(), targets: table.clone(), sequence, by: by.clone() });
        return Ok(());
    }
    let (signal_day, trade_day) = signal_and_trade_day(step).map_err(|cause| CommandError::Other(cause.to_string()))?;
    let Some((&last_date, _)) = table.0.last_key_value() else { return refuse("there are no targets".to_owned()) };
    if last_date > step.today().plus(MOST_DAYS_AHEAD) {
        return refuse(format!("targets are dated {last_date}, which is over {MOST_DAYS_AHEAD} days ahead"));
    }
    if last_date < signal_day {
        return refuse(format!(
            "the latest targets are of {last_date}, whose trade day has passed; the latest signal day is {signal_day}"
        ));
    }

    let mut news = table.clone();
    news.0.retain(|date, targets| *date >= signal_day && instance.given_targets.0.get(date) != Some(targets));
    if let Some((given, latest)) = sequence.zip(instance.targets_sequence)
        && given <= latest
        && !news.is_empty()
    {
        return refuse(format!("these targets have sequence {given}, and {name} has had {latest}; use a higher one"));
    }

    let is_for_next_trade = news.trading_on(signal_day, trade_day).is_some();
    let is_settled = instance.committed_on >= Some(trade_day) || is_too_late(step, name, trade_day);
    if is_for_next_trade && is_settled {
        let cause = format!(
            "the targets of {signal_day} are too late, as the plan of {name} for {trade_day} has begun, had a line \
             rejected, or missed its time"
        );
        news.0.retain(|&date, _| date >= trade_day);
        if news.is_empty() {
            return refuse(format!("{cause}; date them {trade_day} to trade on the day after"));
        }
        step.notice(format!("{cause}; those of later dates were taken"));
    }

    if news.is_empty() && sequence <= step.state().instances[name].targets_sequence {
        return Ok(());
    }
    step.record(Fact::TargetsGiven { instance: name.clone(), targets: news, sequence, by: by.clone() });
    if is_for_next_trade && !is_settled {
        replan(step, requests, name);
    }
    Ok(())
}
