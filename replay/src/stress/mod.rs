//! Gates that run the real strategy under changed conditions. They decide admission, never parity.

mod look_ahead;
mod outcome;
mod variants;

use qlive_contracts::{BadInput, InstanceSpec};
use qlive_engine::Rules;
use qlive_market::Provider;
use qlive_policies::StressPolicy;
use qlive_strategies::Strategy;

use self::{
    outcome::{Loss, Outcome},
    variants::Variants,
};
use crate::{Parity, Period, exchange};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GateStatus {
    Pass,
    Fail,
    /// There was nothing to try.
    Skipped,
}

#[derive(Debug, Clone)]
pub struct Gate {
    pub id: &'static str,
    pub status: GateStatus,
    /// For a person.
    pub finding: String,
    pub metrics: Vec<(&'static str, f64)>,
    pub thresholds: Vec<(&'static str, f64)>,
}

impl Gate {
    fn new(id: &'static str, passes: bool, finding: String) -> Self {
        let status = if passes { GateStatus::Pass } else { GateStatus::Fail };
        Self { id, status, finding, metrics: Vec::new(), thresholds: Vec::new() }
    }

    /// Judges the worst of the stressed runs, each named by what was changed.
    fn of_losses(
        id: &'static str,
        base: &Outcome,
        stressed: &[(String, Outcome)],
        (most, least_t): (f64, f64),
    ) -> Self {
        let losses = stressed.iter().map(|(change, outcome)| (change, base.loss_to(outcome)));
        let fails = |loss: &Loss| loss.drop.is_nan() || (loss.drop > most && loss.t_statistic > least_t);
        let worst = losses.max_by(|(_, a), (_, b)| fails(a).cmp(&fails(b)).then(a.drop.total_cmp(&b.drop)));
        let Some((change, loss)) = worst else {
            return Self { status: GateStatus::Skipped, ..Self::new(id, true, "there is nothing to change".into()) };
        };
        let Loss { baseline, stressed: after, drop, t_statistic } = loss;
        let finding = format!(
            "{change}: the return goes from {:.1}% to {:.1}% (t = {t_statistic:.1})",
            baseline * 100.0,
            after * 100.0
        );
        Self {
            metrics: vec![
                ("runs", stressed.len() as f64),
                ("baseline_return", baseline),
                ("stressed_return", after),
                ("return_drop", drop),
                ("t_statistic", t_statistic),
            ],
            thresholds: vec![("max_return_drop", most), ("min_t_statistic", least_t)],
            ..Self::new(id, !fails(&loss), finding)
        }
    }
}

/// `intended` is the instance to try under exchange rules, on the data's own calendar. `progress` is told of each
/// day that it trades.
pub fn stress(
    (strategy, parity): (&Strategy, &Parity),
    intended: InstanceSpec,
    provider: &Provider,
    period: &Period,
    (rules, policy): (&Rules, &StressPolicy),
    progress: &mut dyn FnMut(usize),
) -> Result<Vec<Gate>, BadInput> {
    let variants = Variants::run(strategy, &parity.scores, provider, period, &rules.as_of, policy.parameter_change)?;
    let (most, least_t, base) = (policy.max_return_drop, policy.min_t_statistic, &variants.base);
    let objections = &strategy.manifest().research.objections;
    let mut gates = vec![
        look_ahead::gate(strategy, provider, period, &rules.as_of)?,
        Gate::of_losses("delay_one_bar", base, &[("one bar later".into(), variants.delayed)], (most.delay, least_t)),
        Gate::of_losses("doubled_costs", base, &[("doubled costs".into(), variants.costlier)], (most.costs, least_t)),
        Gate::of_losses("perturbed_parameters", base, &variants.perturbed, (most.parameters, least_t)),
    ];

    let change = format!("exchange rules with {} CNY", intended.capital);
    let capital = exchange::float(intended.capital);
    let replay = provider.calendar().and_then(|calendar| {
        let rules = &Rules { calendar, ..rules.clone() };
        let answer = match strategy.dsl() {
            Some(_) => exchange::from_history(strategy, provider, rules)?,
            None => exchange::from_scores(&parity.scores),
        };
        exchange::trade(strategy, (intended, answer), provider, period, rules, progress)
    });
    gates.push(match replay {
        Err(cause) => Gate::new("exchange_rules", false, format!("{change} cannot be replayed: {cause}")),
        Ok(replay) => {
            let outcome = Outcome::of_report(&replay, capital);
            let (invested, ratio) = (outcome.invested, outcome.invested / base.invested);
            let mut gate =
                Gate::of_losses("exchange_rules", base, &[(change, outcome)], (most.exchange_rules, least_t));
            gate.finding += &format!("; {:.0}% is invested, against {:.0}%", invested * 100.0, base.invested * 100.0);
            gate.metrics.extend([("capital", capital), ("invested_ratio", ratio)]);
            gate.thresholds.push(("min_invested_ratio", policy.min_invested_ratio));
            if ratio < policy.min_invested_ratio {
                gate.status = GateStatus::Fail;
            }
            gate
        }
    });
    if strategy.dsl().is_some() {
        let finding =
            if objections.is_empty() { "the kernel's gates passed".to_owned() } else { objections.join("; ") };
        gates.push(Gate::new("research_verdict", objections.is_empty(), finding));
    }
    Ok(gates)
}
