//! Gathers the sources of minute bars, and keeps the days that their daily bars bear out.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    path::Path,
};

use qlive_contracts::{BadInput, Day, Locate, Symbol, bundle::Universe};
use qlive_policies::Sessions;

use super::{
    placed::{PlacedBar, join_finer},
    rows::MAX_ROWS,
    sources::Source,
};
use crate::{
    history::Row,
    minute_history::{MinuteBar, MinuteHistory},
    provider::Provider,
    user_files::{options::Options, warnings::Warnings},
};

/// Vendors round, and build their bars from snapshots, so a price may be this far from the daily bar's.
pub(in crate::user_files) const PRICE_TOLERANCE: f32 = 0.002;
/// A vendor's first and last bar may lack their auctions.
const END_TOLERANCE: f32 = 0.03;
/// A day that lacks more of its trading time at either end was cut off.
const MOST_SECONDS_MISSING: i32 = 3600;

type Days = BTreeMap<(Symbol, Day), Vec<MinuteBar>>;

/// `path` is a file, a folder of files or a Qlib folder. Where files overlap, the finer bars count.
pub fn read_minutes(
    path: &Path,
    daily: &Provider,
    period: RangeInclusive<Day>,
    sessions: &Sessions,
) -> Result<MinuteHistory, BadInput> {
    let days = read_days(path, period.clone(), sessions)?;
    let symbols: BTreeSet<Symbol> = days.keys().map(|&(symbol, _)| symbol).collect();
    let symbols = daily.known(&Vec::from_iter(symbols))?;
    if symbols.is_empty() {
        let cause = format!("it has no bars of the data's instruments from {} to {}", period.start(), period.end());
        return Err(BadInput::new(path.display(), cause));
    }
    let fields = ["open", "high", "low", "close", "factor"];
    let history = daily.load(&Universe::Instruments(symbols), &fields, daily.row_from(*period.start()))?;
    let day_seconds = (sessions.trading_millis(sessions.morning, sessions.close) / 1000) as i32;

    let mut minutes = MinuteHistory::default();
    for ((symbol, day), bars) in days {
        let Ok(index) = history.symbols().binary_search(&symbol) else { continue };
        let Ok(number) = history.days().binary_search(&day) else { continue };
        if fits_daily_bar(&bars, history.row(number), index, day_seconds) {
            minutes.days.insert((symbol, day), bars);
        } else {
            minutes.contradicted.push((symbol, day));
        }
    }
    if minutes.days.len() < minutes.contradicted.len() {
        let (symbol, day) = minutes.contradicted[0];
        let cause = format!(
            "most days do not fit their daily bars, first {symbol} on {day}; give whole days of unadjusted bars"
        );
        return Err(BadInput::new(path.display(), cause));
    }
    Ok(minutes)
}

pub(super) fn read_days(path: &Path, period: RangeInclusive<Day>, sessions: &Sessions) -> Result<Days, BadInput> {
    let mut sources = Source::under(path)?;
    if matches!(sources[0], Source::Qlib(..)) {
        sources.truncate(1);
    }
    let mut days: BTreeMap<(Symbol, Day), Vec<PlacedBar>> = BTreeMap::new();
    let mut count = 0;
    for source in sources {
        let read = source.read(period.clone(), (&Options::default(), false), sessions, &mut Warnings::default())?;
        let Some((stamps, rows)) = read else { continue };
        count += rows.count;
        if count > MAX_ROWS {
            let cause = format!("the period has over {MAX_ROWS} minute bars; choose a shorter one, or fewer files");
            return Err(BadInput::new(source, cause));
        }
        for (symbol, stamped) in rows.bars {
            for (day, bars) in stamps.place(stamped, sessions).at(format_args!("{source}, {symbol}"))? {
                let known = days.entry((symbol, day)).or_default();
                *known = join_finer(known, &bars);
            }
        }
    }
    Ok(days.into_iter().map(|(key, bars)| (key, bars.iter().map(minute_bar).collect())).collect())
}

fn minute_bar(bar: &PlacedBar) -> MinuteBar {
    let [open, high, low, close] = bar.prices.map(|price| price as f32);
    MinuteBar {
        from_second: bar.from_second,
        to_second: bar.to_second,
        open,
        high,
        low,
        close,
        volume: bar.volume as f32,
    }
}

/// Adjusted prices, another instrument's and half a day all fail this.
fn fits_daily_bar(bars: &[MinuteBar], row: Row<'_>, index: usize, day_seconds: i32) -> bool {
    let [open, high, low, close] =
        ["open", "high", "low", "close"].map(|field| row.value(field, index) / row.value("factor", index));
    let (first, last) = (bars[0], bars[bars.len() - 1]);
    let is_inside =
        |bar: &MinuteBar| bar.low >= low * (1.0 - PRICE_TOLERANCE) && bar.high <= high * (1.0 + PRICE_TOLERANCE);
    let is_near = |price: f32, daily: f32| (price / daily - 1.0).abs() <= END_TOLERANCE;
    let is_whole = first.from_second <= MOST_SECONDS_MISSING && day_seconds - last.to_second <= MOST_SECONDS_MISSING;
    is_whole && bars.iter().all(is_inside) && is_near(first.open, open) && is_near(last.close, close)
}
