//! States the choice of weights as a quadratic program.
//!
//! The variables are what is bought and sold of each name, the portfolio's exposure to each factor, and the breach of
//! each bound that may have to give way. Trading nothing is always allowed, so the program always has a solution.

use super::{
    error::OptimiserError,
    limits::{Bound, Limit},
    problem::Problem,
    solver::{QuadraticProgram, Term},
};

/// A weight or a trade below this share of equity is the solver's noise. It is 1 CNY in a million.
pub(super) const DUST: f64 = 1e-6;
/// A breach costs this many times what any trade of its size could gain, so none is ever worth choosing.
const BREACH_PENALTY: f64 = 10.0;
/// A sale can take a name, its industry and the portfolio under their lower bounds. An upper bound outweighs all three.
const UPPER_BOUND_PRIORITY: f64 = 4.0;
/// The objective is scaled so that no unit of weight moves it by more than this, which suits the solver's tolerances.
const STEEPEST_SLOPE: f64 = 100.0;

/// The weights that one name can have after today's trading, and the variables that take it there.
struct Reach {
    lowest: f64,
    highest: f64,
    /// The change of weight is the sum of these. A buy has the coefficient 1, and a sale has -1.
    trades: Vec<Term>,
}

pub(super) fn best_weights(problem: &Problem<'_>, limits: &[Limit]) -> Result<Vec<f64>, OptimiserError> {
    let scale = STEEPEST_SLOPE / steepest_slope(problem);
    let mut program = QuadraticProgram::default();
    let reaches = add_trades(&mut program, problem, limits, scale);
    let is_frozen = problem.settings.max_turnover.is_some_and(|most| most < DUST);
    if is_frozen || reaches.iter().all(|reach| reach.trades.is_empty()) {
        return Ok(problem.held.to_vec());
    }
    add_risk(&mut program, problem, &reaches, scale);
    for limit in limits {
        add_limit(&mut program, limit, problem.held, &reaches);
    }
    // No portfolio can trade more than all that it holds, and its equity again.
    if let Some(most) = problem.settings.max_turnover
        && most < problem.held.iter().sum::<f64>() + 1.0
    {
        let trades = reaches.iter().flat_map(|reach| &reach.trades);
        program.require_at_most(&trades.map(|&(variable, _)| (variable, 1.0)).collect::<Vec<_>>(), most);
    }
    let values = program.solve()?;
    Ok(reaches.iter().zip(problem.held).map(|(reach, &held)| weight_without_dust(reach, held, &values)).collect())
}

/// The most by which one unit of one name's weight can change the objective.
fn steepest_slope(problem: &Problem<'_>) -> f64 {
    let slope = |index: usize| {
        let cost = problem.buy_costs[index].max(problem.sell_costs[index]) / problem.settings.holding_days;
        // The weights at risk add up to about two at most: one of the portfolio, and one of the benchmark.
        let risk = 2.0 * problem.settings.risk_aversion * problem.risk.volatility(index).powi(2);
        problem.expected_returns[index].abs() + cost + risk
    };
    (0..problem.held.len()).map(slope).fold(f64::EPSILON, f64::max)
}

fn add_trades(program: &mut QuadraticProgram, problem: &Problem<'_>, limits: &[Limit], scale: f64) -> Vec<Reach> {
    let mut caps = vec![1.0_f64; problem.held.len()];
    for limit in limits {
        if let (Some(index), Bound::AtMost(most)) = (limit.instrument(), limit.bound) {
            caps[index] = caps[index].min(most);
        }
    }
    let mut reaches = Vec::new();
    for (index, &held) in problem.held.iter().enumerate() {
        let lowest = (held - problem.max_sells[index]).max(0.0);
        let highest = (held + problem.max_buys[index]).min(caps[index].max(held));
        let mut trades = Vec::new();
        for (sign, most, cost) in
            [(1.0, highest - held, problem.buy_costs[index]), (-1.0, held - lowest, problem.sell_costs[index])]
        {
            if most >= DUST {
                let loss = cost / problem.settings.holding_days - sign * problem.expected_returns[index];
                trades.push((program.add_bounded_variable(scale * loss, most), sign));
            }
        }
        reaches.push(Reach { lowest, highest, trades });
    }
    reaches
}

/// Each factor gets a variable of its own, so that no term ties one name to another and the program stays sparse.
fn add_risk(program: &mut QuadraticProgram, problem: &Problem<'_>, reaches: &[Reach], scale: f64) {
    let aversion = scale * problem.settings.risk_aversion;
    let at_risk = problem.weights_at_risk(problem.held);
    for (index, reach) in reaches.iter().enumerate() {
        program.add_square(aversion * problem.risk.specific_variance(index), at_risk[index], &reach.trades);
    }
    for (factor, held_exposure) in problem.risk.portfolio_exposures(&at_risk).into_iter().enumerate() {
        let change = program.add_variable(0.0);
        program.add_square(1.0, aversion.sqrt() * held_exposure, &[(change, 1.0)]);
        let mut terms = vec![(change, -1.0)];
        for (index, reach) in reaches.iter().enumerate() {
            let exposure = aversion.sqrt() * problem.risk.exposures(index)[factor];
            terms.extend(reach.trades.iter().map(|&(variable, sign)| (variable, sign * exposure)));
        }
        program.require_equal(&terms, 0.0);
    }
}

/// A lower bound can always give way, at a penalty. An upper bound can only stay broken as far as it already is.
fn add_limit(program: &mut QuadraticProgram, limit: &Limit, held: &[f64], reaches: &[Reach]) {
    let room = limit.room(held);
    let (direction, priority, largest_breach) = match limit.bound {
        Bound::AtLeast(_) => (-1.0, 1.0, f64::INFINITY),
        Bound::AtMost(_) => (1.0, UPPER_BOUND_PRIORITY, -room),
    };
    let mut terms = Vec::new();
    let mut furthest_move = 0.0;
    for &index in &limit.members {
        let reach = &reaches[index];
        terms.extend(reach.trades.iter().map(|&(variable, sign)| (variable, direction * sign)));
        furthest_move += if direction > 0.0 { reach.highest - held[index] } else { held[index] - reach.lowest };
    }
    if terms.is_empty() || furthest_move <= room {
        return;
    }
    if largest_breach > 0.0 {
        let penalty = priority * BREACH_PENALTY * STEEPEST_SLOPE;
        terms.push((program.add_bounded_variable(penalty, largest_breach), -1.0));
    }
    program.require_at_most(&terms, room);
}

/// The solver ends near a bound and never on it, and what is left over must not become an order.
fn weight_without_dust(reach: &Reach, held: f64, values: &[f64]) -> f64 {
    let weight = held + reach.trades.iter().map(|&(variable, sign)| sign * values[variable]).sum::<f64>();
    let exact = [held, reach.lowest, reach.highest].into_iter().find(|exact| (weight - exact).abs() < DUST);
    exact.unwrap_or(weight).clamp(reach.lowest, reach.highest)
}
