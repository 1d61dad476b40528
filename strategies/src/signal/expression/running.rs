//! Kernels that keep a window as running sums. NaN is a missing value; a row before the stream's start is NaN too.
//!
//! Nearly always, the values that enter and leave are all there. The kernels have a shorter form for that case, which
//! gives the same bits.

use std::hint::black_box;

use super::{
    graph::{SUMS, Window},
    lanes::{Lanes, Part, by_parts},
};
use crate::signal::vector::{Mask, Vector, flag, pick};

const NAN: f64 = f64::NAN;

/// Gives the block a part of each of a node's running sums as a variable, and stores them after it.
macro_rules! with_sums {
    ($state:ident, $part:ident, [$($sum:ident),*], $value:block) => {{
        let [$($sum,)* ..] = &*$state else { unreachable!("the graph reserved them") };
        $(let mut $sum = $part.of($sum);)*
        let value = $value;
        store($part, $state, [$($sum),*]);
        value
    }};
}

#[inline(always)]
fn store<V: Vector, const N: usize>(part: Part<V>, state: &mut [Lanes], sums: [V; N]) {
    // If the compiler sees a sum go back where it came from, it uses a masked store, which is very slow on AMD.
    let state: &mut [Lanes; N] = black_box(state.first_chunk_mut().expect("they have just been read"));
    for index in 0..N {
        part.set(&mut state[index], sums[index]);
    }
}

#[inline(always)]
pub(super) fn count<V: Vector>(state: &mut [Lanes], new: &Lanes, old: &Lanes) -> Lanes {
    state[0] = by_parts!(|part, new, old| part.of(&state[0]) + (flag(new.is_present()) - flag(old.is_present())));
    state[0]
}

#[inline(always)]
fn has_no_gap<V: Vector>(new: &Lanes, old: &Lanes) -> bool {
    let mut present = V::splat(0.0).is_present();
    for part in Part::<V>::all() {
        present = present & part.of(new).both_present(part.of(old));
    }
    present.all()
}

/// `then` where `value` is there, which is everywhere unless there are `GAPS`.
#[inline(always)]
fn if_present<V: Vector, const GAPS: bool>(value: V, then: V, otherwise: V) -> V {
    if GAPS { pick(value.is_present(), then, otherwise) } else { then }
}

/// `count` after `new` has entered and `old` has left.
#[inline(always)]
fn recount<V: Vector, const GAPS: bool>(count: V, new: V, old: V) -> V {
    if GAPS { count + (flag(new.is_present()) - flag(old.is_present())) } else { count }
}

/// Kahan's compensated addition, skipping NaN.
#[inline(always)]
fn add_compensated<V: Vector, const GAPS: bool>(sum: &mut V, error: &mut V, value: V) {
    let corrected = value - *error;
    let total = *sum + corrected;
    *error = if_present::<V, GAPS>(value, total - *sum - corrected, *error);
    *sum = if_present::<V, GAPS>(value, total, *sum);
}

/// Counts equal values in a row. pandas answers a window of them exactly, whatever the sums have drifted to.
#[inline(always)]
fn track_run<V: Vector, const GAPS: bool>(run: &mut V, latest: &mut V, value: V) {
    *run = if_present::<V, GAPS>(value, value.equals(*latest).or_zero(*run) + V::splat(1.0), *run);
    *latest = if_present::<V, GAPS>(value, value, *latest);
}

#[inline(always)]
pub(super) fn sum<V: Vector>(state: &mut [Lanes], new: &Lanes, old: &Lanes) -> Lanes {
    if has_no_gap::<V>(new, old) { sum_with::<V, false>(state, new, old) } else { sum_with::<V, true>(state, new, old) }
}

#[inline(always)]
fn sum_with<V: Vector, const GAPS: bool>(state: &mut [Lanes], new: &Lanes, old: &Lanes) -> Lanes {
    let zero = V::splat(0.0);
    by_parts!(|part, new, old| with_sums!(state, part, [count, total, added_error, removed_error, run, latest], {
        add_compensated::<V, GAPS>(&mut total, &mut removed_error, -old);
        add_compensated::<V, GAPS>(&mut total, &mut added_error, new);
        track_run::<V, GAPS>(&mut run, &mut latest, new);
        count = recount::<V, GAPS>(count, new, old);
        let sum = pick(count.at_most(run), latest * count, total);
        if GAPS { pick(zero.below(count), sum, V::splat(NAN)) } else { sum }
    }))
}

/// Unless the value `is_read`, only the sums are right.
#[inline(always)]
pub(super) fn mean<V: Vector>(state: &mut [Lanes], (new, old): (&Lanes, &Lanes), is_read: bool) -> Lanes {
    match (has_no_gap::<V>(new, old), is_read) {
        (true, false) => mean_with::<V, false>(state, (new, old), false),
        (true, true) => mean_with::<V, false>(state, (new, old), true),
        (false, _) => mean_with::<V, true>(state, (new, old), true),
    }
}

#[inline(always)]
fn mean_with<V: Vector, const GAPS: bool>(state: &mut [Lanes], (new, old): (&Lanes, &Lanes), is_read: bool) -> Lanes {
    let zero = V::splat(0.0);
    let one = V::splat(1.0);
    by_parts!(|part, new, old| {
        with_sums!(state, part, [count, total, added_error, removed_error, run, latest, negatives], {
            add_compensated::<V, GAPS>(&mut total, &mut removed_error, -old);
            add_compensated::<V, GAPS>(&mut total, &mut added_error, new);
            track_run::<V, GAPS>(&mut run, &mut latest, new);
            count = recount::<V, GAPS>(count, new, old);
            let enters = if GAPS { flag(new.is_present()) } else { one };
            let leaves = if GAPS { flag(old.is_present()) } else { one };
            negatives = negatives + (new.has_minus().or_zero(enters) - old.has_minus().or_zero(leaves));
            if is_read {
                let mean = total / count;
                let wrong_sign =
                    (negatives.equals(zero) & mean.below(zero)) | (negatives.equals(count) & zero.below(mean));
                let mean = pick(count.at_most(run), latest, (!wrong_sign).or_zero(mean));
                if GAPS { pick(zero.below(count), mean, V::splat(NAN)) } else { mean }
            } else {
                zero
            }
        })
    })
}

/// pandas' rolling mean of one series, NaN unless all `length` values are there.
pub(crate) fn whole_window_means(values: &[f64], length: usize) -> Vec<f64> {
    let mut state = [Lanes::splat(0.0); SUMS];
    let finite = |row: usize| Lanes::splat(pick(values[row].is_finite(), values[row], NAN));
    let whole_mean = |row: usize| {
        let old = row.checked_sub(length).map_or(Lanes::splat(NAN), finite);
        let mean = mean::<f64>(&mut state, (&finite(row), &old), true);
        pick(state[0].0[0] == length as f64, mean.0[0], NAN)
    };
    (0..values.len()).map(whole_mean).collect()
}

/// Welford's update with a compensated mean. It adds `value` or removes it, and `count` has been changed already.
#[inline(always)]
fn update_moments<V: Vector, const GAPS: bool>([mean, squares, error]: [&mut V; 3], count: V, value: V, adds: bool) {
    let before = *mean - *error;
    let corrected = value - *error;
    let distance = corrected - *mean;
    let new_mean = if adds { *mean + distance / count } else { *mean - distance / count };
    let change = (value - before) * (value - new_mean);
    let new_squares = if adds { *squares + change } else { *squares - change };
    let new_error = distance + *mean - corrected;
    if GAPS {
        let counts = value.is_present();
        let remains = V::splat(0.0).below(count);
        *error = pick(counts & remains, new_error, *error);
        *mean = pick(counts, remains.or_zero(new_mean), *mean);
        *squares = pick(counts, remains.or_zero(new_squares), *squares);
    } else {
        (*error, *mean, *squares) = (new_error, new_mean, new_squares);
    }
}

/// Unless the value `is_read`, only the sums are right.
#[inline(always)]
pub(super) fn variance<V: Vector>(state: &mut [Lanes], (new, old): (&Lanes, &Lanes), is_read: bool) -> Lanes {
    // A window that its oldest value leaves empty starts afresh.
    let mut remains = V::splat(0.0).is_present();
    for part in Part::<V>::all() {
        remains = remains & V::splat(1.0).below(part.of(&state[0]));
    }
    match (remains.all() && has_no_gap::<V>(new, old), is_read) {
        (true, false) => variance_with::<V, false>(state, (new, old), false),
        (true, true) => variance_with::<V, false>(state, (new, old), true),
        (false, _) => variance_with::<V, true>(state, (new, old), true),
    }
}

#[inline(always)]
fn variance_with<V: Vector, const GAPS: bool>(
    state: &mut [Lanes],
    (new, old): (&Lanes, &Lanes),
    is_read: bool,
) -> Lanes {
    let one = V::splat(1.0);
    // There are two passes, so that the parts' divisions overlap.
    for part in Part::<V>::all() {
        with_sums!(state, part, [count, mean, squares, removed_error], {
            let old = part.of(old);
            count = count - if GAPS { flag(old.is_present()) } else { one };
            update_moments::<V, GAPS>([&mut mean, &mut squares, &mut removed_error], count, old, false);
        });
    }
    let (moments, rest) = state.split_at_mut(4);
    by_parts!(|part, new| with_sums!(moments, part, [count, mean, squares], {
        with_sums!(rest, part, [added_error, run, latest], {
            count = count + if GAPS { flag(new.is_present()) } else { one };
            update_moments::<V, GAPS>([&mut mean, &mut squares, &mut added_error], count, new, true);
            track_run::<V, GAPS>(&mut run, &mut latest, new);
            if is_read {
                let variance = run.below(count).or_zero(squares / (count - one));
                if GAPS { pick(one.below(count), variance, V::splat(NAN)) } else { variance }
            } else {
                one
            }
        })
    }))
}

/// A statistic of the least-squares line through (slot, value), with today in the highest slot. An expanding window's
/// slots do not move. With no `kind`, only the sums are wanted.
#[inline(always)]
pub(super) fn regress<V: Vector>(
    kind: Option<Window>,
    state: &mut [Lanes],
    (new, old): (&Lanes, &Lanes),
    (newest, is_expanding): (&Lanes, bool),
) -> Lanes {
    let moves = V::splat(0.0).below(V::splat(flag(!is_expanding)));
    by_parts!(|part, new, old, newest| {
        with_sums!(state, part, [count, slots, slots_squared, values, values_squared, products], {
            let enters = flag(new.is_present());
            let leaves = flag(old.is_present());
            let entering = new.is_present().or_zero(new);
            let leaving = old.is_present().or_zero(old);
            // Every value moves down a slot; the one that reaches slot 0 has no weight left.
            slots_squared = slots_squared + moves.or_zero(count - V::splat(2.0) * slots) + enters * newest * newest;
            slots = slots - moves.or_zero(count) + enters * newest;
            count = count - leaves + enters;
            products = products - moves.or_zero(values) + newest * entering;
            values = values - leaving + entering;
            values_squared = values_squared - leaving * leaving + entering * entering;

            let covariation = count * products - slots * values;
            let slot_variation = count * slots_squared - slots * slots;
            match kind {
                None => count,
                Some(Window::Slope) => covariation / slot_variation,
                Some(Window::Residual) => {
                    let slope = covariation / slot_variation;
                    new - (slope * newest + (values / count - slope * (slots / count)))
                }
                _ => {
                    let r = covariation / (slot_variation * (count * values_squared - values * values)).root();
                    r * r
                }
            }
        })
    })
}
