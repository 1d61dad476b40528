//! The file that keeps the sources' own values, which float32 cannot. An update rebuilds all else from it.
//!
//! It has a record for each instrument, in order: the name (8 bytes), the body's length (8), the body's SHA-256 in
//! hexadecimal (64), and the body in postcard. Days that were added in place are in files of the same form, each named
//! after its last day.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, Day, Hash, Locate, Symbol};
use serde::{Deserialize, Serialize};

use super::{layout::field_name, options::Prices, series::Series, sheet::Columns};
use crate::import_manifest::Manifest;

pub(super) const EXACT_FILE: &str = "exact.bin";
pub(super) const ADDITIONS_FOLDER: &str = "exact-added";

#[derive(Serialize, Deserialize)]
struct Body<C> {
    /// Days are counted from 1970.
    days: Vec<i32>,
    columns: C,
    prices: Option<Prices>,
}

pub(super) fn record(series: &Series) -> Vec<u8> {
    let days = series.days.iter().map(|day| day.days_since_1970()).collect();
    let body = Body { days, columns: &series.columns, prices: series.prices };
    let body = postcard::to_stdvec(&body).expect("numbers and names can be stored");
    let symbol = series.symbol.to_string();
    let hash = Hash::of(&body).to_string();
    [symbol.as_bytes(), &(body.len() as u64).to_le_bytes(), hash.as_bytes(), &body].concat()
}

pub(super) fn addition_path(folder: &Path, last_day: Day) -> PathBuf {
    folder.join(ADDITIONS_FOLDER).join(format!("{last_day}.bin"))
}

/// The last day of each addition.
pub(super) fn additions(folder: &Path) -> BTreeSet<Day> {
    let entries = fs::read_dir(folder.join(ADDITIONS_FOLDER)).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.strip_suffix(".bin")?.parse().ok()).collect()
}

/// All of a folder's exact values.
pub(super) struct ExactValues(Vec<ExactFile>);

impl ExactValues {
    /// An addition after the calendar's `last_day` is from an update that was cut off, and is left out.
    pub(super) fn open(folder: &Path, manifest: &Manifest, last_day: Day) -> Result<Self, BadInput> {
        let first = folder.join(EXACT_FILE);
        let added = additions(folder).into_iter().filter(|&day| day <= last_day).map(|day| addition_path(folder, day));
        let values = Self([first.clone()].into_iter().chain(added).map(ExactFile::open).collect::<Result<_, _>>()?);
        if values.symbols().len() < manifest.instruments {
            return Err(damaged(&first));
        }
        Ok(values)
    }

    pub(super) fn symbols(&self) -> BTreeSet<Symbol> {
        self.0.iter().flat_map(|file| &file.records).map(|record| record.0).collect()
    }

    pub(super) fn read(&mut self, symbol: Symbol) -> Result<Option<Series>, BadInput> {
        let mut whole: Option<Series> = None;
        for file in &mut self.0 {
            match (&mut whole, file.read(symbol)?) {
                (Some(whole), Some(later)) if later.days.first() > whole.days.last() => whole.extend(later),
                (Some(_), Some(_)) => return Err(damaged(&file.path)),
                (None, first) => whole = first,
                (Some(_), None) => {}
            }
        }
        Ok(whole)
    }
}

struct ExactFile {
    path: PathBuf,
    file: File,
    /// Each record's instrument, and the position and length of its hash and body.
    records: Vec<(Symbol, u64, u64)>,
}

impl ExactFile {
    fn open(path: PathBuf) -> Result<Self, BadInput> {
        let mut file = File::open(&path).at(path.display())?;
        let size = file.metadata().at(path.display())?.len();
        let mut list = || {
            let mut records = Vec::new();
            let mut position = 0;
            while position < size {
                let mut head = [[0; 8]; 2];
                file.seek(SeekFrom::Start(position)).and_then(|_| file.read_exact(head.as_flattened_mut())).ok()?;
                let length = u64::from_le_bytes(head[1]).checked_add(64).filter(|&length| length <= size)?;
                records.push((str::from_utf8(&head[0]).ok()?.parse().ok()?, position + 16, length));
                position += 16 + length;
            }
            (position == size && records.is_sorted()).then_some(records)
        };
        let records = list().ok_or_else(|| damaged(&path))?;
        Ok(Self { path, file, records })
    }

    fn read(&mut self, symbol: Symbol) -> Result<Option<Series>, BadInput> {
        let Ok(index) = self.records.binary_search_by_key(&symbol, |record| record.0) else { return Ok(None) };
        let (_, position, length) = self.records[index];
        let mut bytes = vec![0; length as usize];
        self.file
            .seek(SeekFrom::Start(position))
            .and_then(|_| self.file.read_exact(&mut bytes))
            .at(self.path.display())?;
        decode(symbol, &bytes).map(Some).ok_or_else(|| damaged(&self.path))
    }
}

fn decode(symbol: Symbol, bytes: &[u8]) -> Option<Series> {
    let (hash, body) = bytes.split_at(64);
    if Hash::of(body).to_string().as_bytes() != hash {
        return None;
    }
    let Body::<Columns> { days, columns, prices } = postcard::from_bytes(body).ok()?;
    let is_sound = columns.has("close")
        && days.is_sorted_by(|before, day| before < day)
        && days.iter().all(|day| day.unsigned_abs() < 1_000_000)
        && columns.0.iter().all(|(name, values)| values.len() == days.len() && *name == field_name(name));
    let epoch = Day::from_ymd(1970, 1, 1)?;
    is_sound.then(|| Series { symbol, prices, days: days.into_iter().map(|day| epoch.plus(day)).collect(), columns })
}

fn damaged(path: &Path) -> BadInput {
    BadInput::new(path.display(), "is damaged; import the sources again into a new folder")
}
