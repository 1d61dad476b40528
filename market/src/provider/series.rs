//! The two shapes in which every kind of source hands over its data.

pub(super) use crate::history::Listed;

/// The row of the first value, and the values.
pub(super) type Series = (usize, Vec<f32>);

/// NaN outside the series.
#[inline]
pub(super) fn value_at(series: &Option<Series>, row: usize) -> f32 {
    let value = series.as_ref().and_then(|(start, values)| values.get(row.checked_sub(*start)?));
    value.copied().unwrap_or(f32::NAN)
}
