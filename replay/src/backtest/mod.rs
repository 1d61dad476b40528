//! Backtests under two sets of rules.
//!
//! `research` repeats a research tool's own arithmetic, so that parity can compare with the tool's results. `exchange`
//! runs the daemon's engine on a simulated market, so that it shows what trading would do. Both trade over a
//! [`Period`], and give a [`Replay`] in the shape of Qlib's results.

pub(crate) mod answers;
mod benchmark;
mod breaches;
mod decision;
pub(crate) mod exchange;
mod execution_cost;
pub(crate) mod market;
mod outcome;
mod period;
pub(crate) mod research;
mod results;
pub(crate) mod simulation;
mod steps;

pub use self::{
    benchmark::benchmark_returns,
    breaches::{CurveBreaches, MonitorBreaches},
    decision::decide,
    exchange::{replay_exchange, research_spec},
    execution_cost::ExecutionCost,
    market::{describe_market, minute_folder, simulated_market},
    period::Period,
    research::{KernelPosition, KernelReplay, ResearchReplay, Trade, replay_research},
    results::{BarScores, DayScores, OrderRow, PositionRow, Replay, ReportRow},
};
pub(crate) use self::{
    outcome::{Loss, Outcome},
    results::daily_curve,
};
