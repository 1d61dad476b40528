//! Invents minute bars that add up to a market's daily bars.

use std::collections::BTreeMap;

use qlive_contracts::BarLength;

use super::{Rng, WHOLE};
use crate::provider::{InstrumentData, MinuteData, ProviderData};

const FIELDS: [&str; 7] = ["open", "high", "low", "close", "vwap", "volume", "factor"];
/// The daily bars use the streams below this one.
const FIRST_STREAM: u64 = 1 << 32;
const CENTS: f64 = 100.0;
const LOT: f64 = 100.0;

/// A day's prices in cents, and its volume in lots.
#[derive(Clone, Copy)]
struct DayBar {
    open: i64,
    high: i64,
    low: i64,
    close: i64,
    lots: i64,
    factor: f64,
}

/// Bars for the last `days` days of `daily`.
pub fn minutes(daily: &ProviderData, seed: u64, length: BarLength, days: usize) -> MinuteData {
    let first_day = daily.days.len().saturating_sub(days);
    let count = length.bars_a_day();
    let instrument = |(number, of_days): (u64, &InstrumentData)| {
        let mut rng = Rng::new(seed, FIRST_STREAM + number);
        // Some stocks are busiest in the morning, and others towards the close.
        let morning = rng.between(100, 400);
        let mut fields = FIELDS.map(|_| Vec::new());
        for row in first_day..daily.days.len() {
            let bars = match day_bar(of_days, row) {
                Some(day) => split(day, count, morning, &mut rng),
                None => vec![[f64::NAN; FIELDS.len()]; count],
            };
            for (at, field) in fields.iter_mut().enumerate() {
                field.extend(bars.iter().map(|bar| bar[at] as f32));
            }
        }
        InstrumentData {
            symbol: of_days.symbol,
            first_row: 0,
            fields: BTreeMap::from_iter(FIELDS.into_iter().zip(fields)),
        }
    };
    MinuteData {
        length,
        starts: daily.days[first_day..].iter().flat_map(|&day| length.starts(day)).collect(),
        instruments: (0..).zip(&daily.instruments).map(instrument).collect(),
    }
}

fn day_bar(daily: &InstrumentData, row: usize) -> Option<DayBar> {
    let value = |field: &str| {
        let value = *daily.fields[field].get(row.checked_sub(daily.first_row)?)?;
        Some(f64::from(value)).filter(|value| value.is_normal())
    };
    let factor = value("factor")?;
    let cents = |field: &str| Some((value(field)? / factor * CENTS).round() as i64);
    let lots = (value("volume")? * factor / LOT).round() as i64;
    Some(DayBar {
        open: cents("open")?,
        high: cents("high")?,
        low: cents("low")?,
        close: cents("close")?,
        lots,
        factor,
    })
}

/// The price drifts from the open to the close. It strays from that line and comes back, which a strategy can learn.
fn split(day: DayBar, count: usize, morning: i64, rng: &mut Rng) -> Vec<[f64; FIELDS.len()]> {
    let steps = count as i64;
    let mut stray = 0;
    let mut prices = vec![day.open];
    for step in 1..steps {
        stray = stray * 2 / 3 + rng.noise(WHOLE / 5);
        let on_line = day.open + (day.close - day.open) * step / steps;
        prices.push((on_line + (day.high - day.low) * stray / WHOLE).clamp(day.low, day.high));
    }
    prices.push(day.close);
    let highest = (0..count).max_by_key(|&bar| prices[bar + 1]);
    let lowest = (0..count).min_by_key(|&bar| prices[bar + 1]);

    let activity = |step: i64| {
        let (gone, left) = (step * 100 / steps, (steps - 1 - step) * 100 / steps);
        (100 + (morning * left.pow(3) + (500 - morning) * gone.pow(3)) / 100_i64.pow(3)) * rng.between(70, 130)
    };
    let activities: Vec<i64> = (0..steps).map(activity).collect();
    let whole: i64 = activities.iter().sum();
    let lots_before = |bar: usize| day.lots * activities[..bar].iter().sum::<i64>() / whole;
    let bar = |bar: usize| {
        let (open, close) = (prices[bar], prices[bar + 1]);
        let high = if highest == Some(bar) { day.high } else { open.max(close) };
        let low = if lowest == Some(bar) { day.low } else { open.min(close) };
        let [open, high, low, close, vwap] =
            [open, high, low, close, (open + close) / 2].map(|cents| cents as f64 / CENTS * day.factor);
        let shares = (lots_before(bar + 1) - lots_before(bar)) as f64 * LOT;
        [open, high, low, close, vwap, shares / day.factor, day.factor]
    };
    (0..count).map(bar).collect()
}
