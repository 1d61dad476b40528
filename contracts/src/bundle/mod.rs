//! A bundle: an immutable, content-hashed folder that holds one researched strategy.

mod manifest;
mod research;
mod rule;
mod target_settings;
mod universe;

use std::{collections::BTreeMap, path::Path};

pub use self::{
    manifest::{
        EnsembleMember, Fill, Filter, FilterTest, Fitted, Manifest, Model, Processor, RollingPeriod, Sequence, TableId,
        TableTerms, TableValues,
    },
    research::{Backtest, IntradayRun, KernelRun, QlibBacktest, Research},
    rule::{EnhancedTopk, Rebalancing, Rule, TargetWeights, TopkDropout, Weighting},
    target_settings::{Optimiser, PythonClass, Schedule, TargetSettings, TargetSource, Top},
    universe::Universe,
};
use crate::{BadInput, Hash, Locate, files};

pub const FORMAT_VERSION: u32 = 1;
pub const MANIFEST_FILE: &str = "manifest.json";
const HASH_FILE: &str = "bundle.sha256";
const CHANGED: &str = "damaged or edited since the import (its hash differs); import the research run again";

/// A bundle in memory, with every file checked against the manifest.
#[derive(Debug, Clone)]
pub struct Bundle {
    manifest: Manifest,
    manifest_bytes: Vec<u8>,
    files: BTreeMap<String, Vec<u8>>,
    origin: String,
    /// Whether `origin` is what it was imported from, where evidence has no folder of its own.
    is_unwritten: bool,
}

impl Bundle {
    /// `origin` names the source in messages.
    pub fn seal(mut manifest: Manifest, files: BTreeMap<String, Vec<u8>>, origin: String) -> Self {
        manifest.files = files.iter().map(|(name, bytes)| (name.clone(), Hash::of(bytes))).collect();
        let manifest_bytes = serde_json::to_vec_pretty(&manifest).expect("a manifest has only text keys");
        Self { manifest, manifest_bytes, files, origin, is_unwritten: true }
    }

    pub fn open(folder: &Path) -> Result<Self, BadInput> {
        let path = folder.join(MANIFEST_FILE);
        if !path.is_file() {
            let cause = format!("not a bundle, as it has no {MANIFEST_FILE}; make one with `qlive import`");
            return Err(BadInput::new(folder.display(), cause));
        }
        files::refuse_newer(&files::read(&path)?, FORMAT_VERSION, &path)?;
        let hash_path = folder.join(HASH_FILE);
        let expected: Hash = files::read_text(&hash_path)?.trim().parse().at(hash_path.display())?;
        let manifest_bytes = files::read_unchanged(&path, expected, CHANGED)?;
        let manifest: Manifest = files::parse_json(&manifest_bytes, path.display())?;
        let mut files = BTreeMap::new();
        for (name, &hash) in &manifest.files {
            if !name.split('/').all(files::is_plain_name) {
                return Err(BadInput::new(path.display(), format!("{name:?} is not a file inside the bundle")));
            }
            files.insert(name.clone(), files::read_unchanged(&folder.join(name), hash, CHANGED)?);
        }
        Ok(Self { manifest, manifest_bytes, files, origin: folder.display().to_string(), is_unwritten: false })
    }

    /// Writes the whole folder or nothing. Writing the same bundle again does nothing.
    pub fn write(&self, folder: &Path) -> Result<(), BadInput> {
        if Self::open(folder).is_ok_and(|existing| existing.hash() == self.hash()) {
            return Ok(());
        }
        files::create_folder(folder, |staged| {
            for (name, bytes) in &self.files {
                files::write_whole(&staged.join(name), bytes)?;
            }
            files::write_whole(&staged.join(MANIFEST_FILE), &self.manifest_bytes)?;
            files::write_whole(&staged.join(HASH_FILE), format!("{}\n", self.hash()))
        })
    }

    /// The manifest lists every file's hash, so its own hash covers the whole bundle.
    pub fn hash(&self) -> Hash {
        Hash::of(&self.manifest_bytes)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// How to name one of the bundle's files in a message.
    pub fn place(&self, name: &str) -> String {
        let name = if self.is_unwritten { name.strip_prefix("evidence/").unwrap_or(name) } else { name };
        Path::new(&self.origin).join(name).display().to_string()
    }

    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.files.get(name).map(Vec::as_slice)
    }

    pub fn bytes(&self, name: &str) -> Result<&[u8], BadInput> {
        self.file(name).ok_or("the manifest does not list this file").at(self.place(name))
    }

    pub fn text(&self, name: &str) -> Result<String, BadInput> {
        files::decode(self.bytes(name)?).at(self.place(name))
    }
}
