//! Trades the strategy on the daemon's own engine, and bounds how far that is from the research run.

use qlive_contracts::{BadInput, InstanceSpec, Money, Stamp};
use qlive_engine::Rules;
use qlive_market::Provider;
use qlive_policies::StressPolicy;
use qlive_strategies::Strategy;

use super::gate::{Gate, GateStatus};
use crate::{
    backtest::{BarScores, Outcome, Period, Replay, answers, exchange},
    statistics::float,
};

const ID: &str = "exchange_rules";

/// Replays `intended` on the data's own calendar. A DSL has no `scores`, and is scored as it goes.
pub(super) fn replay(
    (strategy, scores): (&Strategy, &BarScores),
    intended: &InstanceSpec,
    provider: &Provider,
    period: &Period,
    rules: &Rules,
    progress: &mut dyn FnMut(usize),
) -> Result<Replay<Stamp>, BadInput> {
    let rules = &Rules { calendar: provider.calendar()?, ..rules.clone() };
    let answer = match strategy.dsl() {
        Some(_) => answers::from_history(strategy, provider, rules)?,
        None => answers::from_scores(scores, &strategy.manifest().research, provider)?,
    };
    exchange::trade(strategy, (intended.clone(), answer), provider, period, rules, progress)
}

pub(super) fn not_replayed(capital: Money, cause: &BadInput) -> Gate {
    Gate::new(ID, GateStatus::Fail, format!("exchange rules with {capital} CNY cannot be replayed: {cause}"))
}

/// Trading that earns or invests far more than the run is no more the certified strategy than trading that does far
/// less, so both of the policy's limits hold in both directions. `run` has the orders under Qlib's rules.
pub(super) fn gate(
    (research, run): (&Outcome, Option<&Replay<Stamp>>),
    traded: &Replay<Stamp>,
    capital: Money,
    policy: &StressPolicy,
) -> Gate {
    let outcome = Outcome::of_report(traded, float(capital));
    let loss = research.loss_to(&outcome);
    let most = policy.max_return_drop.exchange_rules;
    let is_too_far =
        loss.exceeds(most, policy.min_t_statistic) || loss.reversed().exceeds(most, policy.min_t_statistic);
    let mut gate = Gate::of_loss(ID, &format!("exchange rules with {capital} CNY"), research, loss, is_too_far);

    let invested_ratio = outcome.invested / research.invested;
    let max_invested_ratio = 1.0 / policy.min_invested_ratio;
    if invested_ratio < policy.min_invested_ratio || invested_ratio > max_invested_ratio {
        gate.status = GateStatus::Fail;
    }
    gate.finding +=
        &format!("; {:.0}% is invested, against {:.0}%", outcome.invested * 100.0, research.invested * 100.0);
    gate.metrics.extend([
        ("runs", 1.0),
        ("capital", float(capital)),
        ("baseline_invested", research.invested),
        ("invested", outcome.invested),
        ("invested_ratio", invested_ratio),
        ("tracking_error", loss.tracking_error),
    ]);
    if let Some(run) = run {
        let (repeated, orders) = run.orders_repeated_by(traded);
        gate.finding += &format!("; {repeated} of {orders} orders are repeated");
        gate.metrics.extend([("orders", orders as f64), ("repeated_orders", repeated as f64)]);
    }
    gate.thresholds.extend([
        ("max_return_drop", most),
        ("max_return_rise", most),
        ("min_t_statistic", policy.min_t_statistic),
        ("min_invested_ratio", policy.min_invested_ratio),
        ("max_invested_ratio", max_invested_ratio),
    ]);
    gate
}

/// A strategy with no outside run has only its own backtest, which must at least come out the same every time.
pub(super) fn repeats_itself(first: &Replay<Stamp>, second: &Replay<Stamp>) -> Gate {
    let closes = |replay: &Replay<Stamp>| replay.report.iter().map(|day| (day.date, day.account)).collect::<Vec<_>>();
    let is_same = first.orders == second.orders && closes(first) == closes(second);
    let (status, outcome) = match first.orders.len() {
        _ if !is_same => (GateStatus::Fail, "other orders or another account".to_owned()),
        0 => (GateStatus::Unchecked, "no order to compare".to_owned()),
        orders => (GateStatus::Pass, format!("the same {orders} orders and the same account")),
    };
    Gate::new("repeats_itself", status, format!("scored and traded again, the backtest gives {outcome}"))
}
