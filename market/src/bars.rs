//! Bars from exchange snapshots. Only exchange timestamps are used, never the time of arrival.

use qlive_contracts::{Bar, Day, DayBars, Event, Price, Quote, Timestamp};
use qlive_policies::Sessions;

use crate::live_bars::LiveDay;

/// The day so far. A snapshot's running totals count even the trades that fell between snapshots.
fn day_bar(quote: &Quote) -> Option<Bar> {
    let close = quote.traded()?;
    let or_close = |price: Price| if price.is_positive() { price } else { close };
    Some(Bar {
        symbol: quote.symbol,
        reference: quote.reference,
        open: or_close(quote.open),
        high: or_close(quote.high),
        low: or_close(quote.low),
        close,
        volume: quote.volume,
        amount_cents: quote.amount_cents,
    })
}

/// A day's bars from each instrument's last snapshot.
pub fn day_bars<'a>(day: Day, last_quotes: impl IntoIterator<Item = &'a Quote>, sessions: &Sessions) -> DayBars {
    let mut result = DayBars { day, bars: Vec::new(), unfinished: Vec::new(), suspended: Vec::new() };
    for quote in last_quotes {
        match day_bar(quote) {
            Some(bar) if quote.at >= day.at(sessions.close) => result.bars.push(bar),
            Some(_) => result.unfinished.push(quote.symbol),
            None if quote.at >= day.at(sessions.close) => result.suspended.push(quote.symbol),
            None => {}
        }
    }
    result.bars.sort_by_key(|bar| bar.symbol);
    result.unfinished.sort();
    result.suspended.sort();
    result
}

/// One instrument-day's minute bars, each stamped with its end. A minute with no trade has no bar.
pub fn minute_bars(quotes: &[Quote]) -> Vec<(Timestamp, Bar)> {
    let Some(first) = quotes.first() else { return Vec::new() };
    let mut day = LiveDay::new(first.at.day());
    let mut now = first.at;
    for quote in quotes {
        now = now.max(quote.at);
        day.take(now, &Event::Quotes(vec![*quote]));
    }
    day.traded_minutes(first.symbol).map(|(end, bar)| (end.at(), bar)).collect()
}
