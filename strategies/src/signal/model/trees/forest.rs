//! Trees whose outputs add up to one score.

use std::sync::OnceLock;

use super::{binned::BinnedForest, shapley, tree::Tree};
use crate::{cross_section::single, signal::model::explanation::Method};

#[derive(Debug, Clone)]
pub(crate) struct Forest {
    pub(super) trees: Vec<Tree>,
    /// The binned form is made when it is first needed, by when `columns` has been checked against the features.
    binned: OnceLock<Option<BinnedForest>>,
    pub(crate) columns: usize,
    total: Total,
}

/// How a library gets from a row's leaves to its score.
#[derive(Debug, Clone, Copy)]
pub(super) enum Total {
    /// LightGBM divides the sum, and passes it through a sigmoid of this slope if the model is a classifier.
    Divided { divisor: f64, sigmoid: Option<f64> },
    /// XGBoost starts from its base score, and rounds to float32 after each leaf.
    Float32 { base_score: f64 },
    /// CatBoost scales the sum and adds a bias.
    Scaled { scale: f64, bias: f64 },
}

impl Total {
    fn is_float32(self) -> bool {
        matches!(self, Self::Float32 { .. })
    }

    fn start(self) -> f64 {
        if let Self::Float32 { base_score } = self { base_score } else { 0.0 }
    }

    fn score(self, sum: f64) -> f64 {
        match self {
            Self::Divided { divisor, sigmoid: None } => sum / divisor,
            Self::Divided { divisor, sigmoid: Some(slope) } => 1.0 / (1.0 + libm::exp(-slope * (sum / divisor))),
            Self::Float32 { .. } => sum,
            Self::Scaled { scale, bias } => scale * sum + bias,
        }
    }
}

impl Forest {
    pub(super) fn new(trees: Vec<Tree>, columns: usize, total: Total) -> Self {
        Self { trees, binned: OnceLock::new(), columns, total }
    }

    /// The same model for rows of `columns` values, in which its own columns are at `positions`.
    pub(crate) fn among(mut self, positions: &[u32], columns: usize) -> Self {
        for tree in &mut self.trees {
            tree.move_columns(positions);
        }
        Self::new(self.trees, columns, self.total)
    }

    /// The row's leaf in each tree.
    pub(crate) fn leaves(&self, row: &[f64]) -> Vec<usize> {
        self.trees.iter().map(|tree| tree.leaf(row)).collect()
    }

    /// Each column's Shapley value, with the mean output that they add to. `None` for linear trees, and for a model
    /// without its counts of rows.
    pub(crate) fn shapley_values(&self, row: &[f64]) -> Option<(Method, f64, Vec<f64>)> {
        let mut values = vec![0.0; self.columns];
        let mut rules = Vec::new();
        let means = self.trees.iter().map(|tree| shapley::add_values(tree, row, &mut values, &mut rules));
        let mean = means.sum::<Option<f64>>()?;
        let (method, scale, offset) = match self.total {
            Total::Divided { divisor, sigmoid: None } => (Method::Shapley, 1.0 / divisor, 0.0),
            Total::Divided { divisor, sigmoid: Some(slope) } => (Method::ShapleyOfLogOdds, slope / divisor, 0.0),
            Total::Float32 { base_score } => (Method::Shapley, 1.0, base_score),
            Total::Scaled { scale, bias } => (Method::Shapley, scale, bias),
        };
        Some((method, mean * scale + offset, values.into_iter().map(|value| value * scale).collect()))
    }

    /// Scores rows of `columns` values each.
    pub(crate) fn predict(&self, rows: &[f64]) -> Vec<f64> {
        let mut sums = vec![self.total.start(); rows.len() / self.columns];
        match self.binned.get_or_init(|| BinnedForest::of(&self.trees, self.columns, self.total.is_float32())) {
            Some(binned) => binned.add_outputs(rows, &mut sums, true),
            None => self.add_walked_outputs(rows, &mut sums),
        }
        sums.into_iter().map(|sum| self.total.score(sum)).collect()
    }

    pub(super) fn add_walked_outputs(&self, rows: &[f64], sums: &mut [f64]) {
        for tree in &self.trees {
            for (sum, row) in sums.iter_mut().zip(rows.chunks_exact(self.columns)) {
                let exact = *sum + tree.output(row);
                *sum = if self.total.is_float32() { single(exact) } else { exact };
            }
        }
    }
}
