//! Decides a day's targets under the policies that the instance has. Backtests and the daemon both come through here.

use qlive_contracts::{BadInput, BarEnd, InstanceSnapshot, Locate, Scores, Trade};
use qlive_engine::Rules;
use qlive_market::Row;
use qlive_risk::RiskLimits;
use qlive_strategies::{
    Strategy,
    targets::{DecisionDay, DecisionError, UserClass},
};

/// Returns the scores of `row`'s day with its targets. `fills` are the instance's, oldest first. The outer error
/// is of a policy that is missing.
pub fn decide(
    (strategy, class): (&Strategy, Option<&mut (dyn UserClass + '_)>),
    rules: &Rules,
    (row, bar, scores): (Row<'_>, Option<BarEnd>, &Scores),
    (instance, fills): (&InstanceSnapshot, &[Trade]),
) -> Result<Result<Scores, DecisionError>, BadInput> {
    let risk = rules.library.risk(&instance.policies.risk.id).at("the policies")?;
    let cost = rules.library.cost(&instance.policies.cost.id).at("the policies")?;
    let limits = RiskLimits { market: &rules.market, account: &rules.account, risk: &risk };
    let may_buy = |symbol| limits.check_name(symbol, scores.profiles.get(&symbol), row.day()).is_ok();
    let day = DecisionDay {
        row,
        bar,
        calendar: &rules.calendar,
        scores,
        instance,
        fills,
        market: &rules.market,
        risk: &risk,
        cost: &cost,
        may_buy: &may_buy,
    };
    Ok(strategy.decide(&day, class))
}
