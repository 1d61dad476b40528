//! What the journal and the engine keep of an intraday instance's decisions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{BarEnd, Day, Hash, Mandate, Score, Symbol, Targets};

/// What one intraday decision used. Every score is on the tape, and only a few are kept here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BarDecision {
    pub bar: BarEnd,
    pub bundle: Hash,
    /// How many instruments had a score, and [`Score::digest`] of them all.
    pub scored: u32,
    pub digest: Hash,
    /// The scores of the names that it held or traded. There are none if it traded nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<Score>,
    /// They too are kept only if it traded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets: Option<Box<Targets>>,
    /// The names that it would have sold, but that were bought on the same day (T+1).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsettled: Vec<Symbol>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntradayState {
    /// The latest bar that has been decided or skipped.
    pub last_bar: Option<BarEnd>,
    /// How many bars were skipped on the latest trade day that had any.
    pub skipped: Option<(Day, u32)>,
    /// For each holding, the bar whose decision first bought it.
    pub bought_after: BTreeMap<Symbol, BarEnd>,
    pub mandate: Option<Mandate>,
}

impl IntradayState {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn skipped_on(&self, day: Day) -> u32 {
        self.skipped.filter(|&(of, _)| of == day).map_or(0, |(_, count)| count)
    }
}
