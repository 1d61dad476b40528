//! The RD-Agent fork's `EnhancedTopkDropoutStrategy`, which despite its name drops no set number.

use qlive_contracts::bundle::EnhancedTopk;

use super::{Pick, Ranking};
use crate::cross_section;

/// The gains at which part is sold once, part is sold every day, and all is sold.
pub const PROFIT_STEPS: [f64; 3] = [0.15, 0.25, 0.35];
/// The part, of the holding when profit was first taken.
const PART: f64 = 0.3;

/// The names to hold, best first, each with its share of the cash to invest.
pub fn candidates(rule: &EnhancedTopk, ranking: &Ranking) -> Vec<(Pick, f64)> {
    let best: Vec<(Pick, f64)> =
        ranking.scored().take(rule.topk as usize).filter(|&(_, score)| score >= rule.min_score).collect();
    // pandas keeps a PyTorch model's scores in f32.
    let are_single = ranking.scored().all(|(_, score)| score == cross_section::single(score));
    let round = if are_single { cross_section::single } else { |exact| exact };
    let squares: Vec<f64> = best.iter().map(|(_, score)| round(score * score)).collect();
    let total = cross_section::sum(&squares, round);
    best.into_iter().zip(squares).map(|((pick, _), square)| (pick, round(square / total))).collect()
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Keep,
    All,
    Part { amount: f64, base: f64 },
}

/// A holding, in any one unit of amounts.
#[derive(Debug, Clone, Copy)]
pub struct Holding {
    pub amount: f64,
    /// Over the entry price, as a fraction; NaN if either price is unknown.
    pub gain: f64,
    /// The amount when profit was first taken.
    pub base: Option<f64>,
    pub is_candidate: bool,
}

pub fn exit(rule: &EnhancedTopk, Holding { amount, gain, base, is_candidate }: Holding) -> Exit {
    let [once, daily, all] = PROFIT_STEPS;
    if gain <= rule.stop_loss || gain >= all {
        Exit::All
    } else if gain >= daily || (gain >= once && base.is_none()) {
        let base = base.unwrap_or(amount);
        Exit::Part { amount: amount.min(PART * base), base }
    } else if is_candidate {
        Exit::Keep
    } else {
        Exit::All
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_exit_applies() {
        let rule = EnhancedTopk {
            topk: 5,
            min_score: 0.1,
            max_position_ratio: 0.9,
            stop_loss: -0.1,
            max_single_order_value: 5e6,
            max_single_order_amount: 5e6,
            lot_size: 100.0,
        };
        for (gain, base, is_candidate, expected) in [
            (-0.1, None, true, Exit::All),
            (0.35, Some(900.0), true, Exit::All),
            (0.25, Some(2000.0), true, Exit::Part { amount: 600.0, base: 2000.0 }),
            (0.25, Some(9000.0), true, Exit::Part { amount: 1000.0, base: 9000.0 }),
            (0.15, None, false, Exit::Part { amount: 300.0, base: 1000.0 }),
            (0.15, Some(2000.0), true, Exit::Keep),
            (0.15, Some(2000.0), false, Exit::All),
            (f64::NAN, None, true, Exit::Keep),
        ] {
            assert_eq!(exit(&rule, Holding { amount: 1000.0, gain, base, is_candidate }), expected, "{gain}");
        }
    }
}
