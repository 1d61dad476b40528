//! Puts a dossier's files together.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    certificate::{self, DossierFiles},
    evaluation::Dossier,
    report,
};

pub(super) fn pretty(value: &Value) -> Vec<u8> {
    format!("{value:#}\n").into_bytes()
}

impl Dossier<'_> {
    pub fn files(&self) -> DossierFiles {
        DossierFiles::seal(self.contents(), &self.run_id())
    }

    pub(super) fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        BTreeMap::from([
            (certificate::SUMMARY.to_owned(), pretty(&self.summary())),
            (certificate::GATES.to_owned(), pretty(&self.gate_results())),
            (certificate::REPORT.to_owned(), report::render(self).into_bytes()),
        ])
    }
}
