//! A long-only portfolio optimiser: the best expected return, less costs and risk, within bounds.
//!
//! Estimate a [`RiskModel`] from daily returns, turn scores into [`expected_returns`], describe the book in a
//! [`Problem`], and call [`optimise`]. Every slice is indexed by instrument, and every weight is a share of equity.
//! `docs/optimiser.md` explains the method.
//!
//! `limits` turns the settings into bounds on sums of weights. `program` states them as a quadratic program, which
//! `solver` hands to Clarabel. `solution` says what the weights are and which constraints shaped them.

mod constraint;
mod error;
mod forecast;
mod limits;
mod principal_components;
mod problem;
mod program;
mod risk_model;
mod solution;
mod solver;
#[cfg(test)]
mod tests;

pub use constraint::Constraint;
pub use error::{Conflict, OptimiserError};
pub use forecast::{DEFAULT_IC, expected_returns};
pub use problem::{Group, Problem, RiskMeasure, Settings};
pub use risk_model::RiskModel;
pub use solution::{Breach, Solution};

/// Finds the best weights that today's trading can reach. The same problem always gives the same bits.
///
/// Turnover and what can be traded always hold. A bound on weights that they put out of reach is approached as far as
/// they allow, and is listed in [`Solution::breaches`]. Only bounds that contradict each other are
/// [`OptimiserError::Infeasible`].
pub fn optimise(problem: &Problem<'_>) -> Result<Solution, OptimiserError> {
    problem.check()?;
    let limits = limits::of(problem)?;
    let weights = program::best_weights(problem, &limits)?;
    Ok(Solution::of(problem, &limits, weights))
}
