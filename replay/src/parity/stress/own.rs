//! The evidence for a strategy with no outside run: its own backtest, done again, on less data, and under stress.

use qlive_contracts::{
    BadInput, DatedTargets, InstanceSpec, PolicyRef, Stamp,
    bundle::{Optimiser, TargetSource, Top},
};
use qlive_engine::Rules;
use qlive_market::Provider;
use qlive_policies::StressPolicy;
use qlive_strategies::{
    Strategy,
    targets::{TargetRule, UserClass},
};

use super::{
    exchange_rules::repeats_itself,
    gate::{Gate, GateStatus},
    look_ahead::fitted_on_test_days,
    variants::{described, moved},
};
use crate::{
    backtest::{Outcome, Period, Replay, answers, exchange},
    statistics::float,
};

/// Backtests a strategy that follows targets, under exchange rules.
pub struct OwnBacktest<'a> {
    pub strategy: &'a Strategy,
    /// The process of a strategy that is a Python class.
    pub class: Option<&'a mut (dyn UserClass + 'static)>,
    pub spec: InstanceSpec,
    /// The risk policy from which an optimiser takes its bounds.
    pub bounds: PolicyRef,
    pub provider: &'a Provider,
    pub period: &'a Period,
    pub rules: &'a Rules,
    /// It is told of each day traded in each run, with the number that the run has.
    pub progress: &'a mut dyn FnMut(usize),
}

impl OwnBacktest<'_> {
    pub fn run(&mut self) -> Result<Replay<Stamp>, BadInput> {
        self.trade(self.strategy, self.provider, self.period)
    }

    /// `base` is what [`OwnBacktest::run`] gave.
    pub fn gates(&mut self, base: &Replay<Stamp>, policy: &StressPolicy) -> Result<Vec<Gate>, BadInput> {
        let outcome = self.outcome(base);
        let most = policy.max_return_drop;
        let least_t = policy.min_t_statistic;
        let delayed = [("one bar later".to_owned(), self.delayed(base)?)];
        let costlier = [("doubled costs".to_owned(), self.with_doubled_costs(base))];
        let perturbed = self.perturbed(policy.parameter_change)?;
        Ok(vec![
            repeats_itself(base, &self.run()?),
            self.look_ahead(base)?,
            Gate::of_losses("delay_one_bar", &outcome, &delayed, (most.delay, least_t)),
            Gate::of_losses("doubled_costs", &outcome, &costlier, (most.costs, least_t)),
            Gate::of_losses("perturbed_parameters", &outcome, &perturbed, (most.parameters, least_t)),
        ])
    }

    fn trade(&mut self, strategy: &Strategy, provider: &Provider, period: &Period) -> Result<Replay<Stamp>, BadInput> {
        let answer =
            answers::deciding((strategy, self.class.as_deref_mut()), provider, self.rules, self.bounds.clone())?;
        exchange::trade(strategy, (self.spec.clone(), answer), provider, period, self.rules, self.progress)
    }

    fn outcome(&self, replay: &Replay<Stamp>) -> Outcome {
        Outcome::of_report(replay, float(self.spec.capital))
    }

    fn outcome_under(&mut self, rule: TargetRule) -> Result<Outcome, BadInput> {
        let replay = self.trade(&self.strategy.with_target_rule(rule), self.provider, self.period)?;
        Ok(self.outcome(&replay))
    }

    /// Trades the same targets a decision later.
    fn delayed(&mut self, base: &Replay<Stamp>) -> Result<Outcome, BadInput> {
        let Self { strategy, provider, rules, .. } = *self;
        if self.spec.deal.intraday.is_some() {
            let answer =
                answers::deciding((strategy, self.class.as_deref_mut()), provider, rules, self.bounds.clone())?;
            let instance = (self.spec.clone(), answers::one_bar_later(answer));
            let replay = exchange::trade(strategy, instance, provider, self.period, rules, self.progress)?;
            return Ok(self.outcome(&replay));
        }
        let later =
            base.targets.iter().filter_map(|(stamp, targets)| Some((provider.day_after(stamp.day)?, targets.clone())));
        self.outcome_under(TargetRule::of_table(DatedTargets(later.collect())))
    }

    fn with_doubled_costs(&self, base: &Replay<Stamp>) -> Outcome {
        let mut outcome = self.outcome(base);
        let mut growth = 1.0;
        for bar in &base.report {
            growth *= 1.0 + bar.gross_return - 2.0 * bar.cost;
            outcome.curve.insert(bar.date.day, growth);
        }
        outcome
    }

    fn perturbed(&mut self, change: f64) -> Result<Vec<(String, Outcome)>, BadInput> {
        let Some(rule) = self.strategy.target_rule() else { return Ok(Vec::new()) };
        let mut outcomes = Vec::new();
        for (name, source) in neighbours(&rule.settings.source, change) {
            let mut neighbour = rule.clone();
            neighbour.settings.source = source;
            outcomes.push((name, self.outcome_under(neighbour)?));
        }
        Ok(outcomes)
    }

    /// Cuts the data off after a decision in the middle. That decision and every earlier one must stay the same.
    fn look_ahead(&mut self, base: &Replay<Stamp>) -> Result<Gate, BadInput> {
        let gate = |status: GateStatus, finding: &str| Gate::new(Gate::NO_LOOK_AHEAD, status, finding.to_owned());
        if let Some(failed) = fitted_on_test_days(self.strategy, self.period) {
            return Ok(failed);
        }
        if self.strategy.target_rule().and_then(TargetRule::table).is_some() {
            return Ok(gate(
                GateStatus::Unchecked,
                "the weights are taken as given, so nothing shows when they were known",
            ));
        }
        if !self.strategy.manifest().tables.is_empty() {
            return Ok(gate(
                GateStatus::Unchecked,
                "it reads dated tables, and nothing here shows when they were known",
            ));
        }
        let inside = base.targets.range(Stamp::from(self.period.first_day())..self.period.last_day().into());
        let decided: Vec<_> = inside.map(|(stamp, _)| stamp.day).collect();
        let Some(&cut) = decided.get(decided.len() / 2) else {
            return Ok(gate(GateStatus::Unchecked, "no decision has later data to cut off"));
        };
        let days = self.provider.days_between(self.period.first_day(), cut)?.to_vec();
        let period = Period { days, last_signal_day: cut, ..self.period.clone() };
        let shorter = self.trade(self.strategy, &self.provider.through(cut), &period)?;

        let compared = base.targets.range(..=Stamp::end_of(cut)).count();
        let changed =
            base.targets.range(..=Stamp::end_of(cut)).filter(|&(day, it)| shorter.targets.get(day) != Some(it)).count();
        let status = if changed == 0 { GateStatus::Pass } else { GateStatus::Fail };
        let finding = format!("with the data cut off after {cut}, {changed} of {compared} decisions change");
        Ok(Gate { metrics: vec![("compared", compared as f64), ("changed", changed as f64)], ..gate(status, &finding) })
    }
}

fn neighbours(source: &TargetSource, change: f64) -> Vec<(String, TargetSource)> {
    let vary = |name: &str, value: f64, with: &dyn Fn(f64) -> TargetSource| {
        moved(value, change).map(|moved| (described(name, value, moved), with(moved))).collect()
    };
    match source {
        TargetSource::Top(rule) => vary("count", rule.count.into(), &|count| {
            let buffer = rule.keep_within - rule.count;
            TargetSource::Top(Top { count: count as u32, keep_within: count as u32 + buffer, ..*rule })
        }),
        TargetSource::Optimiser(rule) => vary("risk_aversion", rule.risk_aversion, &|risk_aversion| {
            TargetSource::Optimiser(Optimiser { risk_aversion, ..rule.clone() })
        }),
        TargetSource::Table | TargetSource::Python(_) => Vec::new(),
    }
}
