//! The first step for a strategy that follows targets. It has no research tool, so its ladder starts from its backtest.

use std::collections::{BTreeMap, btree_map::Entry};

use qlive_contracts::{BadInput, Day, Instance, ScoreOutcome};
use qlive_strategies::targets::TargetRule;

use super::{exchange_steps, ladder::Step, realised::RealisedExecution, run::Run};
use crate::{
    analytics::context::{AttributionContext, Bars},
    backtest::{
        answers::{self, SoFar},
        research::deadline,
    },
};

/// Decides each day again from today's history and the replay's own book. Targets that came from a table or from a
/// user's class cannot be decided again, so they are taken from the journal.
pub(super) fn run(
    context: &AttributionContext<'_>,
    days: &[Day],
    bars: &Bars<'_>,
    realised: &RealisedExecution,
) -> Result<Run, BadInput> {
    let mut deciders = BTreeMap::new();
    let mut scores_of = |day: Day, instance: &Instance| {
        let bundle = instance.spec.bundle;
        let strategy = &context.strategies[&bundle];
        let own = context.instance_history.spec_on(day.plus(1)).expect("it was planned for");
        let is_deployed = context.instance_history.first_signal_day() <= Some(day);
        if !is_deployed || !strategy.target_rule().is_some_and(TargetRule::is_built_in) {
            return Ok(context.instance_history.scores.get(&day).cloned());
        }
        let (answer, decided_on) = match deciders.entry((bundle, own.policies.risk.hash)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let bounds = own.policies.risk.clone();
                unknown.insert((answers::deciding((strategy, None), context.provider, context.rules, bounds)?, None))
            }
        };
        let built_on = decided_on.filter(|_| !instance.book.positions.is_empty());
        let instance = Instance { decided_on: *decided_on, built_on, ..instance.clone() };
        // A day that cannot be decided is one on which the strategy holds.
        let Ok(ScoreOutcome::Scores(scores)) =
            answer(&instance.score_request(day, deadline(context.provider, day)), SoFar::default())
        else {
            return Ok(None);
        };
        if scores.targets.is_some() {
            *decided_on = Some(day);
        }
        Ok(Some(scores))
    };
    exchange_steps::run_on(context, days, (bars, &mut scores_of), realised, Step::ExchangeRules)
}
