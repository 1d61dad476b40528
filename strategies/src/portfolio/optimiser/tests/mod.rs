//! Tests of the optimiser, and the problems that they share.

mod estimates;
mod made_up;
mod real_data;

use super::{Group, OptimiserError, Problem, RiskModel, Settings, Solution, optimise};

/// A problem that owns its values. It starts from all cash, and everything can be traded for free.
#[derive(Debug, Clone)]
struct Case {
    expected_returns: Vec<f64>,
    risk: RiskModel,
    held: Vec<f64>,
    eligible: Vec<bool>,
    benchmark: Option<Vec<f64>>,
    industries: Vec<Option<String>>,
    groups: Vec<Group>,
    buy_costs: Vec<f64>,
    sell_costs: Vec<f64>,
    max_buys: Vec<f64>,
    max_sells: Vec<f64>,
    settings: Settings,
}

impl Case {
    fn new(expected_returns: Vec<f64>, risk: RiskModel) -> Self {
        let count = risk.instruments();
        Self {
            expected_returns,
            risk,
            held: vec![0.0; count],
            eligible: vec![true; count],
            benchmark: None,
            industries: vec![None; count],
            groups: Vec::new(),
            buy_costs: vec![0.0; count],
            sell_costs: vec![0.0; count],
            max_buys: vec![f64::INFINITY; count],
            max_sells: vec![f64::INFINITY; count],
            settings: Settings::default(),
        }
    }

    fn suspend(&mut self, index: usize) {
        self.max_buys[index] = 0.0;
        self.max_sells[index] = 0.0;
    }

    fn solve(&self) -> Result<Solution, OptimiserError> {
        let industries: Vec<Option<&str>> = self.industries.iter().map(Option::as_deref).collect();
        optimise(&Problem {
            expected_returns: &self.expected_returns,
            risk: &self.risk,
            held: &self.held,
            eligible: &self.eligible,
            benchmark: self.benchmark.as_deref(),
            industries: &industries,
            groups: &self.groups,
            buy_costs: &self.buy_costs,
            sell_costs: &self.sell_costs,
            max_buys: &self.max_buys,
            max_sells: &self.max_sells,
            settings: self.settings,
        })
    }
}

#[track_caller]
fn assert_near(values: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(values.len(), expected.len());
    for (index, (value, expected)) in values.iter().zip(expected).enumerate() {
        assert!((value - expected).abs() <= tolerance, "value {index} is {value}, and not {expected}");
    }
}
