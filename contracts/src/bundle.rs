//! A bundle: an immutable, content-hashed folder that holds one researched strategy.

use std::{collections::BTreeMap, path::Path};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{BadInput, Day, Hash, Locate, Symbol, Timing, files};

pub const FORMAT_VERSION: u32 = 1;
pub const MANIFEST_FILE: &str = "manifest.json";
const HASH_FILE: &str = "bundle.sha256";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    /// Name to expression, in the model's column order.
    pub features: IndexMap<String, String>,
    /// Where the research run's query began. Running sums depend on it.
    pub stream_start: Option<Day>,
    pub universe: Universe,
    pub processors: Vec<Processor>,
    pub model: Model,
    pub rule: Rule,
    pub research: Research,
    /// Tool names and versions, as the research run reported them.
    pub provenance: BTreeMap<String, String>,
    /// Every other file of the bundle.
    pub files: BTreeMap<String, Hash>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Universe {
    /// A membership list of the data source, such as `csi300`.
    Market(String),
    Instruments(Vec<Symbol>),
}

/// A value for each column, in order; `None` where there was no data to fit.
pub type Fitted = Vec<Option<f64>>;

/// Each is documented with the Qlib class that it comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Processor {
    /// `ZScoreNorm` and `RobustZScoreNorm`.
    Standardise { centre: Fitted, scale: Fitted, clip: bool },
    /// `MinMaxNorm`.
    MinMax { min: Fitted, max: Fitted },
    /// `Fillna`.
    FillMissing { value: f64 },
    /// `DropnaProcessor`.
    DropIncomplete,
    /// `ProcessInf`.
    InfinityToDayMean,
    /// `CSZFillna`.
    MissingToDayMean,
    /// `CSZScoreNorm`.
    DayZScore,
    /// `CSZScoreNorm` with `method: robust`.
    DayRobustZScore,
    /// `CSRankNorm`.
    DayRank,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    Lightgbm { file: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    TopkDropout(TopkDropout),
}

/// The options of Qlib's `TopkDropoutStrategy`, under its names.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TopkDropout {
    pub topk: u32,
    pub n_drop: u32,
    pub hold_thresh: u32,
    pub risk_degree: f64,
    pub only_tradable: bool,
    pub forbid_all_trade_at_limit: bool,
}

/// The settings of the research run's backtest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Research {
    /// The days that the run predicted for.
    pub first_signal_day: Day,
    pub last_signal_day: Day,
    pub start: Day,
    /// `None` runs to the trading day after the last prediction.
    pub end: Option<Day>,
    pub capital: f64,
    /// The benchmark's return is the mean of these instruments' returns.
    pub benchmark: Vec<Symbol>,
    /// The instruments that the backtest had quotes for.
    pub quoted: Universe,
    pub buy_price_field: String,
    pub sell_price_field: String,
    pub limit_threshold: f64,
    pub buy_cost: f64,
    pub sell_cost: f64,
    pub min_cost: f64,
    pub impact_cost: f64,
    pub trade_unit: Option<u32>,
}

impl Research {
    /// Any deal price but the open is known only at the end of the day, so it trades at the close.
    pub fn timing(&self) -> Timing {
        if self.buy_price_field == "open" { Timing::Open } else { Timing::Close }
    }
}

/// A bundle in memory, with every file checked against the manifest.
#[derive(Debug, Clone)]
pub struct Bundle {
    manifest: Manifest,
    manifest_bytes: Vec<u8>,
    files: BTreeMap<String, Vec<u8>>,
    origin: String,
}

impl Bundle {
    /// `origin` names the source in messages.
    pub fn seal(mut manifest: Manifest, files: BTreeMap<String, Vec<u8>>, origin: String) -> Self {
        manifest.files = files.iter().map(|(name, bytes)| (name.clone(), Hash::of(bytes))).collect();
        let manifest_bytes = serde_json::to_vec_pretty(&manifest).expect("a manifest has only text keys");
        Self { manifest, manifest_bytes, files, origin }
    }

    pub fn open(folder: &Path) -> Result<Self, BadInput> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }

        let path = folder.join(MANIFEST_FILE);
        if !path.is_file() {
            let cause = format!("not a bundle, as it has no {MANIFEST_FILE}; make one with `qlive import`");
            return Err(BadInput::new(folder.display(), cause));
        }
        let hash_path = folder.join(HASH_FILE);
        let expected: Hash = files::read_text(&hash_path)?.trim().parse().at(hash_path.display())?;
        let manifest_bytes = read_unchanged(&path, expected)?;
        let Versioned { format_version } = serde_json::from_slice(&manifest_bytes).at(path.display())?;
        if format_version > FORMAT_VERSION {
            let cause = format!("bundle format {format_version} is newer than this program's; upgrade qlive");
            return Err(BadInput::new(path.display(), cause));
        }
        let manifest: Manifest = serde_json::from_slice(&manifest_bytes).at(path.display())?;
        let mut files = BTreeMap::new();
        for (name, &hash) in &manifest.files {
            if !name.split('/').all(files::is_plain_name) {
                return Err(BadInput::new(path.display(), format!("{name:?} is not a file inside the bundle")));
            }
            files.insert(name.clone(), read_unchanged(&folder.join(name), hash)?);
        }
        Ok(Self { manifest, manifest_bytes, files, origin: folder.display().to_string() })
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
        Path::new(&self.origin).join(name).display().to_string()
    }

    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.files.get(name).map(Vec::as_slice)
    }

    pub fn text(&self, name: &str) -> Result<String, BadInput> {
        let bytes = self.file(name).ok_or("the manifest does not list this file").at(self.place(name))?;
        files::decode(bytes).at(self.place(name))
    }
}

fn read_unchanged(path: &Path, expected: Hash) -> Result<Vec<u8>, BadInput> {
    let bytes = files::read(path)?;
    if Hash::of(&bytes) == expected {
        return Ok(bytes);
    }
    let cause = "damaged or edited since the import (its hash differs); import the research run again";
    Err(BadInput::new(path.display(), cause))
}
