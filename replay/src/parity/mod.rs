//! Compares a bundle with its research run, layer by layer.
//!
//! Each layer is checked end to end, and also alone, from the run's own previous layer. A fault spoils every
//! layer after it end to end, but only its own layer alone, so the cause is named and not its consequences.

mod check;
mod scoring;
mod trading;

use std::sync::Arc;

pub use check::{Basis, Check, Divergence, Layer};
use qlive_contracts::{BadInput, Day, Hash, Symbol};
use qlive_market::Provider;
use qlive_policies::{AsOfPolicy, GatesPolicy};
use qlive_strategies::Strategy;

use crate::{OrderRow, Period, PositionRow, Replay, replay_research, research::Backtest};

/// Values for (day, instrument) rows, in ascending order of those.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    pub columns: Vec<String>,
    pub rows: Vec<((Day, Symbol), Vec<f64>)>,
}

/// A signal day, an instrument and its score.
pub type Prediction = (Day, Symbol, f64);

/// A day's close in the research run's report.
#[derive(Debug, Clone, Copy)]
pub struct Balance {
    pub date: Day,
    pub account: f64,
    pub cash: f64,
}

/// What the research run computed. Any of it may be missing.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    pub features: Option<Frame>,
    /// The features after the processors.
    pub inputs: Option<Frame>,
    pub scores: Option<Vec<Prediction>>,
    pub orders: Option<Vec<OrderRow>>,
    pub positions: Option<Vec<PositionRow>>,
    pub balances: Option<Vec<Balance>>,
}

#[derive(Debug, Clone)]
pub struct Parity {
    /// In the order in which a cause is looked for.
    pub checks: Vec<Check>,
    pub replay: Replay,
    /// Of the bars that the scores were computed from.
    pub data: Hash,
}

impl Parity {
    /// `progress` is told of each day scored, with the number that there are.
    pub fn check(
        strategy: &Arc<Strategy>,
        evidence: &Evidence,
        provider: &Provider,
        period: &Period,
        (as_of, gates): (&AsOfPolicy, &GatesPolicy),
        progress: &mut dyn FnMut(usize),
    ) -> Result<Self, BadInput> {
        let manifest = strategy.manifest();
        let replay = replay_research(strategy, provider, period, manifest.research.capital, as_of, progress)?;
        let (history, scorer) = strategy.start(provider)?;
        let visible = history.as_of(as_of.bar_available_at(period.last_day().max(period.last_signal_day)), as_of);
        let market = Backtest::load(manifest, provider, period)?;
        let backtest = Backtest::new(manifest, &market, period, as_of)?;
        let checks = vec![
            scoring::features(strategy, scorer, visible, evidence, gates.features),
            scoring::scores_alone(strategy, evidence, gates.scores),
            scoring::scores(&replay, evidence, gates.scores),
            trading::orders_alone(&backtest, evidence, gates.orders),
            trading::equity_alone(&backtest, evidence, gates.equity),
            trading::orders(&replay, evidence, gates.orders),
            trading::equity(&replay, evidence, gates.equity),
        ];
        Ok(Self { checks, replay, data: visible.content_hash() })
    }

    pub fn first_divergence(&self) -> Option<(&Check, &Divergence)> {
        self.checks.iter().find_map(|check| Some((check, check.first.as_ref()?)))
    }

    /// Whether there was evidence enough for a verdict: the scores or the equity, end to end.
    pub fn is_conclusive(&self) -> bool {
        let decides =
            |check: &Check| check.basis == Basis::EndToEnd && matches!(check.layer, Layer::Scores | Layer::Equity);
        self.checks.iter().any(|check| decides(check) && check.compared > 0)
    }

    pub fn passes(&self) -> bool {
        self.is_conclusive() && self.first_divergence().is_none()
    }
}
