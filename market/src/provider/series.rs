//! The two shapes in which every kind of source hands over its data.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Symbol};

/// The row of the first value, and the values.
pub(super) type Series = (usize, Vec<f32>);

/// An instrument's folder name, as the source spells it, and its membership spans.
pub(super) type Listed = BTreeMap<Symbol, (String, Vec<(Day, Day)>)>;

/// NaN outside the series.
pub(super) fn value_at(series: &Option<Series>, row: usize) -> f32 {
    let value = series.as_ref().and_then(|(start, values)| values.get(row.checked_sub(*start)?));
    value.copied().unwrap_or(f32::NAN)
}
