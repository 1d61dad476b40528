//! How far trading departs from a run whose ties and last bits it cannot know.

use std::fmt;

use qlive_contracts::{Side, Stamp, Symbol};
use serde::Serialize;

use crate::backtest::Replay;

/// Something that research leaves open, so that parity has to take the run's own outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OpenChoice {
    Ties,
    Float32,
}

/// The run against a replay under research rules that ranks as trading does: from qlive's own scores, with the lower
/// symbol first among equals.
#[derive(Debug, Clone, Serialize)]
pub struct OwnRanking {
    pub causes: Vec<OpenChoice>,
    pub orders: usize,
    /// The run's orders that the replay also gives, for the same day, instrument and side.
    pub repeated_orders: usize,
    /// Both returns are of the whole period.
    pub research_return: f64,
    pub replay_return: f64,
}

impl OwnRanking {
    /// `followed` has the run's scores and its order of ties, `tie_rule` has only its scores, and `own` has neither.
    /// `None` if they all trade alike.
    pub(super) fn compare(
        followed: &Replay<Stamp>,
        tie_rule: &Replay<Stamp>,
        own: &Replay<Stamp>,
        capital: f64,
    ) -> Option<Self> {
        let mut causes = Vec::new();
        if fills(followed) != fills(tie_rule) {
            causes.push(OpenChoice::Ties);
        }
        if fills(tie_rule) != fills(own) {
            causes.push(OpenChoice::Float32);
        }
        if causes.is_empty() {
            return None;
        }
        let total_return = |replay: &Replay<Stamp>| replay.report.last().map_or(0.0, |day| day.account / capital - 1.0);
        let (repeated_orders, orders) = followed.orders_repeated_by(own);
        Some(Self {
            causes,
            orders,
            repeated_orders,
            research_return: total_return(followed),
            replay_return: total_return(own),
        })
    }
}

/// The order of a day's trades does not count, nor do the last bits that it moves.
fn fills(replay: &Replay<Stamp>) -> Vec<(Stamp, Symbol, Side, u32)> {
    let mut fills = Vec::new();
    for order in replay.orders.iter().filter(|order| order.deal_amount > 0.0) {
        fills.push((order.date, order.instrument, order.side, (order.deal_amount as f32).to_bits()));
    }
    fills.sort_unstable();
    fills
}

impl fmt::Display for OwnRanking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.causes[..] {
            [OpenChoice::Ties] => "ties between equal scores",
            [OpenChoice::Float32] => "the last bits of float32 scores",
            _ => "ties between equal scores, and the last bits of float32 scores",
        };
        write!(
            f,
            "Trading will differ from the run because of {cause}, in which parity follows the run and trading cannot. \
             Trading's own ranking repeats {} of the run's {} orders, and returns {:.2}% against the run's {:.2}%.",
            self.repeated_orders,
            self.orders,
            self.replay_return * 100.0,
            self.research_return * 100.0
        )
    }
}
