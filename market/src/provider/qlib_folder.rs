//! Reads a Qlib provider folder.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use qlive_contracts::{BadInput, Day, Locate, Symbol, bundle::Universe, files};

use super::{
    membership::{MembershipList, lines},
    minute_files::MinuteFiles,
    series::{Listed, Series},
};
use crate::import_manifest::Manifest;

#[derive(Debug, Clone)]
pub(super) struct QlibFolder {
    root: PathBuf,
    /// How many days its calendar has.
    rows: usize,
    /// An update of an imported folder adds to its files first, and to its calendar last.
    is_imported: bool,
    /// The minute files that its daily bars are merged from, if it has no daily files.
    minutes: Option<Arc<MinuteFiles>>,
}

impl QlibFolder {
    /// Returns with the calendar.
    pub(super) fn open(root: &Path) -> Result<(Self, Vec<Day>), BadInput> {
        let is_imported = Manifest::read(root)?.is_some();
        let path = Self::calendar_path(root);
        if !path.is_file() {
            let cause =
                "not a data folder, as it has no calendars/day.txt or ohlcv_1d.csv; `qlive data import` makes one";
            return Err(BadInput::new(root.display(), cause));
        }
        let mut days: Vec<Day> = Vec::new();
        for (number, line) in lines(&files::read_text(&path)?) {
            let day = line.parse().map_err(|cause| BadInput::at_line(path.display(), number, cause))?;
            if let Some(previous) = days.last().filter(|&&previous| previous >= day) {
                let cause = format!("{day} does not come after {previous}; the days must ascend");
                return Err(BadInput::at_line(path.display(), number, cause));
            }
            days.push(day);
        }
        if days.is_empty() {
            return Err(BadInput::new(path.display(), "lists no trading days"));
        }
        Ok((Self { root: root.to_owned(), rows: days.len(), is_imported, minutes: None }, days))
    }

    pub(super) fn calendar_path(root: &Path) -> PathBuf {
        root.join("calendars").join("day.txt")
    }

    /// `files` must have been merged into these many days.
    pub(super) fn merged_from(root: &Path, files: MinuteFiles, days: usize) -> Self {
        Self { root: root.to_owned(), rows: days, is_imported: false, minutes: Some(Arc::new(files)) }
    }

    pub(super) fn is_merged(&self) -> bool {
        self.minutes.is_some()
    }

    pub(super) fn listed(&self, universe: &Universe) -> Result<Listed, BadInput> {
        match universe {
            Universe::Market(name) => Ok(self.market(name)?.listed),
            Universe::Instruments(symbols) => {
                let folders = self.instruments()?;
                let find = |&symbol: &Symbol| match folders.get(&symbol) {
                    Some(folder) => Ok((symbol, (folder.clone(), vec![(Day::MIN, Day::MAX)]))),
                    None => {
                        Err(BadInput::new(self.root.join("features").display(), format!("has no folder for {symbol}")))
                    }
                };
                symbols.iter().map(find).collect()
            }
        }
    }

    /// Every instrument that has a folder of features, with that folder's name.
    pub(super) fn instruments(&self) -> Result<BTreeMap<Symbol, String>, BadInput> {
        let features = self.root.join("features");
        let entries = fs::read_dir(&features).at(features.display())?.flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        Ok(names.filter_map(|name| Some((name.parse().ok()?, name))).collect())
    }

    pub(super) fn market(&self, name: &str) -> Result<MembershipList, BadInput> {
        let path = self.root.join("instruments").join(format!("{}.txt", name.to_lowercase()));
        if !files::is_plain_name(name) || !path.is_file() {
            return Err(BadInput::new(path.display(), format!("the data folder has no list of market {name:?}")));
        }
        MembershipList::read(&path)
    }

    /// `name` is spelt as in a membership list.
    pub(super) fn has_features(&self, name: &str) -> bool {
        files::is_plain_name(name) && self.root.join("features").join(name.to_lowercase()).is_dir()
    }

    pub(super) fn field_path(&self, folder: &str, field: &str) -> PathBuf {
        match &self.minutes {
            Some(minutes) => minutes.field_path(folder, field),
            None => self.root.join("features").join(folder).join(format!("{field}.day.bin")),
        }
    }

    pub(super) fn has_field(&self, folder: &str, field: &str) -> bool {
        match &self.minutes {
            Some(minutes) => minutes.has_field(folder, field),
            None => self.field_path(folder, field).exists(),
        }
    }

    pub(super) fn series(&self, folder: &str, field: &str) -> Result<Option<Series>, BadInput> {
        if let Some(minutes) = &self.minutes {
            return Ok(minutes.stretch(folder, field, 0..self.rows)?.map(|stretch| stretch.series));
        }
        let path = &self.field_path(folder, field);
        let Some(bytes) = files::read_if_there(path)? else { return Ok(None) };
        let damaged = |cause: String| BadInput::new(path.display(), format!("damaged: {cause}"));
        let ([start, values @ ..], []) = bytes.as_chunks::<4>() else {
            return Err(damaged(format!("{} bytes is not a row number followed by 4-byte values", bytes.len())));
        };
        let start = f32::from_le_bytes(*start);
        if !(start >= 0.0 && start.fract() == 0.0) {
            return Err(damaged(format!("its first number, {start}, is not a row of the calendar")));
        }
        let mut values: Vec<f32> = values.iter().map(|&value| f32::from_le_bytes(value)).collect();
        let room = self.rows.saturating_sub(start as usize);
        if (start as usize).saturating_add(values.len()) <= self.rows {
            return Ok(Some((start as usize, values)));
        }
        if !self.is_imported {
            let count = values.len();
            let days = self.rows;
            return Err(damaged(format!("{count} values from row {start} run past the calendar's {days} days")));
        }
        // The update has also filled in the days since the last bar.
        values.truncate(values[..room].iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1));
        Ok((!values.is_empty()).then_some((start as usize, values)))
    }
}
