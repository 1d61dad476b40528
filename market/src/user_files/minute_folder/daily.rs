//! The daily bars that give minute bars their factors, and against which they are checked.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, Day, Symbol, bundle::Universe};

use crate::{
    provider::Provider,
    user_files::minutes::{PRICE_TOLERANCE, PlacedBar},
};

/// The daily bars of so many instruments are loaded at once.
pub(super) const INSTRUMENTS_AT_ONCE: usize = 200;

/// One instrument's days with a bar and a factor.
pub(super) type DailyFacts = BTreeMap<Day, DayFacts>;

#[derive(Clone, Copy)]
pub(super) struct DayFacts {
    pub(super) factor: f64,
    pub(super) adjusted_close: f64,
    low: f64,
    high: f64,
    pub(super) shares: f64,
}

impl DayFacts {
    /// Adjusted prices, and those of another instrument, lie outside the day's range.
    pub(super) fn contradicts(&self, bars: &[PlacedBar]) -> bool {
        let tolerance = f64::from(PRICE_TOLERANCE);
        let is_outside = |&price: &f64| price < self.low * (1.0 - tolerance) || price > self.high * (1.0 + tolerance);
        bars.iter().flat_map(|bar| &bar.prices).any(is_outside)
    }
}

/// Reads the days from `first` on. An instrument that the data lacks is left out.
pub(super) fn load(daily: &Provider, symbols: &[Symbol], first: Day) -> Result<BTreeMap<Symbol, DailyFacts>, BadInput> {
    let known = daily.known(symbols)?;
    let mut all: BTreeMap<Symbol, DailyFacts> = BTreeMap::new();
    if known.is_empty() {
        return Ok(all);
    }
    let first_row = daily.row_from(first);
    let history = daily.load(&Universe::Instruments(known), &["high", "low", "volume", "factor"], first_row)?;
    for row in (first_row..daily.days().len()).map(|number| history.row(number)) {
        for (index, &symbol) in history.symbols().iter().enumerate() {
            let [close, high, low, volume, factor] =
                ["close", "high", "low", "volume", "factor"].map(|field| f64::from(row.value(field, index)));
            // Some folders repeat the last price, with no volume, through a suspension.
            if close > 0.0 && factor > 0.0 && volume != 0.0 {
                let shares = volume * row.conventions().shares_per_volume(factor);
                let facts = DayFacts { factor, adjusted_close: close, low: low / factor, high: high / factor, shares };
                all.entry(symbol).or_default().insert(row.day(), facts);
            }
        }
    }
    Ok(all)
}

/// Each instrument's last day with a bar, up to `end`.
pub(super) fn last_days(daily: &Provider, end: Day) -> Result<BTreeMap<Symbol, Day>, BadInput> {
    let mut last_days = daily.last_days(&Universe::Market("all".to_owned()))?;
    let going_further: Vec<Symbol> = last_days.keys().copied().filter(|symbol| last_days[symbol] > end).collect();
    last_days.retain(|_, last| *last <= end);
    for batch in going_further.chunks(INSTRUMENTS_AT_ONCE) {
        for (symbol, facts) in load(daily, batch, Day::MIN)? {
            last_days.extend(facts.range(..=end).next_back().map(|(&day, _)| (symbol, day)));
        }
    }
    Ok(last_days)
}
