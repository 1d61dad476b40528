//! The files of a continuation.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, Day, Locate, Symbol, files};
use serde::{Deserialize, Serialize};

use super::members::MemberLists;
use crate::source_bars::SourceBars;

const FORMAT_VERSION: u32 = 1;
const INDEX_FILE: &str = "index.json";

/// What has been fetched. A reader sees only the days that it lists, and it is written after their files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Continuation {
    format_version: u32,
    #[serde(skip)]
    folder: PathBuf,
    /// The last day of the research folder when this began.
    after: Day,
    /// The complete trading days since then.
    pub days: BTreeSet<Day>,
    /// The days that have some bars, and are not complete yet.
    pub pending_days: BTreeSet<Day>,
    /// The latest day that came from a source that gives the whole market at once.
    pub whole_market_through: Option<Day>,
    /// What that source has been asked for besides the market's bars, such as an index.
    pub extras: BTreeSet<String>,
    /// For a source that is asked for one instrument at a time, how far each one is known.
    pub known_through: BTreeMap<Symbol, Day>,
    /// The lists are by market, such as `csi300`.
    pub members: BTreeMap<String, MemberLists>,
    /// It rises whenever a day's file changes.
    pub(crate) revision: u64,
}

impl Continuation {
    /// An empty one is returned if the folder has none, or one that does not join a research folder that ends on `after`.
    pub fn open(folder: &Path, after: Day) -> Result<Self, BadInput> {
        let path = folder.join(INDEX_FILE);
        let stored: Option<Self> = path.exists().then(|| files::read_versioned(&path, FORMAT_VERSION)).transpose()?;
        let revision = stored.as_ref().map_or(0, |stored| stored.revision);
        let continuation = stored.filter(|stored| stored.after <= after).unwrap_or(Self {
            format_version: FORMAT_VERSION,
            folder: PathBuf::new(),
            after,
            days: BTreeSet::new(),
            pending_days: BTreeSet::new(),
            whole_market_through: None,
            known_through: BTreeMap::new(),
            extras: BTreeSet::new(),
            members: BTreeMap::new(),
            revision,
        });
        Ok(Self { folder: folder.to_owned(), ..continuation })
    }

    fn day_file(&self, day: Day) -> PathBuf {
        self.folder.join(format!("{day}.bin"))
    }

    /// A day that has no file has no bars.
    pub fn read_day(&self, day: Day) -> Result<SourceBars, BadInput> {
        let path = self.day_file(day);
        if path.exists() || self.days.contains(&day) { SourceBars::read(&path) } else { Ok(SourceBars::default()) }
    }

    pub fn write_day(&mut self, day: Day, mut bars: SourceBars) -> Result<(), BadInput> {
        bars.rows.sort_by_key(|row| row.bar.symbol);
        let path = self.day_file(day);
        if fs::read(&path).is_ok_and(|stored| stored == bars.bytes()) {
            return Ok(());
        }
        self.revision += 1;
        bars.write(&path)
    }

    pub fn save(&self) -> Result<(), BadInput> {
        let path = self.folder.join(INDEX_FILE);
        files::write_whole(&path, serde_json::to_vec(self).at(path.display())?)
    }

    /// Whether the source has been asked about the instrument for these days at all.
    pub fn covers(&self, symbol: Symbol) -> bool {
        self.whole_market_through.as_ref() >= self.days.last() || self.known_through.contains_key(&symbol)
    }
}
