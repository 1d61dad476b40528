//! Explains what an instance really did.
//!
//! An [`AttributionContext`] gathers the ledger, the instance's own history ([`InstanceHistory`]), its bundles and the market data. Each
//! module adds its question as a method of it:
//!
//! - `gap` attributes the difference between the backtest's profit and the real one.
//! - `slippage` measures what trading cost.
//! - `health` tells whether the signal still works as it did in research.
//! - `metrics` gives the headline figures for feedback, and `benchmark` compares the record with the market.
//!
//! `promotion` holds the record to the gates of a higher stage. `returns` has the figures of any series of daily
//! returns, which a backtest's report shares with feedback.

mod benchmark;
mod context;
mod gap;
mod health;
mod instance_history;
mod metrics;
mod promotion;
mod returns;
mod slippage;

pub use self::{
    benchmark::BenchmarkComparison,
    context::AttributionContext,
    gap::{Dealt, Ladder, LadderDay, Step, StepLine},
    health::{FactorHealth, Health, IcComparison},
    instance_history::{InstanceHistory, VersionPeriod},
    metrics::LiveMetrics,
    promotion::{Audited, TrackRecord},
    returns::{RelativeMetrics, ReturnMetrics},
    slippage::{CostModel, Execution, FillSlippage, Shortfall, SideCost, Slippage, Summary},
};
