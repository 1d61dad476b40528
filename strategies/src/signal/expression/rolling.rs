//! Kernels that read or keep a whole window. NaN is a missing value; a row before the stream's start is NaN too.

use super::lanes::{LANES, Lanes, Part, Past, by_parts};
use crate::signal::vector::{Vector, flag, pick};

const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;

/// The largest value, or with `sign` -1 the smallest.
#[inline(always)]
pub(super) fn extreme<V: Vector>(past: Past<'_>, length: usize, sign: f64) -> Lanes {
    let mut best = Lanes::splat(-INFINITY * sign);
    let none = V::splat(-INFINITY * sign);
    for run in past.runs(length).into_iter().rev() {
        for values in run.iter().rev() {
            let so_far = &best;
            best = by_parts!(|part, values, so_far| if sign > 0.0 {
                values.larger(so_far)
            } else {
                values.smaller(so_far)
            });
        }
    }
    let best = &best;
    by_parts!(|part, best| pick(best.equals(none), V::splat(NAN), best))
}

/// The position of the extreme among the rows that the instrument has. As in NumPy, a NaN wins.
#[inline(always)]
pub(super) fn extreme_position<V: Vector>(past: Past<'_>, length: usize, age: &Lanes, sign: f64) -> Lanes {
    let one = V::splat(1.0);
    let infinity = V::splat(INFINITY);
    by_parts!(|part, age| {
        let mut best = -infinity;
        let mut best_rows = V::splat(0.0);
        let mut least = infinity;
        let mut rows = V::splat(length as f64);
        for run in past.runs(length) {
            for values in run {
                rows = rows - one;
                let value = (if sign > 0.0 { part.of(values) } else { -part.of(values) }).smaller(infinity);
                let own = pick(rows.below(age), value, -infinity);
                best_rows = pick(best.below(own), rows, best_rows);
                best = own.larger(best);
                least = value.smaller(least);
            }
        }
        pick(least.below(infinity), age.smaller(V::splat(length as f64)) - best_rows, V::splat(NAN))
    })
}

#[inline(always)]
pub(super) fn rank<V: Vector>(past: Past<'_>, length: usize) -> Lanes {
    let today = past.ago(0);
    let half = V::splat(0.5);
    by_parts!(|part, today| {
        let [mut below, mut at_most, mut valid] = [V::splat(0.0); 3];
        for run in past.runs(length) {
            for values in run {
                let value = part.of(values);
                below = below + flag(value.below(today));
                at_most = at_most + flag(value.at_most(today));
                valid = valid + flag(value.is_present());
            }
        }
        pick(today.is_present(), ((below + at_most) * half + half) / valid, V::splat(NAN))
    })
}

/// The mean of `term(lane, rows ago, value)` over the valid values.
#[inline(always)]
fn mean_of(past: Past<'_>, length: usize, term: impl Fn(usize, f64, f64) -> f64) -> Lanes {
    let mut total = [0.0; LANES];
    let mut valid = [0.0; LANES];
    for rows in (0..length).rev() {
        let values = past.ago(rows);
        for i in 0..LANES {
            total[i] += pick(values.0[i].is_nan(), 0.0, term(i, rows as f64, values.0[i]));
            valid[i] += flag(!values.0[i].is_nan());
        }
    }
    Lanes::from_fn(|i| total[i] / valid[i])
}

#[inline(always)]
pub(super) fn mean_deviation(past: Past<'_>, length: usize) -> Lanes {
    let mean = mean_of(past, length, |_, _, value| value);
    mean_of(past, length, |i, _, value| (value - mean.0[i]).abs())
}

#[inline(always)]
fn count_valid(past: Past<'_>, length: usize) -> Lanes {
    (0..length)
        .fold(Lanes::splat(0.0), |count, rows| count.zip(past.ago(rows), |count, value| count + flag(!value.is_nan())))
}

/// Skew, or excess kurtosis. pandas centres its sums on the mean of the whole series, future included, so its
/// last bits cannot be had from a stream; these are the exact moments.
#[inline(always)]
pub(super) fn shape<const KURTOSIS: bool>(past: Past<'_>, length: usize) -> Lanes {
    let mean = mean_of(past, length, |_, _, value| value);
    let square = |i: usize, value: f64| (value - mean.0[i]) * (value - mean.0[i]);
    let second = mean_of(past, length, |i, _, value| square(i, value));
    let higher = mean_of(past, length, |i, _, value| {
        square(i, value) * if KURTOSIS { square(i, value) } else { value - mean.0[i] }
    });
    let count = count_valid(past, length);
    let highest = extreme::<f64>(past, length, 1.0);
    let lowest = extreme::<f64>(past, length, -1.0);
    Lanes::from_fn(|i| {
        let n = count.0[i];
        let m2 = second.0[i];
        let (value, when_equal, least) = if KURTOSIS {
            (
                ((n * n - 1.0) * higher.0[i] / (m2 * m2) - 3.0 * (n - 1.0) * (n - 1.0)) / ((n - 2.0) * (n - 3.0)),
                -3.0,
                4.0,
            )
        } else {
            ((n * (n - 1.0)).sqrt() * higher.0[i] / ((n - 2.0) * m2 * m2.sqrt()), 0.0, 3.0)
        };
        pick(n < least, NAN, pick(highest.0[i] == lowest.0[i], when_equal, pick(m2 <= 1e-14, NAN, value)))
    })
}

/// A gap counts as zero and keeps its weight.
#[inline(always)]
pub(super) fn whole_exponential_mean(past: Past<'_>, length: usize, age: &Lanes) -> Lanes {
    let decay = age.map(|age| 1.0 - 2.0 / (1.0 + age));
    let count = count_valid(past, length);
    let mut weight = [1.0; LANES];
    let mut weights = [0.0; LANES];
    let mut total = [0.0; LANES];
    for rows in 0..length {
        let values = past.ago(rows);
        for i in 0..LANES {
            weights[i] += pick((rows as f64) < age.0[i], weight[i], 0.0);
            total[i] += pick(values.0[i].is_nan(), 0.0, weight[i] * values.0[i]);
            weight[i] *= decay.0[i];
        }
    }
    Lanes::from_fn(|i| pick(count.0[i] > 0.0, total[i] / weights[i], NAN))
}

/// Qlib's WMA, which divides by the count again after weights that already sum to 1.
#[inline(always)]
pub(super) fn weighted_mean(past: Past<'_>, length: usize, age: &Lanes) -> Lanes {
    let slots = age.map(|age| age.min(length as f64));
    mean_of(past, length, |i, rows, value| (slots.0[i] - rows) / (slots.0[i] * (slots.0[i] + 1.0) / 2.0) * value)
}

/// `previous` is the node's own last value, and the state is the weight of the past.
#[inline(always)]
pub(super) fn exponential_mean(state: &mut [Lanes], previous: &Lanes, new: &Lanes, decay: f64) -> Lanes {
    let weight = &mut state[0].0;
    Lanes::from_fn(|i| {
        let mean = previous.0[i];
        let value = new.0[i];
        let aged = weight[i] * decay;
        weight[i] = aged + flag(!value.is_nan());
        let updated = pick(mean == value, mean, (aged * mean + value) / (aged + 1.0));
        pick(value.is_nan(), mean, pick(mean.is_nan(), value, updated))
    })
}

/// Replaces `old` by `new` in an ascending window that is padded with infinity, and returns the count.
#[inline(always)]
pub(super) fn keep_sorted<V: Vector>(window: &mut [Lanes], previous_count: &Lanes, new: &Lanes, old: &Lanes) -> Lanes {
    let infinity = V::splat(INFINITY);
    by_parts!(|part, new, old, previous_count| {
        let entering = new.smaller(infinity);
        let leaving = old.smaller(infinity);
        let mut below = -infinity;
        let mut here = part.of(&window[0]);
        for slot in 0..window.len() - 1 {
            let next = part.of(&window[slot + 1]);
            let kept = pick(here.below(leaving), here, next);
            part.set(&mut window[slot], kept.smaller(below.larger(entering)));
            below = kept;
            here = next;
        }
        previous_count.larger(V::splat(0.0)) + flag(entering.below(infinity)) - flag(leaving.below(infinity))
    })
}

/// `between` gets the neighbours of the position `share` of the way up the window, and the fraction.
#[inline(always)]
pub(super) fn quantile(window: &[Lanes], count: &Lanes, share: f64, between: impl Fn(f64, f64, f64) -> f64) -> Lanes {
    Lanes::from_fn(|i| {
        let position = share * (count.0[i] - 1.0).max(0.0);
        let slot = position as u32;
        let low = window[slot as usize].0[i];
        let fraction = position - f64::from(slot);
        let value = pick(fraction == 0.0, low, between(low, window[slot as usize + 1].0[i], fraction));
        pick(count.0[i] > 0.0, value, NAN)
    })
}
