//! One run of `qlive data sync`: the folder as it is, and the days that it lacks.

use std::path::{Path, PathBuf};

use qlive_config::HistoryVendor;
use qlive_contracts::{BadInput, Day};
use qlive_market::{
    Provider,
    user_files::{Import, Options},
};

use super::cache::Cache;

const LONGEST_HOLIDAY_DAYS: i32 = 11;

pub(super) struct Job {
    pub(super) out: PathBuf,
    pub(super) source: HistoryVendor,
    /// This is `None` for a folder that is yet to be made.
    pub(super) folder: Option<Provider>,
    /// The first day of an instrument that the folder lacks.
    pub(super) start: Day,
    /// Whether `start` is before the folder's own first day, so that everything is fetched again.
    pub(super) reaches_back: bool,
    pub(super) last: Day,
    pub(super) cache: Cache,
    /// It holds the folder's lock from the first request on.
    pub(super) import: Import,
}

impl Job {
    pub(super) fn open(out: &Path, source: HistoryVendor, days: (Option<Day>, Day, Day)) -> Result<Self, BadInput> {
        let (given_start, default_start, last) = days;
        let import = Import::new(out, Options { update: true, ..Options::default() })?;
        let folder = import.is_update().then(|| Provider::open(out)).transpose()?;
        let first_day = folder.as_ref().map(|folder| folder.days()[0]);
        // The same `--start` may be a holiday before the folder's first day.
        let reaches_back =
            given_start.zip(first_day).is_some_and(|(start, first)| start.plus(LONGEST_HOLIDAY_DAYS) < first);
        let start = first_day.filter(|_| !reaches_back).or(given_start).unwrap_or(default_start);
        let job = format!("{source} from {given_start:?}, after {:?}", folder.as_ref().map(Provider::last_day));
        Ok(Self {
            out: out.to_owned(),
            source,
            folder,
            start,
            reaches_back,
            last,
            cache: Cache::beside(out, "sync", &job)?,
            import,
        })
    }

    /// The last day that need not be fetched again.
    pub(super) fn known_through(&self) -> Option<Day> {
        self.folder.as_ref().filter(|_| !self.reaches_back).map(Provider::last_day)
    }
}
