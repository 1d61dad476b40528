//! Runs one replay for each step, and attributes the difference between neighbouring replays to that step.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{BadInput, Day, Locate, Money, cents};
use rayon::prelude::*;
use rust_decimal::Decimal;

use super::{
    exchange_steps,
    intraday::{IntradayReplays, Steps},
    ladder::{Dealt, Ladder, LadderDay, Step, StepLine},
    own_backtest,
    realised::RealisedExecution,
    run::{Key, Run, is_capital},
    shadow,
};
use crate::{
    analytics::context::{AttributionContext, Bars},
    backtest::{DayScores, Period, market::minute_folder, research},
    statistics::float,
};

impl AttributionContext<'_> {
    /// The trading days from the instance's first close to its last, as far as history reaches.
    fn days(&self) -> Vec<Day> {
        if self.strategies.is_empty() {
            return Vec::new();
        }
        let span = self.closes().first().zip(self.closes().last());
        let mut days = span
            .and_then(|(first, last)| self.provider.days_between(first.day, last.day).ok())
            .unwrap_or_default()
            .to_vec();
        if let Some(strategy) = self.intraday_strategy() {
            let covered = minute_folder(strategy, self.provider).ok().flatten().map(|minutes| minutes.days());
            days.retain(|day| covered.as_ref().is_some_and(|covered| covered.contains(day)));
        }
        days
    }

    /// `None` for a daily instance.
    fn intraday_replays(&self, days: &[Day]) -> Result<Option<IntradayReplays<'_>>, BadInput> {
        let Some(strategy) = self.intraday_strategy() else { return Ok(None) };
        let minutes = minute_folder(strategy, self.provider)?.expect("an intraday strategy has them");
        IntradayReplays::load(self, (strategy, minutes), days).map(Some)
    }

    fn capital_by_day(&self, days: &[Day]) -> Vec<Money> {
        let added = |at| {
            self.movements_before(days, at)
                .filter(|movement| is_capital(movement.kind))
                .map(|movement| movement.value())
                .sum::<Money>()
        };
        let sum = |capital: &mut Money, at| {
            *capital += added(at);
            Some(*capital)
        };
        (0..days.len()).scan(self.opening_capital(), sum).collect()
    }

    fn journalled_scores(&self) -> DayScores {
        self.instance_history.scores.iter().map(|(&day, scores)| (day, scores.ranked().to_vec())).collect()
    }

    /// What today's history gives, also for days on which the instance had no plan.
    fn fresh_scores(&self, days: &[Day]) -> Result<DayScores, BadInput> {
        let mut scores = DayScores::new();
        let mut version_periods = self.instance_history.version_periods();
        if let Some(version_period) = version_periods.last_mut() {
            version_period.last = Day::MAX;
        }
        for version_period in version_periods {
            let last_signal_day = version_period.last.min(days[days.len() - 1].plus(-1));
            let period =
                Period { days: days.to_vec(), first_signal_day: version_period.first, last_signal_day, cut_from: None };
            let strategy = &self.strategies[&version_period.bundle];
            if !strategy.has_model() {
                continue;
            }
            scores.extend(research::ranked_scores(
                strategy,
                self.provider,
                &period,
                (&self.rules.as_of, &self.rules.calendar),
            )?);
        }
        Ok(scores)
    }

    /// The instance's own scores, traded under the research run's rules with nothing in the way. For each day, a
    /// unit's value, which starts at 1.
    pub fn shadow(&self) -> Result<BTreeMap<Day, f64>, BadInput> {
        let days = self.days();
        let scores = self.journalled_scores();
        if days.is_empty() {
            return Ok(BTreeMap::new());
        }
        let run = match self.intraday_replays(&days)? {
            Some(replays) => replays.shadow()?,
            None => {
                let mut markets = shadow::Markets::load(self, &days, &[&scores])?;
                markets.restate(&scores);
                self.run_on_journalled(&days, &markets, &scores)?
            }
        };
        let opening = self.opening_capital();
        let mut before = float(opening);
        let mut capital = opening;
        let mut unit = 1.0;
        let mut values = BTreeMap::new();
        for ((&day, equity), now) in days.iter().zip(run.equity).zip(self.capital_by_day(&days)) {
            unit *= equity / (before + float(now - capital));
            before = equity;
            capital = now;
            values.insert(day, unit);
        }
        Ok(values)
    }

    fn has_followed_targets(&self) -> bool {
        self.strategies.values().any(|strategy| strategy.manifest().rule.follows_targets())
    }

    fn run_on_fresh(&self, days: &[Day], markets: &shadow::Markets<'_>, fresh: &DayScores) -> Result<Run, BadInput> {
        if !self.has_followed_targets() {
            return shadow::run(self, days, markets, fresh);
        }
        let realised = RealisedExecution::of(self, days, &markets.bars).at("the policies")?;
        own_backtest::run(self, days, &markets.bars, &realised)
    }

    fn run_on_journalled(
        &self,
        days: &[Day],
        markets: &shadow::Markets<'_>,
        scores: &DayScores,
    ) -> Result<Run, BadInput> {
        if !self.has_followed_targets() {
            return shadow::run(self, days, markets, scores);
        }
        let realised = RealisedExecution::of(self, days, &markets.bars).at("the policies")?;
        exchange_steps::run(self, days, &markets.bars, &realised, Step::ExchangeRules)
    }

    pub fn ladder(&self) -> Result<Ladder, BadInput> {
        let days = self.days();
        if days.is_empty() {
            return Ok(Ladder::default());
        }
        if let Some(replays) = self.intraday_replays(&days)? {
            let realised = RealisedExecution::of(self, &days, &self.bars([])?).at("the policies")?;
            let Steps { runs, t_plus_one } = replays.steps(&realised.trades(days[days.len() - 1]))?;
            let t_plus_one = t_plus_one.map(|amount| cents(Decimal::try_from(amount).unwrap_or_default()));
            return Ok(Ladder { t_plus_one, ..self.ladder_of(&days, runs, &realised) });
        }
        let fresh = self.fresh_scores(&days)?;
        let journalled = self.journalled_scores();
        let mut markets = shadow::Markets::load(self, &days, &[&fresh, &journalled])?;
        let mut runs = vec![self.run_on_fresh(&days, &markets, &fresh)?];
        let as_of = &self.rules.as_of;
        let end = self.rules.as_of.bar_available_at(days[days.len() - 1]);
        let history = markets.bars.history.as_ref().map(|history| history.as_of(end, as_of).content_hash());
        markets.restate(&journalled);
        runs.push(self.run_on_journalled(&days, &markets, &journalled)?);
        let bars: &Bars<'_> = &markets.bars;
        let realised = RealisedExecution::of(self, &days, bars).at("the policies")?;
        let steps = Step::ALL[Step::ExchangeRules as usize..Step::Residual as usize].par_iter();
        let replayed = steps.map(|&step| exchange_steps::run(self, &days, bars, &realised, step));
        runs.extend(replayed.collect::<Result<Vec<Run>, BadInput>>()?);
        Ok(Ladder { history, ..self.ladder_of(&days, runs, &realised) })
    }

    /// `runs` has research's, and then that of each step before the residual.
    fn ladder_of(&self, days: &[Day], mut runs: Vec<Run>, realised: &RealisedExecution) -> Ladder {
        let capital = self.capital_by_day(days);
        let closes = self.closes();
        let ladder_day = |(at, &date): (usize, &Day)| {
            let real = closes[closes.partition_point(|close| close.day <= date).max(1) - 1];
            let replayed = |run: &Run| Decimal::try_from(run.equity[at]).unwrap_or_default() - capital[at];
            let profit = |number: usize| cents(runs.get(number).map_or(real.equity - real.capital, replayed));
            LadderDay { date: Some(date), profits: std::array::from_fn(profit) }
        };
        let ladder_days = days.iter().enumerate().map(ladder_day).collect();
        runs.push(realised.trades(days[days.len() - 1]));
        let lines = Step::ALL.into_iter().zip(runs.windows(2)).flat_map(|(step, pair)| changes(step, pair, realised));
        Ladder { days: ladder_days, lines: lines.collect(), ..Ladder::default() }
    }
}

/// Leaves out what only follows from another book, such as a slightly different size.
fn changes(step: Step, pair: &[Run], realised: &RealisedExecution) -> Vec<StepLine> {
    let keys: BTreeSet<(Day, Key)> = pair.iter().flat_map(|run| run.trades.keys().copied()).collect();
    let line = |(date, key @ (symbol, side)): (Day, Key)| {
        let [before, after] = [0, 1].map(|at| pair[at].trades.get(&(date, key)).copied().unwrap_or_default());
        let is_dropped = after.shares == 0.0;
        let is_new = before.shares == 0.0;
        // Shares are rounded from adjusted units.
        let price = |dealt: Dealt| dealt.value / dealt.shares;
        let is_repriced = (price(before) / price(after) - 1.0).abs() > 1e-4 + 1.0 / before.shares.min(after.shares);
        let cause = match step {
            Step::LiveData if is_dropped => "today's history would have chosen it".to_owned(),
            Step::LiveData if is_new => "today's history would not have chosen it".to_owned(),
            Step::LiveData if is_repriced => "today's history has another price".to_owned(),
            Step::ExchangeRules if is_dropped => "only research rules trade it".to_owned(),
            Step::ExchangeRules if is_new => "research rules do not trade it".to_owned(),
            Step::Fees if !is_dropped && !is_new && (before.fees - after.fees).abs() >= 0.005 => "real fees".to_owned(),
            Step::Residual if before.shares != after.shares => "not explained".to_owned(),
            _ if before == after => return None,
            _ => realised.cause(step, date, key)?,
        };
        Some(StepLine { step, date, symbol, side, before, after, orders: realised.orders(date, key), cause })
    };
    keys.into_iter().filter_map(line).collect()
}
