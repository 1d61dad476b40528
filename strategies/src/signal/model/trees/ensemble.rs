//! A weighted mean of forests, summed as Qlib's `DEnsembleModel` sums it.

use super::forest::Forest;
use crate::{cross_section, signal::model::explanation::Method};

#[derive(Debug)]
pub(crate) struct Ensemble {
    /// Each forest takes whole rows, and comes with its weight.
    members: Vec<(Forest, f64)>,
    total_weight: f64,
    columns: usize,
}

impl Ensemble {
    pub(crate) fn new(members: Vec<(Forest, f64)>, columns: usize) -> Result<Self, String> {
        let weights: Vec<f64> = members.iter().map(|&(_, weight)| weight).collect();
        let total_weight = cross_section::sum(&weights, |exact| exact);
        if !total_weight.is_normal() {
            return Err(format!("the weights of the ensemble's members sum to {total_weight}"));
        }
        Ok(Self { members, total_weight, columns })
    }

    pub(crate) fn leaves(&self, row: &[f64]) -> Vec<usize> {
        self.members.iter().flat_map(|(forest, _)| forest.leaves(row)).collect()
    }

    pub(crate) fn predict(&self, rows: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; rows.len() / self.columns];
        for (forest, weight) in &self.members {
            for (sum, score) in sums.iter_mut().zip(forest.predict(rows)) {
                *sum += score * weight;
            }
        }
        sums.into_iter().map(|sum| sum / self.total_weight).collect()
    }

    /// `None` if a member has none, or if they are of its log-odds, which do not average to the score's.
    pub(crate) fn shapley_values(&self, row: &[f64]) -> Option<(Method, f64, Vec<f64>)> {
        let mut base = 0.0;
        let mut sums = vec![0.0; self.columns];
        for (forest, weight) in &self.members {
            let (Method::Shapley, mean, values) = forest.shapley_values(row)? else { return None };
            let share = weight / self.total_weight;
            base += mean * share;
            for (sum, value) in sums.iter_mut().zip(values) {
                *sum += value * share;
            }
        }
        Some((Method::Shapley, base, sums))
    }
}
