//! Means, correlations and a fitted line, with their uncertainty.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Money};
use qlive_strategies::portfolio::sort_key;
use rust_decimal::prelude::ToPrimitive;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub standard_error: f64,
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The standard deviation of a sample. NaN for fewer than two values.
pub(crate) fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    let freedom = values.len().saturating_sub(1) as f64;
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / freedom).sqrt()
}

pub(crate) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// The standard error of a sum of terms that may move together within a day, as a day's trades do.
fn error_by_day(terms: impl Iterator<Item = (Day, f64)>) -> f64 {
    let mut days: BTreeMap<Day, f64> = BTreeMap::new();
    for (day, term) in terms {
        *days.entry(day).or_default() += term;
    }
    let count = days.len() as f64;
    (days.values().map(|sum| sum * sum).sum::<f64>() * count / (count - 1.0)).sqrt()
}

impl Estimate {
    /// `None` for fewer than `fewest` values.
    pub(crate) fn of_mean(values: &[f64], fewest: usize) -> Option<Self> {
        let standard_error = deviation(values) / (values.len() as f64).sqrt();
        (values.len() >= fewest.max(2)).then(|| Self { value: mean(values), standard_error })
    }

    /// The sum of the first figures over the sum of the second.
    pub(crate) fn of_ratio(parts: &[(Day, f64, f64)]) -> Option<Self> {
        let (above, below) = parts.iter().fold((0.0, 0.0), |(a, b), &(_, above, below)| (a + above, b + below));
        let value = finite(above / below)?;
        let error = error_by_day(parts.iter().map(|&(day, part, whole)| (day, (part - value * whole) / below)));
        Some(Self { value, standard_error: finite(error)? })
    }

    /// The intercept and the slope, by least squares. `None` if x does not vary.
    pub(crate) fn of_line(points: &[(Day, f64, f64)]) -> Option<[Self; 2]> {
        let count = points.len() as f64;
        let (mean_x, mean_y) = points.iter().fold((0.0, 0.0), |(a, b), &(_, x, y)| (a + x / count, b + y / count));
        let spread: f64 = points.iter().map(|(_, x, _)| (x - mean_x).powi(2)).sum();
        let weight = |x: f64| (x - mean_x) / spread;
        let slope: f64 = points.iter().map(|&(_, x, y)| weight(x) * (y - mean_y)).sum();
        let intercept = mean_y - slope * mean_x;
        let estimate = |value: f64, weight: &dyn Fn(f64) -> f64| {
            let terms = points.iter().map(|&(day, x, y)| (day, weight(x) * (y - intercept - slope * x)));
            Some(Self { value: finite(value)?, standard_error: finite(error_by_day(terms))? })
        };
        let varies = spread > 1e-12 * count * mean_x * mean_x;
        if !varies {
            return None;
        }
        Some([estimate(intercept, &|x| 1.0 / count - mean_x * weight(x))?, estimate(slope, &weight)?])
    }
}

/// `None` if either does not vary.
pub(crate) fn correlation(xs: &[f64], ys: &[f64]) -> Option<f64> {
    let varies = |values: &[f64]| values.iter().any(|value| *value != values[0]);
    if !varies(xs) || !varies(ys) {
        return None;
    }
    let mean_x = mean(xs);
    let mean_y = mean(ys);
    let sum = |term: fn(f64, f64) -> f64| xs.iter().zip(ys).map(|(x, y)| term(x - mean_x, y - mean_y)).sum::<f64>();
    finite(sum(|x, y| x * y) / (sum(|x, _| x * x) * sum(|_, y| y * y)).sqrt())
}

/// The slope of `ys` on `xs`, by least squares. `None` if `xs` does not vary.
pub(crate) fn slope(xs: &[f64], ys: &[f64]) -> Option<f64> {
    if xs.iter().all(|x| *x == xs[0]) {
        return None;
    }
    let mean_x = mean(xs);
    let mean_y = mean(ys);
    let joint_spread: f64 = xs.iter().zip(ys).map(|(x, y)| (x - mean_x) * (y - mean_y)).sum();
    let spread: f64 = xs.iter().map(|x| (x - mean_x).powi(2)).sum();
    finite(joint_spread / spread)
}

/// Equal values share the mean of their ranks. The values must be finite.
pub(crate) fn ranks(values: &[f64]) -> Vec<f64> {
    ranks_in(values, &ascending(values))
}

/// The ranks of the values at the positions in `order`, among themselves. The other positions get NaN.
pub(crate) fn ranks_in(values: &[f64], order: &[usize]) -> Vec<f64> {
    let mut ranks = vec![f64::NAN; values.len()];
    let mut below = 0;
    for equals in order.chunk_by(|&one, &next| values[one] == values[next]) {
        for &at in equals {
            ranks[at] = f64::from(2 * below + equals.len() as u32 + 1) / 2.0;
        }
        below += equals.len() as u32;
    }
    ranks
}

/// The positions of the finite values, from the lowest value up.
pub(crate) fn ascending(values: &[f64]) -> Vec<usize> {
    // One number holds a value's leading bits and its position, because those sort twice as fast as pairs.
    let position_bits = values.len().next_power_of_two() as i64 - 1;
    let key = |(at, &value): (usize, &f64)| value.is_finite().then(|| sort_key(value) & !position_bits | at as i64);
    let mut keys = Vec::with_capacity(values.len());
    keys.extend(values.iter().enumerate().filter_map(key));
    keys.sort_unstable();
    for close in keys.chunk_by_mut(|one, next| one & !position_bits == next & !position_bits) {
        if close.len() > 1 {
            close.sort_unstable_by_key(|key| sort_key(values[(key & position_bits) as usize]));
        }
    }
    keys.into_iter().map(|key| (key & position_bits) as usize).collect()
}

pub(crate) fn float(money: Money) -> f64 {
    money.to_f64().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use qlive_testkit::day;

    use super::*;

    #[test]
    fn ties_share_a_rank_and_a_constant_correlates_with_nothing() {
        assert_eq!(ranks(&[3.0, -1.0, 3.0, 0.0]), [3.5, 1.0, 3.5, 2.0]);
        assert_eq!(
            ranks(&[1.0_f64.next_up(), 1.0, -0.0, 0.0, -1.0, (-1.0_f64).next_down()]),
            [6.0, 5.0, 3.5, 3.5, 2.0, 1.0]
        );
        assert_eq!(correlation(&[1.0, 2.0, 3.0], &[1.0, 3.0, 2.0]), Some(0.5));
        assert_eq!(correlation(&[0.1; 3], &[1.0, 3.0, 2.0]), None);
    }

    #[test]
    fn copies_within_a_day_make_an_estimate_no_surer() {
        let once: Vec<_> = (0..).zip([1.0, 2.0, 6.0]).map(|(n, y)| (day("2026-01-05").plus(n), y, 1.0)).collect();
        let plain = Estimate::of_mean(&[1.0, 2.0, 6.0], 3).unwrap();
        let copied = Estimate::of_ratio(&once.repeat(9)).unwrap();
        assert!(copied.value == 3.0 && (copied.standard_error - plain.standard_error).abs() < 1e-12, "{copied:?}");
    }
}
