//! The orders and equity layers. Alone, every day starts from the run's own account of the day before.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Price, Score, Side};
use qlive_policies::Tolerance;

use super::{Basis, Check, Evidence, Layer, check::Key};
use crate::{
    OrderRow, PositionRow, Replay,
    research::{Account, Backtest, Quotes},
};

fn asked(order: &OrderRow) -> (Key<'static>, f64) {
    ((order.date, Some(order.instrument), order.side.word()), order.amount)
}

pub(super) fn orders(replay: &Replay, evidence: &Evidence, tolerance: Tolerance) -> Check {
    let mut check = Check::new(Layer::Orders, Basis::EndToEnd, tolerance);
    if let Some(orders) = &evidence.orders {
        check.compare_all(orders.iter().map(asked), replay.orders.iter().map(asked));
    }
    check
}

pub(super) fn equity(replay: &Replay, evidence: &Evidence, tolerance: Tolerance) -> Check {
    let mut check = Check::new(Layer::Equity, Basis::EndToEnd, tolerance);
    if let Some(balances) = &evidence.balances {
        let research = balances.iter().map(|balance| ((balance.date, None, "account"), balance.account));
        check.compare_all(research, replay.report.iter().map(|row| ((row.date, None, "account"), row.account)));
    }
    check
}

/// One day of the research run.
struct ResearchDay<'a> {
    quotes: &'a Quotes<'a>,
    opening: Account<'a>,
    orders: Vec<&'a OrderRow>,
    account: f64,
}

/// Empty unless the run left its orders, positions and report.
fn research_days<'a>(backtest: &'a Backtest<'a>, evidence: &'a Evidence) -> Vec<ResearchDay<'a>> {
    let (Some(orders), Some(positions), Some(balances)) = (&evidence.orders, &evidence.positions, &evidence.balances)
    else {
        return Vec::new();
    };
    let mut orders = by_day(orders, |order| order.date);
    let positions = by_day(positions, |position| position.date);
    let mut days = Vec::new();
    let (mut cash, mut held): (f64, &[&PositionRow]) = (backtest.research.capital, &[]);
    for balance in balances {
        if let Some(quotes) = backtest.days.iter().find(|quotes| quotes.day() == balance.date) {
            let (opening, orders) = (backtest.account(cash, held), orders.remove(&balance.date).unwrap_or_default());
            days.push(ResearchDay { quotes, opening, orders, account: balance.account });
        }
        (cash, held) = (balance.cash, positions.get(&balance.date).map(Vec::as_slice).unwrap_or_default());
    }
    days
}

fn by_day<T>(rows: &[T], day_of: fn(&T) -> Day) -> BTreeMap<Day, Vec<&T>> {
    let mut days: BTreeMap<Day, Vec<&T>> = BTreeMap::new();
    rows.iter().for_each(|row| days.entry(day_of(row)).or_default().push(row));
    days
}

/// The rule on the run's own scores and holdings. Buys are sized from the cash that its own sells raised, so
/// that fees play no part here.
pub(super) fn orders_alone(backtest: &Backtest<'_>, evidence: &Evidence, tolerance: Tolerance) -> Check {
    let mut check = Check::new(Layer::Orders, Basis::Alone, tolerance);
    let Some(scores) = evidence.scores.as_ref().map(|scores| by_day(scores, |(day, ..)| *day)) else { return check };
    for ResearchDay { quotes, opening, orders, .. } in research_days(backtest, evidence) {
        let signal = quotes
            .signal_day()
            .and_then(|day| scores.get(&day))
            .into_iter()
            .flatten()
            .filter(|(.., value)| value.is_finite());
        let signal: Vec<Score> =
            signal.map(|&&(_, symbol, value)| Score { symbol, value, close: Price::ZERO, suspended: false }).collect();
        let trades = backtest.choose(quotes, &signal, &opening);
        let sold = orders.iter().filter(|order| order.side == Side::Sell);
        let budget = trades.budget(sold.fold(opening.cash(), |cash, order| cash + (order.value - order.cost)));
        let sells = trades
            .sells
            .iter()
            .map(|quote| ((quote.day, Some(quote.symbol), Side::Sell.word()), opening.amount_held(quote.symbol)));
        let buys = trades
            .buys
            .iter()
            .map(|quote| ((quote.day, Some(quote.symbol), Side::Buy.word()), opening.amount_for(quote, budget)));
        check.compare_all(orders.iter().copied().map(asked), sells.chain(buys));
    }
    check
}

/// The fills, fees and marks of the run's own orders.
pub(super) fn equity_alone(backtest: &Backtest<'_>, evidence: &Evidence, tolerance: Tolerance) -> Check {
    let mut check = Check::new(Layer::Equity, Basis::Alone, tolerance);
    for ResearchDay { quotes, opening: mut account, orders, account: expected } in research_days(backtest, evidence) {
        for order in orders {
            let booked = quotes.quote(order.instrument).and_then(|quote| match order.side {
                Side::Buy => Some(account.buy(&quote, order.amount)),
                Side::Sell => (account.amount_held(quote.symbol) > 0.0).then(|| account.sell_all(&quote)),
            });
            let parts = |row: &OrderRow| [row.price, row.deal_amount, row.cost];
            for (part, item) in ["price", "filled amount", "cost"].into_iter().enumerate() {
                check.compare(
                    (order.date, Some(order.instrument), item),
                    Some(parts(order)[part]),
                    booked.map(|row| parts(&row)[part]),
                );
            }
        }
        check.compare(
            (quotes.day(), None, "account"),
            Some(expected),
            Some(account.close(quotes, &mut Vec::new()).account),
        );
    }
    check
}
