//! A larger market, made of copies of a real one.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use qlive_contracts::{BarLength, bundle::Universe};
use qlive_market::{InstrumentData, Provider, ProviderData, Row, Span, synthetic};
use qlive_policies::{Library, ids};

use crate::Market;

const FIELDS: [&str; 6] = ["open", "high", "low", "close", "volume", "factor"];

/// Writes the last `days` of the CSI 300 in `data`, repeated for all of `market`, which becomes the index. The last
/// `minute_days` also get invented minute bars.
pub fn write_copies(data: &Path, market: &Market, (days, minute_days): (usize, usize), out: &Path) -> Result<()> {
    let index = "csi300".to_owned();
    let history = Provider::open(data)?.load(&Universe::Market(index.clone()), &FIELDS, 0)?;
    let days = history.days().iter().rev().take(days).rev();
    let as_of = Library::built_in().as_of(ids::AS_OF)?;
    let rows: Vec<Row<'_>> = days.map(|&day| history.at_close(day, &as_of)).collect::<Result<_, _>>()?;
    let copy = |(number, &symbol)| {
        let field = |name| (name, rows.iter().map(|row| row.value(name, number % history.symbols().len())).collect());
        InstrumentData { symbol, first_row: 0, fields: FIELDS.map(field).into() }
    };
    let days: Vec<_> = rows.iter().map(|row| row.day()).collect();
    let spans = market.symbols.iter().map(|&symbol| Span { symbol, first: days[0], last: days[days.len() - 1] });
    let (markets, instruments) =
        (BTreeMap::from([(index, spans.collect())]), market.symbols.iter().enumerate().map(copy));
    let daily = ProviderData { days, instruments: instruments.collect(), markets };
    let minutes = (minute_days > 0).then(|| synthetic::minutes(&daily, 1, BarLength::MINUTE, minute_days));
    Ok(daily.write_with(minutes.as_ref(), out)?)
}
