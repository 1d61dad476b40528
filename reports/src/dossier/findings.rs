//! What a certificate found, for showing it. Whether it admits anything is for `certificate` to say.

use std::path::Path;

use qlive_contracts::{BadInput, Money, files};
use serde::Deserialize;

use super::certificate::SUMMARY;

#[derive(Deserialize)]
pub struct Findings {
    /// The capital with which exchange rules were tried.
    pub capital: Money,
    #[serde(default)]
    pub gates: Vec<GateFinding>,
}

#[derive(Deserialize)]
pub struct GateFinding {
    pub gate: String,
    /// The result is `pass`, `fail` or `unchecked`.
    pub result: String,
    pub finding: String,
}

impl Findings {
    pub fn read(folder: &Path) -> Result<Self, BadInput> {
        files::read_json(&folder.join(SUMMARY))
    }
}
