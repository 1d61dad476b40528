//! Target weights from scores, as `qlive.strategy.TargetWeightStrategy` gives them to Qlib.

use qlive_contracts::bundle::{TargetWeights, Weighting};

use super::{Pick, Ranking};

/// The names to hold, best first, with weights that sum to 1.
pub fn targets(rule: &TargetWeights, ranking: &Ranking) -> Vec<(Pick, f64)> {
    let part = |(pick, score): (Pick, f64)| (pick, if rule.weighting == Weighting::Equal { 1.0 } else { score });
    let parts: Vec<(Pick, f64)> =
        ranking.scored().take(rule.topk as usize).map(part).filter(|&(_, part)| part > 0.0).collect();
    let total: f64 = parts.iter().map(|(_, part)| part).sum();
    parts.into_iter().map(|(pick, part)| (pick, part / total)).collect()
}
