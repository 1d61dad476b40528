//! The strategy under research rules: as it is, later, costlier, and with each parameter moved.

use qlive_contracts::{
    BadInput, Stamp,
    bundle::{Backtest, EnhancedTopk, QlibBacktest, Rule, TargetWeights, TopkDropout},
};
use qlive_market::Provider;
use qlive_policies::AsOfPolicy;
use qlive_strategies::Strategy;
use rayon::prelude::*;

use crate::backtest::{
    BarScores, Outcome, Period, Replay,
    research::{Market, Segment},
};

pub(super) struct Variants {
    pub(super) base: Outcome,
    /// The orders behind `base`, for a Qlib run.
    pub(super) base_replay: Option<Replay<Stamp>>,
    pub(super) delayed: Outcome,
    pub(super) costlier: Outcome,
    /// Each outcome comes with a description of what was changed.
    pub(super) perturbed: Vec<(String, Outcome)>,
}

impl Variants {
    pub(super) fn run(
        strategy: &Strategy,
        scores: &BarScores,
        provider: &Provider,
        period: &Period,
        as_of: &AsOfPolicy,
        change: f64,
    ) -> Result<Self, BadInput> {
        let research = &strategy.manifest().research;
        let rule = strategy.manifest().rule;
        let settings = match &research.backtest {
            Backtest::Qlib(settings) => settings,
            Backtest::QuantEam(run) => {
                return Self::of_kernel(&Segment::load(strategy, run, provider, period, as_of)?, change);
            }
        };
        let market = Market::load((research, settings), provider, period, as_of)?;
        // The gates judge daily returns, and compare orders with those of trading.
        let calendar = (!settings.step.is_day()).then(|| provider.calendar()).transpose()?;
        let replay = |settings: &QlibBacktest, rule: Rule, scores: &BarScores| {
            let backtest = market.backtest(settings)?;
            Ok::<_, BadInput>(match &calendar {
                Some(calendar) => backtest.run_by_day(rule, research.capital, scores, calendar),
                None => backtest.run(rule, research.capital, scores),
            })
        };
        let run = |settings: &QlibBacktest, rule: Rule, scores: &BarScores| {
            replay(settings, rule, scores).map(|replay| Outcome::of_report(&replay, research.capital))
        };
        let next = |stamp: Stamp| market.stamps.get(market.stamps.partition_point(|&it| it <= stamp)).copied();
        let later = scores.iter().filter_map(|(&stamp, scores)| Some((next(stamp)?, scores.clone()))).collect();
        let [buy_cost, sell_cost, min_cost, impact_cost] =
            [settings.buy_cost, settings.sell_cost, settings.min_cost, settings.impact_cost].map(|cost| 2.0 * cost);
        let doubled = QlibBacktest { buy_cost, sell_cost, min_cost, impact_cost, ..settings.clone() };
        let perturbed =
            neighbours(rule, change).into_par_iter().map(|(name, rule)| Ok((name, run(settings, rule, scores)?)));
        let base = replay(settings, rule, scores)?;
        Ok(Self {
            base: Outcome::of_report(&base, research.capital),
            base_replay: Some(base),
            delayed: run(settings, rule, &later)?,
            costlier: run(&doubled, rule, scores)?,
            perturbed: perturbed.collect::<Result<_, BadInput>>()?,
        })
    }

    fn of_kernel(segment: &Segment<'_>, change: f64) -> Result<Self, BadInput> {
        let run = |dsl, cost_factor| segment.run(dsl, cost_factor).map(|replay| Outcome::of_kernel(&replay));
        let mut perturbed = Vec::new();
        for (name, value) in segment.dsl.parameters() {
            for moved in moved(value, change) {
                // A value that the kernel could not run is no neighbour.
                let replay = segment.dsl.with_parameter(name, moved).and_then(|dsl| segment.run(&dsl, 1.0).ok());
                perturbed.extend(replay.map(|replay| (described(name, value, moved), Outcome::of_kernel(&replay))));
            }
        }
        let delayed = segment.dsl.delayed_one_bar();
        Ok(Self {
            base: run(segment.dsl, 1.0)?,
            base_replay: None,
            delayed: run(&delayed, 1.0)?,
            costlier: run(segment.dsl, 2.0)?,
            perturbed,
        })
    }
}

/// A whole number stays whole, and moves by at least 1 unless that would make it zero.
pub(super) fn moved(value: f64, change: f64) -> impl Iterator<Item = f64> {
    let step = value.abs() * change;
    let step = if value.fract() == 0.0 && value != 0.0 { step.round().max(1.0) } else { step };
    [value - step, value + step].into_iter().filter(move |&moved| moved != 0.0 && moved != value)
}

pub(super) fn described(name: &str, value: f64, moved: f64) -> String {
    format!("{name} {} for {value}", (moved * 1e9).round() / 1e9)
}

fn neighbours(rule: Rule, change: f64) -> Vec<(String, Rule)> {
    let vary = |name: &str, value: f64, with: &dyn Fn(f64) -> Rule| {
        moved(value, change).map(|moved| (described(name, value, moved), with(moved))).collect::<Vec<_>>()
    };
    match rule {
        Rule::TopkDropout(rule) => vec![
            vary("topk", rule.topk.into(), &|topk| Rule::TopkDropout(TopkDropout { topk: topk as u32, ..rule })),
            vary("n_drop", rule.n_drop.into(), &|n| Rule::TopkDropout(TopkDropout { n_drop: n as u32, ..rule })),
        ],
        Rule::EnhancedTopk(rule) => vec![
            vary("topk", rule.topk.into(), &|topk| Rule::EnhancedTopk(EnhancedTopk { topk: topk as u32, ..rule })),
            vary("min_score", rule.min_score, &|min_score| Rule::EnhancedTopk(EnhancedTopk { min_score, ..rule })),
            vary("stop_loss", rule.stop_loss, &|stop_loss| Rule::EnhancedTopk(EnhancedTopk { stop_loss, ..rule })),
        ],
        Rule::TargetWeights(rule) => {
            vec![vary("topk", rule.topk.into(), &|topk| {
                Rule::TargetWeights(TargetWeights { topk: topk as u32, ..rule })
            })]
        }
        Rule::Signals | Rule::Targets(_) => Vec::new(),
    }
    .concat()
}
