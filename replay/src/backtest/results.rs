//! A replay's results, in the shape of Qlib's own.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{DatedTargets, Day, Score, Side, Symbol};

use crate::ledger::LedgerFill;

/// The scores of each signal day.
pub type DayScores = BTreeMap<Day, Vec<Score>>;

/// Under research rules amounts and prices are adjusted; under exchange rules they are shares and CNY.
#[derive(Debug, Clone, Default)]
pub struct Replay {
    pub scores: DayScores,
    /// What a strategy that follows targets decided, by signal day.
    pub targets: DatedTargets,
    /// Signal days that gave no plan for lack of data, and why.
    pub idle: Vec<(Day, String)>,
    pub orders: Vec<OrderRow>,
    pub positions: Vec<PositionRow>,
    pub report: Vec<ReportRow>,
    /// There are fills only under exchange rules.
    pub fills: Option<Vec<LedgerFill>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OrderRow {
    pub date: Day,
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
pub struct PositionRow {
    pub date: Day,
    pub instrument: Symbol,
    pub amount: f64,
    pub price: f64,
    pub weight: f64,
    pub count_day: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ReportRow {
    pub date: Day,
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

/// An account at one day's close.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Close {
    pub(crate) date: Day,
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

    /// How many of its orders `other` also gives, for the same day, instrument and side, and how many there are.
    pub(crate) fn orders_repeated_by(&self, other: &Self) -> (usize, usize) {
        // An order that research rules turned away has no price, and runs differ in whether they list it.
        let keys = |replay: &Self| -> BTreeSet<(Day, Symbol, Side)> {
            let priced = replay.orders.iter().filter(|order| !order.price.is_nan());
            priced.map(|order| (order.date, order.instrument, order.side)).collect()
        };
        let own = keys(self);
        (own.intersection(&keys(other)).count(), own.len())
    }

    pub(crate) fn add_close(&mut self, close: Close, capital: f64, bench: f64) {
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
