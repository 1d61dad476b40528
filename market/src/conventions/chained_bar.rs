//! Writes a bar in exchange units as a folder would have written it.

use qlive_contracts::{Bar, Price, VolumeUnit};

use super::description::{Basis, Change, Conventions, FactorScale};

/// Whether a bar alone gives the field.
pub(crate) fn can_build(field: &str, conventions: &Conventions) -> bool {
    match field {
        "open" | "high" | "low" | "close" | "volume" | "factor" | "vwap" => true,
        "change" => conventions.change != Change::Unusable,
        "amount" => conventions.amount_unit.is_some(),
        _ => false,
    }
}

/// An instrument's latest day with trading, in the folder's own values.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LastTrade {
    pub(crate) adjusted_close: f64,
    pub(crate) factor: f64,
    pub(crate) volume: f64,
}

impl LastTrade {
    pub(crate) const FIELDS: [&str; 3] = ["close", "factor", "volume"];
    pub(crate) const UNKNOWN: Self = Self { adjusted_close: f64::NAN, factor: f64::NAN, volume: f64::NAN };

    /// What a new listing starts from.
    pub(crate) fn before_first(bar: &Bar, conventions: &Conventions) -> Self {
        let is_scaled = conventions.factor_scale == FactorScale::FirstCloseIsOne;
        let factor = if is_scaled { bar.close.as_f64().recip() } else { 1.0 };
        Self { adjusted_close: f64::NAN, factor, volume: f64::NAN }
    }
}

pub(crate) struct ChainedBar {
    pub(crate) bar: Bar,
    pub(crate) factor: f64,
    /// The previous close as the exchange quoted it.
    previous_close: f64,
    /// The previous volume in the folder's own unit.
    previous_volume: f64,
}

impl ChainedBar {
    /// The folder's factor is continued by the exchange's reference price, never spliced by level.
    pub(crate) fn new(bar: Bar, last: LastTrade) -> Self {
        let previous_close = last.adjusted_close / last.factor;
        let noise = Price(1).as_f64() / 2.0 + previous_close * 1e-6;
        let is_ex_date = bar.reference.is_positive() && (previous_close - bar.reference.as_f64()).abs() > noise;
        let factor = if is_ex_date { last.adjusted_close / bar.reference.as_f64() } else { last.factor };
        Self { bar, factor, previous_close, previous_volume: last.volume }
    }

    /// For a bar whose day's factor has been settled.
    pub(crate) fn with_factor(bar: Bar, factor: f64) -> Self {
        Self { bar, factor, previous_close: f64::NAN, previous_volume: f64::NAN }
    }

    pub(crate) fn as_last_trade(&self, conventions: &Conventions) -> LastTrade {
        let [adjusted_close, factor, volume] = LastTrade::FIELDS.map(|field| self.value(field, conventions));
        LastTrade { adjusted_close, factor, volume }
    }

    /// The field as the folder would have it.
    pub(crate) fn value(&self, field: &str, conventions: &Conventions) -> f64 {
        let bar = &self.bar;
        let amount = bar.amount_cents as f64 / 100.0;
        match field {
            "open" => bar.open.as_f64() * self.factor,
            "high" => bar.high.as_f64() * self.factor,
            "low" => bar.low.as_f64() * self.factor,
            "close" => bar.close.as_f64() * self.factor,
            "volume" => bar.volume.0 as f64 / conventions.shares_per_volume(self.factor),
            "factor" => self.factor,
            "change" => {
                let is_from_close = conventions.change.is_unadjusted() || !bar.reference.is_positive();
                let base = if is_from_close { self.previous_close } else { bar.reference.as_f64() };
                (bar.close.as_f64() / base - 1.0) * conventions.change.scale()
            }
            "vwap" if amount > 0.0 => amount / bar.volume.0 as f64 * self.factor,
            "amount" if amount > 0.0 => conventions.amount_unit.map_or(f64::NAN, |unit| amount / f64::from(unit)),
            _ => f64::NAN,
        }
    }
}

/// A whole market's volume never moves tenfold in a day, so the median change shows a wrong unit. Where the folder could
/// not tell its unit, that settles it.
pub(crate) fn checked_units<'a>(
    bars: impl Iterator<Item = &'a ChainedBar>,
    conventions: Conventions,
) -> Result<Conventions, String> {
    let changes = bars.map(|chained| chained.value("volume", &conventions) / chained.previous_volume);
    let mut changes: Vec<f64> = changes.filter(|change| change.is_finite()).collect();
    changes.sort_by(f64::total_cmp);
    match changes.get(changes.len() / 2) {
        None | Some(0.1..10.0) => Ok(conventions),
        Some(10.0..1000.0) if conventions.volume_unit_from == Basis::Assumed => {
            Ok(Conventions { volume_unit: VolumeUnit::Lots, ..conventions })
        }
        Some(change) => Err(format!("their volumes are {change:.3} times the source's, so the units differ")),
    }
}
