//! Everything that runs a strategy or reads a journal after the fact. It takes facts and returns data; loading and
//! rendering belong to its caller.
//!
//! - `backtest` trades a strategy over a [`Period`], under its research tool's rules ([`replay_research`]) or on the
//!   daemon's own engine ([`replay_exchange`]).
//! - `parity` compares a bundle with its research run ([`Parity`]), and tries it under [`stress()`].
//! - `analytics` explains a real record ([`AttributionContext`]): its gap [`Ladder`], its [`Slippage`] and its [`Health`], and
//!   whether its [`TrackRecord`] earns a promotion.
//!
//! Beside these, the [`Ledger`] folds a journal into its whole history, and [`SegmentAudit`] checks that a tape gives
//! the journal's decisions again.

mod analytics;
mod audit;
mod backtest;
mod ledger;
mod parity;
mod repeats;
mod statistics;
#[cfg(test)]
mod tests;

pub use analytics::{
    AttributionContext, Audited, BenchmarkComparison, CostModel, Dealt, Execution, FactorHealth, FillSlippage, Health,
    IcComparison, InstanceHistory, Ladder, LadderDay, LiveMetrics, RelativeMetrics, ReturnMetrics, Shortfall, SideCost,
    Slippage, Step, StepLine, Summary, TrackRecord, VersionPeriod,
};
pub use audit::{SegmentAudit, Verdict};
pub use backtest::{
    BarScores, CurveBreaches, DayScores, ExecutionCost, KernelPosition, KernelReplay, MonitorBreaches, OrderRow,
    Period, PositionRow, Replay, ReportRow, ResearchReplay, Trade, benchmark_returns, decide, describe_market,
    minute_folder, replay_exchange, replay_research, research_spec, simulated_market,
};
pub use ledger::{DayEnd, FillSource, Ledger, LedgerFill, LedgerMovement};
pub use parity::{
    Balance, Basis, Check, Divergence, Evidence, Frame, Gate, GateStatus, HistoryCheck, HistoryVerdict, ImplausibleIc,
    Layer, OpenChoice, OwnBacktest, OwnRanking, Parity, Prediction, QlibEvidence, contradiction, stress,
};
pub use repeats::{Sifted, sift_repeats};
pub use statistics::Estimate;
