//! Gathers the sources of minute bars, and keeps the days that their daily bars bear out.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, Day, Locate, Symbol, bundle::Universe, files::has_ending};
use qlive_policies::Sessions;
use walkdir::WalkDir;

use super::{qlib, rows::Rows, stamps::Stamps, table, tdx};
use crate::{
    history::Row,
    minute_history::{MinuteBar, MinuteHistory},
    provider::Provider,
};

const TABLE_ENDINGS: [&str; 7] = ["csv", "tsv", "txt", "parquet", "pq", "xlsx", "xls"];
const TDX_ENDINGS: [&str; 2] = ["lc1", "lc5"];
const MAX_FOLDER_DEPTH: usize = 8;
/// Vendors round, and build their bars from snapshots, so a price may be this far from the daily bar's.
const PRICE_TOLERANCE: f32 = 0.002;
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
    let mut rows = Rows::within(period);
    let mut days = Days::new();
    for source in sources(path)? {
        match qlib::frequency(&source) {
            Some(frequency) => qlib::read(&source, frequency, &mut rows)?,
            None if has_ending(&source, &TDX_ENDINGS) => tdx::read(&source, &mut rows)?,
            None => table::read(&source, &mut rows)?,
        }
        let of_source = mem::take(&mut rows.bars);
        if of_source.is_empty() {
            continue;
        }
        let stamps = Stamps::of(of_source.values().flatten(), sessions).at(source.display())?;
        for (symbol, stamped) in of_source {
            for (day, bars) in stamps.place(stamped, sessions).at(format_args!("{}, {symbol}", source.display()))? {
                let known = days.entry((symbol, day)).or_default();
                if bars.len() > known.len() {
                    *known = bars;
                }
            }
        }
    }
    Ok(days)
}

fn sources(path: &Path) -> Result<Vec<PathBuf>, BadInput> {
    if !path.is_dir() || qlib::frequency(path).is_some() {
        return Ok(vec![path.to_owned()]);
    }
    if path.join("calendars").is_dir() {
        return Err(BadInput::new(path.display(), "this Qlib folder has no calendar of minutes, such as 1min.txt"));
    }
    let walk = WalkDir::new(path).max_depth(MAX_FOLDER_DEPTH).sort_by_file_name().into_iter();
    let visible =
        walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '~']));
    let mut paths = visible
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
        .collect::<Result<Vec<_>, _>>()
        .at(path.display())?;
    paths.retain(|path| has_ending(path, &TABLE_ENDINGS) || has_ending(path, &TDX_ENDINGS));
    Ok(paths)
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
