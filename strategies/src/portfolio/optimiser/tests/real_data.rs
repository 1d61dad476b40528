//! Real returns and industries, solved here and by cvxpy.

use std::{
    collections::BTreeMap,
    env,
    io::Write,
    process::{Command, Stdio},
};

use qlive_contracts::{Symbol, bundle::Universe, files};
use qlive_market::Provider;
use qlive_policies::{Library, ids};
use qlive_testkit::{shared, skip, symbol};
use serde_json::{Value, json};

use super::{Case, assert_near};
use crate::portfolio::optimiser::{Constraint, DEFAULT_IC, Group, RiskMeasure, RiskModel, Solution, expected_returns};

/// The stocks of `cn-daily`, scored by their fall over five days, on the day `days_ago` before the data's last.
fn stocks(days_ago: usize) -> Option<Case> {
    let provider = Provider::open(&shared("fixtures/cn-daily")?).unwrap();
    let industry_of = industries()?;
    let first_row = provider.days().len() - RiskModel::DEFAULT_DAYS - days_ago;
    let history = provider.load(&Universe::Market("all".to_owned()), &["change"], first_row).unwrap();
    let as_of = Library::built_in().as_of(ids::AS_OF).unwrap();
    let days = &provider.days()[first_row..][..RiskModel::DEFAULT_DAYS];
    let mut returns: Vec<Vec<f64>> = Vec::new();
    let mut industries = Vec::new();
    for (index, stock) in history.symbols().iter().enumerate() {
        if let Some(industry) = industry_of.get(stock) {
            let change = |&day| f64::from(history.at_close(day, &as_of).unwrap().value("change", index));
            returns.push(days.iter().map(change).collect());
            industries.push(Some(industry.clone()));
        }
    }
    assert_eq!(returns.len(), 334);
    let scores: Vec<f64> = returns.iter().map(|series| -series.iter().rev().take(5).sum::<f64>()).collect();
    let risk = RiskModel::estimate(&returns, RiskModel::DEFAULT_FACTORS).unwrap();
    Some(Case {
        industries,
        buy_costs: (0..scores.len()).map(|index| 0.0005 + 0.0001 * (index % 5) as f64).collect(),
        sell_costs: vec![0.0013; scores.len()],
        ..Case::new(expected_returns(&scores, &risk, DEFAULT_IC).unwrap(), risk)
    })
}

fn industries() -> Option<BTreeMap<Symbol, String>> {
    let text = files::read_text(&shared("fixtures/cn-funds/industry_csrc.csv")?).unwrap();
    let rows = text.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>());
    let classified = rows.filter(|row| !row[3].is_empty());
    Some(classified.map(|row| (symbol(&row[1].replace('.', "").to_uppercase()), row[3].to_owned())).collect())
}

/// The fixtures have no index weights, so these are made up, from 0.06% to 3%.
fn enhancing_an_index(mut case: Case) -> Case {
    case.benchmark = Some((0..case.held.len()).map(|index| 1.0 / (7 + index * 37 % 334) as f64).collect());
    case.settings.max_active_weight = Some(0.01);
    case.settings.max_industry_active_weight = Some(0.005);
    case
}

/// Returns `None` if there is no Python to run it.
fn solved_by_cvxpy(cases: &[Case]) -> Option<Vec<Value>> {
    let Some(python) = env::var_os("QLIVE_PYTHON") else {
        skip("QLIVE_PYTHON, a Python with scripts/requirements.txt installed");
        return None;
    };
    let mut command = Command::new(python);
    command.args(["-c", include_str!("reference.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let input = Value::from_iter(cases.iter().map(as_json)).to_string();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

fn as_json(case: &Case) -> Value {
    let names = || 0..case.held.len();
    // JSON has no infinity, and no trade is larger than equity.
    let finite = |most: &[f64]| most.iter().map(|most| most.min(1.0)).collect::<Vec<_>>();
    let settings = case.settings;
    json!({
        "expected_returns": case.expected_returns,
        "exposures": names().map(|index| case.risk.exposures(index)).collect::<Vec<_>>(),
        "specific_variances": names().map(|index| case.risk.specific_variance(index)).collect::<Vec<_>>(),
        "held": case.held,
        "eligible": case.eligible,
        "benchmark": case.benchmark,
        "industries": case.industries,
        "groups": case.groups.iter().map(|group| json!([group.members, group.max_weight])).collect::<Vec<_>>(),
        "buy_costs": case.buy_costs,
        "sell_costs": case.sell_costs,
        "max_buys": finite(&case.max_buys),
        "max_sells": finite(&case.max_sells),
        "risk_aversion": settings.risk_aversion,
        "is_risk_active": settings.risk_measure == RiskMeasure::Active,
        "holding_days": settings.holding_days,
        "max_weight": settings.max_weight,
        "max_active_weight": settings.max_active_weight,
        "max_industry_weight": settings.max_industry_weight,
        "max_industry_active_weight": settings.max_industry_active_weight,
        "min_invested": settings.min_invested,
        "max_invested": settings.max_invested,
        "max_turnover": settings.max_turnover,
    })
}

fn objective(case: &Case, solution: &Solution) -> f64 {
    let risk = case.settings.risk_aversion / 2.0 * solution.volatility.powi(2);
    solution.expected_return - solution.cost / case.settings.holding_days - risk
}

#[test]
fn cvxpy_finds_the_same_weights() {
    let (Some(earlier), Some(today)) = (stocks(10), stocks(0)) else { return };
    let mut cautious = Case { held: earlier.solve().unwrap().weights, ..today.clone() };
    cautious.groups = vec![Group { name: "a board".to_owned(), members: (0..100).collect(), max_weight: 0.2 }];
    cautious.settings.risk_measure = RiskMeasure::Total;
    cautious.settings.min_invested = 0.5;
    cautious.settings.max_industry_weight = Some(0.08);

    let mut enhanced = enhancing_an_index(today.clone());
    let mut from_cash = enhanced.clone();
    from_cash.settings.max_turnover = Some(0.6);
    let mut neutral = enhanced.clone();
    neutral.settings.max_industry_active_weight = Some(0.0);
    enhanced.held = enhancing_an_index(earlier).solve().unwrap().weights;
    enhanced.settings.max_turnover = Some(0.3);
    for index in (0..enhanced.held.len()).step_by(9) {
        enhanced.suspend(index);
        enhanced.max_buys[index / 2] = enhanced.max_buys[index / 2].min(0.002);
    }
    let mut stuck = enhanced.clone();
    stuck.held[9] += 0.04;
    stuck.held[10] += 0.03;
    stuck.max_sells[10] = 0.01;
    stuck.eligible[20..30].fill(false);

    let cases = [today, cautious, neutral, enhanced, from_cash, stuck];
    let solutions = cases.each_ref().map(|case| case.solve().unwrap());
    assert_eq!(
        solutions.each_ref().map(|solution| solution.breaches.is_empty()),
        [true, true, true, true, false, false]
    );
    assert!(solutions[3].binding.contains(&Constraint::MaxTurnover(0.3)));
    let Some(answers) = solved_by_cvxpy(&cases) else { return };
    assert_eq!(answers.len(), cases.len());
    for ((case, solution), answer) in cases.iter().zip(&solutions).zip(answers) {
        let weights: Vec<f64> = serde_json::from_value(answer["weights"].clone()).unwrap();
        assert_near(&solution.weights, &weights, 1e-5);
        assert_near(&[objective(case, solution)], &[answer["objective"].as_f64().unwrap()], 1e-8);
    }
}

#[test]
fn the_defaults_give_a_diversified_portfolio_that_is_then_left_alone() {
    for days_ago in [0, 300, 600, 900] {
        let Some(mut case) = stocks(days_ago) else { return };
        let solution = case.solve().unwrap();
        let holdings = solution.weights.iter().filter(|&&weight| weight > 0.0).count();
        let tracking_error = solution.volatility * 242_f64.sqrt();
        assert!((40..120).contains(&holdings), "{holdings} holdings");
        assert!((0.02..0.08).contains(&tracking_error), "a tracking error of {tracking_error}");
        assert_near(&[solution.weights.iter().sum()], &[0.95], 1e-5);
        case.held = solution.weights;
        assert_eq!(case.solve().unwrap().weights, case.held);
    }
}
