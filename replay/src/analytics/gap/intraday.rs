//! The replays of an intraday instance. Those under exchange rules are the daemon's own engine on the minute history.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use qlive_contracts::{
    Admission, BadInput, BarEnd, Command, Day, Hash, Instance, InstanceSpec, Locate, Money, Score, ScoreOutcome,
    Scores, Side, Stage, Stamp, StrategyVersion, Symbol, Trade, Venue, Verdict, bundle::Backtest,
};
use qlive_market::MinuteFolder;
use qlive_policies::ids;
use qlive_strategies::{Strategy, portfolio::QlibStrategy, targets::TargetRule};

use super::{
    ladder::Dealt,
    run::{Run, is_capital},
};
use crate::{
    analytics::context::{AttributionContext, Bars},
    backtest::{
        BarScores, Period, Replay,
        answers::{ScoreProvider, deciding},
        exchange::trade_with,
        research::{self, Market, deal, ranking},
    },
    statistics::float,
};

const POLICIES: &str = "the policies";

pub(super) struct IntradayReplays<'a> {
    context: &'a AttributionContext<'a>,
    minutes: MinuteFolder,
    period: Period,
    /// The instance's present strategy, whose schedule every earlier one had too.
    strategy: &'a Strategy,
    /// What today's history gives, from the instance's first bar on.
    fresh: BarScores,
    /// What the instance had: nothing on a bar that it skipped, and its own scores of the names that the journal kept.
    seen: BarScores,
}

/// What the steps of the ladder come to.
pub(super) struct Steps {
    /// Research's, and then that of each step before the residual.
    pub(super) runs: Vec<Run>,
    pub(super) t_plus_one: Option<f64>,
}

impl<'a> IntradayReplays<'a> {
    pub(super) fn load(
        context: &'a AttributionContext<'a>,
        (strategy, minutes): (&'a Strategy, MinuteFolder),
        days: &[Day],
    ) -> Result<Self, BadInput> {
        let record = context.instance_history;
        let first_bar = record.first_bar.unwrap_or(BarEnd::close_of(days[0]));
        let last = days[days.len() - 1];
        let period =
            Period { days: days.to_vec(), first_signal_day: first_bar.day, last_signal_day: last, cut_from: None };
        let mut fresh = BarScores::new();
        let mut seen = BarScores::new();
        if !strategy.manifest().rule.follows_targets() {
            let versions = record.version_periods();
            for (number, version) in versions.iter().enumerate() {
                let last_signal_day = if number + 1 == versions.len() { last } else { version.last.min(last) };
                let scored = Period { first_signal_day: version.first, last_signal_day, ..period.clone() };
                let strategy = &context.strategies[&version.bundle];
                fresh
                    .extend(research::score(strategy, context.provider, &scored, &context.rules.as_of, &mut |_| ())?.0);
            }
            fresh.retain(|&stamp, _| stamp >= minutes.stamp_of(first_bar));
            for (&bar, decision) in &record.bar_decisions {
                let mut scores = fresh.get(&minutes.stamp_of(bar)).cloned().unwrap_or_default();
                for score in &mut scores {
                    *score = decision.scores.iter().find(|kept| kept.symbol == score.symbol).copied().unwrap_or(*score);
                }
                seen.insert(minutes.stamp_of(bar), scores);
            }
        }
        Ok(Self { context, minutes, period, strategy, fresh, seen })
    }

    fn follows_targets(&self) -> bool {
        self.strategy.manifest().rule.follows_targets()
    }

    /// The instance's own decisions, with nothing in the way.
    pub(super) fn shadow(&self) -> Result<Run, BadInput> {
        if self.follows_targets() {
            return Ok(self.run_of(&self.exchange(self.journalled(BTreeSet::new()), false)?));
        }
        self.research(&self.seen, false)
    }

    pub(super) fn steps(&self, real: &Run) -> Result<Steps, BadInput> {
        let plain = self.exchange(self.journalled(BTreeSet::new()), false)?;
        let with_fees = self.run_of(&plain);
        let mut t_plus_one = None;
        let mut runs = if self.follows_targets() {
            let is_built_in = self.strategy.target_rule().is_some_and(TargetRule::is_built_in);
            let backtest = is_built_in.then(|| self.exchange(self.decided_again(), false)).transpose()?;
            vec![self.run_of(backtest.as_ref().unwrap_or(&plain)), with_fees.clone(), with_fees.clone()]
        } else {
            let shadow = self.research(&self.seen, false)?;
            let settled = self.research(&self.seen, true)?;
            t_plus_one = settled.equity.last().zip(shadow.equity.last()).map(|(with, without)| with - without);
            vec![self.research(&self.fresh, false)?, shadow, self.with_research_fees(&plain)]
        };
        runs.push(with_fees);

        let mut limited = self.exchange(self.journalled(BTreeSet::new()), true)?;
        runs.push(self.run_of(&limited));
        let stopped = self.bars_stopped_by_people();
        if !stopped.is_empty() {
            limited = self.exchange(self.journalled(stopped), true)?;
        }
        let people = self.run_of(&limited);
        let simulated: Vec<&Trade> = limited.fills.iter().flatten().map(|fill| &fill.trade).collect();
        let bars = self.context.bars(simulated.iter().map(|trade| trade.symbol))?;
        let unfilled = people.plus(&self.period.days, self.unfilled(&people, real, &bars));
        let real_trades = self.context.fills().map(|fill| (&fill.trade, -1.0));
        let costs = real_trades.chain(simulated.into_iter().map(|trade| (trade, 1.0)));
        let slippage = costs.map(|(trade, sign)| (trade.at.day(), sign * self.cost_over_deal_price(trade, &bars)));
        let priced = Run { trades: real.trades.clone(), ..unfilled.plus(&self.period.days, slippage) };
        runs.extend([people, Run { trades: real.trades.clone(), ..unfilled }, priced]);
        Ok(Steps { runs, t_plus_one })
    }

    /// Qlib's rules, which follow changes of capital and of bundle at each day's start.
    fn research(&self, scores: &BarScores, is_t_plus_one: bool) -> Result<Run, BadInput> {
        let AttributionContext { provider, rules, instance_history, .. } = self.context;
        let research = &self.strategy.manifest().research;
        let Backtest::Qlib(settings) = &research.backtest else { unreachable!("only Qlib has intraday runs") };
        let market = Market::load((research, settings), provider, &self.period, &rules.as_of)?;
        let backtest = market.backtest(settings)?;
        let mut cash = float(self.context.opening_capital());
        let mut positions = Vec::new();
        let mut run = Run::default();
        for (at, &day) in self.period.days.iter().enumerate() {
            let mut rule = QlibStrategy::new(instance_history.spec_on(day).expect("it has decided").rule);
            let mut account = backtest.account(cash + float(self.capital_added(at)), &positions);
            if is_t_plus_one {
                account = account.under_t_plus_one();
            }
            let mut equity = account.cash() + account.stock_value();
            for (quotes, _) in backtest.steps_of(day) {
                for order in deal(&mut rule, quotes, &ranking(quotes, scores, &account), &mut account) {
                    let shares = (order.deal_amount * order.factor).round();
                    run.note(
                        day,
                        (order.instrument, order.side),
                        Dealt { shares, value: order.value, fees: order.cost },
                    );
                }
                positions.clear();
                equity = account.close(quotes, &mut positions).account;
            }
            cash = account.cash();
            run.equity.push(equity);
        }
        Ok(run)
    }

    /// Shares that were adopted count as their value in cash.
    fn capital_added(&self, at: usize) -> Money {
        let movements = self.context.movements_before(&self.period.days, at);
        movements.filter(|movement| is_capital(movement.kind)).map(|movement| movement.value()).sum()
    }

    fn exchange(&self, answer: ScoreProvider<'_>, is_under_own_risk: bool) -> Result<Replay<Stamp>, BadInput> {
        let AttributionContext { provider, rules, instance_history, .. } = self.context;
        let days = &self.period.days;
        let wide = rules.library.risk(ids::RESEARCH_RISK).at(POLICIES)?.reference().clone();
        let spec_on = |day: Day| {
            let mut spec: InstanceSpec = instance_history.spec_on(day).expect("it has decided").clone();
            (spec.venue, spec.first_signal_day) = (Venue::Paper, Some(self.period.first_signal_day));
            if !is_under_own_risk {
                spec.policies.risk = wide.clone();
            }
            spec
        };
        let mut commands_of = |day: Day, own: &Instance| {
            let InstanceSpec { name: instance, bundle, rule, deal, policies, .. } = spec_on(day);
            let edition = Box::new(StrategyVersion { bundle, rule, deal, admission: Some(Admission::Simulation) });
            let added = days.binary_search(&day).map_or(Money::ZERO, |at| self.capital_added(at));
            let to = own.capital() + added.max(-own.book.spendable_cash().max(Money::ZERO));
            vec![
                Command::ReplaceBundle { instance: instance.clone(), edition },
                Command::SetPolicies { instance: instance.clone(), policies },
                Command::MoveCapital { instance: instance.clone(), from: own.capital(), to },
                // What a demotion costs shows in the step of people, who then had to approve.
                Command::SetStage { instance, stage: Stage::Auto, admission: None, gates: None },
            ]
        };
        trade_with(
            self.strategy,
            (spec_on(days[0]), answer),
            provider,
            &self.period,
            rules,
            (&mut |_| (), &mut commands_of),
        )
    }

    /// Answers with what the instance had, except on the `stopped` bars.
    fn journalled(&self, stopped: BTreeSet<BarEnd>) -> ScoreProvider<'_> {
        Box::new(move |request, _| {
            let bar = request.bar.filter(|bar| !stopped.contains(bar));
            let decision = bar.and_then(|bar| self.context.instance_history.bar_decisions.get(&bar));
            let scores = |scores: Option<&Vec<Score>>| Scores::from_history(scores.cloned().unwrap_or_default());
            Ok(ScoreOutcome::Scores(match decision {
                Some(kept) if self.follows_targets() => {
                    Scores { targets: kept.targets.clone(), ..scores(Some(&kept.scores)) }
                }
                Some(kept) => scores(self.seen.get(&self.minutes.stamp_of(kept.bar))),
                None => scores(None),
            }))
        })
    }

    /// Decides each bar again, from today's history and the replay's own book.
    fn decided_again(&self) -> ScoreProvider<'_> {
        let AttributionContext { provider, rules, instance_history, strategies, .. } = self.context;
        let mut deciders: BTreeMap<Hash, ScoreProvider<'_>> = BTreeMap::new();
        Box::new(move |request, so_far| {
            if request.bar < instance_history.first_bar {
                return Ok(ScoreOutcome::Scores(Scores::from_history(Vec::new())));
            }
            let answer = match deciders.entry(request.bundle) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let bounds = instance_history.spec_on(request.day).expect("it has decided").policies.risk.clone();
                    unknown.insert(deciding((&strategies[&request.bundle], None), provider, rules, bounds)?)
                }
            };
            answer(request, so_far)
        })
    }

    /// The decisions of which a person rejected a line, or approved none in time.
    fn bars_stopped_by_people(&self) -> BTreeSet<BarEnd> {
        let uncleared = &self.context.instance_history.uncleared;
        let plans = self.context.plans().into_iter().filter(|open| {
            open.lines().any(|(line, progress)| {
                progress.verdict == Some(Verdict::Rejected) || uncleared.contains(&(open.plan.id.clone(), line.number))
            })
        });
        plans.filter_map(|open| open.plan.bar).collect()
    }

    fn run_of(&self, replay: &Replay<Stamp>) -> Run {
        let closes: BTreeMap<Day, f64> = replay.curve(1.0).into_iter().collect();
        let equity_on = |day: &Day| closes.range(..=day).next_back().map_or(0.0, |(_, &equity)| equity);
        let mut run = Run { equity: self.period.days.iter().map(equity_on).collect(), ..Run::default() };
        for fill in replay.fills.iter().flatten() {
            let Trade { at, symbol, side, quantity, .. } = fill.trade;
            let dealt = Dealt { shares: quantity.0 as f64, value: float(fill.trade.value()), fees: float(fill.fees) };
            run.note(at.day(), (symbol, side), dealt);
        }
        run
    }

    /// The same trades, had they paid the research run's costs.
    fn with_research_fees(&self, replay: &Replay<Stamp>) -> Run {
        let mut run = self.run_of(replay);
        let Backtest::Qlib(settings) = &self.strategy.manifest().research.backtest else { return run };
        let mut saved = Vec::new();
        for (&(day, (_, side)), dealt) in &mut run.trades {
            let rate = if side == Side::Buy { settings.buy_cost } else { settings.sell_cost };
            let fees = (dealt.value * rate).max(settings.min_cost);
            saved.push((day, dealt.fees - fees));
            dealt.fees = fees;
        }
        run.plus(&self.period.days, saved)
    }

    /// What a fill paid beyond the price at which research deals in its bar.
    fn cost_over_deal_price(&self, trade: &Trade, bars: &Bars<'_>) -> f64 {
        let meant = bars.deal_price_at(&self.strategy.manifest().research, trade.at, (trade.symbol, trade.side));
        let more_paid = meant.map_or(0.0, |price| float(trade.value() - price.value_of(trade.quantity)));
        if trade.side == Side::Buy { more_paid } else { -more_paid }
    }

    /// What the shares that a real order left unfilled would have earned by that day's close.
    fn unfilled(&self, replayed: &Run, real: &Run, bars: &Bars<'_>) -> Vec<(Day, f64)> {
        let left_unfilled: BTreeSet<_> = (self.context.ledger.orders())
            .filter(|order| {
                order.terms.instance == self.context.instance_history.name && order.filled < order.terms.quantity
            })
            .map(|order| (order.placed_at.day(), (order.terms.symbol, order.terms.side)))
            .collect();
        let effect = |key @ (day, (symbol, side)): (Day, (Symbol, Side))| {
            let meant = replayed.trades.get(&key)?;
            let lacking = (meant.shares - real.trades.get(&key).map_or(0.0, |dealt| dealt.shares)).max(0.0);
            let close = bars.bar(day, symbol)?.close.as_f64();
            let missed_gain = lacking * (close - meant.value / meant.shares);
            Some((day, if side == Side::Buy { -missed_gain } else { missed_gain }))
        };
        left_unfilled.into_iter().filter_map(effect).collect()
    }
}
