//! A day's scores: the engine's request for them, and the scoring worker's answer.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{
    Bar, BarEnd, Day, Hash, InstanceName, InstanceSnapshot, InstrumentDay, Price, Profile, Symbol, Targets, Timestamp,
    VolumeCurve, text_type::word_type,
};

/// The engine's request to the scoring worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScoreRequest {
    pub instance: InstanceName,
    pub bundle: Hash,
    pub day: Day,
    /// The worker may use only what was available at this time.
    pub as_of: Timestamp,
    /// If this names any instrument, the engine wants their bars of the day, and no scores.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bars_of: Vec<Symbol>,
    /// If this is set, the engine wants targets with the scores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Box<InstanceSnapshot>>,
    /// If this is set, the engine wants the scores of this moment of the day, and not of the whole day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bar: Option<BarEnd>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScoreResult {
    pub request: ScoreRequest,
    pub outcome: ScoreOutcome,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScoreOutcome {
    Scores(Scores),
    /// Each instrument's terms of the day, with its bar if it traded.
    Bars(Vec<(InstrumentDay, Option<Bar>)>),
    /// There are no scores yet, for this reason. The engine asks again until the plan's window has passed.
    Unavailable(String),
}

/// Where the signal day's bars came from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ScoreSource {
    History,
    Feed,
}

word_type!(ScoreSource);

/// One signal day's scores, with what planning needs to know of the data behind them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub source: ScoreSource,
    /// The day from which index membership had to be carried forward, if it had to be.
    pub members_as_of: Option<Day>,
    pub scores: Vec<Score>,
    /// The profiles of scored instruments that risk may forbid: those under a risk warning, or newly listed.
    pub profiles: BTreeMap<Symbol, Profile>,
    /// Members whose bar or table row is missing, and that are not known to be suspended. No rule may act on them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<Symbol>,
    /// A strategy that follows targets holds what it has on a day with none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets: Option<Box<Targets>>,
    /// A run of weekly or monthly steps trades these in place of the day's own. They come only on the evening before a
    /// step's last day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Box<StepScores>>,
    /// The curves of the names that have minute history. The journal keeps only those that a plan uses, in the plan.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub volume_curves: BTreeMap<Symbol, VolumeCurve>,
}

/// Each name's latest score in a week or a month, with the prices of the later day on which they are planned from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepScores {
    /// The days of the step that had scores.
    pub days: Vec<Day>,
    pub scores: Vec<Score>,
}

impl Scores {
    pub fn from_history(scores: Vec<Score>) -> Self {
        Self {
            source: ScoreSource::History,
            members_as_of: None,
            scores,
            profiles: BTreeMap::new(),
            missing: BTreeSet::new(),
            targets: None,
            step: None,
            volume_curves: BTreeMap::new(),
        }
    }

    pub fn symbols(&self) -> Vec<Symbol> {
        self.scores.iter().map(|score| score.symbol).collect()
    }

    /// The scores that a plan ranks.
    pub fn ranked(&self) -> &[Score] {
        self.step.as_ref().map_or(&self.scores, |step| &step.scores)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub symbol: Symbol,
    /// The score is always finite.
    pub value: f64,
    /// The latest unadjusted close, or zero if none is known.
    pub close: Price,
    pub suspended: bool,
    /// The adjustment factor, for a rule that divides its purchases by it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub factor: Option<f32>,
}

impl Score {
    /// Names the scores, to their last bits.
    pub fn digest(scores: &[Self]) -> Hash {
        let mut bytes = Vec::with_capacity(scores.len() * 12);
        for score in scores {
            bytes.extend(score.symbol.number().to_le_bytes());
            bytes.extend(score.value.to_le_bytes());
        }
        Hash::of(bytes)
    }
}
