//! Makes a day's snapshots from its bar and its course. The auctions' indications and the book are invented.

use qlive_contracts::{Bar, InstrumentDay, Level, Price, Quote, Shares, TimeOfDay};
use qlive_policies::Sessions;

use super::course::{Course, part};

pub(super) const OPENING_INDICATION: TimeOfDay = TimeOfDay::hms(9, 20, 0);
pub(super) const CLOSING_INDICATION: TimeOfDay = TimeOfDay::hms(14, 57, 30);
/// A level's share of the day's volume, in basis points.
const LEVEL_SIZE: i64 = 25;

pub(super) fn snapshots(
    bar: &Bar,
    course: &Course,
    details: &InstrumentDay,
    tick: Price,
    sessions: &Sessions,
) -> Vec<Quote> {
    let day = details.day;
    let book = Book::new(bar, details, tick);

    let mut quote = Quote::untraded(bar.symbol, day.at(OPENING_INDICATION), bar.reference);
    // Even the thinnest day opens with a trade.
    let opening_volume = course.opening_volume.max(Shares(1));
    let mut quotes = vec![indication(quote, bar.open, opening_volume)];
    let mut trade = |time: TimeOfDay, price: Price, volume: Shares| {
        let volume = volume.max(opening_volume);
        let cents = i128::from((volume - quote.volume).0) * i128::from(price.0) / 10;
        quote.amount_cents = quote.amount_cents.saturating_add(i64::try_from(cents).unwrap_or(i64::MAX));
        quote.low = if quote.low.is_positive() { quote.low.min(price) } else { price };
        quote.at = day.at(time);
        quote.open = bar.open;
        quote.high = quote.high.max(price);
        quote.last = price;
        quote.volume = volume;
        book.fill(&mut quote);
        quote
    };
    quotes.push(trade(sessions.opening_uncross, bar.open, opening_volume));
    for &(time, price, volume) in &course.points {
        quotes.push(trade(time, price, volume));
    }
    let before = Quote { at: day.at(CLOSING_INDICATION), ..quotes[quotes.len() - 1] };
    quotes.push(indication(before, bar.close, course.closing_volume.max(Shares(1))));
    // Minute bars often miss the day's very extremes.
    quotes.push(Quote { high: bar.high, low: bar.low, ..trade(sessions.close, bar.close, bar.volume) });
    quotes
}

pub(super) fn indication(mut quote: Quote, price: Price, size: Shares) -> Quote {
    (quote.bids, quote.asks) = Default::default();
    quote.bids[0] = Level { price, size };
    quote.asks[0] = Level { price, size };
    quote
}

pub(super) struct Book<'a> {
    bar: &'a Bar,
    details: &'a InstrumentDay,
    tick: Price,
    size: Shares,
}

impl<'a> Book<'a> {
    /// `bar` is the whole day's.
    pub(super) fn new(bar: &'a Bar, details: &'a InstrumentDay, tick: Price) -> Self {
        Self { bar, details, tick, size: part(bar, LEVEL_SIZE).max(Shares(100)) }
    }

    /// Levels exist only inside the day's real range, so nothing fills at a price that never traded.
    pub(super) fn fill(&self, quote: &mut Quote) {
        let bar = self.bar;
        let price = quote.last;
        let tick = self.tick;
        // The data has no ST flags, so a one-price day counts as sealed even at 5%.
        let one_price = bar.high == bar.low;
        let sealed_down = self.details.limits.is_some_and(|l| price == l.down) || (one_price && price < bar.reference);
        let sealed_up = self.details.limits.is_some_and(|l| price == l.up) || (one_price && !sealed_down);
        let best_ask = if sealed_up || (price < bar.high && !sealed_down) { price + tick } else { price };
        let level = |price: Price| {
            let inside = (bar.low..=bar.high).contains(&price);
            if inside { Level { price, size: self.size } } else { Level::default() }
        };
        quote.asks = std::array::from_fn(|n| level(best_ask + tick.ticks(n as i64)));
        quote.bids = std::array::from_fn(|n| level(best_ask - tick.ticks(n as i64 + 1)));
    }
}
