//! The gap ladder: replays that each add one piece of reality, from the research run's rules to the real book.

mod dealing;
mod reality;
mod rung;
mod shadow;

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{BadInput, Day, Hash, Locate, Money, MovementKind, Side, Symbol, cents};
use rust_decimal::Decimal;

use self::reality::Reality;
use crate::{DayScores, Inquiry, Period, exchange::float, inquiry::Bars, research};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    LiveData,
    ExchangeRules,
    Fees,
    Risk,
    People,
    Unfilled,
    Slippage,
    Residual,
}

impl Step {
    pub const ALL: [Self; 8] = [
        Self::LiveData,
        Self::ExchangeRules,
        Self::Fees,
        Self::Risk,
        Self::People,
        Self::Unfilled,
        Self::Slippage,
        Self::Residual,
    ];

    pub fn word(self) -> &'static str {
        ["live_data", "exchange_rules", "fees", "risk", "people", "unfilled", "slippage", "residual"][self as usize]
    }
}

#[derive(Debug, Clone, Default)]
pub struct Ladder {
    pub days: Vec<LadderDay>,
    pub lines: Vec<StepLine>,
    /// Of the bars that it read.
    pub history: Option<Hash>,
}

/// Profit since the start, in whole cents: research's, and then that with each step added. The last is the real one.
#[derive(Debug, Clone, Copy, Default)]
pub struct LadderDay {
    pub date: Option<Day>,
    pub profits: [Money; Step::ALL.len() + 1],
}

impl LadderDay {
    pub fn research(&self) -> Money {
        self.profits[0]
    }

    pub fn actual(&self) -> Money {
        self.profits[Step::ALL.len()]
    }

    pub fn step(&self, step: Step) -> Money {
        self.profits[step as usize + 1] - self.profits[step as usize]
    }
}

impl Ladder {
    pub fn total(&self) -> LadderDay {
        self.days.last().copied().unwrap_or_default()
    }

    /// Whether the residual is too large to be rounding: over a tenth of all the steps' sizes, and over 100 CNY.
    pub fn is_unexplained(&self) -> bool {
        let size = |step: Step| self.total().step(step).abs();
        size(Step::Residual) > (Step::ALL.map(size).iter().sum::<Money>() / Money::TEN).max(Money::ONE_HUNDRED)
    }

    /// What each day added.
    pub fn daily(&self) -> impl Iterator<Item = LadderDay> {
        let before = [LadderDay::default()].into_iter().chain(self.days.iter().copied());
        self.days.iter().zip(before).map(|(day, before)| LadderDay {
            date: day.date,
            profits: std::array::from_fn(|at| day.profits[at] - before.profits[at]),
        })
    }
}

/// A trade that a step changed, without the step and with it.
#[derive(Debug, Clone)]
pub struct StepLine {
    pub step: Step,
    pub date: Day,
    pub symbol: Symbol,
    pub side: Side,
    pub before: Dealt,
    pub after: Dealt,
    /// The real orders of that day, instrument and side.
    pub orders: Vec<String>,
    pub cause: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Dealt {
    pub shares: f64,
    pub value: f64,
    pub fees: f64,
}

type Key = (Symbol, Side);

/// One replay.
#[derive(Default)]
struct Run {
    /// At each day's close.
    equity: Vec<f64>,
    trades: BTreeMap<(Day, Key), Dealt>,
}

impl Run {
    fn note(&mut self, day: Day, key: Key, Dealt { shares, value, fees }: Dealt) {
        if shares > 0.0 {
            let sum = self.trades.entry((day, key)).or_default();
            *sum = Dealt { shares: sum.shares + shares, value: sum.value + value, fees: sum.fees + fees };
        }
    }
}

impl Inquiry<'_> {
    /// From its first close to its last, as far as history reaches.
    fn days(&self) -> Vec<Day> {
        let span = self.closes().first().zip(self.closes().last()).filter(|_| !self.strategies.is_empty());
        let days = span.and_then(|(first, last)| self.provider.days_between(first.day, last.day).ok());
        days.unwrap_or_default().to_vec()
    }

    /// The movements that a replay makes before it trades on `days[at]`.
    fn movements_before<'a>(
        &'a self,
        days: &'a [Day],
        at: usize,
    ) -> impl Iterator<Item = &'a qlive_contracts::Movement> {
        let is_due = move |day: Day| day <= days[at] && (at == 0 || day > days[at - 1]);
        self.career.movements.iter().filter(move |(day, _)| is_due(*day)).map(|(_, movement)| movement)
    }

    fn opening_capital(&self) -> Money {
        self.ledger.state.instances[&self.career.name].spec.capital
    }

    fn capital_by_day(&self, days: &[Day]) -> Vec<Money> {
        let added =
            |at| self.movements_before(days, at).filter(|it| is_capital(it.kind)).map(|it| it.value()).sum::<Money>();
        let sum = |capital: &mut Money, at| {
            *capital += added(at);
            Some(*capital)
        };
        (0..days.len()).scan(self.opening_capital(), sum).collect()
    }

    fn journalled_scores(&self) -> DayScores {
        self.career.scores.iter().map(|(&day, scores)| (day, scores.scores.clone())).collect()
    }

    /// What today's history gives, also for days on which the instance had no plan.
    fn fresh_scores(&self, days: &[Day]) -> Result<DayScores, BadInput> {
        let (mut scores, mut stints) = (DayScores::new(), self.career.stints());
        stints.last_mut().into_iter().for_each(|stint| stint.last = Day::MAX);
        for stint in stints {
            let last_signal_day = stint.last.min(days[days.len() - 1].plus(-1));
            let period = Period { days: days.to_vec(), first_signal_day: stint.first, last_signal_day, cut_from: None };
            let strategy = &self.strategies[&stint.bundle];
            scores.extend(research::score(strategy, self.provider, &period, &self.rules.as_of, &mut |_| ())?.0);
        }
        Ok(scores)
    }

    /// The instance's own scores, traded under the research run's rules with nothing in the way. For each day, a
    /// unit's value, which starts at 1.
    pub fn shadow(&self) -> Result<BTreeMap<Day, f64>, BadInput> {
        let (days, scores) = (self.days(), self.journalled_scores());
        if days.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut markets = shadow::Markets::load(self, &days, &[&scores])?;
        markets.restate(&scores);
        let (run, opening) = (shadow::run(self, &days, &markets, &scores)?, self.opening_capital());
        let (mut before, mut capital, mut unit, mut values) = (float(opening), opening, 1.0, BTreeMap::new());
        for ((&day, equity), now) in days.iter().zip(run.equity).zip(self.capital_by_day(&days)) {
            unit *= equity / (before + float(now - capital));
            (before, capital) = (equity, now);
            values.insert(day, unit);
        }
        Ok(values)
    }

    pub fn ladder(&self) -> Result<Ladder, BadInput> {
        let days = self.days();
        if days.is_empty() {
            return Ok(Ladder::default());
        }
        let (fresh, journalled) = (self.fresh_scores(&days)?, self.journalled_scores());
        let mut markets = shadow::Markets::load(self, &days, &[&fresh, &journalled])?;
        let mut runs = vec![shadow::run(self, &days, &markets, &fresh)?];
        let (as_of, end) = (&self.rules.as_of, self.rules.as_of.bar_available_at(days[days.len() - 1]));
        let history = markets.bars.history.as_ref().map(|history| history.as_of(end, as_of).content_hash());
        markets.restate(&journalled);
        runs.push(shadow::run(self, &days, &markets, &journalled)?);
        let bars: &Bars<'_> = &markets.bars;
        let reality = Reality::of(self, &days, bars).at("the policies")?;
        for step in &Step::ALL[Step::ExchangeRules as usize..Step::Residual as usize] {
            runs.push(rung::run(self, &days, bars, &reality, *step).at("the policies")?);
        }
        let (capital, closes) = (self.capital_by_day(&days), self.closes());
        let ladder_day = |(at, &date): (usize, &Day)| {
            let real = closes[closes.partition_point(|close| close.day <= date).max(1) - 1];
            let replayed = |run: &Run| Decimal::try_from(run.equity[at]).unwrap_or_default() - capital[at];
            let profit = |rung: usize| cents(runs.get(rung).map_or(real.equity - real.capital, replayed));
            LadderDay { date: Some(date), profits: std::array::from_fn(profit) }
        };
        let ladder_days = days.iter().enumerate().map(ladder_day).collect();
        runs.push(reality.trades(days[days.len() - 1]));
        let lines = Step::ALL.into_iter().zip(runs.windows(2)).flat_map(|(step, pair)| changes(step, pair, &reality));
        Ok(Ladder { days: ladder_days, lines: lines.collect(), history })
    }
}

fn is_capital(kind: MovementKind) -> bool {
    matches!(kind, MovementKind::Transfer | MovementKind::Adoption)
}

/// Leaves out what only follows from another book, such as a slightly different size.
fn changes(step: Step, pair: &[Run], reality: &Reality) -> Vec<StepLine> {
    let keys: BTreeSet<(Day, Key)> = pair.iter().flat_map(|run| run.trades.keys().copied()).collect();
    let line = |(date, key @ (symbol, side)): (Day, Key)| {
        let [before, after] = [0, 1].map(|at| pair[at].trades.get(&(date, key)).copied().unwrap_or_default());
        let (is_dropped, is_new) = (after.shares == 0.0, before.shares == 0.0);
        // Shares are rounded from adjusted units.
        let price = |it: Dealt| it.value / it.shares;
        let is_repriced = (price(before) / price(after) - 1.0).abs() > 1e-4 + 1.0 / before.shares.min(after.shares);
        let cause = match step {
            Step::LiveData if is_dropped => "today's history would have chosen it".to_owned(),
            Step::LiveData if is_new => "today's history would not have chosen it".to_owned(),
            Step::LiveData if is_repriced => "today's history has another price".to_owned(),
            Step::ExchangeRules if is_dropped => "only research rules trade it".to_owned(),
            Step::ExchangeRules if is_new => "research rules do not trade it".to_owned(),
            Step::Fees if !is_dropped && !is_new && (before.fees - after.fees).abs() >= 0.005 => "real fees".to_owned(),
            Step::Residual if before.shares != after.shares => "not explained".to_owned(),
            _ => reality.cause(step, date, key).filter(|_| before != after)?,
        };
        Some(StepLine { step, date, symbol, side, before, after, orders: reality.orders(date, key), cause })
    };
    keys.into_iter().filter_map(line).collect()
}
