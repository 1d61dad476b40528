//! What the optimiser is asked.

use super::{
    error::{OptimiserError, bad_input, require_all_within, require_at_most, require_length, require_within},
    risk_model::RiskModel,
};

const MAX_GROUPS: usize = 1000;
/// A book may be a little over its equity when it owes fees. Far more than that is a mistake of units.
const MAX_HELD: f64 = 2.0;

/// One day's choice of weights. Every slice but `groups` has a value for each instrument of the risk model.
#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// These are returns for one day.
    pub expected_returns: &'a [f64],
    pub risk: &'a RiskModel,
    /// These are the weights before trading.
    pub held: &'a [f64],
    /// A name that is not eligible, as when it has left the universe, is sold as soon as it can be.
    pub eligible: &'a [bool],
    /// The benchmark's weights may be in any unit, since they are scaled to add up to `max_invested`.
    pub benchmark: Option<&'a [f64]>,
    /// A name whose industry is not known belongs to none.
    pub industries: &'a [Option<&'a str>],
    pub groups: &'a [Group],
    /// Costs are fractions of the traded value.
    pub buy_costs: &'a [f64],
    pub sell_costs: &'a [f64],
    /// This is the most weight that can be bought today: zero if the name is suspended, and infinity for no limit.
    pub max_buys: &'a [f64],
    /// This is the most weight that can be sold today, in the same way.
    pub max_sells: &'a [f64],
    pub settings: Settings,
}

/// Names whose weights together have a limit, such as those of one board.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub name: String,
    /// These are indices of instruments, in rising order.
    pub members: Vec<usize>,
    pub max_weight: f64,
}

/// The preferences and bounds that stay the same from day to day. `None` switches a bound off.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settings {
    /// The objective loses half of this, times the variance of a day's return.
    pub risk_aversion: f64,
    pub risk_measure: RiskMeasure,
    /// A trade has this many days to earn back its cost.
    pub holding_days: f64,
    pub max_weight: f64,
    /// This bounds how far a name's weight is from the benchmark's, either way.
    pub max_active_weight: Option<f64>,
    pub max_industry_weight: Option<f64>,
    /// This bounds how far an industry's weight is from the benchmark's, either way.
    pub max_industry_active_weight: Option<f64>,
    pub min_invested: f64,
    pub max_invested: f64,
    /// This bounds buys plus sells, as a risk policy counts them.
    pub max_turnover: Option<f64>,
}

/// Whose variance counts as risk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RiskMeasure {
    /// The return over the benchmark's. Equal weights in the eligible names stand in for a missing benchmark.
    Active,
    /// The portfolio's own return. The market's risk then counts too, so quiet names are favoured.
    Total,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            risk_aversion: 50.0,
            risk_measure: RiskMeasure::Active,
            holding_days: 5.0,
            max_weight: 0.05,
            max_active_weight: None,
            max_industry_weight: None,
            max_industry_active_weight: None,
            min_invested: 0.95,
            max_invested: 0.95,
            max_turnover: None,
        }
    }
}

impl Settings {
    /// Refuses a setting that is out of range. [`optimise`](super::optimise) checks this too.
    pub fn check(&self) -> Result<(), OptimiserError> {
        require_within("risk_aversion", self.risk_aversion, 0.0..=1e4)?;
        require_within("holding_days", self.holding_days, 1.0..=1e3)?;
        require_within("max_weight", self.max_weight, 0.0..=1.0)?;
        require_within("max_active_weight", self.max_active_weight.unwrap_or(0.0), 0.0..=1.0)?;
        require_within("max_industry_weight", self.max_industry_weight.unwrap_or(0.0), 0.0..=1.0)?;
        require_within("max_industry_active_weight", self.max_industry_active_weight.unwrap_or(0.0), 0.0..=1.0)?;
        require_within("max_invested", self.max_invested, 0.0..=1.0)?;
        require_within("min_invested", self.min_invested, 0.0..=self.max_invested)?;
        require_within("max_turnover", self.max_turnover.unwrap_or(0.0), 0.0..=f64::INFINITY)
    }
}

impl Problem<'_> {
    pub(super) fn check(&self) -> Result<(), OptimiserError> {
        self.settings.check()?;
        let count = self.risk.instruments();
        require_length("eligible", self.eligible.len(), count)?;
        require_length("industries", self.industries.len(), count)?;
        for (place, values, range) in [
            ("expected_returns", self.expected_returns, -1.0..=1.0),
            ("held", self.held, 0.0..=MAX_HELD),
            ("buy_costs", self.buy_costs, 0.0..=1.0),
            ("sell_costs", self.sell_costs, 0.0..=1.0),
            ("max_buys", self.max_buys, 0.0..=f64::INFINITY),
            ("max_sells", self.max_sells, 0.0..=f64::INFINITY),
        ] {
            require_length(place, values.len(), count)?;
            require_all_within(place, values, range)?;
        }
        require_within("sum of held", self.held.iter().sum(), 0.0..=MAX_HELD)?;
        self.check_benchmark()?;
        self.check_groups()
    }

    fn check_benchmark(&self) -> Result<(), OptimiserError> {
        let Some(benchmark) = self.benchmark else {
            if self.settings.max_active_weight.is_some() || self.settings.max_industry_active_weight.is_some() {
                return Err(bad_input("benchmark", "has no weights, which a bound on active weight needs".to_owned()));
            }
            return Ok(());
        };
        require_length("benchmark", benchmark.len(), self.held.len())?;
        require_all_within("benchmark", benchmark, 0.0..=f64::INFINITY)?;
        let total: f64 = benchmark.iter().sum();
        if !total.is_normal() {
            return Err(bad_input("benchmark", format!("has weights that add up to {total}")));
        }
        Ok(())
    }

    fn check_groups(&self) -> Result<(), OptimiserError> {
        require_at_most("groups", self.groups.len(), MAX_GROUPS)?;
        for Group { name, members, max_weight } in self.groups {
            require_within(&format!("max_weight of the group {name}"), *max_weight, 0.0..=1.0)?;
            let are_rising = members.is_sorted_by(|one, next| one < next);
            if !are_rising || members.last().is_some_and(|&last| last >= self.held.len()) {
                let cause = format!("must have rising indices below {}", self.held.len());
                return Err(bad_input(format!("group {name}"), cause));
            }
        }
        Ok(())
    }

    /// The benchmark's weights, or else equal ones, scaled so that the cash which must be kept is not an active bet.
    pub(super) fn benchmark_weights(&self) -> Vec<f64> {
        let equal = || self.eligible.iter().map(|&eligible| f64::from(eligible)).collect();
        let weights: Vec<f64> = self.benchmark.map_or_else(equal, <[f64]>::to_vec);
        let total: f64 = weights.iter().sum();
        if total == 0.0 {
            return weights;
        }
        weights.iter().map(|weight| weight / total * self.settings.max_invested).collect()
    }

    /// How far `weights` are from the portfolio that counts as having no risk.
    pub(super) fn weights_at_risk(&self, weights: &[f64]) -> Vec<f64> {
        match self.settings.risk_measure {
            RiskMeasure::Active => {
                weights.iter().zip(self.benchmark_weights()).map(|(own, other)| own - other).collect()
            }
            RiskMeasure::Total => weights.to_vec(),
        }
    }
}
