//! A sparse quadratic program, built term by term and solved by Clarabel.

use clarabel::{
    algebra::CscMatrix,
    solver::{DefaultSettings, DefaultSolver, IPSolver, SolverStatus, SupportedConeT},
};

use super::error::OptimiserError;

/// The solver aims at the first accuracy, and settles for the second if it can get no further.
const TOLERANCE: f64 = 1e-11;
const REDUCED_TOLERANCE: f64 = 1e-7;

/// A variable's index, and its coefficient.
pub(super) type Term = (usize, f64);

/// Minimises `x'Px / 2 + q'x`, subject to linear equations and inequalities.
#[derive(Default)]
pub(super) struct QuadraticProgram {
    /// This is the upper triangle of `P`.
    quadratic: Entries,
    linear: Vec<f64>,
    rows: Entries,
    right_sides: Vec<f64>,
    cones: Vec<SupportedConeT<f64>>,
}

/// The entries of a sparse matrix, in any order.
#[derive(Default)]
struct Entries {
    rows: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<f64>,
}

impl Entries {
    fn push(&mut self, row: usize, column: usize, value: f64) {
        if value != 0.0 {
            self.rows.push(row);
            self.columns.push(column);
            self.values.push(value);
        }
    }

    fn into_matrix(self, height: usize, width: usize) -> CscMatrix<f64> {
        CscMatrix::new_from_triplets(height, width, self.rows, self.columns, self.values)
    }
}

impl QuadraticProgram {
    /// Adds a variable of which each unit costs `cost`, and returns its index.
    pub(super) fn add_variable(&mut self, cost: f64) -> usize {
        self.linear.push(cost);
        self.linear.len() - 1
    }

    /// Adds a variable that lies between zero and `most`, which may be infinite.
    pub(super) fn add_bounded_variable(&mut self, cost: f64, most: f64) -> usize {
        let variable = self.add_variable(cost);
        self.require_at_most(&[(variable, -1.0)], 0.0);
        if most.is_finite() {
            self.require_at_most(&[(variable, 1.0)], most);
        }
        variable
    }

    /// Adds `weight * (offset + the sum of terms)² / 2` to the objective. The terms are in order of their variables.
    pub(super) fn add_square(&mut self, weight: f64, offset: f64, terms: &[Term]) {
        for (position, &(row, one)) in terms.iter().enumerate() {
            self.linear[row] += weight * offset * one;
            for &(column, other) in &terms[position..] {
                self.quadratic.push(row, column, weight * one * other);
            }
        }
    }

    pub(super) fn require_at_most(&mut self, terms: &[Term], most: f64) {
        self.add_row(terms, most, SupportedConeT::NonnegativeConeT(1));
    }

    pub(super) fn require_equal(&mut self, terms: &[Term], value: f64) {
        self.add_row(terms, value, SupportedConeT::ZeroConeT(1));
    }

    fn add_row(&mut self, terms: &[Term], right_side: f64, cone: SupportedConeT<f64>) {
        for &(variable, coefficient) in terms {
            self.rows.push(self.right_sides.len(), variable, coefficient);
        }
        self.right_sides.push(right_side);
        // Clarabel joins neighbouring cones of inequalities into one.
        self.cones.push(cone);
    }

    /// Returns the value of each variable. There is no time limit, because the result must not depend on a clock.
    pub(super) fn solve(self) -> Result<Vec<f64>, OptimiserError> {
        let width = self.linear.len();
        let quadratic = self.quadratic.into_matrix(width, width);
        let rows = self.rows.into_matrix(self.right_sides.len(), width);
        let settings = DefaultSettings {
            verbose: false,
            tol_gap_abs: TOLERANCE,
            tol_gap_rel: TOLERANCE,
            tol_feas: TOLERANCE,
            reduced_tol_gap_abs: REDUCED_TOLERANCE,
            reduced_tol_gap_rel: REDUCED_TOLERANCE,
            reduced_tol_feas: REDUCED_TOLERANCE,
            ..DefaultSettings::default()
        };
        let mut solver = DefaultSolver::new(&quadratic, &self.linear, &rows, &self.right_sides, &self.cones, settings)
            .map_err(|error| OptimiserError::NotSolved(error.to_string()))?;
        solver.solve();
        match solver.solution.status {
            SolverStatus::Solved | SolverStatus::AlmostSolved => Ok(solver.solution.x),
            status => Err(OptimiserError::NotSolved(status.to_string())),
        }
    }
}
