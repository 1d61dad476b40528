//! The weights that the optimiser chose, and the constraints that shaped them.

use std::fmt::{self, Display, Formatter};

use super::{
    constraint::{Constraint, Percent},
    limits::{Limit, Scope},
    problem::Problem,
    program::DUST,
};

/// A sum of weights is on its bound if it is this near. Cleaning the dust from several names can move it so far.
const SUM_TOLERANCE: f64 = 10.0 * DUST;

/// A constraint is called binding if the solution lies on it, or is still outside it.
#[derive(Debug, Clone, PartialEq)]
pub struct Solution {
    /// A name that is not traded has exactly its held weight, and one that is sold out has exactly zero.
    pub weights: Vec<f64>,
    /// These are the binding constraints of each name, with those of its industry and groups.
    pub binding_by_name: Vec<Vec<Constraint>>,
    /// These are the binding constraints on industries, groups, the invested total and turnover.
    pub binding: Vec<Constraint>,
    /// These are the bounds that today's trading cannot meet.
    pub breaches: Vec<Breach>,
    /// This is the expected return of one day, before costs.
    pub expected_return: f64,
    /// This is the standard deviation of one day's return, active or total as the settings say.
    pub volatility: f64,
    /// This is buys plus sells.
    pub turnover: f64,
    /// This is the whole cost of the trades, as a share of equity.
    pub cost: f64,
}

/// A bound that the portfolio is still outside of after trading.
#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    pub constraint: Constraint,
    /// This is the name's index, if the bound is on one name.
    pub instrument: Option<usize>,
    /// This is the distance from the bound, as a share of equity.
    pub amount: f64,
}

impl Display for Breach {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} is missed by {} of equity", self.constraint, Percent(self.amount))
    }
}

impl Solution {
    pub(super) fn of(problem: &Problem<'_>, limits: &[Limit], weights: Vec<f64>) -> Self {
        let mut solution = Self {
            binding_by_name: (0..weights.len()).map(|index| binding_on_trade(problem, index, weights[index])).collect(),
            binding: Vec::new(),
            breaches: Vec::new(),
            expected_return: 0.0,
            volatility: problem.risk.variance(&problem.weights_at_risk(&weights)).sqrt(),
            turnover: 0.0,
            cost: 0.0,
            weights,
        };
        for (index, &weight) in solution.weights.iter().enumerate() {
            let trade = weight - problem.held[index];
            let rate = if trade > 0.0 { problem.buy_costs[index] } else { problem.sell_costs[index] };
            solution.expected_return += weight * problem.expected_returns[index];
            solution.turnover += trade.abs();
            solution.cost += trade.abs() * rate;
        }
        for limit in limits {
            solution.note(limit);
        }
        if let Some(most) = problem.settings.max_turnover
            && solution.turnover > most - SUM_TOLERANCE
        {
            solution.binding.push(Constraint::MaxTurnover(most));
        }
        solution
    }

    fn note(&mut self, limit: &Limit) {
        let room = limit.room(&self.weights);
        let tolerance = if limit.scope == Scope::Name { DUST } else { SUM_TOLERANCE };
        if room > tolerance {
            return;
        }
        let constraint = &limit.constraint;
        if room < -tolerance {
            self.breaches.push(Breach {
                constraint: constraint.clone(),
                instrument: limit.instrument(),
                amount: -room,
            });
        }
        if limit.scope != Scope::Name {
            self.binding.push(constraint.clone());
        }
        if limit.scope != Scope::Portfolio {
            for &index in &limit.members {
                self.binding_by_name[index].push(constraint.clone());
            }
        }
    }
}

/// The limits of trading on which a name's weight lies.
fn binding_on_trade(problem: &Problem<'_>, index: usize, weight: f64) -> Vec<Constraint> {
    let trade = weight - problem.held[index];
    let mut binding = Vec::new();
    if trade > problem.max_buys[index] - DUST {
        binding.push(Constraint::MaxBuy(problem.max_buys[index]));
    }
    if weight == 0.0 {
        binding.push(Constraint::LongOnly);
    } else if -trade > problem.max_sells[index] - DUST {
        binding.push(Constraint::MaxSell(problem.max_sells[index]));
    }
    binding
}
