//! The orders and equity layers. Alone, every day starts from the run's own account of the day before.
//!
//! A run that kept no orders is judged by its holdings at each close.

use qlive_contracts::{Side, Stamp, bundle::Rule};
use qlive_policies::{GatesPolicy, Tolerance};

use super::{
    check::{Basis, Check, Key, Layer},
    evidence::{QlibEvidence, by_stamp},
    ties::RunChoices,
};
use crate::backtest::{
    BarScores, OrderRow, PositionRow, Replay,
    research::{Account, Backtest, QlibOrder, QlibStrategy, Quotes, TradeDay, cash_after},
};

/// An order that the exchange turned away has no price, and runs differ in whether they list it.
fn asked<'a>(orders: impl IntoIterator<Item = &'a OrderRow>) -> impl Iterator<Item = (Key<'static>, f64)> {
    let priced = orders.into_iter().filter(|order| !order.price.is_nan());
    priced.map(|order| ((order.date, Some(order.instrument), order.side.word()), order.amount))
}

fn held<'a>(positions: impl IntoIterator<Item = &'a PositionRow<Stamp>>) -> impl Iterator<Item = (Key<'static>, f64)> {
    positions.into_iter().map(|position| ((position.date, Some(position.instrument), "holding"), position.amount))
}

pub(super) fn orders(replay: &Replay<Stamp>, evidence: &QlibEvidence, tolerance: Tolerance) -> Check {
    let mut check = Check::new(Layer::Orders, Basis::EndToEnd, tolerance);
    match (&evidence.orders, &evidence.positions) {
        (Some(orders), _) => check.compare_all(asked(orders), asked(&replay.orders)),
        (None, Some(positions)) => check.compare_all(held(positions), held(&replay.positions)),
        (None, None) => {}
    }
    check
}

pub(super) fn equity(replay: &Replay<Stamp>, evidence: &QlibEvidence, tolerance: Tolerance) -> Check {
    let mut check = Check::new(Layer::Equity, Basis::EndToEnd, tolerance);
    if let Some(balances) = &evidence.balances {
        let research = balances.iter().map(|balance| ((balance.date, None, "account"), balance.account));
        check.compare_all(research, replay.report.iter().map(|row| ((row.date, None, "account"), row.account)));
    }
    check
}

/// One day of the research run.
pub(super) struct ResearchDay<'a> {
    quotes: &'a Quotes<'a>,
    opening: Account<'a>,
    orders: Option<Vec<OrderRow>>,
    closing: Vec<PositionRow<Stamp>>,
    account: f64,
}

/// The run's days. There are none unless the run left its positions, and its cash in a report.
pub(super) fn research_days<'a>(
    backtest: &'a Backtest<'a>,
    evidence: &QlibEvidence,
    capital: f64,
) -> Vec<ResearchDay<'a>> {
    let balances = evidence.balances.as_ref().filter(|balances| !balances.iter().any(|day| day.cash.is_nan()));
    let (Some(positions), Some(balances)) = (&evidence.positions, balances) else { return Vec::new() };
    let mut orders = evidence.orders.as_ref().map(|orders| by_stamp(orders, |order| order.date));
    let mut positions = by_stamp(positions, |position| position.date);
    let mut days = Vec::new();
    let mut cash = capital;
    let mut held = Vec::<PositionRow<Stamp>>::new();
    for balance in balances {
        let mut closing = positions.remove(&balance.date).unwrap_or_default();
        for position in closing.iter_mut().filter(|position| position.count_day == 0) {
            let before = held.iter().find(|held| held.instrument == position.instrument);
            position.count_day = before.map_or(0, |held| held.count_day) + 1;
        }
        if let Some(quotes) = backtest.quotes(balance.date) {
            for position in held.iter_mut().filter(|position| position.price.is_nan()) {
                position.price = quotes.previous_close(position.instrument, true).unwrap_or(f64::NAN);
            }
            let orders = orders.as_mut().map(|orders| orders.remove(&balance.date).unwrap_or_default());
            let opening = backtest.account(cash, &held);
            days.push(ResearchDay { quotes, opening, orders, closing: closing.clone(), account: balance.account });
        }
        cash = balance.cash;
        held = closing;
    }
    days
}

/// The orders and the equity layer, each alone.
pub(super) fn alone(
    rule: Rule,
    days: &[ResearchDay<'_>],
    scores: Option<&BarScores>,
    choices: Option<&RunChoices>,
    gates: &GatesPolicy,
) -> [Check; 2] {
    let mut orders = Check::new(Layer::Orders, Basis::Alone, gates.orders);
    let mut equity = Check::new(Layer::Equity, Basis::Alone, gates.equity);
    let mut qlib_strategy = QlibStrategy::new(rule);
    for day in days {
        let qlib_orders =
            scores.zip(choices).map(|(scores, choices)| day.qlib_orders(&mut qlib_strategy, scores, choices));
        if let Some(theirs) = &day.orders {
            if let Some(qlib_orders) = qlib_orders {
                orders.compare_all(asked(theirs), asked(&day.execute(qlib_orders).orders));
            }
            day.book_again(theirs, &mut equity);
        } else if let Some(ours) = qlib_orders.map(|qlib_orders| day.execute(qlib_orders)) {
            let differing = orders.differing;
            orders.compare_all(held(&day.closing), held(&ours.positions));
            // Where the holdings agree, our orders stand for the run's.
            if orders.differing == differing {
                equity.compare((day.quotes.stamp(), None, "account"), Some(day.account), Some(ours.account));
            }
        }
    }
    [orders, equity]
}

struct Executed {
    orders: Vec<OrderRow>,
    positions: Vec<PositionRow<Stamp>>,
    account: f64,
}

impl ResearchDay<'_> {
    /// The rule on the run's own scores and holdings. Buys are sized from the cash that its own sells raised, so
    /// that fees play no part here.
    fn qlib_orders(
        &self,
        qlib_strategy: &mut QlibStrategy,
        scores: &BarScores,
        choices: &RunChoices,
    ) -> Vec<QlibOrder> {
        let Self { quotes, opening, .. } = self;
        let ranking = &choices.ranking(qlib_strategy, quotes, opening, scores);
        qlib_strategy.qlib_orders(TradeDay { quotes, ranking, account: opening }, |sells| match &self.orders {
            Some(orders) => {
                let sold = orders.iter().filter(|order| order.side == Side::Sell);
                sold.fold(opening.cash(), |cash, order| cash + (order.value - order.cost))
            }
            None => cash_after(opening, quotes, sells),
        })
    }

    fn execute(&self, qlib_orders: impl IntoIterator<Item = QlibOrder>) -> Executed {
        let mut account = self.opening.clone();
        let mut positions = Vec::new();
        let orders = qlib_orders.into_iter().map(|ask| account.execute(self.quotes, ask)).collect();
        Executed { orders, account: account.close(self.quotes, &mut positions).account, positions }
    }

    /// The fills, fees and marks of the run's own orders.
    fn book_again(&self, theirs: &[OrderRow], check: &mut Check) {
        let ours =
            self.execute(theirs.iter().map(|o| QlibOrder { symbol: o.instrument, side: o.side, amount: o.amount }));
        let parts = |row: &OrderRow| [("price", row.price), ("filled amount", row.deal_amount), ("cost", row.cost)];
        for (order, booked) in theirs.iter().zip(&ours.orders) {
            for ((item, theirs), (_, ours)) in parts(order).into_iter().zip(parts(booked)) {
                check.compare((order.date, Some(order.instrument), item), Some(theirs), Some(ours));
            }
        }
        check.compare((self.quotes.stamp(), None, "account"), Some(self.account), Some(ours.account));
    }
}
