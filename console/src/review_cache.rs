//! Keeps the slow parts of pages from one request to the next.

use qlive_contracts::{Day, GateResult, InstanceName, OrderId, Stage, Symbol, Venue};
use qlive_replay::{Health, Ladder, Summary};
use qlive_reports::{instrument_history::Ranks, trade_effects::TradeEffect, why::Why};

use crate::background::Background;

/// Each promotion that is open to an instance, with its gates.
pub(crate) type Promotions = Vec<((Venue, Stage), Vec<GateResult>)>;
pub(crate) type Curve = Vec<(Day, f64)>;

/// Each point is a multiple of the value before the instance's first day.
pub(crate) struct Curves {
    /// This is empty if the history lacks the benchmark.
    pub(crate) benchmark: Curve,
    /// The instance's own scores, traded under the backtest's rules.
    pub(crate) backtest: Curve,
}

pub(crate) struct Explanation {
    pub(crate) ladder: Ladder,
    pub(crate) effects: Vec<TradeEffect>,
    pub(crate) costs: Summary,
}

#[derive(Default)]
pub(crate) struct ReviewCache {
    pub(crate) promotions: Background<InstanceName, Promotions>,
    pub(crate) curves: Background<InstanceName, Curves>,
    pub(crate) health: Background<InstanceName, Vec<Health>>,
    pub(crate) explanations: Background<InstanceName, Explanation>,
    pub(crate) orders: Background<OrderId, Why>,
    pub(crate) closes: Background<Symbol, Curve>,
    pub(crate) ranks: Background<Symbol, Ranks>,
}
