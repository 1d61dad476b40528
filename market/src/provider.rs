//! Reads a Qlib provider folder.

use std::{
    collections::BTreeMap,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::ErrorKind,
    ops::Range,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, Calendar, Day, Locate, Symbol, bundle::Universe, files};

use crate::history::{Column, History};

/// 8 GiB of values: some fifty fields of the whole market since 1990.
const MAX_VALUES: usize = 1 << 31;

#[derive(Debug, Clone)]
pub struct Provider {
    root: PathBuf,
    days: Vec<Day>,
}

/// An instrument's folder name, as the source spells it, and its membership spans.
type Listed = BTreeMap<Symbol, (String, Vec<(Day, Day)>)>;

impl Provider {
    pub fn open(root: &Path) -> Result<Self, BadInput> {
        let path = calendar_path(root);
        if !path.is_file() {
            return Err(BadInput::new(root.display(), "not a Qlib data folder, as it has no calendars/day.txt"));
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
        Ok(Self { root: root.to_owned(), days })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Never empty.
    pub fn days(&self) -> &[Day] {
        &self.days
    }

    pub fn last_day(&self) -> Day {
        self.days[self.days.len() - 1]
    }

    pub fn calendar(&self) -> Result<Calendar, BadInput> {
        Calendar::of_trading_days(&self.days).at(calendar_path(&self.root).display())
    }

    /// The number of the first row on or after `day`.
    pub fn row_from(&self, day: Day) -> usize {
        self.days.partition_point(|&known| known < day)
    }

    /// The trading days from `start` to `end`; an error if there are none.
    pub fn days_between(&self, start: Day, end: Day) -> Result<&[Day], BadInput> {
        let first = self.row_from(start);
        match &self.days[first..self.row_from(end.plus(1)).max(first)] {
            [] => {
                let (from, to) = (self.days[0], self.last_day());
                let cause = format!("has no trading day from {start} to {end}; it covers {from} to {to}");
                Err(BadInput::new(self.root.display(), cause))
            }
            days => Ok(days),
        }
    }

    pub fn has(&self, symbol: Symbol) -> bool {
        self.listed(&Universe::Instruments(vec![symbol])).is_ok()
    }

    /// Reads `fields` from `first_row` on. As in Qlib, a field with no file is NaN throughout.
    pub fn load(&self, universe: &Universe, fields: &[&str], first_row: usize) -> Result<History, BadInput> {
        self.load_with(universe, &[], fields, first_row)
    }

    /// Also reads `references`, instruments that expressions name.
    pub fn load_with(
        &self,
        universe: &Universe,
        references: &[Symbol],
        fields: &[&str],
        first_row: usize,
    ) -> Result<History, BadInput> {
        let listed = self.listed_with(universe, references)?;
        let first_row = first_row.min(self.days.len());
        let (width, height) = (listed.len(), self.days.len() - first_row);
        let mut columns: Vec<Column> = Vec::new();
        if width.saturating_mul(height).saturating_mul(fields.len()) > MAX_VALUES {
            let cause = format!("{width} instruments by {height} days by {} fields is over 8 GiB", fields.len());
            return Err(BadInput::new(self.root.display(), cause));
        }
        // The close is always read: it says which days an instrument has.
        for &field in ["close"].iter().chain(fields) {
            if !columns.iter().any(|column| column.field == field) {
                let values = vec![f32::NAN; width * height];
                columns.push(Column { field: field.to_owned(), in_source: false, values });
            }
        }
        let mut rows = vec![0..0; width];
        for (index, (folder, _)) in listed.values().enumerate() {
            for column in &mut columns {
                let path = self.field_path(folder, &column.field);
                let Some((start, values)) = self.read_series(&path)? else {
                    // Without its closes an instrument would pass for suspended.
                    if column.field == "close" && self.field_path(folder, "open").exists() {
                        return Err(BadInput::new(path.display(), "missing, though open.day.bin is beside it"));
                    }
                    continue;
                };
                column.in_source = true;
                let (known, end) = (&rows[index], start + values.len());
                if known.is_empty() {
                    rows[index] = start..end;
                } else if (start, end) != (known.start, known.end) && is_bar_field(&column.field) {
                    return Err(uneven(&path, start..end, known));
                }
                for (row, value) in (start..end).zip(values).filter(|&(row, _)| row >= first_row) {
                    column.values[(row - first_row) * width + index] = value;
                }
            }
        }
        if rows.iter().all(|rows| rows.is_empty()) {
            return Err(BadInput::new(self.root.join("features").display(), "has no bars for these instruments"));
        }
        Ok(History {
            origin: self.root.display().to_string(),
            days: self.days.clone(),
            first_row,
            symbols: listed.keys().copied().collect(),
            rows,
            references: (0..)
                .zip(listed.keys())
                .filter(|(_, symbol)| references.contains(symbol))
                .map(|(index, _)| index)
                .collect(),
            membership: listed.into_values().map(|(_, spans)| spans).collect(),
            columns,
        })
    }

    /// Qlib reads a missing field as NaN without a word, which hides a misspelling or a lost file.
    pub fn missing_field_warnings(&self, universe: &Universe, fields: &[&str]) -> Result<Vec<String>, BadInput> {
        let listed = self.listed(universe)?;
        let warning = |field: &&str| {
            let mut lacking = listed.iter().filter(|(_, (folder, _))| !self.field_path(folder, field).exists());
            let (first, _) = lacking.next()?;
            let which = match lacking.count() {
                others if others + 1 == listed.len() => String::new(),
                0 => format!(" for {first}"),
                others => format!(" for {first} and {others} other instruments"),
            };
            Some(format!("{} has no ${field}{which}, so it reads as NaN", self.root.display()))
        };
        Ok(fields.iter().filter_map(warning).collect())
    }

    /// Changes whenever a file that [`Provider::load_with`] would read is written. Not stable between runs.
    pub fn fingerprint(&self, universe: &Universe, references: &[Symbol], fields: &[&str]) -> Result<u64, BadInput> {
        let listed = self.listed_with(universe, references)?;
        let mut hasher = DefaultHasher::new();
        format!("{:?}{listed:?}", self.days).hash(&mut hasher);
        for (folder, _) in listed.values() {
            for field in fields {
                let metadata = fs::metadata(self.field_path(folder, field)).ok();
                metadata.map(|file| (file.len(), file.modified().ok())).hash(&mut hasher);
            }
        }
        Ok(hasher.finish())
    }

    fn listed_with(&self, universe: &Universe, references: &[Symbol]) -> Result<Listed, BadInput> {
        let mut listed = self.listed(universe)?;
        if !references.is_empty() {
            for (symbol, (folder, _)) in self.listed(&Universe::Instruments(references.to_vec()))? {
                listed.entry(symbol).or_insert((folder, Vec::new()));
            }
        }
        Ok(listed)
    }

    fn listed(&self, universe: &Universe) -> Result<Listed, BadInput> {
        match universe {
            Universe::Market(name) => self.read_market(name),
            Universe::Instruments(symbols) => {
                let features = self.root.join("features");
                let entries = fs::read_dir(&features).at(features.display())?.flatten();
                let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
                let folders: BTreeMap<Symbol, String> =
                    names.filter_map(|name| Some((name.parse().ok()?, name))).collect();
                let find = |&symbol: &Symbol| match folders.get(&symbol) {
                    Some(folder) => Ok((symbol, (folder.clone(), vec![(Day::MIN, Day::MAX)]))),
                    None => Err(BadInput::new(features.display(), format!("has no folder for {symbol}"))),
                };
                symbols.iter().map(find).collect()
            }
        }
    }

    fn read_market(&self, name: &str) -> Result<Listed, BadInput> {
        let path = self.root.join("instruments").join(format!("{}.txt", name.to_lowercase()));
        if !files::is_plain_name(name) || !path.is_file() {
            return Err(BadInput::new(path.display(), format!("the data folder has no list of market {name:?}")));
        }
        let mut listed = Listed::new();
        for (number, line) in lines(&files::read_text(&path)?) {
            let (spelling, symbol, span) =
                parse_membership(line).map_err(|cause| BadInput::at_line(path.display(), number, cause))?;
            listed.entry(symbol).or_insert_with(|| (spelling.to_lowercase(), Vec::new())).1.push(span);
        }
        if listed.is_empty() {
            return Err(BadInput::new(path.display(), "lists no instruments"));
        }
        Ok(listed)
    }

    fn field_path(&self, folder: &str, field: &str) -> PathBuf {
        self.root.join("features").join(folder).join(format!("{field}.day.bin"))
    }

    /// The row of the first value, and the values.
    fn read_series(&self, path: &Path) -> Result<Option<(usize, Vec<f32>)>, BadInput> {
        if fs::metadata(path).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Ok(None);
        }
        let bytes = files::read(path)?;
        let damaged = |cause: String| BadInput::new(path.display(), format!("damaged: {cause}"));
        let ([start, values @ ..], []) = bytes.as_chunks::<4>() else {
            return Err(damaged(format!("{} bytes is not a row number followed by 4-byte values", bytes.len())));
        };
        let start = f32::from_le_bytes(*start);
        if !(start >= 0.0 && start.fract() == 0.0) {
            return Err(damaged(format!("its first number, {start}, is not a row of the calendar")));
        }
        if (start as usize).saturating_add(values.len()) > self.days.len() {
            let (count, days) = (values.len(), self.days.len());
            return Err(damaged(format!("{count} values from row {start} run past the calendar's {days} days")));
        }
        Ok(Some((start as usize, values.iter().map(|&value| f32::from_le_bytes(value)).collect())))
    }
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

/// These come from one bar, so their files always span the same days. Other columns may start late.
fn is_bar_field(field: &str) -> bool {
    ["open", "high", "low", "volume", "factor", "change"].contains(&field)
}

fn calendar_path(root: &Path) -> PathBuf {
    root.join("calendars").join("day.txt")
}

/// The lines that are not blank, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty())
}

fn parse_membership(line: &str) -> Result<(&str, Symbol, (Day, Day)), String> {
    let parts: Vec<&str> =
        line.split(['\t', ' ', ',', ';', '"']).filter(|part| !["", "00:00:00"].contains(part)).collect();
    let [name, first, last] = parts[..] else {
        return Err("expected an instrument, a first day and a last day, separated by tabs".to_owned());
    };
    let (symbol, first, last): (Symbol, Day, Day) = (name.parse()?, first.parse()?, last.parse()?);
    if first > last {
        return Err(format!("the first day, {first}, is after the last, {last}"));
    }
    Ok((name, symbol, (first, last)))
}
