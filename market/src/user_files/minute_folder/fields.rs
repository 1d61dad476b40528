//! Derives Qlib's fields from one instrument's unadjusted bars.

use qlive_contracts::{BarLength, Day, Symbol};

use super::daily::DailyFacts;
use crate::{
    index_codes::is_index,
    user_files::minutes::{PlacedBar, PlacedDays},
};

pub(super) const FIELDS: [&str; 9] = ["open", "high", "low", "close", "volume", "amount", "vwap", "factor", "change"];
/// Some sources round each amount to a multiple of this.
const ROUNDED_AMOUNT: f64 = 100.0;
/// A range that was built from snapshots misses some trades, so a true average may lie this far outside it.
const AVERAGE_TOLERANCE: f64 = 0.01;

/// Returns each of [`FIELDS`] for every bar of `calendar`, which must run from the instrument's first day to its last.
/// A bar in which nothing traded is NaN throughout. Any `daily` facts must have each of the days.
pub(super) fn derive(
    symbol: Symbol,
    days: &PlacedDays,
    daily: Option<&DailyFacts>,
    calendar: &[Day],
    frequency: BarLength,
) -> [Vec<f32>; FIELDS.len()] {
    let mut fields = FIELDS.map(|_| vec![f32::NAN; calendar.len() * frequency.bars_a_day()]);
    let mut previous: Option<(Day, f64)> = None;
    for (&day, bars) in days {
        let factor = daily.map_or(1.0, |daily| daily[&day].factor);
        let reference = previous.map_or(f64::NAN, |(previous_day, last_close)| {
            // If the minute bars lack the day before, its daily close stands in for its last bar.
            let skipped = daily.and_then(|daily| daily.range(previous_day.plus(1)..day).next_back());
            skipped.map_or(last_close, |(_, facts)| facts.adjusted_close)
        });
        let has_amounts = bars.iter().any(|bar| bar.amount > 0.0);
        let are_rounded = bars.iter().all(|bar| bar.amount % ROUNDED_AMOUNT == 0.0);
        let first_row = calendar.partition_point(|&known| known < day) * frequency.bars_a_day();
        for bar in bars {
            let [open, high, low, close] = bar.prices.map(|price| price * factor);
            let amount = if has_amounts { bar.amount } else { f64::NAN };
            let vwap =
                if has_amounts && !is_index(symbol) { average_price(bar, are_rounded) * factor } else { f64::NAN };
            let values = [open, high, low, close, bar.volume / factor, amount, vwap, factor, close / reference - 1.0];
            let row = first_row + (bar.from_second / frequency.seconds()) as usize;
            // NaN has many forms, and a file's bytes must not depend on which one arithmetic gave.
            for (field, value) in fields.iter_mut().zip(values).filter(|(_, value)| !value.is_nan()) {
                field[row] = value as f32;
            }
            previous = Some((day, close));
        }
    }
    fields
}

/// An amount of 5,624 CNY that was rounded to 10,000 would nearly double the average, so the bar's range bounds it.
fn average_price(bar: &PlacedBar, amounts_are_rounded: bool) -> f64 {
    let [_, high, low, _] = bar.prices;
    let average = bar.amount / bar.volume;
    let is_far_outside = average < low * (1.0 - AVERAGE_TOLERANCE) || average > high * (1.0 + AVERAGE_TOLERANCE);
    bar.vwap.unwrap_or(if amounts_are_rounded || is_far_outside { average.max(low).min(high) } else { average })
}
