//! Whether a score owes anything to a later day.

use qlive_contracts::BadInput;
use qlive_market::Provider;
use qlive_policies::AsOfPolicy;
use qlive_strategies::Strategy;

use super::Gate;
use crate::{Period, research};

const ID: &str = "no_look_ahead";

pub(super) fn gate(
    strategy: &Strategy,
    provider: &Provider,
    period: &Period,
    as_of: &AsOfPolicy,
) -> Result<Gate, BadInput> {
    let first = period.first_signal_day;
    if let Some(until) = strategy.manifest().research.fitted_until.filter(|&until| until > first) {
        let finding =
            format!("the model or a processor learned from days up to {until}, but the test starts on {first}");
        return Ok(Gate::new(ID, false, finding));
    }
    let day = period.days[period.days.len() / 2].clamp(first, period.last_signal_day.max(first));
    let one_day = Period { first_signal_day: day, last_signal_day: day, ..period.clone() };
    let scores = |provider: &Provider| {
        let (mut scores, _) = research::score(strategy, provider, &one_day, as_of, &mut |_| ())?;
        Ok::<_, BadInput>(scores.remove(&day).unwrap_or_default())
    };
    let (whole, cut) = (scores(provider)?, scores(&provider.through(day))?);
    let changed = whole.iter().filter(|&score| !cut.contains(score)).count();
    let finding = format!("with the data cut off after {day}, {changed} of that day's {} scores change", whole.len());
    let metrics = vec![("compared", whole.len() as f64), ("changed", changed as f64)];
    Ok(Gate { metrics, ..Gate::new(ID, changed == 0, finding) })
}
