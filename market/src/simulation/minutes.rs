//! Makes snapshots from which a minute folder's own bars are built again, to the last share.
//!
//! Inside a bar the path is invented. It rests at the open and at the close for a few snapshots, so that a plan can deal
//! at the price that research did, and passes through the low and the high in between.

use std::ops::Range;

use qlive_contracts::{
    BadInput, Bar, CONTINUOUS_MINUTES, Day, InstrumentDay, MINUTES_A_DAY, Price, Quote, Shares, Symbol, TimeOfDay,
    bundle::Universe, minute_end, minute_start,
};
use qlive_policies::{MarketPolicy, Sessions};

use super::{
    course::along,
    daily,
    path::{Book, CLOSING_INDICATION, OPENING_INDICATION, indication},
    step::Step,
};
use crate::{
    history::{History, Row},
    provider::MinuteFolder,
};

const FIELDS: [&str; 8] = ["open", "high", "low", "close", "volume", "factor", "vwap", "amount"];
/// The seconds after a bar's start at which it is at its open, and those before its end at which it is at its close.
const AT_OPEN: [i32; 4] = [3, 6, 9, 12];
const AT_CLOSE: [i32; 4] = [15, 10, 5, 0];
/// The path of the day's last bar ends this long before the closing auction.
const BEFORE_AUCTION_SECONDS: i32 = 1;

#[derive(Debug)]
pub(super) struct MinuteBars {
    /// The days that the bars add up to, which give each day's details.
    pub(super) days: History,
    bars: History,
}

/// One instrument through a day.
struct Traded {
    index: usize,
    details: InstrumentDay,
    day_bar: Bar,
    tick: Price,
    quote: Quote,
}

/// A moment inside a bar.
#[derive(Clone, Copy)]
struct Moment {
    time: TimeOfDay,
    /// The seconds along the bar's path. It is `None` for an auction's indication, at which nothing trades.
    second: Option<i32>,
}

impl MinuteBars {
    pub(super) fn load(
        folder: &MinuteFolder,
        (universe, references): (&Universe, &[Symbol]),
        days: &[Day],
        rules: &MarketPolicy,
    ) -> Result<Self, BadInput> {
        folder.check_grid()?;
        let rows = folder.row_from(days[0])..folder.row_from(days[days.len() - 1].plus(1));
        let bars = folder.load(universe, references, &FIELDS, rows)?;
        let symbols = Universe::Instruments(bars.symbols.iter().copied().filter(|&it| folder.has(it)).collect());
        Ok(Self { days: daily::load(folder.daily(), &symbols, days, rules)?, bars })
    }

    /// Returns the day's details, and its quotes in order. They are made a bar at a time, since a whole market has
    /// millions in a day.
    pub(super) fn session<'a>(
        &'a self,
        day: Day,
        rules: &'a MarketPolicy,
    ) -> (Vec<InstrumentDay>, impl Iterator<Item = Step> + 'a) {
        let mut all_details = Vec::new();
        let mut traded = Vec::new();
        for (details, bar, tick) in daily::instruments(&self.days, day, rules) {
            if let Some((day_bar, index)) = bar.zip(self.bars.index_of(details.symbol)) {
                let quote = Quote::untraded(details.symbol, day.at(OPENING_INDICATION), details.reference);
                traded.push(Traded { index, details: details.clone(), day_bar, tick, quote });
            }
            all_details.push(details);
        }
        let rows = self.bars.days.partition_point(|&it| it < day)..self.bars.days.partition_point(|&it| it <= day);
        let steps = rows.flat_map(move |number| steps_of(self.bars.row(number), &mut traded, &rules.sessions));
        (all_details, steps)
    }
}

fn steps_of(row: Row<'_>, instruments: &mut [Traded], sessions: &Sessions) -> Vec<Step> {
    let end = row.end().minutes;
    let (moments, length) = moments(end - MINUTES_A_DAY / row.history().rows_a_day() as u32..end, sessions);
    let trades = moments.iter().filter(|moment| moment.second.is_some()).count() as i128;
    let mut batches = vec![Vec::with_capacity(instruments.len()); moments.len()];
    for Traded { index, details, day_bar, tick, quote } in instruments {
        let book = Book::new(day_bar, details, *tick);
        let bar = bar_of(row, *index, *tick);
        let before = quote.totals();
        let mut done = 0;
        for (moment, batch) in moments.iter().zip(&mut batches) {
            quote.at = row.day().at(moment.time);
            match (bar, moment.second) {
                (Some(bar), None) => {
                    let price = if moment.time < sessions.morning { bar.open } else { bar.close };
                    batch.push(indication(*quote, price, Shares((bar.volume.0 / trades as i64).max(1))));
                    continue;
                }
                (Some(bar), Some(second)) => {
                    done += 1;
                    let part = |whole: i64| ((i128::from(whole) * done + trades - 1) / trades) as i64;
                    quote.volume = before.volume + Shares(part(bar.volume.0));
                    quote.amount_cents = before.amount_cents + part(bar.amount_cents);
                    quote.last = along(&corners(&bar, length), second.into(), *tick);
                    quote.open = if quote.open.is_positive() { quote.open } else { bar.open };
                    quote.low = if quote.low.is_positive() { quote.low.min(quote.last) } else { quote.last };
                    quote.high = quote.high.max(quote.last);
                    book.fill(quote);
                }
                (None, _) => {}
            }
            batch.push(*quote);
        }
    }
    let step = |(moment, quotes): (Moment, Vec<Quote>)| Step::of_quotes(row.day().at(moment.time), quotes);
    moments.into_iter().zip(batches).map(step).collect()
}

/// Returns with the length of the bar's path in seconds. A snapshot comes at least each minute, or quotes would be stale.
fn moments(minutes: Range<u32>, sessions: &Sessions) -> (Vec<Moment>, i32) {
    let start = minute_start(minutes.start);
    let has_closing_auction = minutes.start < CONTINUOUS_MINUTES && minutes.end > CONTINUOUS_MINUTES;
    let length = 60 * (if has_closing_auction { CONTINUOUS_MINUTES } else { minutes.end } - minutes.start) as i32;
    let mut seconds: Vec<i32> = AT_OPEN.into_iter().chain(AT_CLOSE.map(|early| length - early)).collect();
    seconds.extend([length / 3, 2 * length / 3].into_iter().chain((60..length).step_by(60)));
    seconds.sort_unstable();
    seconds.dedup();

    let mut moments = Vec::new();
    if minutes.start == 0 {
        moments.push(Moment { time: OPENING_INDICATION, second: None });
        moments.push(Moment { time: sessions.opening_uncross, second: Some(0) });
    }
    let latest = if has_closing_auction { length - BEFORE_AUCTION_SECONDS } else { length };
    moments.extend(seconds.into_iter().map(|it| Moment { time: start.plus_seconds(it.min(latest)), second: Some(it) }));
    if has_closing_auction {
        moments.push(Moment { time: CLOSING_INDICATION, second: None });
        moments.push(Moment { time: minute_end(minutes.end), second: Some(length) });
    }
    (moments, length)
}

fn corners(bar: &Bar, length: i32) -> [(i64, Price); 6] {
    let (first, second) = if bar.close >= bar.open { (bar.low, bar.high) } else { (bar.high, bar.low) };
    [
        (0, bar.open),
        (AT_OPEN[AT_OPEN.len() - 1], bar.open),
        (length / 3, first),
        (2 * length / 3, second),
        (length - AT_CLOSE[0], bar.close),
        (length, bar.close),
    ]
    .map(|(second, price)| (second.into(), price))
}

/// The bar as the exchange showed it. `None` if nothing traded.
fn bar_of(row: Row<'_>, index: usize, tick: Price) -> Option<Bar> {
    let close = row.raw_price("close", index, tick)?;
    let [open, high, low] = ["open", "high", "low"].map(|field| row.raw_price(field, index, tick).unwrap_or(close));
    let volume = row.shares_traded(index);
    let value = |field: &str| f64::from(row.value(field, index));
    let amounts = [
        value("vwap") / value("factor") * volume.0 as f64,
        value("amount") * row.conventions().amount_unit.map_or(f64::NAN, f64::from),
        close.as_f64() * volume.0 as f64,
    ];
    let amount_cents = (amounts.into_iter().find(|amount| amount.is_normal())? * 100.0).round() as i64;
    let (high, low) = (high.max(open).max(close), low.min(open).min(close));
    let symbol = row.symbols()[index];
    volume.is_positive().then_some(Bar { symbol, reference: Price::ZERO, open, high, low, close, volume, amount_cents })
}
