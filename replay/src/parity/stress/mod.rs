//! Gates that run the real strategy under changed conditions. They decide admission, never parity.

mod exchange_rules;
mod gate;
mod look_ahead;
mod own;
mod variants;

use qlive_contracts::{
    BadInput, InstanceSpec,
    bundle::{Backtest, Research},
};
use qlive_engine::Rules;
use qlive_market::Provider;
use qlive_policies::StressPolicy;
use qlive_strategies::Strategy;

use self::variants::Variants;
pub use self::{
    gate::{Gate, GateStatus},
    own::OwnBacktest,
};
use super::result::Parity;
use crate::backtest::{Period, research};

/// `intended` is the instance to try under exchange rules, on the data's own calendar. `progress` is told of each
/// day that it trades.
pub fn stress(
    (strategy, parity): (&Strategy, &Parity),
    intended: &InstanceSpec,
    provider: &Provider,
    period: &Period,
    (rules, policy): (&Rules, &StressPolicy),
    progress: &mut dyn FnMut(usize),
) -> Result<Vec<Gate>, BadInput> {
    let research = &strategy.manifest().research;
    let variants = Variants::run(strategy, &parity.scores, provider, period, &rules.as_of, policy.parameter_change)?;
    let most = policy.max_return_drop;
    let least_t = policy.min_t_statistic;
    let base = &variants.base;
    let doubled_costs = if has_costs(research) {
        Gate::of_losses("doubled_costs", base, &[("doubled costs".into(), variants.costlier)], (most.costs, least_t))
    } else {
        Gate::new("doubled_costs", GateStatus::Unchecked, "the run has no costs to double".to_owned())
    };
    let mut gates = vec![
        look_ahead::gate(strategy, parity, provider, period, &rules.as_of)?,
        Gate::of_losses("delay_one_bar", base, &[("one bar later".into(), variants.delayed)], (most.delay, least_t)),
        doubled_costs,
        Gate::of_losses("perturbed_parameters", base, &variants.perturbed, (most.parameters, least_t)),
    ];

    match exchange_rules::replay((strategy, &parity.scores), intended, provider, period, rules, progress) {
        Err(cause) => gates.push(exchange_rules::not_replayed(intended.capital, &cause)),
        Ok(traded) => {
            let researched = (base, variants.base_replay.as_ref());
            gates.push(exchange_rules::gate(researched, &traded, intended.capital, policy));
            if !parity.own_files.is_empty() {
                let (scores, _) = research::score(strategy, provider, period, &rules.as_of, &mut |_| ())?;
                let again =
                    exchange_rules::replay((strategy, &scores), intended, provider, period, rules, &mut |_| ())?;
                gates.push(exchange_rules::repeats_itself(&traded, &again));
            }
        }
    }
    if strategy.dsl().is_some() {
        gates.push(match &research.objections[..] {
            [] => Gate::new("research_verdict", GateStatus::Pass, "the kernel's gates passed".to_owned()),
            objections => Gate::new("research_verdict", GateStatus::Fail, objections.join("; ")),
        });
    }
    Ok(gates)
}

fn has_costs(research: &Research) -> bool {
    match &research.backtest {
        Backtest::Qlib(run) => run.buy_cost + run.sell_cost + run.min_cost + run.impact_cost > 0.0,
        Backtest::QuantEam(run) => run.commission_bps + run.slippage_bps > 0.0,
    }
}
