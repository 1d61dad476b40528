//! How a bundle gets from scores to names and weights.

use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{Money, text_type::word_type};

/// A portfolio rule with its options.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    TopkDropout(TopkDropout),
    EnhancedTopk(EnhancedTopk),
    TargetWeights(TargetWeights),
    /// Buys on a score above zero and sells on one below, sized as Quant-EAM's adapter does.
    Signals,
    /// Trades to the [`Targets`](crate::Targets) that come with the scores, and holds on a day that has none.
    Targets(Rebalancing),
}

impl Rule {
    pub fn follows_targets(&self) -> bool {
        matches!(self, Self::Targets(_))
    }

    /// Qlib's exchange always refuses a buy at the upper limit and a sell at the lower one. This tells whether the
    /// rule also leaves out a sell at the upper limit and a buy at the lower one.
    pub fn forbids_both_sides_at_limit(&self) -> bool {
        match self {
            // With `only_tradable`, Qlib never picks a stock that is at either limit.
            Self::TopkDropout(rule) => rule.forbid_all_trade_at_limit || rule.only_tradable,
            Self::TargetWeights(_) => true,
            Self::EnhancedTopk(_) | Self::Signals | Self::Targets(_) => false,
        }
    }

    /// The largest move of the day after which the rule still buys, as a fraction. `None` if it has no such limit.
    pub fn max_change_of_a_buy(&self) -> Option<Decimal> {
        matches!(self, Self::EnhancedTopk(_)).then_some(EnhancedTopk::MAX_CHANGE_OF_A_BUY)
    }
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

impl EnhancedTopk {
    /// The strategy takes a larger move of the day than 20% for bad data, and does not buy.
    pub const MAX_CHANGE_OF_A_BUY: Decimal = Decimal::from_parts(2, 0, 0, false, 1);
}

/// Holds the best `topk` at weights that follow from their scores, and rebalances every day.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TargetWeights {
    pub topk: u32,
    pub weighting: Weighting,
    pub risk_degree: f64,
}

/// Which changes to a holding are too small to trade. A new name is always bought, and one that is dropped always sold.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rebalancing {
    /// A holding is left alone while its weight is within this of its target.
    pub band: f64,
    pub least_order_value: Money,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Weighting {
    Equal,
    /// Weights are in proportion to the scores that are above zero.
    Score,
}

word_type!(Weighting);

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TopkDropout(rule) => write!(f, "top {}, dropping {}", rule.topk, rule.n_drop),
            Self::EnhancedTopk(rule) => {
                write!(f, "top {} from a score of {}, with a stop at {}", rule.topk, rule.min_score, rule.stop_loss)
            }
            Self::TargetWeights(rule) => write!(f, "top {} at {} weights", rule.topk, rule.weighting),
            Self::Signals => f.write_str("entry and exit signals"),
            Self::Targets(_) => f.write_str("target weights"),
        }
    }
}
