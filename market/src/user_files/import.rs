//! Gathers sources, and writes them as a data folder.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, Day, Locate, Symbol, files};

use super::{
    actions::Actions,
    adjustment,
    append::Addition,
    bar_table::{self, MAX_VALUES},
    exact::ExactValues,
    findings::{self, Finding},
    folder::{Replacement, outlasts_daily_import},
    gathered::{Gathered, Report},
    instrument::Naming,
    layout,
    minute_folder::readjust,
    options::Options,
    qlib_source, rewrite,
    series::Origin,
    sheet::Sheet,
    tdx,
    units::{self, Hints, Units},
    warnings::Warnings,
};
use crate::{import_manifest::Manifest, provider::Provider, source_bars::SourceBars, table_reader::Table};

const EXTENSIONS: [&str; 8] = ["csv", "tsv", "txt", "day", "parquet", "pq", "xlsx", "xls"];
const MAX_FOLDER_DEPTH: usize = 8;
/// Instruments of a data folder that are loaded at once.
const INSTRUMENTS_AT_ONCE: usize = 200;

/// An import in progress. Sources are added one by one, and nothing is written until it is finished.
pub struct Import {
    options: Options,
    out: PathBuf,
    /// The folder as it is, in an update.
    previous: Option<Previous>,
    gathered: Gathered,
    values: usize,
    warnings: Warnings,
}

struct Previous {
    replacement: Replacement,
    manifest: Manifest,
    days: Vec<Day>,
}

impl Import {
    /// Checks `out` before any source is read.
    pub fn new(out: &Path, options: Options) -> Result<Self, BadInput> {
        let replacement = options.update.then(|| Replacement::begin(out)).transpose()?;
        let mut previous = None;
        let mut gathered = Gathered::default();
        match (Manifest::read(out)?, replacement) {
            (None, _) => files::require_new_folder(out)?,
            (Some(_), None) => {
                return Err(BadInput::new(
                    out.display(),
                    "already exists; pass --update to add to it, or choose a new folder",
                ));
            }
            (Some(manifest), Some(replacement)) => {
                let provider = Provider::open(out)?;
                if let Some(field) = qlib_source::field_names(&provider).difference(&manifest.fields).next() {
                    let cause = format!(
                        "no import wrote its ${field}, which an update would lose; remove those files, and import the column"
                    );
                    return Err(BadInput::new(out.display(), cause));
                }
                gathered.days.extend(provider.days());
                gathered.has_unadjusted_change = provider.conventions().change.is_unadjusted();
                previous = Some(Previous { replacement, manifest, days: provider.days().to_vec() });
            }
        }
        Ok(Self { options, out: out.to_owned(), previous, gathered, values: 0, warnings: Warnings::default() })
    }

    /// Whether the folder exists already.
    pub fn is_update(&self) -> bool {
        self.previous.is_some()
    }

    /// Bars that a history source has sent. Errors call it `place`.
    pub fn add_bars(&mut self, bars: &SourceBars, place: &str) -> Result<(), BadInput> {
        let mut sheet = Sheet::of_source(bars, place);
        sheet.check_rows(&mut self.warnings)?;
        self.keep_sheet(sheet)
    }

    /// Files, folders of files, and Qlib data folders.
    pub fn add_paths(&mut self, paths: &[PathBuf]) -> Result<(), BadInput> {
        let mut sources = Vec::new();
        for path in paths {
            let known = sources.len();
            list_sources(path, 0, &mut sources)?;
            if sources.len() == known {
                return Err(BadInput::new(
                    path.display(),
                    format!("holds no file that ends in .{}", EXTENSIONS.join(", .")),
                ));
            }
        }
        let is_only_source = sources.len() == 1;
        sources.iter().try_for_each(|path| match path.is_dir() {
            true => self.add_provider(&Provider::open(path)?),
            false => self.add_file(Naming { flag: self.options.instrument, path: Some(path), is_only_source }, path),
        })
    }

    /// A table in an open file, such as a database's copy of one. Errors call it `place`.
    pub fn add_table(&mut self, file: File, place: &str) -> Result<(), BadInput> {
        let table = Table::from_file(file, place, &layout::expected_names())?;
        self.add_rows(table, Naming { flag: self.options.instrument, ..Naming::default() })
    }

    fn add_file(&mut self, naming: Naming<'_>, path: &Path) -> Result<(), BadInput> {
        let place = path.display().to_string();
        let mut start = Vec::new();
        if path.is_file() {
            File::open(path).and_then(|file| file.take(32).read_to_end(&mut start)).at(&place)?;
        }
        if !tdx::starts_like_day_file(&start) {
            return self.add_rows(Table::open(path, &layout::expected_names())?, naming);
        }
        let sheet = tdx::read(&files::read(path)?, &place, naming.of_file(&[], &place, &mut self.warnings)?)?;
        self.add_source(sheet, Hints::new("", "", Some(Units::PLAIN)))
    }

    /// Lists of dividends and splits. They apply to the bars that have been added so far.
    pub fn add_actions(&mut self, paths: &[PathBuf]) -> Result<(), BadInput> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut actions = Actions::default();
        paths.iter().try_for_each(|path| actions.read(path))?;
        self.keep_sheet(actions.reference_prices(&self.gathered, self.is_update())?)
    }

    fn add_rows(&mut self, table: Table, naming: Naming<'_>) -> Result<(), BadInput> {
        let (sheet, hints) = bar_table::read(table, naming, &self.options, &mut self.warnings)?;
        self.add_source(sheet, hints)
    }

    fn add_source(&mut self, mut sheet: Sheet, hints: Hints) -> Result<(), BadInput> {
        if sheet.keys.is_empty() {
            self.warnings.add(&sheet.place, "has no rows");
        }
        sheet.check_rows(&mut self.warnings)?;
        adjustment::settle_prices(&mut sheet, self.options.prices)?;
        adjustment::settle_changes(&mut sheet, &mut self.warnings);
        self.add_sheet(sheet, hints)
    }

    fn add_provider(&mut self, provider: &Provider) -> Result<(), BadInput> {
        let names = qlib_source::field_names(provider);
        let fields: Vec<&str> = names.iter().map(String::as_str).collect();
        for symbols in qlib_source::symbols(provider)?.chunks(INSTRUMENTS_AT_ONCE) {
            let mut sheet = qlib_source::read(provider, symbols, &fields)?;
            sheet.check_rows(&mut self.warnings)?;
            self.add_sheet(sheet, qlib_source::unit_hints(provider))?;
        }
        self.gathered.days.extend(provider.days());
        self.gathered.has_unadjusted_change |= provider.conventions().change.is_unadjusted();
        let lists = provider.root().join("instruments");
        for entry in fs::read_dir(&lists).at(lists.display())?.flatten() {
            if let Some(name) = entry.file_name().to_str().filter(|name| name.ends_with(".txt")) {
                self.gathered.markets.push((format!("instruments/{name}"), files::read(&entry.path())?));
            }
        }
        Ok(())
    }

    fn add_sheet(&mut self, mut sheet: Sheet, hints: Hints) -> Result<(), BadInput> {
        units::convert(&mut sheet, hints, &self.options, &mut self.warnings)?;
        self.keep_sheet(sheet)
    }

    /// The sheet must be in CNY and shares.
    fn keep_sheet(&mut self, sheet: Sheet) -> Result<(), BadInput> {
        self.values += sheet.keys.len() * sheet.columns.0.len();
        if self.values > MAX_VALUES {
            let cause = format!("an import holds at most {MAX_VALUES} values; import the rest with --update");
            return Err(BadInput::new(sheet.place, cause));
        }
        let close = sheet.columns.get("close");
        let has_bars = sheet.has_bars();
        for (row, &(symbol, day)) in (0..).zip(&sheet.keys) {
            // Some sources fill in weekends too. Shenzhen traded on Saturdays in its first years.
            let is_early = day.days_since_1970() < 8766;
            if (close.at(row as usize).is_nan() && has_bars || is_early) && day.is_weekend() {
                if is_early {
                    self.warnings.add(sheet.place_of(row as usize), "a weekend's row from before 1994 was left out");
                }
                continue;
            }
            if has_bars {
                self.gathered.days.insert(day);
            }
            self.gathered.rows.entry(symbol).or_default().push(Origin {
                day,
                sheet: self.gathered.sheets.len() as u32,
                row,
            });
        }
        self.gathered.sheets.push(sheet);
        Ok(())
    }

    /// Writes the folder whole, or changes nothing.
    pub fn finish(mut self) -> Result<Report, BadInput> {
        if self.gathered.rows.is_empty() {
            return Err(self.gathered.no_bars("has no rows"));
        }
        if let Some(symbol) = self.options.instrument.filter(|symbol| !self.gathered.rows.contains_key(symbol)) {
            let found = self.gathered.rows.keys().take(3).map(Symbol::to_string).collect::<Vec<_>>().join(", ");
            let cause = format!("no source holds {symbol}; they name their own instruments ({found}), so leave it out");
            return Err(BadInput::new("--instrument", cause));
        }
        let (manifest, mut findings) = self.write()?;
        findings::check_calendar(&Vec::from_iter(self.gathered.days), &mut self.warnings);
        findings.sort_by(|a, b| a.kind.cmp(&b.kind).then(b.size.total_cmp(&a.size)));
        Ok(Report { manifest, warnings: self.warnings.lines(), findings })
    }

    fn write(&mut self) -> Result<(Manifest, Vec<Finding>), BadInput> {
        let Self { out, gathered, warnings, .. } = self;
        let mut stored = None;
        if let Some(Previous { manifest, days, .. }) = &self.previous {
            if let Some(addition) = Addition::plan(out, manifest, days, gathered) {
                return addition.write(warnings);
            }
            stored = Some(ExactValues::open(out, manifest, days[days.len() - 1])?);
        }
        let mut written = None;
        let fill = |staged: &Path| {
            written = Some(rewrite::write((staged, out), gathered, stored, warnings)?);
            readjust(staged, out, warnings)
        };
        match self.previous.take() {
            Some(previous) => previous.replacement.replace(outlasts_daily_import, fill)?,
            None => files::create_folder(out, fill)?,
        }
        Ok(written.expect("the folder was filled"))
    }
}

fn list_sources(path: &Path, depth: usize, sources: &mut Vec<PathBuf>) -> Result<(), BadInput> {
    let is_provider = path.join("calendars/day.txt").is_file();
    if is_provider || !path.is_dir() {
        let is_data = |extension: &str| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension));
        // A data folder among the files is most likely the output of an earlier import.
        if depth == 0 || !is_provider && EXTENSIONS.into_iter().any(is_data) {
            sources.push(path.to_owned());
        }
        return Ok(());
    }
    if depth > MAX_FOLDER_DEPTH {
        return Err(BadInput::new(path.display(), format!("lies more than {MAX_FOLDER_DEPTH} folders deep")));
    }
    let entries: Result<BTreeSet<_>, _> =
        fs::read_dir(path).at(path.display())?.map(|entry| entry.map(|entry| entry.file_name())).collect();
    let mut visible =
        entries.at(path.display())?.into_iter().filter(|name| !name.to_string_lossy().starts_with(['.', '~']));
    visible.try_for_each(|name| list_sources(&path.join(name), depth + 1, sources))
}
