//! Bars whose stamps have been settled, so that those of any two sources can be compared and joined.

use std::collections::BTreeMap;

use qlive_contracts::Day;
use serde::{Deserialize, Serialize};

/// Two sources of one bar differ by float32's rounding.
const SAME_VALUE: f64 = 1e-6;

/// One instrument's days, each with at least one bar, in order.
pub(in crate::user_files) type PlacedDays = BTreeMap<Day, Vec<PlacedBar>>;

/// An unadjusted bar, placed by its seconds of trading time since the morning's open.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(in crate::user_files) struct PlacedBar {
    pub(in crate::user_files) from_second: i32,
    pub(in crate::user_files) to_second: i32,
    /// The open, the high, the low and the close.
    pub(in crate::user_files) prices: [f64; 4],
    pub(in crate::user_files) volume: f64,
    /// This is zero if the source has none.
    pub(in crate::user_files) amount: f64,
    /// The average price, where a data folder has given it.
    pub(in crate::user_files) vwap: Option<f64>,
}

/// Adds a bar to a day's earlier ones. If it starts when the last of them does, the two become one.
pub(in crate::user_files) fn push_bar(bars: &mut Vec<PlacedBar>, next: PlacedBar) {
    let Some(bar) = bars.last_mut().filter(|last| last.from_second == next.from_second) else {
        return bars.push(next);
    };
    let [open, high, low, _] = bar.prices;
    let [_, next_high, next_low, close] = next.prices;
    bar.prices = [open, high.max(next_high), low.min(next_low), close];
    bar.volume += next.volume;
    bar.amount += next.amount;
    bar.vwap = None;
}

/// Joins two sources' bars of one day. The `other` source counts only before the first and after the last `preferred` bar.
pub(in crate::user_files) fn join_day(preferred: &[PlacedBar], other: &[PlacedBar]) -> Vec<PlacedBar> {
    let (Some(first), Some(last)) = (preferred.first(), preferred.last()) else { return other.to_vec() };
    let before = other.iter().filter(|bar| bar.to_second <= first.from_second);
    let after = other.iter().filter(|bar| bar.from_second >= last.to_second);
    before.chain(preferred).chain(after).copied().collect()
}

/// Joins as [`join_day`] does, and prefers the source with more bars.
pub(in crate::user_files) fn join_finer(one: &[PlacedBar], other: &[PlacedBar]) -> Vec<PlacedBar> {
    if other.len() > one.len() { join_day(other, one) } else { join_day(one, other) }
}

/// Whether two sources have different prices or volumes for some bar that both have.
pub(in crate::user_files) fn disagree(one: &[PlacedBar], other: &[PlacedBar]) -> bool {
    let differ = |value: f64, other: f64| (value / other - 1.0).abs() > SAME_VALUE;
    one.iter().any(|bar| {
        let Ok(position) = other.binary_search_by_key(&bar.from_second, |twin| twin.from_second) else { return false };
        let twin = &other[position];
        let has_other_price = bar.prices.iter().zip(twin.prices).any(|(&price, other)| differ(price, other));
        twin.to_second == bar.to_second && (has_other_price || differ(bar.volume, twin.volume))
    })
}
