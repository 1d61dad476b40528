//! Derives Qlib's fields from an instrument's bars.

use super::{
    options::Prices,
    series::Series,
    sheet::{ADJ_FACTOR, Columns, FACTOR, PRICE_COLUMNS},
    warnings::Warnings,
};
use crate::index_codes::is_index;

pub(super) struct Derived {
    /// Each field has one value for each day. Prices are multiplied by `factor`, and volume is divided by it.
    pub(super) fields: Columns,
    /// What the last bar's prices were multiplied by. `None` for adjusted prices with no factor.
    pub(super) running_factor: Option<f64>,
}

/// A field as its file has it, with NaN on each day between `rows` that has no bar.
pub(super) fn spread(values: &[f64], rows: &[usize]) -> Vec<f32> {
    let mut spread = vec![f32::NAN; rows[rows.len() - 1] - rows[0] + 1];
    // NaN has many forms, and a file's bytes must not depend on which one arithmetic gave.
    for (row, value) in rows.iter().zip(values).filter(|(_, value)| !value.is_nan()) {
        spread[row - rows[0]] = *value as f32;
    }
    spread
}

/// `first_factor` is the running factor of the first bar, if the series goes on from earlier ones.
pub(super) fn derive(series: &Series, first_factor: Option<f64>, warnings: &mut Warnings) -> Derived {
    let given = &series.columns;
    let rows = 0..series.days.len();
    let is_ready = given.has(FACTOR);
    let prices = if is_ready { Some(Prices::Backward) } else { kind_of_prices(series, warnings) };
    let is_adjusted = prices.is_some_and(|prices| prices != Prices::Unadjusted);
    let factor = if is_ready { vec![1.0; rows.len()] } else { factors(series, first_factor, is_adjusted) };
    let running_factor = factor.last().copied().filter(|_| is_ready || !is_adjusted);

    let mut fields = given.clone();
    for (name, values) in &mut fields.0 {
        if PRICE_COLUMNS.contains(&name.as_str()) {
            for (value, factor) in values.iter_mut().zip(&factor) {
                *value *= factor;
            }
        } else if name == "volume" {
            for (value, factor) in values.iter_mut().zip(&factor) {
                *value /= factor;
            }
        }
    }
    let [close, pre_close, change, volume, amount] =
        ["close", "pre_close", "change", "volume", "amount"].map(|name| fields.get(name));
    let change = rows.clone().map(|row| {
        let previous = row.checked_sub(1).map_or(f64::NAN, |before| close.at(before));
        let known = [close.at(row) / pre_close.at(row) - 1.0, change.at(row), close.at(row) / previous - 1.0];
        // In a Qlib folder, `pre_close` may or may not have been multiplied by the factor.
        known
            .into_iter()
            .skip(usize::from(is_ready && given.has("change")))
            .find(|change| !change.is_nan())
            .unwrap_or(f64::NAN)
    });
    let mut derived = vec![("change".to_owned(), change.collect())];
    // An amount is at the exchange's prices, which adjusted prices with no factor do not lead back to.
    if (is_ready || !is_adjusted) && !is_index(series.symbol) && !given.has("vwap") {
        let vwap = rows.map(|row| amount.at(row) / volume.at(row));
        derived.push(("vwap".to_owned(), vwap.map(|vwap| if vwap.is_normal() { vwap } else { f64::NAN }).collect()));
    }
    // With no factor, exchange rules refuse these prices, which may be many times the real ones.
    if prices != Some(Prices::Backward) {
        derived.push((FACTOR.to_owned(), factor));
    }
    fields.0.extend(derived);
    fields.0.retain(|name, values| name != "vwap" || values.iter().any(|value| !value.is_nan()));
    Derived { fields, running_factor }
}

/// What was stated, or else what the amounts show.
fn kind_of_prices(series: &Series, warnings: &mut Warnings) -> Option<Prices> {
    if is_index(series.symbol) {
        return Some(Prices::Unadjusted);
    }
    let fits: Vec<bool> = (0..series.days.len()).filter_map(series.columns.amount_fits(1.0)).collect();
    // Adjustment moves every price of a period. Block trades move the average of single days.
    let weeks: Vec<bool> = fits.windows(fits.len().clamp(1, 5)).map(|week| week.contains(&true)).collect();
    let shown = weeks.last().map(|&latest_fits| match latest_fits {
        _ if weeks.iter().filter(|&&fits| !fits).count() * 50 < weeks.len() => Prices::Unadjusted,
        true => Prices::Forward,
        false => Prices::Backward,
    });
    let has_factors = series.columns.has(ADJ_FACTOR);
    let has_ex_dates = has_factors || series.columns.has("pre_close") || series.columns.has("change");
    let prices = series.prices.or(shown);
    let mut note = |warning: &str| warnings.add(series.symbol, warning);
    match (series.prices, shown) {
        (None, None) if !has_factors => note(
            "nothing says whether the prices are adjusted, so they are taken for the exchange's; --prices settles it",
        ),
        (None, Some(Prices::Unadjusted)) if !has_factors => {
            note("nothing says whether the prices are adjusted; by amount / volume they are not (--prices settles it)")
        }
        (None, Some(Prices::Forward | Prices::Backward)) => {
            note("nothing says whether the prices are adjusted; by amount / volume they are (--prices settles it)")
        }
        (Some(Prices::Unadjusted), Some(Prices::Forward | Prices::Backward)) => {
            note("the prices are said to be unadjusted, but amount / volume often lies outside the day's range");
        }
        _ => {}
    }
    match prices {
        Some(Prices::Unadjusted) if !has_ex_dates => note(
            "with no pre_close or adj_factor column, $factor is 1 and each dividend or split looks like a loss; --actions can list them",
        ),
        Some(Prices::Forward) => note(
            "forward-adjusted prices are kept as given, with no $vwap. Before the latest dividend they are not the \
             exchange's, so trade on an import of unadjusted prices",
        ),
        Some(Prices::Backward) => note(
            "adjusted prices are kept as given, with no $factor or $vwap. They serve research rules only; to trade, \
             import unadjusted prices",
        ),
        _ => {}
    }
    prices
}

/// `adj_factor` where there is one. Elsewhere the factor steps when the reference price is not the previous close,
/// starting from 1, so that later days never change earlier ones.
fn factors(series: &Series, first_factor: Option<f64>, is_adjusted: bool) -> Vec<f64> {
    let [close, pre_close, change, given] =
        ["close", "pre_close", "change", ADJ_FACTOR].map(|name| series.columns.get(name));
    let step = |row: usize| {
        let previous = close.at(row - 1);
        // A change is rounded to a hundredth of a percent, and an adjusted price to a cent.
        let (reference, rounding) = match pre_close.at(row) {
            exact if !exact.is_nan() => (exact, previous * 1e-6),
            _ => (close.at(row) / (1.0 + change.at(row)), previous * 1.1e-4),
        };
        let rounding = rounding + if is_adjusted { 0.011 } else { 0.0004 };
        let is_ex_date = reference.is_normal() && (reference - previous).abs() > rounding && !is_index(series.symbol);
        if is_ex_date { previous / reference } else { 1.0 }
    };
    let given = |row: usize| {
        let in_column = (!is_adjusted && !given.at(row).is_nan()).then(|| given.at(row));
        first_factor.filter(|_| row == 0).or(in_column)
    };
    let mut factors = vec![1.0; series.days.len()];
    let anchor = (0..factors.len()).find(|&row| given(row).is_some()).unwrap_or(0);
    for row in anchor..factors.len() {
        factors[row] = given(row).unwrap_or_else(|| if row == 0 { 1.0 } else { factors[row - 1] * step(row) });
    }
    for row in (0..anchor).rev() {
        factors[row] = factors[row + 1] / step(row + 1);
    }
    factors
}
