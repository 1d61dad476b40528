//! Decides a day's targets under the policies that the instance has. Backtests and the daemon both come through here.

use qlive_contracts::{BadInput, InstanceSnapshot, Locate, Scores, Trade};
use qlive_engine::Rules;
use qlive_market::Row;
use qlive_strategies::{
    Strategy,
    targets::{DecisionDay, UserClass},
};

/// Returns the scores of `row`'s day with its targets. `fills` are the instance's, oldest first.
pub fn decide(
    (strategy, class): (&Strategy, Option<&mut (dyn UserClass + '_)>),
    rules: &Rules,
    (row, scores): (Row<'_>, &Scores),
    (instance, fills): (&InstanceSnapshot, &[Trade]),
) -> Result<Scores, BadInput> {
    let risk = rules.library.risk(&instance.policies.risk.id).at("the policies")?;
    let cost = rules.library.cost(&instance.policies.cost.id).at("the policies")?;
    let day = DecisionDay {
        row,
        calendar: &rules.calendar,
        scores,
        instance,
        fills,
        market: &rules.market,
        risk: &risk,
        cost: &cost,
    };
    strategy.decide(&day, class).at("the strategy")
}
