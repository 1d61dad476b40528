//! Minute bars, and how many a query may ask for.

use qlive_contracts::{BarLength, Day, Shares, Symbol, Timestamp};
use qlive_market::user_files::StampedBar;

use super::market::price;
use crate::proto;

/// The lengths of bar that a query may name. Longer bars are made from these.
pub(crate) const BAR_MINUTES: [u32; 2] = [1, 5];
/// So many fit into one frame of JSON.
pub(crate) const MAX_MINUTE_BARS: usize = 60_000;

/// Returns the length of the bars that are asked for.
pub(crate) fn check_minute_query(query: &proto::QueryHistory) -> Result<BarLength, String> {
    let frequency = BarLength::of_minutes(query.bar_minutes).filter(|_| BAR_MINUTES.contains(&query.bar_minutes));
    let frequency = frequency.ok_or("bar_minutes must be 1 or 5")?;
    let (first, last): (Day, Day) = (query.first_day.parse()?, query.last_day.parse()?);
    let days = (last.days_since_1970() - first.days_since_1970() + 1).max(0) as usize;
    let bars = query.symbols.len() * days * (frequency.bars_a_day() + 1);
    if bars > MAX_MINUTE_BARS {
        return Err(format!("it asks for up to {bars} minute bars, above {MAX_MINUTE_BARS}"));
    }
    Ok(frequency)
}

pub(crate) fn minute_bar(bar: &proto::MinuteBar) -> Result<(Symbol, StampedBar), String> {
    let [open, high, low, close] = [("open", bar.open), ("high", bar.high), ("low", bar.low), ("close", bar.close)]
        .map(|(field, yuan)| price(field, yuan));
    let prices = [open?, high?, low?, close?];
    if !prices.iter().all(|price| price.is_positive()) {
        return Err("it has a price of 0".to_owned());
    }
    if !(0..=Shares::MAX.0).contains(&bar.volume) || !(0.0..1e16).contains(&bar.amount) {
        return Err("the volume or the amount is out of range".to_owned());
    }
    let stamp = Timestamp::checked(bar.end_ms)?;
    let prices = prices.map(|price| price.as_f64());
    Ok((bar.symbol.parse()?, StampedBar { stamp, prices, volume: bar.volume as f64, amount: bar.amount }))
}
