//! Continues history with bars built from the feed, when its source has not been updated.

use qlive_contracts::{BadInput, Bar, DayBars, Price};

use crate::{History, Row};

/// `amount` is not here because sources disagree on its unit.
const FEED_FIELDS: [&str; 8] = ["open", "high", "low", "close", "volume", "factor", "change", "vwap"];

impl History {
    /// Appends the trading day after the last. `factor` and `volume` must have been loaded.
    pub fn append(&mut self, feed: &DayBars) -> Result<(), BadInput> {
        let refuse = |cause: String| {
            BadInput::new(&self.origin, format!("lacks {}, and the feed's bars cannot stand in: {cause}", feed.day))
        };
        if let Some(column) = self.columns.iter().find(|c| c.in_source && !FEED_FIELDS.contains(&&*c.field)) {
            return Err(refuse(format!("they have no ${}", column.field)));
        }
        if let Some(symbol) = feed.unfinished.iter().find(|&&symbol| self.index_of(symbol).is_some()) {
            return Err(refuse(format!("the quotes of {symbol} stopped before the close")));
        }
        let number = self.days.len();
        if number <= self.first_row {
            return Err(refuse("there is no earlier bar to continue from".to_owned()));
        }
        let previous = self.row(number - 1);
        let mut chained: Vec<Option<Chained<'_>>> = vec![None; self.symbols.len()];
        for bar in &feed.bars {
            if let Some(index) = self.index_of(bar.symbol) {
                chained[index] = previous.last_traded(index).map(|last| Chained::new(bar, last, index));
            }
        }
        let active = (0..self.symbols.len()).filter(|&index| !previous.value("close", index).is_nan()).count();
        let covered = chained.iter().flatten().count();
        if covered == 0 || covered * 10 < active * 9 {
            return Err(refuse(format!("they cover {covered} of {active} instruments")));
        }
        if let Some(Chained { bar, .. }) = chained.iter().flatten().find(|bar| !bar.factor.is_normal()) {
            return Err(refuse(format!("{} has no adjustment factor to continue", bar.symbol)));
        }
        if let Some(&index) = self.references.iter().find(|&&index| chained[index].is_none()) {
            return Err(refuse(format!("they have none for {}, which the features read", self.symbols[index])));
        }
        let volume_unit = volume_unit(&chained).map_err(refuse)?;

        for column in &mut self.columns {
            // A field that the research data lacks must stay missing, or the model would see something new.
            let value = |bar: &Option<Chained<'_>>| match bar {
                Some(bar) if column.in_source => bar.value(&column.field, volume_unit) as f32,
                _ => f32::NAN,
            };
            let values: Vec<f32> = chained.iter().map(value).collect();
            column.values.extend(values);
        }
        for (rows, bar) in self.rows.iter_mut().zip(&chained) {
            if rows.end == number || bar.is_some() {
                rows.end = number + 1;
            }
        }
        self.days.push(feed.day);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Chained<'a> {
    bar: &'a Bar,
    factor: f64,
    previous_volume: f64,
}

impl<'a> Chained<'a> {
    /// The source's factor is continued by the exchange's reference price, never spliced by level.
    fn new(bar: &'a Bar, last: Row<'_>, index: usize) -> Self {
        let (close, factor) = (f64::from(last.value("close", index)), f64::from(last.value("factor", index)));
        let noise = Price(1).as_f64() / 2.0 + close / factor * 1e-6;
        let is_ex_date = (close / factor - bar.reference.as_f64()).abs() > noise;
        let factor = if is_ex_date { close / bar.reference.as_f64() } else { factor };
        Self { bar, factor, previous_volume: f64::from(last.value("volume", index)) }
    }

    fn value(&self, field: &str, volume_unit: f64) -> f64 {
        let (bar, factor) = (self.bar, self.factor);
        match field {
            "open" => bar.open.as_f64() * factor,
            "high" => bar.high.as_f64() * factor,
            "low" => bar.low.as_f64() * factor,
            "close" => bar.close.as_f64() * factor,
            "volume" => bar.volume.0 as f64 / volume_unit / factor,
            "factor" => factor,
            "change" => bar.close.as_f64() / bar.reference.as_f64() - 1.0,
            "vwap" if bar.amount_cents > 0 => bar.amount_cents as f64 / 100.0 / bar.volume.0 as f64 * factor,
            _ => f64::NAN,
        }
    }
}

/// Sources count volume in shares or in lots of 100. A whole market's volume never moves tenfold in a day,
/// so the median change tells which.
fn volume_unit(chained: &[Option<Chained<'_>>]) -> Result<f64, String> {
    let changes = chained.iter().flatten().map(|bar| bar.value("volume", 1.0) / bar.previous_volume);
    let mut changes: Vec<f64> = changes.filter(|change| change.is_finite()).collect();
    changes.sort_by(f64::total_cmp);
    match changes.get(changes.len() / 2) {
        None | Some(0.1..10.0) => Ok(1.0),
        Some(10.0..1000.0) => Ok(100.0),
        Some(change) => Err(format!("their volumes are {change:.3} times the source's, so the units differ")),
    }
}
