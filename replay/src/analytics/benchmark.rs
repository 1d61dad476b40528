//! An instance's record against its benchmark, as LiveFeedback has it.

use qlive_contracts::{BadInput, Day, Symbol, bundle::Universe};
use serde::Serialize;

use super::{context::AttributionContext, returns::RelativeMetrics};
use crate::statistics::{float, mean};

/// A line fits any two days exactly, so a beta needs more.
const FEWEST_DAYS_FOR_BETA: usize = 3;

/// The manual defines each field.
#[derive(Debug, Clone, Serialize)]
pub struct BenchmarkComparison {
    pub instruments: Vec<Symbol>,
    pub days: usize,
    pub total_return: Option<f64>,
    pub excess_return: Option<f64>,
    pub beta: Option<f64>,
}

/// The instance's unit value and the benchmark's prices at one close.
struct Close {
    unit_value: f64,
    prices: Vec<f32>,
}

impl AttributionContext<'_> {
    /// Compares the whole record with the mean return of `instruments`. Returns `None` if there are none.
    pub fn against_benchmark(&self, instruments: &[Symbol]) -> Result<Option<BenchmarkComparison>, BadInput> {
        if instruments.is_empty() {
            return Ok(None);
        }
        let closes = self.closes_with_prices(instruments)?;
        let (own, benchmark): (Vec<f64>, Vec<f64>) =
            closes.windows(2).map(|pair| returns_between(&pair[0], &pair[1])).unzip();
        let relative = if own.is_empty() { None } else { RelativeMetrics::of(&own, &benchmark) };
        Ok(Some(BenchmarkComparison {
            instruments: instruments.to_vec(),
            days: own.len(),
            total_return: relative.map(|relative| relative.benchmark.total_return),
            excess_return: relative.map(|relative| relative.excess_return),
            beta: if own.len() < FEWEST_DAYS_FOR_BETA { None } else { relative.and_then(|relative| relative.beta) },
        }))
    }

    /// A close at which the benchmark has no price is left out, so that both returns always span the same days.
    fn closes_with_prices(&self, instruments: &[Symbol]) -> Result<Vec<Close>, BadInput> {
        let known = self.provider.known(instruments)?;
        let Some(first) = self.closes().first() else { return Ok(Vec::new()) };
        if known.is_empty() {
            return Ok(Vec::new());
        }
        let opening_row = self.provider.row_from(first.day).checked_sub(1);
        let history = self.provider.load(&Universe::Instruments(known), &[], opening_row.unwrap_or(0))?;
        // A unit is worth 1 at the close before the record begins.
        let opening = opening_row.map(|row| (self.provider.days()[row], 1.0));
        let unit_values = self.closes().iter().map(|close| (close.day, float(close.unit_value)));
        let with_prices = |(day, unit_value): (Day, f64)| {
            let prices = history.at_close(day, &self.rules.as_of).ok()?.values("close").to_vec();
            prices.iter().any(|&price| price > 0.0).then_some(Close { unit_value, prices })
        };
        Ok(opening.into_iter().chain(unit_values).filter_map(with_prices).collect())
    }
}

/// The instance's return, and the benchmark's.
fn returns_between(earlier: &Close, later: &Close) -> (f64, f64) {
    let pairs = earlier.prices.iter().zip(&later.prices);
    let changes = pairs.map(|(&before, &after)| f64::from(after) / f64::from(before) - 1.0);
    let known: Vec<f64> = changes.filter(|change| change.is_finite()).collect();
    (later.unit_value / earlier.unit_value - 1.0, mean(&known))
}
