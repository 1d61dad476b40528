//! What is kept of one column's values, day by day.

use crate::statistics::{ascending, correlation, finite, ranks_in};

/// A correlation across fewer instruments says nothing.
const FEWEST_INSTRUMENTS: usize = 10;
/// So many evenly spaced values stand for a day's distribution.
const KEPT_A_DAY: usize = 100;

#[derive(Debug, Clone, Default)]
pub(super) struct Sample {
    pub(super) days: usize,
    pub(super) ics: Vec<f64>,
    pub(super) rank_ics: Vec<f64>,
    values: Vec<f64>,
    rows: usize,
    missing: usize,
}

/// Each instrument's label on one day, sorted once for all columns.
pub(super) struct Labels {
    values: Vec<f64>,
    order: Vec<usize>,
    ranks: Vec<f64>,
}

impl Labels {
    pub(super) fn new(values: Vec<f64>) -> Self {
        let order = ascending(&values);
        Self { ranks: ranks_in(&values, &order), values, order }
    }

    fn are_enough(&self) -> bool {
        self.order.len() >= FEWEST_INSTRUMENTS
    }

    /// `order` has the positions of the column's finite values, from the lowest up.
    fn rank_ic(&self, column: &[f64], mut order: Vec<usize>) -> f64 {
        if self.order.len() < column.len() {
            order.retain(|&at| self.values[at].is_finite());
        }
        let own_ranks;
        let label_ranks = if order.len() == self.order.len() {
            &self.ranks
        } else {
            let with_value: Vec<usize> = self.order.iter().copied().filter(|&at| column[at].is_finite()).collect();
            own_ranks = ranks_in(&self.values, &with_value);
            &own_ranks
        };
        let ranks = ranks_in(column, &order);
        let middle = (order.len() + 1) as f64 / 2.0;
        let [mut joint, mut spread, mut label_spread] = [0.0; 3];
        for &at in &order {
            let (x, y) = (ranks[at] - middle, label_ranks[at] - middle);
            joint += x * y;
            spread += x * x;
            label_spread += y * y;
        }
        let ic = finite(joint / (spread * label_spread).sqrt());
        ic.filter(|_| order.len() >= FEWEST_INSTRUMENTS).unwrap_or_default()
    }
}

impl Sample {
    /// `column` has each instrument's value. One that has gone flat or missing predicts nothing, and so has an IC of 0.
    pub(super) fn add_day(&mut self, column: &[f64], labels: &Labels) {
        let order = ascending(column);
        let kept = order.len().min(KEPT_A_DAY);
        self.values.extend((0..kept).map(|at| column[order[(2 * at + 1) * order.len() / (2 * kept)]]));
        self.days += 1;
        self.rows += column.len();
        self.missing += column.len() - order.len();
        if labels.are_enough() {
            self.rank_ics.push(labels.rank_ic(column, order));
        }
    }

    /// The same for scores, which have a plain IC too.
    pub(super) fn add_scores(&mut self, scores: &[f64], labels: &Labels) {
        self.add_day(scores, labels);
        if labels.are_enough() {
            let pairs = scores.iter().zip(&labels.values).filter(|(_, label)| label.is_finite());
            let (xs, ys): (Vec<f64>, Vec<f64>) = pairs.unzip();
            self.ics.push(correlation(&xs, &ys).unwrap_or_default());
        }
    }

    pub(super) fn missing_share(&self) -> Option<f64> {
        finite(self.missing as f64 / self.rows as f64)
    }

    /// The share of its values that would have to move to another of the baseline's deciles, for the two to agree.
    pub(super) fn drift_from(&self, baseline: &Self) -> Option<f64> {
        let mut sorted = baseline.values.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let edges: Vec<f64> =
            (1..10).map(|tenth| sorted.get(tenth * sorted.len() / 10).copied()).collect::<Option<_>>()?;
        let shares = |values: &[f64]| {
            // A value at an edge has a place of its own, since many may be equal to it.
            let mut shares = [0.0; 19];
            for value in values {
                let place = edges.partition_point(|edge| edge < value) + edges.partition_point(|edge| edge <= value);
                shares[place] += 1.0 / values.len() as f64;
            }
            shares
        };
        let moved: f64 = shares(&sorted).iter().zip(shares(&self.values)).map(|(was, is)| (was - is).abs()).sum();
        (!self.values.is_empty()).then_some(moved / 2.0)
    }
}
