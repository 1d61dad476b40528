//! Whether a score owes anything to a later day.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, Day, Score, Symbol, bundle::Model};
use qlive_market::Provider;
use qlive_policies::AsOfPolicy;
use qlive_strategies::Strategy;

use super::gate::{Gate, GateStatus};
use crate::{
    backtest::{Period, research},
    parity::result::Parity,
};

pub(super) fn gate(
    strategy: &Strategy,
    parity: &Parity,
    provider: &Provider,
    period: &Period,
    as_of: &AsOfPolicy,
) -> Result<Gate, BadInput> {
    let gate = |status: GateStatus, finding: String| Gate::new(Gate::NO_LOOK_AHEAD, status, finding);
    let first = period.first_signal_day;
    if let Some(failed) = fitted_on_test_days(strategy, period) {
        return Ok(failed);
    }

    // The day must have scores, and data after it to cut off.
    let middle = period.days[(period.days.len() - 1) / 2].clamp(first, period.last_signal_day.max(first));
    let scored_days = parity.scores.iter().filter(|(_, scores)| !scores.is_empty()).map(|(stamp, _)| stamp.day);
    let nearest = scored_days.min_by_key(|day| day.days_since_1970().abs_diff(middle.days_since_1970()));
    let day = nearest.unwrap_or(middle);
    let one_day = Period { first_signal_day: day, last_signal_day: day, ..period.clone() };
    let scores = |provider: &Provider| {
        let (scores, _) = research::score(strategy, provider, &one_day, as_of, &mut |_| ())?;
        Ok::<_, BadInput>(scores.into_iter().next_back())
    };
    let (stamp, cut) = scores(&provider.through(day))?.unzip();
    let whole = match stamp.and_then(|stamp| parity.scores.get(&stamp)) {
        Some(known) => known.clone(),
        None => scores(provider)?.map(|(_, scores)| scores).unwrap_or_default(),
    };
    let cut: BTreeMap<Symbol, &Score> = cut.iter().flatten().map(|score| (score.symbol, score)).collect();
    let changed = whole.iter().filter(|&score| cut.get(&score.symbol) != Some(&score)).count();
    let compared = format!("with the data cut off after {day}, {changed} of that day's {} scores change", whole.len());

    let (status, finding) = if changed > 0 {
        (GateStatus::Fail, compared)
    } else if let Some(table) = parity.given_tables.first() {
        (GateStatus::Unchecked, format!("table {table} is taken as given, so nothing shows when its values were known"))
    } else if let Some(ic) = parity.implausible_ic {
        let finding = format!("a rank IC of {:.2} suggests look-ahead inside the data, which no cut shows", ic.rank_ic);
        (GateStatus::Unchecked, finding)
    } else if whole.is_empty() || day >= provider.last_day() {
        (GateStatus::Unchecked, format!("{day} has no scores, or no later data to cut off"))
    } else {
        (GateStatus::Pass, compared)
    };
    Ok(Gate { metrics: vec![("compared", whole.len() as f64), ("changed", changed as f64)], ..gate(status, finding) })
}

pub(super) fn fitted_on_test_days(strategy: &Strategy, period: &Period) -> Option<Gate> {
    let first = period.first_signal_day;
    let manifest = strategy.manifest();
    let finding = match manifest.research.fitted_until.filter(|&until| until > first) {
        Some(until) => {
            format!("the model or a processor learned from days up to {until}, but the test starts on {first}")
        }
        None => overlapping_period(&manifest.model, first)?,
    };
    Some(Gate::new(Gate::NO_LOOK_AHEAD, GateStatus::Fail, finding))
}

/// Describes the first period of a rolling run whose model scores a day before the last that it learned from.
fn overlapping_period(model: &Model, first_signal_day: Day) -> Option<String> {
    let Model::Rolling { periods } = model else { return None };
    periods.iter().enumerate().find_map(|(number, period)| {
        let first = if number == 0 { period.first_day.min(first_signal_day) } else { period.first_day };
        let until = period.fitted_until;
        (until > first).then(|| format!("the model that scores from {first} learned from days up to {until}"))
    })
}

#[cfg(test)]
mod tests {
    use qlive_contracts::bundle::RollingPeriod;
    use qlive_testkit::day;

    use super::*;

    #[test]
    fn each_period_is_held_against_the_first_day_that_it_scores() {
        let finding = |test_starts: &str, second_fitted_until: &str| {
            let period = |(first, until)| RollingPeriod {
                first_day: day(first),
                fitted_until: day(until),
                processors: None,
                model: Model::Given,
            };
            let periods = [("2025-01-02", "2024-12-31"), ("2025-04-01", second_fitted_until)].map(period).into();
            overlapping_period(&Model::Rolling { periods }, day(test_starts))
        };
        assert_eq!(finding("2025-01-02", "2025-03-31"), None);
        assert_eq!(
            finding("2025-01-02", "2025-04-02").unwrap(),
            "the model that scores from 2025-04-01 learned from days up to 2025-04-02"
        );
        assert_eq!(
            finding("2024-12-02", "2025-03-31").unwrap(),
            "the model that scores from 2024-12-02 learned from days up to 2024-12-31"
        );
    }
}
