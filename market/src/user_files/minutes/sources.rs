//! Finds the sources of minute bars under a path, and reads each with the reader of its kind.

use std::{
    fmt,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, BarLength, Day, Locate, files::has_ending};
use qlive_policies::Sessions;
use walkdir::WalkDir;

use super::{qlib, rows::Rows, stamps::Stamps, table, tdx};
use crate::user_files::{instrument::Naming, options::Options, warnings::Warnings};

const TABLE_ENDINGS: [&str; 7] = ["csv", "tsv", "txt", "parquet", "pq", "xlsx", "xls"];
const TDX_ENDINGS: [&str; 2] = ["lc1", "lc5"];
const MAX_FOLDER_DEPTH: usize = 8;

pub(in crate::user_files) enum Source {
    File(PathBuf),
    Qlib(PathBuf, BarLength),
}

impl Source {
    /// `path` is a file, a folder of files or a Qlib folder, which is one source for each frequency, the finest first.
    pub(in crate::user_files) fn under(path: &Path) -> Result<Vec<Self>, BadInput> {
        if !path.is_dir() {
            return Ok(vec![Self::File(path.to_owned())]);
        }
        if path.join("calendars").is_dir() {
            let frequencies = qlib::frequencies(path);
            if frequencies.is_empty() {
                return Err(BadInput::new(
                    path.display(),
                    "this Qlib folder has no calendar of minutes, such as 1min.txt",
                ));
            }
            return Ok(frequencies.into_iter().map(|frequency| Self::Qlib(path.to_owned(), frequency)).collect());
        }
        // A data folder among the files is most likely the output of an earlier import.
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_hidden = entry.file_name().to_string_lossy().starts_with(['.', '~']);
            entry.depth() == 0 || !is_hidden && !entry.path().join("calendars").is_dir()
        };
        let mut sources = Vec::new();
        for entry in
            WalkDir::new(path).max_depth(MAX_FOLDER_DEPTH).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            let file = entry.at(path.display())?.into_path();
            if has_ending(&file, &TABLE_ENDINGS) || has_ending(&file, &TDX_ENDINGS) {
                sources.push(Self::File(file));
            }
        }
        if sources.is_empty() {
            let endings = [&TABLE_ENDINGS[..], &TDX_ENDINGS].concat().join(", .");
            return Err(BadInput::new(path.display(), format!("holds no file that ends in .{endings}")));
        }
        Ok(sources)
    }

    /// Returns `None` if nothing traded in the period.
    pub(in crate::user_files) fn read(
        &self,
        period: RangeInclusive<Day>,
        (options, is_only_source): (&Options, bool),
        sessions: &Sessions,
        warnings: &mut Warnings,
    ) -> Result<Option<(Stamps, Rows)>, BadInput> {
        let mut rows = Rows::within(period);
        match self {
            Self::Qlib(folder, frequency) => qlib::read(folder, *frequency, &mut rows)?,
            Self::File(path) => {
                let naming = Naming { flag: options.instrument, path: Some(path), is_only_source };
                if has_ending(path, &TDX_ENDINGS) {
                    tdx::read(path, naming, &mut rows, warnings)?;
                } else {
                    table::read(path, naming, options.date_order, &mut rows, warnings)?;
                }
            }
        }
        if rows.bars.is_empty() {
            return Ok(None);
        }
        let volumes = rows.bars.values().flatten().map(|bar| (bar.stamp.time(), bar.volume));
        Ok(Some((Stamps::of(volumes, sessions).at(self)?, rows)))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::File(path) | Self::Qlib(path, _)) = self;
        path.display().fmt(f)
    }
}
