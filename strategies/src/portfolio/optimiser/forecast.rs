//! Turns scores, which have no unit, into returns that can be weighed against costs and risk.

use super::{
    error::{OptimiserError, require_length, require_within},
    risk_model::RiskModel,
};

/// The correlation between scores and the next day's returns that is assumed when none was measured.
pub const DEFAULT_IC: f64 = 0.03;
/// A score is pulled in to this many median absolute deviations, so that one outlier does not flatten the others.
const MAX_DEVIATIONS: f64 = 5.0;
const MAX_Z_SCORE: f64 = 3.0;

/// Each name's expected return for one day: its z-score, times its daily volatility, times `ic`.
///
/// A score that is not finite says nothing, so its expected return is zero. Equal scores all give zero too.
pub fn expected_returns(scores: &[f64], risk: &RiskModel, ic: f64) -> Result<Vec<f64>, OptimiserError> {
    require_length("scores", scores.len(), risk.instruments())?;
    require_within("ic", ic, 0.0..=1.0)?;
    let scored: Vec<usize> = (0..scores.len()).filter(|&index| scores[index].is_finite()).collect();
    let known: Vec<f64> = scored.iter().map(|&index| scores[index]).collect();
    let mut returns = vec![0.0; scores.len()];
    for (index, z_score) in scored.into_iter().zip(z_scores(&known)) {
        returns[index] = z_score * risk.volatility(index) * ic;
    }
    Ok(returns)
}

fn z_scores(scores: &[f64]) -> Vec<f64> {
    if scores.is_empty() {
        return Vec::new();
    }
    let middle = median(scores.to_vec());
    let typical_distance = median(scores.iter().map(|score| (score - middle).abs()).collect());
    // If most scores are equal, the few that differ are the signal and not outliers.
    let furthest = if typical_distance > 0.0 { MAX_DEVIATIONS * typical_distance } else { f64::INFINITY };
    let offsets: Vec<f64> = scores.iter().map(|score| (score - middle).clamp(-furthest, furthest)).collect();
    let count = scores.len() as f64;
    let mean = offsets.iter().sum::<f64>() / count;
    let deviation = (offsets.iter().map(|offset| (offset - mean).powi(2)).sum::<f64>() / count).sqrt();
    if !deviation.is_normal() {
        return vec![0.0; scores.len()];
    }
    offsets.iter().map(|offset| ((offset - mean) / deviation).clamp(-MAX_Z_SCORE, MAX_Z_SCORE)).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
