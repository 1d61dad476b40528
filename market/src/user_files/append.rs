//! Adds days to the end of a data folder in place, which takes as long for ten years of history as for one.
//!
//! The calendar is written after the bars, and readers take nothing beyond it, so they never see half of an update. An
//! update that is cut off leaves no file of last bars, so the next one rewrites the folder.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use qlive_contracts::{BadInput, Day, Locate, Symbol, files};
use qlive_policies::{Library, ids};

use super::{
    content_id::DayHashes,
    exact,
    fields::{self, Derived},
    findings::{self, Finding},
    folder::FINDINGS_FILE,
    gathered::Gathered,
    last_bars::{self, LAST_BARS_FILE, LastBar, LastBars},
    rewrite,
    series::Series,
    warnings::Warnings,
};
use crate::{
    import_manifest::Manifest,
    provider::{calendar_file, field_file, write_file},
};

/// Each addition keeps its exact values in a file of its own. After so many, a rewrite joins them.
const MOST_ADDITIONS: usize = 120;

/// One instrument's new bars. If the folder has it already, they follow its last bar, which comes first.
struct NewBars {
    series: Series,
    derived: Derived,
    /// Each bar's position in the calendar.
    rows: Vec<usize>,
}

/// An update that has been found to add days and change nothing else.
pub(super) struct Addition<'a> {
    folder: &'a Path,
    gathered: &'a Gathered,
    before: &'a Manifest,
    calendar: Vec<Day>,
    /// How many of those days the folder has.
    known_days: usize,
    last_bars: LastBars,
    instruments: Vec<NewBars>,
    warnings: Warnings,
}

impl<'a> Addition<'a> {
    /// Returns `None` if the folder must be rewritten, which also reports any fault of the sources.
    pub(super) fn plan(folder: &'a Path, before: &'a Manifest, days: &[Day], gathered: &'a Gathered) -> Option<Self> {
        let calendar: Vec<Day> = gathered.days.iter().copied().collect();
        let is_intact = days.last() == Some(&before.last_day) && exact::additions(folder).len() < MOST_ADDITIONS;
        if !is_intact || !calendar.starts_with(days) || !gathered.markets.is_empty() {
            return None;
        }
        let mut addition = Self {
            folder,
            gathered,
            before,
            calendar,
            known_days: days.len(),
            last_bars: last_bars::read(folder)?,
            instruments: Vec::new(),
            warnings: Warnings::default(),
        };
        for &symbol in gathered.rows.keys() {
            addition.add_instrument(symbol)?;
        }
        Some(addition)
    }

    fn add_instrument(&mut self, symbol: Symbol) -> Option<()> {
        let last = self.last_bars.get(&symbol);
        let mut doubts = Warnings::default();
        let stored = last.map(|last| last.series(symbol));
        let origins = self.gathered.rows[&symbol].clone();
        let series = Series::merge(symbol, stored.as_ref(), origins, &self.gathered.sheets, &mut doubts).ok()?;
        if !doubts.lines().is_empty() || last.is_some_and(|last| !last.begins(&series)) {
            return None;
        }
        let Some(&first_new_day) = series.days.get(usize::from(last.is_some())) else { return Some(()) };
        let running_factor = match last {
            Some(last) => Some(last.running_factor?),
            None => None,
        };
        let derived = fields::derive(&series, running_factor, &mut self.warnings);
        let rows: Vec<usize> =
            series.days.iter().map(|day| self.calendar.binary_search(day).ok()).collect::<Option<_>>()?;
        let fits = |last: &LastBar| {
            derived.running_factor.is_some()
                && derived.fields.0.keys().all(|name| last.fields.contains(name))
                && self.has_whole_files(symbol, last)
        };
        if first_new_day <= self.before.last_day || !last.is_none_or(fits) {
            return None;
        }
        self.instruments.push(NewBars { series, derived, rows });
        Some(())
    }

    /// A power cut may have shortened a file, since they are not synced.
    fn has_whole_files(&self, symbol: Symbol, last: &LastBar) -> bool {
        let row_of = |day: Day| self.calendar.partition_point(|&known| known < day) as u64;
        let bytes = 4 * (row_of(last.day) - row_of(last.first_day) + 2);
        let size = |name: &String| fs::metadata(self.folder.join(field_file(symbol, name, 0, &[]).0));
        last.fields.iter().all(|name| size(name).is_ok_and(|file| file.len() == bytes))
    }

    /// Returns the findings in the new bars.
    pub(super) fn write(mut self, warnings: &mut Warnings) -> Result<(Manifest, Vec<Finding>), BadInput> {
        let folder = self.folder;
        if self.calendar.len() == self.known_days {
            return Ok((self.before.clone(), Vec::new()));
        }
        fs::remove_file(folder.join(LAST_BARS_FILE)).at(folder.display())?;
        let market = Library::built_in().market(ids::MARKET).at(ids::MARKET)?;
        let mut hashes = DayHashes::new(&self.calendar[self.known_days..]);
        let mut records = Vec::new();
        let mut news = Vec::new();
        for bars in &self.instruments {
            let NewBars { series, derived, rows } = bars;
            let before = self.last_bars.remove(&series.symbol);
            write_fields(folder, bars, before.as_ref())?;
            records.extend(exact::record(&series.without_first(usize::from(before.is_some()))));
            hashes.add(series, &derived.fields);

            let mut last = LastBar::of(series, derived);
            if let Some(before) = before {
                last.first_day = before.first_day;
                last.bars += before.bars - 1;
                last.fields = before.fields;
            }
            let bars_before = (last.first_day > self.calendar[0]).then_some(last.bars - rows.len());
            let placed = findings::Placed { rows, calendar: &self.calendar, bars_before };
            let found = findings::find(series, &derived.fields, placed, &market, self.gathered.has_unadjusted_change);
            news.extend(found.into_iter().filter(|found| found.last > series.days[0] || last.bars == rows.len()));
            self.last_bars.insert(series.symbol, last);
        }
        let manifest = rewrite::manifest(&self.last_bars, &self.calendar, hashes.content_id(self.before.content_id));
        files::write_whole(&exact::addition_path(folder, manifest.last_day), records)?;
        let listing = findings::listing_with(&files::read_text(&folder.join(FINDINGS_FILE)).unwrap_or_default(), &news);
        let findings_file = (FINDINGS_FILE.to_owned(), listing.into_bytes());
        for (name, bytes) in [findings_file, rewrite::all_market(&self.last_bars), calendar_file(&self.calendar)] {
            files::write_whole(&folder.join(name), bytes)?;
        }
        manifest.write(folder)?;
        last_bars::write(folder, &self.last_bars)?;
        warnings.extend(self.warnings);
        Ok((manifest, news))
    }
}

fn write_fields(folder: &Path, bars: &NewBars, before: Option<&LastBar>) -> Result<(), BadInput> {
    let NewBars { series, derived, rows } = bars;
    let blank = vec![f64::NAN; rows.len()];
    let Some(before) = before else {
        let file = |(name, values): (&String, &Vec<f64>)| {
            field_file(series.symbol, name, rows[0], &fields::spread(values, rows))
        };
        return derived.fields.0.iter().try_for_each(|field| write_file(folder, &file(field)));
    };
    for name in &before.fields {
        let values = fields::spread(derived.fields.0.get(name).unwrap_or(&blank), rows);
        let (relative, bytes) = field_file(series.symbol, name, rows[0], &values);
        let path = folder.join(relative);
        // The file has its row number and its last bar already, which are the first two numbers here.
        File::options().append(true).open(&path).and_then(|mut file| file.write_all(&bytes[8..])).at(path.display())?;
    }
    Ok(())
}
