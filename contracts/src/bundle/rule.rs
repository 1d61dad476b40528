//! How a bundle gets from scores to names and weights.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text_type::word_enum;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    TopkDropout(TopkDropout),
    EnhancedTopk(EnhancedTopk),
    TargetWeights(TargetWeights),
    /// Buys on a score above zero and sells on one below, sized as Quant-EAM's adapter does.
    Signals,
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

/// The options of the RD-Agent fork's `EnhancedTopkDropoutStrategy` that it reads, under its names.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EnhancedTopk {
    pub topk: u32,
    pub min_score: f64,
    pub max_position_ratio: f64,
    pub stop_loss: f64,
    pub max_single_order_value: f64,
    pub max_single_order_amount: f64,
    pub lot_size: f64,
}

/// Holds the best `topk` at weights that follow from their scores, and rebalances every day.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TargetWeights {
    pub topk: u32,
    pub weighting: Weighting,
    pub risk_degree: f64,
}

word_enum! {
    Weighting {
        Equal = "equal",
        /// In proportion to the scores that are above zero.
        Score = "score",
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TopkDropout(rule) => write!(f, "top {}, dropping {}", rule.topk, rule.n_drop),
            Self::EnhancedTopk(rule) => {
                write!(f, "top {} from a score of {}, with a stop at {}", rule.topk, rule.min_score, rule.stop_loss)
            }
            Self::TargetWeights(rule) => write!(f, "top {} at {} weights", rule.topk, rule.weighting),
            Self::Signals => f.write_str("entry and exit signals"),
        }
    }
}
