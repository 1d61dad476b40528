//! The file by which a data folder is known to have been written by `qlive data import`.

use std::{collections::BTreeSet, path::Path};

use qlive_contracts::{BadInput, Day, Hash, Locate, files};
use serde::{Deserialize, Serialize};

pub(crate) const MANIFEST_FILE: &str = "qlive-data.json";
/// Version 2 can be added to in place, and has another formula for the content id. An update turns version 1 into it.
pub(crate) const FORMAT_VERSION: u32 = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    /// The hash of the calendar and every value. Membership lists are the user's to edit, and are not part of it.
    pub content_id: Hash,
    pub instruments: usize,
    pub bars: usize,
    pub first_day: Day,
    pub last_day: Day,
    pub fields: BTreeSet<String>,
}

impl Manifest {
    pub(crate) fn write(&self, folder: &Path) -> Result<(), BadInput> {
        let json = serde_json::to_string_pretty(self).at(MANIFEST_FILE)?;
        files::write_whole(&folder.join(MANIFEST_FILE), json + "\n")
    }

    /// `None` for a folder that no import wrote.
    pub fn read(folder: &Path) -> Result<Option<Self>, BadInput> {
        let path = folder.join(MANIFEST_FILE);
        path.exists().then(|| files::read_versioned(&path, FORMAT_VERSION)).transpose()
    }
}
