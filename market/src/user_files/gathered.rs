//! What an import has read, and what it reports once that is written.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{BadInput, Day, Symbol};

use super::{findings::Finding, series::Origin, sheet::Sheet};
use crate::{import_manifest::Manifest, provider::ProviderFile};

#[derive(Default)]
pub(super) struct Gathered {
    pub(super) sheets: Vec<Sheet>,
    pub(super) rows: BTreeMap<Symbol, Vec<Origin>>,
    /// The calendar, with the days that the folder has already.
    pub(super) days: BTreeSet<Day>,
    pub(super) markets: Vec<ProviderFile>,
    /// Whether a data folder among the sources has a `change` in which an ex-date shows as a fall.
    pub(super) has_unadjusted_change: bool,
}

impl Gathered {
    pub(super) fn no_bars(&self, cause: &str) -> BadInput {
        BadInput::new(self.sheets.first().map_or("the source", |sheet| &sheet.place), cause)
    }
}

pub struct Report {
    pub manifest: Manifest,
    pub warnings: Vec<String>,
    /// Findings are sorted by kind, the largest first. Of an update, only those that its rows touch.
    pub findings: Vec<Finding>,
}
