//! Kernels over a window. NaN is a missing value; a row before the stream's start is NaN too.

use super::lanes::{LANES, Lanes, Past, flag, pick};

/// The most running sums that one kernel keeps.
pub(super) const SUMS: usize = 7;
const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;

#[inline(always)]
fn sums(state: &mut [Lanes]) -> [&mut [f64; LANES]; SUMS] {
    let state: &mut [Lanes; SUMS] = state.try_into().expect("the graph reserved this many");
    state.each_mut().map(|lanes| &mut lanes.0)
}

#[inline(always)]
pub(super) fn count(state: &mut [Lanes], new: &Lanes, old: &Lanes) -> Lanes {
    let change = new.zip(old, |new, old| flag(!new.is_nan()) - flag(!old.is_nan()));
    state[0] = state[0].zip(&change, |count, change| count + change);
    state[0]
}

/// Kahan's compensated addition, skipping NaN.
#[inline(always)]
fn add_compensated(sum: &mut f64, error: &mut f64, value: f64) {
    let corrected = value - *error;
    let total = *sum + corrected;
    *error = pick(value.is_nan(), *error, total - *sum - corrected);
    *sum = pick(value.is_nan(), *sum, total);
}

/// Counts equal values in a row. pandas answers a window of them exactly, whatever the sums have drifted to.
#[inline(always)]
fn track_run(run: &mut f64, latest: &mut f64, value: f64) {
    *run = pick(value.is_nan(), *run, pick(value == *latest, *run + 1.0, 1.0));
    *latest = pick(value.is_nan(), *latest, value);
}

#[inline(always)]
pub(super) fn sum<const AS_MEAN: bool>(state: &mut [Lanes], new: &Lanes, old: &Lanes) -> Lanes {
    let [count, total, added_error, removed_error, run, latest, negatives] = sums(state);
    let is_negative = |value: f64| flag(!value.is_nan() & value.is_sign_negative());
    let mut result = Lanes::splat(0.0);
    for i in 0..LANES {
        let (new, old) = (new.0[i], old.0[i]);
        add_compensated(&mut total[i], &mut removed_error[i], -old);
        add_compensated(&mut total[i], &mut added_error[i], new);
        track_run(&mut run[i], &mut latest[i], new);
        count[i] += flag(!new.is_nan()) - flag(!old.is_nan());
        let value = if AS_MEAN {
            negatives[i] += is_negative(new) - is_negative(old);
            let mean = total[i] / count[i];
            let wrong_sign = ((negatives[i] == 0.0) & (mean < 0.0)) | ((negatives[i] == count[i]) & (mean > 0.0));
            pick(run[i] >= count[i], latest[i], pick(wrong_sign, 0.0, mean))
        } else {
            pick(run[i] >= count[i], latest[i] * count[i], total[i])
        };
        result.0[i] = pick(count[i] > 0.0, value, NAN);
    }
    result
}

/// pandas' rolling mean of one series, NaN unless all `length` values are there.
pub(crate) fn whole_window_means(values: &[f64], length: usize) -> Vec<f64> {
    let mut state = [Lanes::splat(0.0); SUMS];
    let finite = |row: usize| Lanes::splat(pick(values[row].is_finite(), values[row], NAN));
    let mean = |row: usize| {
        let mean = sum::<true>(&mut state, &finite(row), &row.checked_sub(length).map_or(Lanes::splat(NAN), finite));
        pick(state[0].0[0] == length as f64, mean.0[0], NAN)
    };
    (0..values.len()).map(mean).collect()
}

/// Welford's update with a compensated mean. `direction` is 1 to add `value` and -1 to remove it, and
/// `count` has been changed already.
#[inline(always)]
fn update_moments(mean: &mut f64, squares: &mut f64, error: &mut f64, count: f64, value: f64, direction: f64) {
    let (before, corrected) = (*mean - *error, value - *error);
    let distance = corrected - *mean;
    let new_mean = *mean + direction * (distance / count);
    let new_squares = *squares + direction * ((value - before) * (value - new_mean));
    let (skip, emptied) = (value.is_nan(), count == 0.0);
    *error = pick(skip | emptied, *error, distance + *mean - corrected);
    *mean = pick(skip, *mean, pick(emptied, 0.0, new_mean));
    *squares = pick(skip, *squares, pick(emptied, 0.0, new_squares));
}

#[inline(always)]
pub(super) fn variance(state: &mut [Lanes], new: &Lanes, old: &Lanes) -> Lanes {
    let [count, mean, squares, added_error, removed_error, run, latest] = sums(state);
    let mut result = Lanes::splat(0.0);
    for i in 0..LANES {
        let (new, old) = (new.0[i], old.0[i]);
        count[i] -= flag(!old.is_nan());
        update_moments(&mut mean[i], &mut squares[i], &mut removed_error[i], count[i], old, -1.0);
        count[i] += flag(!new.is_nan());
        update_moments(&mut mean[i], &mut squares[i], &mut added_error[i], count[i], new, 1.0);
        track_run(&mut run[i], &mut latest[i], new);
        result.0[i] = pick(count[i] > 1.0, pick(run[i] >= count[i], 0.0, squares[i] / (count[i] - 1.0)), NAN);
    }
    result
}

/// The sums of a least-squares line through (slot, value), with today in the highest slot.
pub(super) struct Fit {
    count: f64,
    slots: f64,
    slots_squared: f64,
    values: f64,
    values_squared: f64,
    products: f64,
}

impl Fit {
    #[inline(always)]
    fn covariation(&self) -> f64 {
        self.count * self.products - self.slots * self.values
    }

    #[inline(always)]
    fn slot_variation(&self) -> f64 {
        self.count * self.slots_squared - self.slots * self.slots
    }

    #[inline(always)]
    pub(super) fn slope(&self) -> f64 {
        self.covariation() / self.slot_variation()
    }

    #[inline(always)]
    pub(super) fn value_at(&self, slot: f64) -> f64 {
        let slope = self.slope();
        slope * slot + (self.values / self.count - slope * (self.slots / self.count))
    }

    #[inline(always)]
    pub(super) fn r_squared(&self) -> f64 {
        let value_variation = self.count * self.values_squared - self.values * self.values;
        let r = self.covariation() / (self.slot_variation() * value_variation).sqrt();
        r * r
    }
}

/// `answer` gets the fit, today's slot and today's value. An expanding window's slots do not move.
#[inline(always)]
pub(super) fn regress(
    state: &mut [Lanes],
    new: &Lanes,
    old: &Lanes,
    (slot, is_expanding): (&Lanes, bool),
    answer: impl Fn(&Fit, f64, f64) -> f64,
) -> Lanes {
    let [count, slots, slots_squared, values, values_squared, products, _] = sums(state);
    let mut result = Lanes::splat(0.0);
    for i in 0..LANES {
        let (enters, leaves) = (flag(!new.0[i].is_nan()), flag(!old.0[i].is_nan()));
        let (entering, leaving) = (pick(new.0[i].is_nan(), 0.0, new.0[i]), pick(old.0[i].is_nan(), 0.0, old.0[i]));
        // Every value moves down a slot; the one that reaches slot 0 has no weight left.
        let moved = |sum: f64| pick(is_expanding, 0.0, sum);
        let newest = slot.0[i];
        let fit = Fit {
            count: count[i] - leaves + enters,
            slots: slots[i] - moved(count[i]) + enters * newest,
            slots_squared: slots_squared[i] + moved(count[i] - 2.0 * slots[i]) + enters * newest * newest,
            values: values[i] - leaving + entering,
            values_squared: values_squared[i] - leaving * leaving + entering * entering,
            products: products[i] - moved(values[i]) + newest * entering,
        };
        result.0[i] = answer(&fit, newest, new.0[i]);
        (count[i], slots[i], slots_squared[i]) = (fit.count, fit.slots, fit.slots_squared);
        (values[i], values_squared[i], products[i]) = (fit.values, fit.values_squared, fit.products);
    }
    result
}

/// The largest value, or with `sign` -1 the smallest.
#[inline(always)]
pub(super) fn extreme(past: Past<'_>, length: usize, sign: f64) -> Lanes {
    let mut best = Lanes::splat(-INFINITY);
    for rows in 0..length {
        best = best.zip(past.ago(rows), |best, value| pick(value * sign > best, value * sign, best));
    }
    best.map(|best| pick(best == -INFINITY, NAN, best * sign))
}

/// The position of the extreme among the rows that the instrument has. As in NumPy, a NaN wins.
#[inline(always)]
pub(super) fn extreme_position(past: Past<'_>, length: usize, age: &Lanes, sign: f64) -> Lanes {
    let (mut best, mut best_rows, mut valid) = ([-INFINITY; LANES], [0.0; LANES], [0.0; LANES]);
    for rows in (0..length).rev() {
        let (values, rows) = (past.ago(rows), rows as f64);
        for i in 0..LANES {
            let value = pick(values.0[i].is_nan(), INFINITY, values.0[i] * sign);
            let wins = (rows < age.0[i]) & (value > best[i]);
            (best[i], best_rows[i]) = (pick(wins, value, best[i]), pick(wins, rows, best_rows[i]));
            valid[i] += flag(value < INFINITY);
        }
    }
    Lanes::from_fn(|i| pick(valid[i] > 0.0, age.0[i].min(length as f64) - best_rows[i], NAN))
}

#[inline(always)]
pub(super) fn rank(past: Past<'_>, length: usize) -> Lanes {
    let today = past.ago(0);
    let (mut below, mut valid) = ([0.0; LANES], [0.0; LANES]);
    for rows in 0..length {
        let values = past.ago(rows);
        for i in 0..LANES {
            below[i] += pick(values.0[i] == today.0[i], 0.5, flag(values.0[i] < today.0[i]));
            valid[i] += flag(!values.0[i].is_nan());
        }
    }
    Lanes::from_fn(|i| pick(today.0[i].is_nan(), NAN, (below[i] + 0.5) / valid[i]))
}

/// The mean of `term(lane, rows ago, value)` over the valid values.
#[inline(always)]
fn mean_of(past: Past<'_>, length: usize, term: impl Fn(usize, f64, f64) -> f64) -> Lanes {
    let (mut total, mut valid) = ([0.0; LANES], [0.0; LANES]);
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
    let (count, highest, lowest) = (count_valid(past, length), extreme(past, length, 1.0), extreme(past, length, -1.0));
    Lanes::from_fn(|i| {
        let (n, m2) = (count.0[i], second.0[i]);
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
    let (decay, count) = (age.map(|age| 1.0 - 2.0 / (1.0 + age)), count_valid(past, length));
    let (mut weight, mut weights, mut total) = ([1.0; LANES], [0.0; LANES], [0.0; LANES]);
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
        let (mean, value, aged) = (previous.0[i], new.0[i], weight[i] * decay);
        weight[i] = aged + flag(!value.is_nan());
        let updated = pick(mean == value, mean, (aged * mean + value) / (aged + 1.0));
        pick(value.is_nan(), mean, pick(mean.is_nan(), value, updated))
    })
}

/// Replaces `old` by `new` in an ascending window that is padded with infinity, and returns the count.
#[inline(always)]
pub(super) fn keep_sorted(window: &mut [Lanes], previous_count: &Lanes, new: &Lanes, old: &Lanes) -> Lanes {
    let [entering, leaving] = [new, old].map(|lanes| lanes.map(|value| pick(value.is_nan(), INFINITY, value)));
    let mut below = [-INFINITY; LANES];
    for slot in 0..window.len() - 1 {
        let next = window[slot + 1];
        let here = &mut window[slot].0;
        for i in 0..LANES {
            let kept = pick(here[i] < leaving.0[i], here[i], next.0[i]);
            let floor = pick(below[i] > entering.0[i], below[i], entering.0[i]);
            here[i] = pick(kept < floor, kept, floor);
            below[i] = kept;
        }
    }
    Lanes::from_fn(|i| previous_count.0[i].max(0.0) + flag(entering.0[i] < INFINITY) - flag(leaving.0[i] < INFINITY))
}

/// `between` gets the neighbours of the position `share` of the way up the window, and the fraction.
#[inline(always)]
pub(super) fn quantile(window: &[Lanes], count: &Lanes, share: f64, between: impl Fn(f64, f64, f64) -> f64) -> Lanes {
    Lanes::from_fn(|i| {
        let position = share * (count.0[i] - 1.0).max(0.0);
        let slot = position as u32;
        let (low, fraction) = (window[slot as usize].0[i], position - f64::from(slot));
        let value = pick(fraction == 0.0, low, between(low, window[slot as usize + 1].0[i], fraction));
        pick(count.0[i] > 0.0, value, NAN)
    })
}
