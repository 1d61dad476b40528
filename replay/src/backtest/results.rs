//! A replay's results, in the shape of Qlib's own.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{Day, Score, Side, Stamp, Symbol, Targets};

use crate::ledger::LedgerFill;

/// The scores of each signal day.
pub type DayScores = BTreeMap<Day, Vec<Score>>;
/// The scores of each signal bar, which for a daily strategy is a day.
pub type BarScores = BTreeMap<Stamp, Vec<Score>>;

/// Under research rules amounts and prices are adjusted; under exchange rules they are shares and CNY.
///
/// A replay is made with a row for each [`Stamp`], and [`Replay::by_day`] keeps each day's close.
#[derive(Debug, Clone)]
pub struct Replay<Date = Day> {
    pub scores: BarScores,
    /// What a strategy that follows targets decided, by signal bar.
    pub targets: BTreeMap<Stamp, Targets>,
    /// Signal bars that gave no plan for lack of data, and why.
    pub idle: Vec<(Stamp, String)>,
    pub orders: Vec<OrderRow>,
    pub positions: Vec<PositionRow<Date>>,
    pub report: Vec<ReportRow<Date>>,
    /// There are fills only under exchange rules.
    pub fills: Option<Vec<LedgerFill>>,
}

impl<Date> Default for Replay<Date> {
    fn default() -> Self {
        Self {
            scores: BarScores::new(),
            targets: BTreeMap::new(),
            idle: Vec::new(),
            orders: Vec::new(),
            positions: Vec::new(),
            report: Vec::new(),
            fills: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OrderRow {
    pub date: Stamp,
    pub instrument: Symbol,
    pub side: Side,
    pub amount: f64,
    pub deal_amount: f64,
    pub factor: f64,
    pub price: f64,
    pub value: f64,
    pub cost: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PositionRow<Date = Day> {
    pub date: Date,
    pub instrument: Symbol,
    pub amount: f64,
    pub price: f64,
    pub weight: f64,
    pub count_day: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ReportRow<Date = Day> {
    pub date: Date,
    pub account: f64,
    /// The return is before costs, as in Qlib.
    pub gross_return: f64,
    pub total_turnover: f64,
    pub turnover: f64,
    pub total_cost: f64,
    pub cost: f64,
    pub value: f64,
    pub cash: f64,
    pub bench: f64,
}

/// An account at one bar's close.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Close<Date = Stamp> {
    pub(crate) date: Date,
    pub(crate) account: f64,
    pub(crate) value: f64,
    pub(crate) cash: f64,
    pub(crate) total_turnover: f64,
    pub(crate) total_cost: f64,
}

impl Replay {
    /// The last column of each file of a replay, which tells parity that no research run wrote it.
    pub const RESEARCH_RULES_MARK: &str = "qlive_research_rules";
    pub const EXCHANGE_RULES_MARK: &str = "qlive_exchange_rules";
}

impl Replay<Stamp> {
    /// The account and its holdings at each day's close, with the same orders. It has no scores and no targets.
    pub fn by_day(&self, capital: f64) -> Replay {
        let (orders, fills) = (self.orders.clone(), self.fills.clone());
        let mut daily = Replay { idle: self.idle.clone(), orders, fills, ..Replay::default() };
        for bars in self.report.chunk_by(|one, next| one.date.day == next.date.day) {
            let ReportRow { date: last, account, value, cash, total_turnover, total_cost, .. } = bars[bars.len() - 1];
            let bench = bars.iter().map(|bar| bar.bench).reduce(|so_far, next| (1.0 + so_far) * (1.0 + next) - 1.0);
            let close = Close { date: last.day, account, value, cash, total_turnover, total_cost };
            daily.add_close(close, capital, bench.unwrap_or_default());
            let held = &self.positions[self.positions.partition_point(|row| row.date < last)..];
            daily.positions.extend(held.iter().take_while(|row| row.date == last).map(|row| {
                let PositionRow { instrument, amount, price, weight, count_day, .. } = *row;
                PositionRow { date: last.day, instrument, amount, price, weight, count_day }
            }));
        }
        daily
    }

    /// The account at each day's close, over its opening value.
    pub fn curve(&self, capital: f64) -> Vec<(Day, f64)> {
        daily_curve(self.report.iter().map(|row| (row.date, row.account)), capital)
    }

    pub fn largest_weight(&self) -> f64 {
        self.targets.values().map(Targets::largest_weight).fold(0.0, f64::max)
    }

    /// How many of its orders `other` also gives, for the same bar, instrument and side, and how many there are.
    pub(crate) fn orders_repeated_by(&self, other: &Self) -> (usize, usize) {
        // An order that research rules turned away has no price, and runs differ in whether they list it.
        let keys = |replay: &Self| -> BTreeSet<(Stamp, Symbol, Side)> {
            let priced = replay.orders.iter().filter(|order| !order.price.is_nan());
            priced.map(|order| (order.date, order.instrument, order.side)).collect()
        };
        let own = keys(self);
        (own.intersection(&keys(other)).count(), own.len())
    }
}

/// Keeps each day's last account, over `capital`.
pub(crate) fn daily_curve(accounts: impl Iterator<Item = (Stamp, f64)>, capital: f64) -> Vec<(Day, f64)> {
    let days: BTreeMap<Day, f64> = accounts.map(|(stamp, account)| (stamp.day, account / capital)).collect();
    days.into_iter().collect()
}

impl<Date> Replay<Date> {
    pub(crate) fn add_close(&mut self, close: Close<Date>, capital: f64, bench: f64) {
        let Close { date, account, value, cash, total_turnover, total_cost } = close;
        let (before, turnover_before, cost_before) =
            self.report.last().map_or((capital, 0.0, 0.0), |row| (row.account, row.total_turnover, row.total_cost));
        let cost = total_cost - cost_before;
        self.report.push(ReportRow {
            date,
            account,
            gross_return: (account - before + cost) / before,
            total_turnover,
            turnover: (total_turnover - turnover_before) / before,
            total_cost,
            cost: cost / before,
            value,
            cash,
            bench,
        });
    }
}
