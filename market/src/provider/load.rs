//! Opens a data folder, and loads its bars into a [`History`].

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use qlive_contracts::{BadInput, Calendar, Day, Locate, Symbol, bundle::Universe};
use rayon::prelude::*;

use super::{
    continued::Continued,
    kernel_snapshot::KernelSnapshot,
    minute_files::MinuteFiles,
    qlib_folder::QlibFolder,
    series::{Listed, Series, value_at},
    source::Source,
};
use crate::{
    continuation::Continuation,
    conventions::Conventions,
    history::{Column, History},
    import_manifest::Manifest,
    index_codes::is_index,
    minute_history::MinuteHistory,
};

/// 8 GiB of values: some fifty fields of the whole market since 1990.
const MAX_VALUES: usize = 1 << 31;

/// The files of so many instruments are read side by side, and then laid out row by row.
const INSTRUMENTS_AT_ONCE: usize = 256;
/// A thread lays out at least so many rows at a time.
const ROWS_A_PIECE: usize = 128;

/// One instrument's series of each column, and the rows that it has.
struct Fields {
    rows: Range<usize>,
    series: Vec<Option<Series>>,
}

/// An open data folder. It holds the calendar, and reads bars only when they are loaded.
#[derive(Debug, Clone)]
pub struct Provider {
    pub(super) root: PathBuf,
    pub(super) days: Vec<Day>,
    pub(super) source: Source,
    pub(super) conventions: OnceLock<Conventions>,
    /// The days after the folder's end, if there are any.
    pub(super) continued: Option<Arc<Continued>>,
    pub(super) minutes: Option<Arc<MinuteHistory>>,
    /// The folder that has the minute files.
    pub(super) minute_root: PathBuf,
    pub(super) cut_after: Option<Day>,
}

impl Provider {
    /// A folder that has only minute bars gives the daily bars that those add up to.
    pub fn open(root: &Path) -> Result<Self, BadInput> {
        if let Some(path) = KernelSnapshot::find(root)? {
            let snapshot = Arc::new(KernelSnapshot::read(&path)?);
            return Ok(Self::new(root, Source::Snapshot(Arc::clone(&snapshot)), snapshot.days.clone()));
        }
        if !QlibFolder::calendar_path(root).is_file()
            && let Some(&length) = MinuteFiles::lengths(root).last()
        {
            let (files, stamps) = MinuteFiles::open(root, length)?;
            return Ok(Self::of_minute_files(root, files, &stamps));
        }
        QlibFolder::open(root).map(|(folder, days)| Self::new(root, Source::Qlib(folder), days))
    }

    pub(super) fn new(root: &Path, source: Source, days: Vec<Day>) -> Self {
        Self {
            root: root.to_owned(),
            days,
            source,
            conventions: OnceLock::new(),
            continued: None,
            minutes: None,
            minute_root: root.to_owned(),
            cut_after: None,
        }
    }

    pub(super) fn qlib_folder(&self) -> Option<&QlibFolder> {
        if let Source::Qlib(folder) = &self.source { Some(folder) } else { None }
    }

    /// Whether the folder has no daily bars of its own.
    pub fn is_merged_from_minutes(&self) -> bool {
        self.qlib_folder().is_some_and(QlibFolder::is_merged)
    }

    /// A simulated market then follows these bars, where it would otherwise invent the day's path.
    pub fn with_minutes(self, minutes: MinuteHistory) -> Self {
        Self { minutes: Some(Arc::new(minutes)), ..self }
    }

    pub fn minutes(&self) -> Option<&Arc<MinuteHistory>> {
        self.minutes.as_ref()
    }

    /// Adds the days that a home has fetched into `folder` since the data's end.
    pub fn continued(mut self, folder: &Path) -> Result<Self, BadInput> {
        let continuation = Continuation::open(folder, self.last_day())?;
        let is_imported = Manifest::read(&self.root)?.is_some();
        let continued = Continued::new(continuation, self.source.clone(), self.days.clone(), is_imported);
        self.days.extend(continued.days());
        self.continued = (!continued.days().is_empty()).then(|| Arc::new(continued));
        Ok(self)
    }

    /// The continuation, unless the data has been cut off before its first day.
    pub(super) fn continuation(&self) -> Option<&Continued> {
        self.continued.as_deref().filter(|continued| self.last_day() > continued.folder_ends())
    }

    /// The last day of the folder itself.
    pub fn folder_ends(&self) -> Day {
        self.continuation().map_or(self.last_day(), Continued::folder_ends)
    }

    /// The data as if it ended on `day`, or on its own first day if that is later.
    pub fn through(&self, day: Day) -> Self {
        Self { days: self.days[..self.row_from(day.plus(1)).max(1)].to_vec(), cut_after: Some(day), ..self.clone() }
    }

    /// The hash that a Quant-EAM dossier has for this data, if it is such a snapshot.
    pub fn snapshot_hash(&self) -> Option<qlive_contracts::Hash> {
        self.snapshot().map(|snapshot| snapshot.hash)
    }

    fn snapshot(&self) -> Option<&KernelSnapshot> {
        if let Source::Snapshot(snapshot) = &self.source { Some(snapshot) } else { None }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The source's trading days, of which there is at least one.
    pub fn days(&self) -> &[Day] {
        &self.days
    }

    pub fn last_day(&self) -> Day {
        self.days[self.days.len() - 1]
    }

    pub fn calendar(&self) -> Result<Calendar, BadInput> {
        Calendar::of_trading_days(&self.days).at(self.root.display())
    }

    /// The number of the first row on or after `day`.
    pub fn row_from(&self, day: Day) -> usize {
        self.days.partition_point(|&known| known < day)
    }

    /// The first trading day after `day`, if the data has one.
    pub fn day_after(&self, day: Day) -> Option<Day> {
        self.days.get(self.row_from(day.plus(1))).copied()
    }

    /// The trading days from `start` to `end`; an error if there are none.
    pub fn days_between(&self, start: Day, end: Day) -> Result<&[Day], BadInput> {
        let first = self.row_from(start);
        match &self.days[first..self.row_from(end.plus(1)).max(first)] {
            [] => {
                let from = self.days[0];
                let to = self.last_day();
                let cause = format!("has no trading day from {start} to {end}; it covers {from} to {to}");
                Err(BadInput::new(self.root.display(), cause))
            }
            days => Ok(days),
        }
    }

    /// Reads `fields` from `first_row` on. As in Qlib, a field with no file is NaN throughout.
    pub fn load(&self, universe: &Universe, fields: &[&str], first_row: usize) -> Result<History, BadInput> {
        self.load_with(universe, &[], fields, first_row)
    }

    /// Loads as [`Provider::load`] does, and also reads `references`, the instruments that expressions name.
    pub fn load_with(
        &self,
        universe: &Universe,
        references: &[Symbol],
        fields: &[&str],
        first_row: usize,
    ) -> Result<History, BadInput> {
        let listed = self.listed_with(universe, references)?;
        let first_row = first_row.min(self.days.len());
        self.refuse_unknown_members_with_bars(universe, first_row)?;
        let width = listed.len();
        let mut columns = empty_columns(&self.root, fields, width, self.days.len() - first_row)?;
        let instruments: Vec<(Symbol, &str)> =
            listed.iter().map(|(&symbol, (folder, _))| (symbol, &**folder)).collect();
        let conventions = self.conventions();
        let mut rows = Vec::with_capacity(width);
        for batch in instruments.chunks(INSTRUMENTS_AT_ONCE) {
            let read: Vec<_> =
                batch.par_iter().map(|&(symbol, folder)| self.fields_of(symbol, folder, &columns)).collect();
            let read = read.into_iter().collect::<Result<Vec<Fields>, BadInput>>()?;
            for (number, column) in columns.iter_mut().enumerate() {
                let series: Vec<&Option<Series>> = read.iter().map(|fields| &fields.series[number]).collect();
                column.in_source |= series.iter().any(|series| series.is_some());
                column.values.par_chunks_mut(width).with_min_len(ROWS_A_PIECE).enumerate().for_each(|(row, values)| {
                    for (value, series) in values[rows.len()..].iter_mut().zip(&series) {
                        *value = value_at(series, first_row + row);
                    }
                });
            }
            rows.extend(read.into_iter().map(|fields| fields.rows));
        }
        if rows.iter().all(|rows| rows.is_empty()) {
            return Err(BadInput::new(self.root.join("features").display(), "has no bars for these instruments"));
        }
        self.refuse_uncontinued(&columns, &listed, references)?;
        let days = self.days.clone();
        let history = History::new(&self.root, days, first_row, (listed, references), rows, columns, conventions);
        Ok(History { snapshot: self.snapshot().map(|snapshot| Arc::clone(&snapshot.bars)), ..history })
    }

    fn fields_of(&self, symbol: Symbol, folder: &str, columns: &[Column]) -> Result<Fields, BadInput> {
        let mut fields = Fields { rows: 0..0, series: Vec::with_capacity(columns.len()) };
        for Column { field, .. } in columns {
            let series = self.series(symbol, folder, field)?;
            match series.as_ref().map(|(start, values)| *start..start + values.len()) {
                // Without its closes an instrument would pass for suspended.
                None if field == "close" && self.has_field(symbol, folder, "open") => {
                    let path = self.field_path(folder, field);
                    return Err(BadInput::new(path.display(), "missing, though open.day.bin is beside it"));
                }
                Some(rows) if fields.rows.is_empty() => fields.rows = rows,
                Some(rows) if rows != fields.rows && is_bar_field(field) => {
                    return Err(uneven(&self.field_path(folder, field), rows, &fields.rows));
                }
                _ => {}
            }
            fields.series.push(series);
        }
        Ok(fields)
    }

    /// A field or an index that the continuation lacks would read as NaN, and give other scores without a word.
    fn refuse_uncontinued(&self, columns: &[Column], listed: &Listed, references: &[Symbol]) -> Result<(), BadInput> {
        let Some(continued) = self.continuation() else { return Ok(()) };
        let refuse = |what: String| {
            let cause = format!(
                "the history source does not continue {what}; choose another `history_source`, or unset it and update \
                 this folder yourself"
            );
            Err(BadInput::new(self.root.display(), cause))
        };
        for column in columns.iter().filter(|column| column.in_source) {
            if !continued.has_field(&column.field, &self.conventions())? {
                return refuse(format!("its ${}", column.field));
            }
        }
        for &index in references.iter().filter(|&&symbol| is_index(symbol)) {
            let closes = self.series(index, &listed[&index].0, "close")?;
            let mut rows = self.row_from(continued.folder_ends().plus(1))..self.days.len();
            if let Some(row) = rows.find(|&row| value_at(&closes, row).is_nan()) {
                return refuse(format!("{index} on {}", self.days[row]));
            }
        }
        Ok(())
    }

    /// Changes whenever a file that [`Provider::load_with`] would read is written. Not stable between runs.
    pub fn fingerprint(&self, universe: &Universe, references: &[Symbol], fields: &[&str]) -> Result<u64, BadInput> {
        let listed = self.listed_with(universe, references)?;
        let mut hasher = DefaultHasher::new();
        format!("{:?}{listed:?}", self.days).hash(&mut hasher);
        self.continuation().map(|continued| continued.continuation.revision).hash(&mut hasher);
        for (folder, _) in listed.values() {
            for field in fields {
                let metadata = fs::metadata(self.field_path(folder, field)).ok();
                metadata.map(|file| (file.len(), file.modified().ok())).hash(&mut hasher);
            }
        }
        Ok(hasher.finish())
    }

    pub(super) fn listed_with(&self, universe: &Universe, references: &[Symbol]) -> Result<Listed, BadInput> {
        let mut listed = self.listed(universe)?;
        if !references.is_empty() {
            for (symbol, (folder, _)) in self.listed(&Universe::Instruments(references.to_vec()))? {
                listed.entry(symbol).or_insert((folder, Vec::new()));
            }
        }
        Ok(listed)
    }

    pub(super) fn listed(&self, universe: &Universe) -> Result<Listed, BadInput> {
        let in_folder = |universe: &Universe| match &self.source {
            Source::Qlib(folder) => folder.listed(universe),
            Source::Snapshot(snapshot) => snapshot.listed(universe),
        };
        let Some(continued) = self.continuation() else { return in_folder(universe) };
        let Universe::Instruments(symbols) = universe else {
            let mut listed = in_folder(universe)?;
            continued.extend_list(&mut listed, universe)?;
            return Ok(listed);
        };
        let new_listings = continued.new_listings()?;
        let (new, old): (Vec<Symbol>, Vec<Symbol>) = symbols.iter().partition(|symbol| new_listings.contains(symbol));
        let mut listed = in_folder(&Universe::Instruments(old))?;
        listed.extend(
            new.iter().map(|&symbol| (symbol, (symbol.to_string().to_lowercase(), vec![(Day::MIN, Day::MAX)]))),
        );
        Ok(listed)
    }

    /// `name` is the instrument's, as [`Provider::listed`] spells it.
    pub(super) fn series(&self, symbol: Symbol, name: &str, field: &str) -> Result<Option<Series>, BadInput> {
        let mut series = self.source.series(symbol, name, field)?;
        if let Some(continued) = self.continuation()
            && continued.has_field(field, &self.conventions())?
        {
            continued.extend(&mut series, (symbol, name), field, self.conventions())?;
        }
        if let Some((start, values)) = &mut series {
            values.truncate(self.days.len().saturating_sub(*start));
        }
        Ok(series)
    }

    pub(super) fn has_field(&self, symbol: Symbol, name: &str, field: &str) -> bool {
        let is_new = |continued: &Continued| continued.is_field_of_new_listing(symbol, field) == Ok(true);
        self.source.has_field(symbol, name, field) || self.continuation().is_some_and(is_new)
    }

    pub(super) fn field_path(&self, name: &str, field: &str) -> PathBuf {
        match &self.source {
            Source::Qlib(folder) => folder.field_path(name, field),
            Source::Snapshot(snapshot) => snapshot.path.clone(),
        }
    }
}

/// The close always comes first, since it says which rows an instrument has.
pub(super) fn empty_columns(
    root: &Path,
    fields: &[&str],
    width: usize,
    height: usize,
) -> Result<Vec<Column>, BadInput> {
    if width.saturating_mul(height).saturating_mul(fields.len()) > MAX_VALUES {
        let cause = format!("{width} instruments by {height} bars by {} fields is over 8 GiB", fields.len());
        return Err(BadInput::new(root.display(), cause));
    }
    let mut columns: Vec<Column> = Vec::new();
    for &field in ["close"].iter().chain(fields) {
        if !columns.iter().any(|column| column.field == field) {
            columns.push(Column { field: field.to_owned(), in_source: false, values: vec![f32::NAN; width * height] });
        }
    }
    Ok(columns)
}

fn uneven(path: &Path, found: Range<usize>, close: &Range<usize>) -> BadInput {
    let cause = format!(
        "damaged or half updated: it has {} values from row {}, but close.day.bin beside it has {} from row {}",
        found.len(),
        found.start,
        close.len(),
        close.start
    );
    BadInput::new(path.display(), cause)
}

/// These fields come from one bar, so their files always span the same days. Other columns may start late.
fn is_bar_field(field: &str) -> bool {
    ["open", "high", "low", "volume", "factor", "change"].contains(&field)
}
