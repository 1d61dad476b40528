//! The file by which a folder's minute bars of one frequency are known to be qlive's own.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, BarLength, Day, Locate, Symbol, files};
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;

/// Where the bars' factors came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Factors {
    /// There was no daily data, so the prices are unadjusted.
    AllOne,
    /// The daily files of the same folder.
    OwnDaily,
    OtherDaily,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct MinuteManifest {
    format_version: u32,
    pub(super) factors: Factors,
    /// The first day that each history source has been asked for. It may have had nothing so old.
    pub(super) asked_from: BTreeMap<String, Day>,
    /// Each instrument's first and last day with a bar.
    pub(super) spans: BTreeMap<Symbol, (Day, Day)>,
}

impl MinuteManifest {
    pub(super) fn new(factors: Factors, asked_from: BTreeMap<String, Day>) -> Self {
        Self { format_version: FORMAT_VERSION, factors, asked_from, spans: BTreeMap::new() }
    }

    fn path(folder: &Path, frequency: BarLength) -> PathBuf {
        folder.join(format!("qlive-{frequency}.json"))
    }

    /// Returns `None` if qlive wrote no bars of this frequency there.
    pub(super) fn read(folder: &Path, frequency: BarLength) -> Result<Option<Self>, BadInput> {
        let path = Self::path(folder, frequency);
        path.exists().then(|| files::read_versioned(&path, FORMAT_VERSION)).transpose()
    }

    pub(super) fn write(&self, folder: &Path, frequency: BarLength) -> Result<(), BadInput> {
        let path = Self::path(folder, frequency);
        files::write_whole(&path, serde_json::to_string(self).at(path.display())? + "\n")
    }

    pub(super) fn period(&self) -> Option<(Day, Day)> {
        self.spans.values().copied().reduce(widest)
    }
}

/// The shortest period that covers both.
pub(super) fn widest(one: (Day, Day), other: (Day, Day)) -> (Day, Day) {
    (one.0.min(other.0), one.1.max(other.1))
}
