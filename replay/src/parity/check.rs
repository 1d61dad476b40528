//! One comparison of a layer with the research run, and the first value at which it differs.

use std::collections::BTreeMap;

use qlive_contracts::{Stamp, Symbol};
use qlive_policies::Tolerance;

/// A stage of the computation that parity compares by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Layer {
    Features,
    Scores,
    Orders,
    Equity,
}

impl Layer {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// What a layer's check starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    /// The layer is computed from the data alone.
    EndToEnd,
    /// The layer is computed from the research run's own previous layer.
    Alone,
}

impl Basis {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// One value in which the replay differs from the research run.
#[derive(Debug, Clone, PartialEq)]
pub struct Divergence {
    pub date: Stamp,
    /// `None` for the account as a whole.
    pub instrument: Option<Symbol>,
    /// Which value, such as a feature's name.
    pub item: String,
    /// `None` where that side has no such value at all.
    pub research: Option<f64>,
    pub replay: Option<f64>,
}

/// How many of a layer's values were compared, and how many differ.
#[derive(Debug, Clone)]
pub struct Check {
    pub layer: Layer,
    pub basis: Basis,
    pub tolerance: Tolerance,
    /// The number of values compared, which is 0 when the run left no evidence for the layer.
    pub compared: usize,
    pub differing: usize,
    /// The earliest by date.
    pub first: Option<Divergence>,
}

pub(super) type Key<'a> = (Stamp, Option<Symbol>, &'a str);

impl Check {
    pub(super) fn new(layer: Layer, basis: Basis, tolerance: Tolerance) -> Self {
        Self { layer, basis, tolerance, compared: 0, differing: 0, first: None }
    }

    pub fn is_equal(&self) -> bool {
        self.compared > 0 && self.differing == 0
    }

    pub(super) fn compare(&mut self, key: Key<'_>, research: Option<f64>, replay: Option<f64>) {
        self.compare_within(0.0, key, research, replay);
    }

    /// `error` is what the research value itself may be off by.
    pub(super) fn compare_within(&mut self, error: f64, key: Key<'_>, research: Option<f64>, replay: Option<f64>) {
        let tolerance = Tolerance { absolute: self.tolerance.absolute + error, ..self.tolerance };
        if research.zip(replay).is_some_and(|(research, replay)| tolerance.accepts(research, replay)) {
            self.compared += 1;
        } else {
            self.add_difference(key, research, replay);
        }
    }

    pub(super) fn add_difference(&mut self, key: Key<'_>, research: Option<f64>, replay: Option<f64>) {
        let (date, instrument, item) = key;
        self.compared += 1;
        self.differing += 1;
        if self.first.as_ref().is_none_or(|first| date < first.date) {
            self.first = Some(Divergence { date, instrument, item: item.to_owned(), research, replay });
        }
    }

    /// A value that only one side has, or that the run has twice, differs too.
    pub(super) fn compare_all<'a>(
        &mut self,
        research: impl IntoIterator<Item = (Key<'a>, f64)>,
        replay: impl IntoIterator<Item = (Key<'a>, f64)>,
    ) {
        self.compare_all_within(|_| 0.0, research, replay);
    }

    pub(super) fn compare_all_within<'a>(
        &mut self,
        error: impl Fn(Key<'a>) -> f64,
        research: impl IntoIterator<Item = (Key<'a>, f64)>,
        replay: impl IntoIterator<Item = (Key<'a>, f64)>,
    ) {
        let mut unmatched: BTreeMap<Key<'a>, f64> = replay.into_iter().collect();
        for (key, value) in research {
            self.compare_within(error(key), key, Some(value), unmatched.remove(&key));
        }
        for (key, value) in unmatched {
            self.compare(key, None, Some(value));
        }
    }
}

/// A fault in the orders or the equity can show in the other later, so the one that shows first is the cause.
pub(super) fn earlier_first(mut checks: [Check; 2]) -> [Check; 2] {
    checks.sort_by_key(|check| check.first.as_ref().map(|first| first.date));
    checks
}
