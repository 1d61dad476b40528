//! The bars that have been fetched and are not in the data folder yet, in one file for each day or instrument.

use std::{
    collections::BTreeSet,
    fs,
    path::{self, Path, PathBuf},
};

use qlive_contracts::{BadInput, Locate, files};
use qlive_market::SourceBars;

const JOB_FILE: &str = "job.txt";

pub(super) struct Cache(PathBuf);

impl Cache {
    /// What was fetched for another `job`, such as from another source, is thrown away. Caches with different
    /// names leave each other alone.
    pub(super) fn beside(out: &Path, name: &str, job: &str) -> Result<Self, BadInput> {
        let out = path::absolute(out).at(out.display())?;
        let folder = out.file_name().unwrap_or_default().to_string_lossy();
        let cache = Self(out.with_file_name(format!(".{folder}.qlive-{name}")));
        if files::read_text(&cache.0.join(JOB_FILE)).ok().as_deref() != Some(job) {
            cache.clear()?;
            files::write_whole(&cache.0.join(JOB_FILE), job)?;
        }
        Ok(cache)
    }

    pub(super) fn path(&self, key: &str) -> PathBuf {
        self.0.join(format!("{key}.bin"))
    }

    pub(super) fn keys(&self) -> BTreeSet<String> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".bin")?.to_owned())).collect()
    }

    pub(super) fn read(&self, key: &str) -> Result<SourceBars, BadInput> {
        SourceBars::read(&self.path(key))
    }

    pub(super) fn write(&self, key: &str, bars: &SourceBars) -> Result<(), BadInput> {
        bars.write(&self.path(key))
    }

    pub(super) fn clear(&self) -> Result<(), BadInput> {
        if self.0.exists() { fs::remove_dir_all(&self.0).at(self.0.display()) } else { Ok(()) }
    }
}
