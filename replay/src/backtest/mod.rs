//! Backtests under two sets of rules.
//!
//! `research` repeats a research tool's own arithmetic, so that parity can compare with the tool's results. `exchange`
//! runs the daemon's engine on a simulated market, so that it shows what trading would do. Both trade over a
//! [`Period`], and give a [`Replay`] in the shape of Qlib's results.

mod benchmark;
mod breaches;
mod decision;
pub(crate) mod exchange;
mod execution_cost;
mod outcome;
mod period;
pub(crate) mod research;
mod results;
mod steps;

pub(crate) use self::outcome::{Loss, Outcome};
pub use self::{
    benchmark::benchmark_returns,
    breaches::{CurveBreaches, MonitorBreaches},
    decision::decide,
    exchange::{replay_exchange, research_spec},
    execution_cost::ExecutionCost,
    period::Period,
    research::{KernelPosition, KernelReplay, ResearchReplay, Trade, replay_research},
    results::{DayScores, OrderRow, PositionRow, Replay, ReportRow},
};
