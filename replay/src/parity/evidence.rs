//! What a research run left behind for parity to compare with.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Stamp, Symbol};
use qlive_strategies::Strategy;

use crate::backtest::{KernelReplay, OrderRow, Outcome, PositionRow, daily_curve};

/// Values for (stamp, instrument) rows, in ascending order of those.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    pub columns: Vec<String>,
    pub rows: Vec<((Stamp, Symbol), Vec<f64>)>,
}

/// One row of a run's predictions.
#[derive(Debug, Clone, Copy)]
pub struct Prediction {
    pub date: Stamp,
    pub instrument: Symbol,
    pub score: f64,
    /// NaN if it is not known.
    pub label: f64,
}

/// A bar's close in the research run's report.
#[derive(Debug, Clone, Copy)]
pub struct Balance {
    pub date: Stamp,
    pub account: f64,
    /// NaN if it is not known.
    pub cash: f64,
}

/// What the research run computed.
#[derive(Debug, Clone)]
pub enum Evidence {
    Qlib(Box<QlibEvidence>),
    QuantEam(KernelReplay),
}

impl Evidence {
    /// The run's account at each close, over its opening value. It is empty if the run left no report.
    pub fn curve(&self, capital: f64) -> Vec<(Day, f64)> {
        match self {
            Self::Qlib(evidence) => evidence.curve(capital),
            Self::QuantEam(run) => Outcome::of_kernel(run).curve.into_iter().collect(),
        }
    }
}

/// The files of a Qlib run, any of which may be missing.
#[derive(Debug, Clone, Default)]
pub struct QlibEvidence {
    pub features: Option<Frame>,
    /// The features after the processors.
    pub inputs: Option<Frame>,
    pub scores: Option<Vec<Prediction>>,
    pub orders: Option<Vec<OrderRow>>,
    /// A price may be NaN, and a count of days 0, for unknown.
    pub positions: Option<Vec<PositionRow<Stamp>>>,
    pub balances: Option<Vec<Balance>>,
    /// The files that `qlive replay` wrote, and no research run.
    pub own_files: Vec<String>,
}

impl QlibEvidence {
    pub(super) fn curve(&self, capital: f64) -> Vec<(Day, f64)> {
        daily_curve(self.balances.iter().flatten().map(|balance| (balance.date, balance.account)), capital)
    }
}

impl Frame {
    pub(super) fn on(&self, day: Stamp) -> &[((Stamp, Symbol), Vec<f64>)] {
        let from = self.rows.partition_point(|((date, _), _)| *date < day);
        &self.rows[from..self.rows.partition_point(|((date, _), _)| *date <= day)]
    }

    pub(super) fn row(&self, key: (Stamp, Symbol)) -> Option<&[f64]> {
        Some(&self.rows[self.rows.binary_search_by_key(&key, |(key, _)| *key).ok()?].1)
    }

    /// For each of the bundle's features, its column here; `None` if one is missing.
    pub(super) fn columns_of(&self, strategy: &Strategy) -> Option<Vec<usize>> {
        strategy.manifest().features.keys().map(|name| self.columns.iter().position(|column| column == name)).collect()
    }
}

pub(super) fn by_stamp<T: Copy>(rows: &[T], stamp_of: fn(&T) -> Stamp) -> BTreeMap<Stamp, Vec<T>> {
    let mut days: BTreeMap<Stamp, Vec<T>> = BTreeMap::new();
    for row in rows {
        days.entry(stamp_of(row)).or_default().push(*row);
    }
    days
}
