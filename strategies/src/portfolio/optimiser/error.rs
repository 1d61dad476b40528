//! Why the optimiser gives no portfolio.

use std::ops::RangeInclusive;

use thiserror::Error;

use super::constraint::{Constraint, Percent};

#[derive(Debug, Clone, PartialEq, Error)]
pub enum OptimiserError {
    #[error("the optimiser's {place} {cause}")]
    BadInput { place: String, cause: String },
    #[error("no instrument has the {needed} days of returns that a risk model needs")]
    TooLittleHistory { needed: usize },
    #[error("no portfolio meets the bounds: {0}")]
    Infeasible(Conflict),
    #[error("the solver stopped without a solution: {0}")]
    NotSolved(String),
}

/// A contradiction between bounds, which no amount of trading could resolve.
#[derive(Debug, Clone, PartialEq, Error)]
pub enum Conflict {
    #[error(
        "the limits on {eligible} eligible names and their industries allow {} to be invested, but at least {} must be",
        Percent(*.capacity),
        Percent(*.min_invested)
    )]
    TooLittleCapacity { eligible: usize, capacity: f64, min_invested: f64 },
    /// `instrument` is the name's index, if the limit is on one name.
    #[error("staying near the benchmark needs a weight of {}, which is over {limit}", Percent(*.needed))]
    BenchmarkOverLimit { instrument: Option<usize>, needed: f64, limit: Constraint },
}

pub(super) fn bad_input(place: impl Into<String>, cause: String) -> OptimiserError {
    OptimiserError::BadInput { place: place.into(), cause }
}

pub(super) fn require_length(place: &str, length: usize, expected: usize) -> Result<(), OptimiserError> {
    if length == expected {
        return Ok(());
    }
    Err(bad_input(place, format!("has {length} values, but must have {expected}")))
}

pub(super) fn require_at_most(place: &str, count: usize, most: usize) -> Result<(), OptimiserError> {
    if count <= most {
        return Ok(());
    }
    Err(bad_input(format!("number of {place}"), format!("is {count}, but must be at most {most}")))
}

/// NaN is in no range.
pub(super) fn require_within(place: &str, value: f64, range: RangeInclusive<f64>) -> Result<(), OptimiserError> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(bad_input(place, format!("is {value}, but must be from {} to {}", range.start(), range.end())))
}

pub(super) fn require_all_within(
    place: &str,
    values: &[f64],
    range: RangeInclusive<f64>,
) -> Result<(), OptimiserError> {
    match values.iter().position(|value| !range.contains(value)) {
        Some(index) => require_within(&format!("{place}[{index}]"), values[index], range),
        None => Ok(()),
    }
}
