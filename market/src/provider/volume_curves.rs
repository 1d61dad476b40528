//! Each instrument's own volume curve, from its latest minute bars.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, BarLength, Day, HALF_HOURS_A_DAY, Symbol, VolumeCurve, bundle::Universe};

use super::load::Provider;

/// It spans about 20 trading days. More days forecast no better.
const CALENDAR_DAYS: i32 = 30;
/// With fewer days of its own, the usual curve is as good a forecast.
const FEWEST_DAYS: usize = 10;

impl Provider {
    /// The curves of those of `symbols` that have enough minute bars in the month up to `day`.
    pub fn volume_curves(&self, symbols: &[Symbol], day: Day) -> Result<BTreeMap<Symbol, VolumeCurve>, BadInput> {
        let half_hour = BarLength::HALF_HOUR;
        if !self.bar_lengths().iter().any(|length| length.divides(half_hour)) {
            return Ok(BTreeMap::new());
        }
        let folder = self.minute_folder(half_hour)?;
        let known: Vec<Symbol> = symbols.iter().copied().filter(|&symbol| folder.has(symbol)).collect();
        let rows = folder.row_from(day.plus(1 - CALENDAR_DAYS))..folder.row_from(day.plus(1));
        if known.is_empty() || rows.is_empty() {
            return Ok(BTreeMap::new());
        }
        let history = folder.load(&Universe::Instruments(known), &[], &["volume"], rows.clone())?;
        let rows: Vec<_> = rows.map(|number| history.row(number)).collect();
        let whole_days =
            || rows.chunk_by(|one, next| one.day() == next.day()).filter(|it| it.len() == HALF_HOURS_A_DAY);
        let curve = |(index, &symbol): (usize, &Symbol)| {
            // A bar in which nothing traded may be NaN, which `max` leaves out.
            let volumes =
                whole_days().map(|day| std::array::from_fn(|at| f64::from(day[at].value("volume", index)).max(0.0)));
            let days: Vec<[f64; HALF_HOURS_A_DAY]> =
                volumes.filter(|day: &[f64; HALF_HOURS_A_DAY]| day.iter().sum::<f64>().is_normal()).collect();
            (days.len() >= FEWEST_DAYS).then(|| (symbol, VolumeCurve::mean_of(&days)))
        };
        Ok(history.symbols().iter().enumerate().filter_map(curve).collect())
    }
}
