//! The optimiser on a made-up market, with every kind of bound in force.

use std::time::Instant;

use anyhow::{Result, ensure};
use qlive_benches::median;
use qlive_strategies::portfolio::optimiser::{
    Constraint, DEFAULT_IC, Problem, RiskModel, Settings, expected_returns, optimise,
};
use rand_chacha::{
    ChaCha8Rng,
    rand_core::{RngCore, SeedableRng},
};
use serde_json::{Value, json};

const ROUNDS: usize = 5;
const INDUSTRIES: usize = 80;
const MAX_TURNOVER: f64 = 0.2;

/// Values with a mean of zero and a standard deviation of one.
fn noise(random: &mut ChaCha8Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| (f64::from(random.next_u32()) / f64::from(u32::MAX) - 0.5) * 12_f64.sqrt()).collect()
}

/// Each name moves with the market, with its industry and alone. One in twenty was listed during the window.
fn returns(random: &mut ChaCha8Rng, names: usize) -> Vec<Vec<f64>> {
    let days = RiskModel::DEFAULT_DAYS;
    let market = noise(random, days);
    let industries: Vec<Vec<f64>> = (0..INDUSTRIES).map(|_| noise(random, days)).collect();
    let series = |index: usize| {
        let own = noise(random, days);
        let volatility = 0.01 + 0.002 * (index % 11) as f64;
        let change =
            |day: usize| 0.012 * market[day] + 0.008 * industries[index % INDUSTRIES][day] + volatility * own[day];
        let listed_on = if index % 20 == 7 { index % days } else { 0 };
        (0..days).map(|day| if day < listed_on { f64::NAN } else { change(day) }).collect()
    };
    (0..names).map(series).collect()
}

/// Builds a portfolio from cash, and then times its rebalancing to new scores, with the risk model estimated each time.
pub(crate) fn rebalance(names: usize) -> Result<Value> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let returns = returns(&mut random, names);
    let labels: Vec<String> = (0..names).map(|index| format!("industry {}", index % INDUSTRIES)).collect();
    let industries: Vec<Option<&str>> = labels.iter().map(|label| Some(label.as_str())).collect();
    let benchmark: Vec<f64> = (0..names).map(|index| 1.0 / (10 + index) as f64).collect();
    let mut held = vec![0.0; names];
    let mut estimating = Vec::new();
    let mut solving = Vec::new();
    for round in 0..=ROUNDS {
        let scores = noise(&mut random, names);
        let is_suspended = |index: usize| round > 0 && index % 50 == round;
        let tradable: Vec<f64> = (0..names).map(|index| if is_suspended(index) { 0.0 } else { 0.03 }).collect();
        let began = Instant::now();
        let risk = RiskModel::estimate(&returns, RiskModel::DEFAULT_FACTORS)?;
        let estimated = Instant::now();
        let solution = optimise(&Problem {
            expected_returns: &expected_returns(&scores, &risk, DEFAULT_IC)?,
            risk: &risk,
            held: &held,
            eligible: &vec![true; names],
            benchmark: Some(&benchmark),
            industries: &industries,
            groups: &[],
            buy_costs: &vec![0.0008; names],
            sell_costs: &vec![0.0013; names],
            max_buys: &tradable,
            max_sells: &tradable,
            settings: Settings {
                max_active_weight: Some(0.01),
                max_industry_weight: Some(0.5),
                max_industry_active_weight: Some(0.01),
                max_turnover: (round > 0).then_some(MAX_TURNOVER),
                ..Settings::default()
            },
        })?;
        if round > 0 {
            solving.push(estimated.elapsed().as_secs_f64());
            estimating.push((estimated - began).as_secs_f64());
            ensure!(solution.binding.contains(&Constraint::MaxTurnover(MAX_TURNOVER)), "it traded too little");
        }
        ensure!(solution.breaches.is_empty(), "{}", solution.breaches[0]);
        held = solution.weights;
    }
    let holdings = held.iter().filter(|&&weight| weight > 0.0).count();
    Ok(json!({"estimate_seconds": median(estimating), "solve_seconds": median(solving), "holdings": holdings}))
}
