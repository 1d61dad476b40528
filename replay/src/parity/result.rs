//! The result of a parity check, and whether it passes.

use qlive_contracts::{Day, Hash, bundle::TableId};

use super::{
    check::{Basis, Check, Divergence, Layer},
    foresight::ImplausibleIc,
    own_ranking::OwnRanking,
};
use crate::backtest::BarScores;

/// How a bundle's replay compares with its research run.
#[derive(Debug, Clone)]
pub struct Parity {
    /// The checks are in the order in which a cause is looked for.
    pub checks: Vec<Check>,
    /// The account on each day, over its opening value.
    pub research_curve: Vec<(Day, f64)>,
    pub replay_curve: Vec<(Day, f64)>,
    /// The curves of a run with longer steps have a point for each step. This is then the replay's account on each day.
    pub daily_curve: Option<Vec<(Day, f64)>>,
    /// The hash of the bars that the scores were computed from.
    pub data: Hash,
    /// What a reader should know of how far the checks go.
    pub notes: Vec<String>,
    /// `None` if trading ranks as the run did, or parity failed.
    pub own_ranking: Option<OwnRanking>,
    pub implausible_ic: Option<ImplausibleIc>,
    /// The tables that are taken as the run had them.
    pub given_tables: Vec<TableId>,
    /// The evidence that qlive wrote itself. With any, there is no outside run to be equal to.
    pub own_files: Vec<String>,
    /// The scores that trading would have.
    pub(crate) scores: BarScores,
}

impl Parity {
    pub fn first_divergence(&self) -> Option<(&Check, &Divergence)> {
        self.checks.iter().find_map(|check| Some((check, check.first.as_ref()?)))
    }

    /// Whether there was evidence enough for a verdict: the scores or the equity, end to end. A backtest of qlive's
    /// own needs none, since the gates repeat it.
    pub fn is_conclusive(&self) -> bool {
        let decides =
            |check: &Check| check.basis == Basis::EndToEnd && matches!(check.layer, Layer::Scores | Layer::Equity);
        !self.own_files.is_empty() || self.checks.iter().any(|check| decides(check) && check.compared > 0)
    }

    pub fn passes(&self) -> bool {
        self.is_conclusive() && self.first_divergence().is_none()
    }
}
