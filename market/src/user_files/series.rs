//! One instrument's bars, merged from every source that has some.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, Day, Symbol};

use super::{
    options::Prices,
    sheet::{Columns, FACTOR, Sheet},
    warnings::Warnings,
};

/// Days with trading only, oldest first, with the sources' own values in CNY and shares.
#[derive(Debug, Clone)]
pub(super) struct Series {
    pub(super) symbol: Symbol,
    /// What a source or the user stated.
    pub(super) prices: Option<Prices>,
    pub(super) days: Vec<Day>,
    pub(super) columns: Columns,
}

/// A row of a sheet. Sorts by day.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin {
    pub(super) day: Day,
    pub(super) sheet: u32,
    pub(super) row: u32,
}

impl Series {
    /// Equal values merge, and different ones are refused. They replace those of `stored`.
    pub(super) fn merge(
        symbol: Symbol,
        stored: Option<&Self>,
        mut origins: Vec<Origin>,
        sheets: &[Sheet],
        warnings: &mut Warnings,
    ) -> Result<Self, BadInput> {
        origins.sort_unstable();
        let source = |origin: &Origin| (&sheets[origin.sheet as usize], origin.row as usize);
        let is_bar = |origin: &&Origin| {
            let (sheet, row) = source(origin);
            !sheet.columns.get("close").at(row).is_nan()
        };
        let mut new_days: Vec<Day> = origins.iter().filter(is_bar).map(|origin| origin.day).collect();
        new_days.dedup();
        let mut days = [stored.map_or(&[][..], |stored| &stored.days), &new_days].concat();
        days.sort();
        days.dedup();

        let mut columns: BTreeMap<String, Vec<f64>> = BTreeMap::new();
        let blank = vec![f64::NAN; days.len()];
        for origin in &origins {
            let (sheet, row) = source(origin);
            let Ok(position) = days.binary_search(&origin.day) else {
                if !sheet.has_bars() {
                    warnings.add(sheet.place_of(row), "no bar has this row's day and instrument, so it was left out");
                }
                continue;
            };
            for (name, values) in sheet.columns.0.iter().filter(|(_, values)| !values[row].is_nan()) {
                let merged = match columns.get_mut(name) {
                    Some(merged) => merged,
                    None => columns.entry(name.clone()).or_insert_with(|| blank.clone()),
                };
                if !merged[position].is_nan() && merged[position] != values[row] {
                    return Err(conflict(symbol, name, origin, &origins, sheets));
                }
                // Adding 0 turns -0 into 0, which a spreadsheet does too.
                merged[position] = values[row] + 0.0;
            }
        }
        // A folder whose every bar is replaced matters only if it said what its prices are.
        let in_folder = stored.filter(|stored| stored.prices.is_some() || new_days.len() < days.len());
        let in_sheets = origins.iter().filter(is_bar).map(source).map(|(sheet, _)| (sheet.prices, &sheet.place[..]));
        let prices =
            agreed_prices(symbol, in_folder.map(|stored| (stored.prices, "the folder")).into_iter().chain(in_sheets))?;
        let mut series = Self { symbol, prices, days, columns: Columns(columns) };
        if let Some(stored) = stored {
            series.fill_from(stored, &new_days, warnings)?;
        }
        let factor = series.columns.get(FACTOR);
        match (0..series.days.len()).find(|&row| series.columns.has(FACTOR) && factor.at(row).is_nan()) {
            Some(row) => {
                let cause = "has no factor, though other days have prices multiplied by one; give all days one way";
                Err(BadInput::new(format_args!("{symbol} on {}", series.days[row]), cause))
            }
            None => Ok(series),
        }
    }

    pub(super) fn without_first(&self, bars: usize) -> Self {
        let columns = self.columns.0.iter().map(|(name, values)| (name.clone(), values[bars..].to_vec()));
        Self { days: self.days[bars..].to_vec(), columns: Columns(columns.collect()), ..*self }
    }

    /// Adds bars that come after all of its own.
    pub(super) fn extend(&mut self, later: Self) {
        let known = self.days.len();
        self.days.extend(later.days);
        for (name, values) in later.columns.0 {
            self.columns.0.entry(name).or_insert_with(|| vec![f64::NAN; known]).extend(values);
        }
        for values in self.columns.0.values_mut() {
            values.resize(self.days.len(), f64::NAN);
        }
    }

    fn fill_from(&mut self, stored: &Self, new_days: &[Day], warnings: &mut Warnings) -> Result<(), BadInput> {
        let positions: Vec<usize> =
            stored.days.iter().map(|day| self.days.partition_point(|known| known < day)).collect();
        self.check_splice(stored, &positions, new_days)?;
        for (name, values) in &stored.columns.0 {
            let merged = self.columns.0.entry(name.clone()).or_insert_with(|| vec![f64::NAN; self.days.len()]);
            for (&position, &old) in positions.iter().zip(values).filter(|(_, old)| !old.is_nan()) {
                let new = merged[position];
                let day = self.days[position];
                if new.is_nan() {
                    merged[position] = old;
                } else if new != old {
                    let place = format_args!("{} on {day} ({old} is now {new})", self.symbol);
                    warnings.add(place, format_args!("{name} was revised"));
                }
            }
        }
        Ok(())
    }

    /// Each dividend changes every earlier forward-adjusted price, so old and new bars may be on different scales.
    fn check_splice(&self, stored: &Self, positions: &[usize], new_days: &[Day]) -> Result<(), BadInput> {
        let old = stored.columns.get("close");
        let new = self.columns.get("close");
        let closes = positions.iter().enumerate().map(|(row, &at)| (self.days[at], old.at(row), new.at(at)));
        let shared: Vec<(Day, f64, f64)> = closes.filter(|(.., new)| !new.is_nan()).collect();
        if new_days.is_empty() || shared.len() == positions.len() {
            return Ok(());
        }
        let is_forward = self.prices == Some(Prices::Forward);
        let revised = shared.iter().take_while(|(_, old, new)| old != new).count();
        let (day, cause) = match shared.first() {
            None if is_forward && !self.columns.has("pre_close") => {
                (new_days[0], "the new bars share no day with those in the folder".to_owned())
            }
            Some(&(day, old, new)) if revised >= if is_forward { 1 } else { 3 } => {
                (day, format!("the close was {old} and is now {new}"))
            }
            _ => return Ok(()),
        };
        let cause = format!("{cause}. Forward-adjusted prices change with each dividend; export the whole history");
        Err(BadInput::new(format_args!("{} on {day}", self.symbol), cause))
    }
}

/// Adjusted prices join only those that are known to be adjusted the same way.
fn agreed_prices<'a>(
    symbol: Symbol,
    sources: impl Iterator<Item = (Option<Prices>, &'a str)> + Clone,
) -> Result<Option<Prices>, BadInput> {
    let Some((prices, first)) = sources.clone().find_map(|(prices, place)| Some((prices?, place))) else {
        return Ok(None);
    };
    let Some((other, place)) = sources.into_iter().find(|(other, _)| other.unwrap_or(Prices::Unadjusted) != prices)
    else {
        return Ok(Some(prices));
    };
    let (other, cure) = match other {
        Some(other) => (other.to_string(), "export them all one way"),
        None => ("not said to be adjusted".to_owned(), "if they are alike, import them all with --prices"),
    };
    Err(BadInput::new(place, format!("its prices of {symbol} are {other}, but those in {first} are {prices}; {cure}")))
}

fn conflict(symbol: Symbol, name: &str, origin: &Origin, origins: &[Origin], sheets: &[Sheet]) -> BadInput {
    let cell = |origin: &Origin| {
        let sheet = &sheets[origin.sheet as usize];
        let row = origin.row as usize;
        (sheet.place_of(row), sheet.columns.get(name).at(row))
    };
    let (place, value) = cell(origin);
    let same_day = origins.iter().filter(|other| other.day == origin.day);
    let (other_place, other) = same_day.map(cell).find(|(_, value)| !value.is_nan()).unwrap_or_default();
    let cause = format!(
        "{name} of {symbol} on {} is {value}, but {other} in {other_place}; keep one row for each day and instrument, \
         or pass --freq for minute bars",
        origin.day
    );
    BadInput::new(place, cause)
}
