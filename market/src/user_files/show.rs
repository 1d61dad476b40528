//! An instrument's bars from any data folder, in CNY and shares.

use std::path::Path;

use qlive_contracts::{BadInput, Day, Symbol};

use super::{
    exact::ExactValues,
    options::Options,
    qlib_source,
    sheet::{Columns, FACTOR},
    units,
    warnings::Warnings,
};
use crate::{import_manifest::Manifest, provider::Provider};

const SHOWN: [&str; 6] = ["open", "high", "low", "close", "volume", "amount"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DailyBar {
    pub day: Day,
    /// Open, high, low, close, volume and amount. NaN where the source has none.
    pub values: [f64; 6],
}

/// The days with trading, oldest first.
pub fn daily_bars(folder: &Path, symbol: Symbol) -> Result<Vec<DailyBar>, BadInput> {
    let provider = Provider::open(folder)?;
    if let Some(manifest) = Manifest::read(folder)? {
        let series = ExactValues::open(folder, &manifest, provider.last_day())?.read(symbol)?;
        let series = series.ok_or_else(|| BadInput::new(folder.display(), format!("has no bars of {symbol}")))?;
        return Ok(bars(series.days, &series.columns, series.columns.has(FACTOR)));
    }
    let mut sheet = qlib_source::read(&provider, &[symbol], &[&SHOWN[..], &[FACTOR]].concat())?;
    units::convert(&mut sheet, qlib_source::unit_hints(&provider), &Options::default(), &mut Warnings::default())?;
    Ok(bars(sheet.keys.iter().map(|key| key.1), &sheet.columns, true))
}

fn bars(days: impl IntoIterator<Item = Day>, columns: &Columns, is_qlibs: bool) -> Vec<DailyBar> {
    let bar = |(row, day)| {
        let factor = if columns.has(FACTOR) { columns.get(FACTOR).at(row) } else { 1.0 };
        let values = SHOWN.map(|name| match (name, columns.get(name).at(row)) {
            (_, value) if !is_qlibs => value,
            ("amount", amount) => (amount * 100.0).round() / 100.0,
            ("volume", volume) => (volume * factor).round(),
            (_, price) => without_noise(price / factor),
        });
        DailyBar { day, values }
    };
    days.into_iter().enumerate().map(bar).collect()
}

/// The price with the fewest decimals that float32's rounding explains.
fn without_noise(price: f64) -> f64 {
    let rounded = [1e2, 1e3, 1e4, 1e5, 1e6].map(|scale| (price * scale).round() / scale);
    rounded.into_iter().find(|rounded| (rounded / price - 1.0).abs() < 5e-7).unwrap_or(price)
}
