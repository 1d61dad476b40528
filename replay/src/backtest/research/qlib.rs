//! Qlib's exchange over a period.

use std::borrow::Cow;

use super::{
    account::{Account, QlibOrder},
    quotes::Quotes,
    trade_day::{QlibStrategy, TradeDay},
};
use crate::backtest::{
    benchmark::bars_with_benchmark,
    period::Period,
    results::{BarScores, Close, OrderRow, PositionRow, Replay},
};
use qlive_contracts::{
    BadInput, Calendar, Day, Locate, Score, Stamp,
    bundle::{QlibBacktest, Research, Rule},
};
use qlive_market::{History, Provider};
use qlive_policies::AsOfPolicy;
use qlive_strategies::{latest_scores, portfolio::Ranking};

/// The bars of a backtest.
pub(crate) struct Market {
    pub(crate) history: History,
    /// The bars that it trades, with the benchmark's return.
    bars: Vec<(Stamp, f64)>,
    /// Every row of the data.
    pub(crate) stamps: Vec<Stamp>,
    as_of: AsOfPolicy,
}

impl Market {
    pub(crate) fn load(
        (research, settings): (&Research, &QlibBacktest),
        provider: &Provider,
        period: &Period,
        as_of: &AsOfPolicy,
    ) -> Result<Self, BadInput> {
        let fields = ["factor", "change", "volume", &settings.buy_price_field, &settings.sell_price_field];
        let first = (*period.traded(research).start(), 1);
        Ok(Self {
            history: provider.load_for(research, (&settings.quoted, &[]), &fields, first)?.0,
            bars: bars_with_benchmark(research, provider, period, as_of)?,
            stamps: provider.stamps_for(research)?,
            as_of: as_of.clone(),
        })
    }

    pub(crate) fn backtest<'a>(&'a self, settings: &'a QlibBacktest) -> Result<Backtest<'a>, BadInput> {
        // Qlib sizes and screens a step's orders with that step's own bars.
        let quotes_of = |days: &[(Stamp, f64)]| {
            let rows = days.iter().map(|&(day, _)| self.history.at_close(day, &self.as_of).at("the data"));
            let rows = rows.collect::<Result<Vec<_>, BadInput>>()?;
            Ok((Quotes::new(&rows, self.signals_of(days[0].0, settings), settings), compounded(days)))
        };
        let by_step = self.bars.chunk_by(|(one, _), (next, _)| !settings.step.separates(one.day, next.day));
        let steps: Vec<(Quotes<'a>, f64)> = by_step.map(quotes_of).collect::<Result<_, BadInput>>()?;
        let by_day = self.bars.chunks(1).filter(|_| !settings.step.is_day());
        let days = by_day.map(quotes_of).collect::<Result<_, BadInput>>()?;
        let lacks_a_factor = steps.iter().any(|(quotes, _)| quotes.lacks_a_factor());
        let trade_unit = if lacks_a_factor { None } else { settings.trade_unit };
        Ok(Backtest { settings, steps, days, trade_unit })
    }

    /// The rows whose scores trade in the step that begins with `first`.
    fn signals_of(&self, first: Stamp, settings: &QlibBacktest) -> Vec<Stamp> {
        if settings.step.is_day() {
            return Vec::from_iter(self.stamps[..self.stamps.partition_point(|&it| it < first)].last().copied());
        }
        settings.step.signal_days(self.history.days(), first.day).iter().map(|&day| day.into()).collect()
    }
}

/// The benchmark's return over a step, in f32 as Qlib has it.
fn compounded(days: &[(Stamp, f64)]) -> f64 {
    match days {
        [(_, bench)] => *bench,
        _ => f64::from(days.iter().map(|&(_, bench)| bench as f32 + 1.0).product::<f32>() - 1.0),
    }
}

pub(crate) struct Backtest<'a> {
    settings: &'a QlibBacktest,
    /// Each step's quotes, with the benchmark's return. The period's ends may cut the first and the last step short.
    steps: Vec<(Quotes<'a>, f64)>,
    /// The same for each day, if a step is longer than that.
    days: Vec<(Quotes<'a>, f64)>,
    trade_unit: Option<u32>,
}

impl<'a> Backtest<'a> {
    /// The quotes of the step that begins with that row.
    pub(crate) fn quotes(&self, stamp: Stamp) -> Option<&Quotes<'a>> {
        Some(&self.steps[self.steps.binary_search_by_key(&stamp, |(quotes, _)| quotes.stamp()).ok()?].0)
    }

    fn days(&self) -> &[(Quotes<'a>, f64)] {
        if self.settings.step.is_day() { &self.steps } else { &self.days }
    }

    pub(crate) fn account(&self, cash: f64, positions: &[PositionRow<Stamp>]) -> Account<'a> {
        Account::new(cash, positions, self.trade_unit, self.settings)
    }

    /// Ranks equal scores as trading does. The replay that it returns has no scores.
    pub(crate) fn run(&self, rule: Rule, capital: f64, scores: &BarScores) -> Replay<Stamp> {
        self.run_ranked(rule, capital, |_, quotes, account| ranking(quotes, scores, account))
    }

    /// `rank` gives each morning's ranking.
    pub(crate) fn run_ranked(
        &self,
        rule: Rule,
        capital: f64,
        mut rank: impl FnMut(&QlibStrategy, &Quotes<'_>, &Account<'_>) -> Ranking,
    ) -> Replay<Stamp> {
        let mut replay = Replay::default();
        let mut qlib_strategy = QlibStrategy::new(rule);
        let mut account = self.account(capital, &[]);
        for (quotes, bench) in &self.steps {
            let ranking = &rank(&qlib_strategy, quotes, &account);
            replay.orders.extend(deal(&mut qlib_strategy, quotes, ranking, &mut account));
            let close = account.close(quotes, &mut replay.positions);
            replay.add_close(close, capital, *bench);
        }
        replay
    }

    /// The quotes of each of a day's bars, with the benchmark's return.
    pub(crate) fn steps_of(&self, day: Day) -> &[(Quotes<'a>, f64)] {
        let before = |day: Day| self.steps.partition_point(|(quotes, _)| quotes.last_day() < day);
        &self.steps[before(day)..before(day.plus(1))]
    }

    /// The same trades as [`Self::run`], in the shape that trading has: the account is valued every day, an order has
    /// the date on which it was dealt, and a step that the period cuts off is not dealt.
    pub(crate) fn run_by_day(
        &self,
        rule: Rule,
        capital: f64,
        scores: &BarScores,
        calendar: &Calendar,
    ) -> Replay<Stamp> {
        let mut replay = Replay::default();
        let mut qlib_strategy = QlibStrategy::new(rule);
        let mut account = self.account(capital, &[]);
        for (quotes, bench) in self.days() {
            let rank = |quotes: &Quotes<'_>, account: &Account<'_>| ranking(quotes, scores, account);
            let (orders, close) = self.trade_day(
                (quotes.stamp().day, calendar),
                &mut qlib_strategy,
                &mut account,
                rank,
                &mut replay.positions,
            );
            replay.orders.extend(orders);
            replay.add_close(close, capital, *bench);
        }
        replay
    }

    /// Deals the step if it ends on `day`, which must be in the period, and values the account at that day's close.
    pub(crate) fn trade_day(
        &self,
        (day, calendar): (Day, &Calendar),
        qlib_strategy: &mut QlibStrategy,
        account: &mut Account<'_>,
        rank: impl FnOnce(&Quotes<'_>, &Account<'_>) -> Ranking,
        positions: &mut Vec<PositionRow<Stamp>>,
    ) -> (Vec<OrderRow>, Close) {
        let (today, _) = &self.days()[self.days().partition_point(|(quotes, _)| quotes.stamp().day < day)];
        let (step, _) = &self.steps[self.steps.partition_point(|(quotes, _)| quotes.last_day() < day)];
        if step.last_day() != day || !self.settings.step.ends_on(day, calendar) {
            return (Vec::new(), account.value(today, positions));
        }
        let orders = deal(qlib_strategy, step, &rank(step, account), account);
        let dated = orders.into_iter().map(|order| OrderRow { date: day.into(), ..order }).collect();
        // A purchase that is suspended today has the close of an earlier day of the step.
        account.mark_to(step);
        (dated, account.close(today, positions))
    }
}

pub(crate) fn deal(
    qlib_strategy: &mut QlibStrategy,
    quotes: &Quotes<'_>,
    ranking: &Ranking,
    account: &mut Account<'_>,
) -> Vec<OrderRow> {
    let qlib_orders =
        qlib_strategy.qlib_orders(TradeDay { quotes, ranking, account }, |sells| cash_after(account, quotes, sells));
    qlib_orders.into_iter().map(|ask| account.execute(quotes, ask)).collect()
}

/// The scores that trade in the step of `quotes`.
pub(crate) fn signal_scores<'a>(quotes: &Quotes<'_>, scores: &'a BarScores) -> Cow<'a, [Score]> {
    match quotes.signals() {
        [day] => Cow::Borrowed(scores.get(day).map_or(&[], Vec::as_slice)),
        days => Cow::Owned(latest_scores(days.iter().filter_map(|day| scores.get(day)))),
    }
}

/// The ranking that trading makes, in which the lower symbol comes first among equals.
pub(crate) fn ranking(quotes: &Quotes<'_>, scores: &BarScores, account: &Account<'_>) -> Ranking {
    Ranking::new(&signal_scores(quotes, scores), account.days_held().into_keys(), |_| 0)
}

pub(crate) fn cash_after(account: &Account<'_>, quotes: &Quotes<'_>, sells: &[QlibOrder]) -> f64 {
    let mut account = account.clone();
    for &sell in sells {
        account.execute(quotes, sell);
    }
    account.cash()
}
