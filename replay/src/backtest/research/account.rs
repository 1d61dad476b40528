//! Qlib's account, in f64 and adjusted units. The order of operations is kept, since it shows in the last bits.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Side, Stamp, Symbol, bundle::QlibBacktest};
pub(crate) use qlive_strategies::portfolio::QlibOrder;
use qlive_strategies::portfolio::QlibQuote;

use super::quotes::Quotes;
use crate::backtest::results::{Close, OrderRow, PositionRow};

/// A fill worth no more than this costs nothing and changes nothing.
const NEGLIGIBLE: f64 = 1e-5;

#[derive(Clone)]
pub(crate) struct Account<'a> {
    research: &'a QlibBacktest,
    trade_unit: Option<f64>,
    cash: f64,
    holdings: BTreeMap<Symbol, Holding>,
    total_turnover: f64,
    total_cost: f64,
    /// What was bought on the latest day that each name was, if such shares cannot be sold on that day.
    unsettled: Option<BTreeMap<Symbol, (Day, f64)>>,
}

#[derive(Clone)]
struct Holding {
    amount: f64,
    price: f64,
    days: u32,
}

impl<'a> Account<'a> {
    pub(crate) fn new(
        cash: f64,
        positions: &[PositionRow<Stamp>],
        trade_unit: Option<u32>,
        research: &'a QlibBacktest,
    ) -> Self {
        let trade_unit = trade_unit.map(f64::from);
        let holding = |row: &PositionRow<Stamp>| {
            (row.instrument, Holding { amount: row.amount, price: row.price, days: row.count_day })
        };
        Self {
            research,
            trade_unit,
            cash,
            holdings: positions.iter().map(holding).collect(),
            total_turnover: 0.0,
            total_cost: 0.0,
            unsettled: None,
        }
    }

    /// Qlib itself lets an intraday run sell what it bought on the same day.
    pub(crate) fn under_t_plus_one(self) -> Self {
        Self { unsettled: Some(BTreeMap::new()), ..self }
    }

    fn unsettled_on(&self, symbol: Symbol, day: Day) -> f64 {
        let bought = self.unsettled.as_ref().and_then(|unsettled| unsettled.get(&symbol));
        bought.filter(|(on, _)| *on == day).map_or(0.0, |&(_, amount)| amount)
    }

    pub(crate) fn cash(&self) -> f64 {
        self.cash
    }

    pub(crate) fn days_held(&self) -> BTreeMap<Symbol, u32> {
        self.holdings.iter().map(|(&symbol, holding)| (symbol, holding.days)).collect()
    }

    pub(crate) fn amount_held(&self, symbol: Symbol) -> f64 {
        self.holdings.get(&symbol).map_or(0.0, |holding| holding.amount)
    }

    /// The latest close of a holding.
    pub(crate) fn mark(&self, symbol: Symbol) -> Option<f64> {
        self.holdings.get(&symbol).map(|holding| holding.price)
    }

    pub(crate) fn stock_value(&self) -> f64 {
        self.holdings.values().fold(0.0, |sum, holding| sum + holding.amount * holding.price)
    }

    pub(crate) fn trade_unit(&self) -> Option<f64> {
        self.trade_unit
    }

    pub(crate) fn whole_lots(&self, amount: f64, factor: f64) -> f64 {
        let Some(unit) = self.trade_unit else { return amount };
        let shares = amount * factor + 0.1;
        // Python's floor division goes through the exact remainder, not the rounded quotient.
        ((shares - shares.rem_euclid(unit)) / unit).round() * unit / factor
    }

    fn cost_rate(&self, base: f64, value: f64, traded_value: f64) -> f64 {
        let share = if traded_value == 0.0 || traded_value.is_nan() { 1.0 } else { value / traded_value };
        base + self.research.impact_cost * (share * share)
    }

    /// An order that a limit or a suspension blocks has no price.
    pub(crate) fn execute(&mut self, quotes: &Quotes<'_>, QlibOrder { symbol, side, amount }: QlibOrder) -> OrderRow {
        let (date, price, factor) = (quotes.stamp(), f64::NAN, f64::NAN);
        let mut order =
            OrderRow { date, instrument: symbol, side, amount, deal_amount: 0.0, factor, price, value: 0.0, cost: 0.0 };
        let Some(quote) = quotes.tradable(symbol, Some(side)) else { return order };
        let (price, base_rate) = match side {
            Side::Sell => (quote.sell_price, self.research.sell_cost),
            Side::Buy => (quote.buy_price, self.research.buy_cost),
        };
        let rate = self.cost_rate(base_rate, amount * price, quote.volume * price);
        let deal_amount = match side {
            Side::Sell => {
                self.sellable(&quote, (amount, self.amount_held(symbol) - self.unsettled_on(symbol, date.day)), rate)
            }
            Side::Buy => self.affordable(&quote, amount, rate),
        };
        order = OrderRow { deal_amount, factor: quote.factor, price, value: deal_amount * price, ..order };
        if order.value > NEGLIGIBLE {
            order.cost = (order.value * rate).max(self.research.min_cost);
            self.book(&order);
        }
        order
    }

    fn sellable(&self, quote: &QlibQuote, (amount, held): (f64, f64), rate: f64) -> f64 {
        let amount = if is_close(amount, held) { amount } else { self.whole_lots(amount.min(held), quote.factor) };
        let value = amount * quote.sell_price;
        if self.cash + value >= (value * rate).max(self.research.min_cost) { amount } else { 0.0 }
    }

    fn affordable(&self, quote: &QlibQuote, amount: f64, rate: f64) -> f64 {
        let (price, cash, min_cost) = (quote.buy_price, self.cash, self.research.min_cost);
        let cost = (amount * price * rate).max(min_cost);
        let affordable = if cash < cost {
            0.0
        } else if cash >= amount * price + cost {
            amount
        } else if cash >= min_cost / rate + min_cost {
            amount.min(cash / (1.0 + rate) / price)
        } else {
            amount.min((cash - min_cost) / price)
        };
        self.whole_lots(affordable, quote.factor)
    }

    fn book(&mut self, &OrderRow { date, instrument, side, price, value, cost, .. }: &OrderRow) {
        let earlier = self.unsettled_on(instrument, date.day);
        if let Some(unsettled) = self.unsettled.as_mut().filter(|_| side == Side::Buy) {
            unsettled.insert(instrument, (date.day, earlier + value / price));
        }
        self.total_turnover += value;
        self.total_cost += cost;
        let holding = self.holdings.entry(instrument).or_insert(Holding { amount: 0.0, price, days: 0 });
        if side == Side::Buy {
            holding.amount += value / price;
            self.cash -= value + cost;
            return;
        }
        if is_close(holding.amount, value / price) {
            self.holdings.remove(&instrument);
        } else {
            holding.amount -= value / price;
        }
        self.cash += value - cost;
    }

    /// Ends a step: each holding is one step older, and is valued.
    pub(crate) fn close(&mut self, quotes: &Quotes<'_>, positions: &mut Vec<PositionRow<Stamp>>) -> Close {
        for holding in self.holdings.values_mut() {
            holding.days += 1;
        }
        self.value(quotes, positions)
    }

    /// A suspended holding keeps its last price.
    pub(crate) fn mark_to(&mut self, quotes: &Quotes<'_>) {
        for (&symbol, holding) in &mut self.holdings {
            holding.price = quotes.close(symbol).unwrap_or(holding.price);
        }
    }

    /// Marks the holdings, and adds them to `positions`.
    pub(crate) fn value(&mut self, quotes: &Quotes<'_>, positions: &mut Vec<PositionRow<Stamp>>) -> Close {
        self.mark_to(quotes);
        let value = self.stock_value();
        let (date, account) = (quotes.stamp(), value + self.cash);
        positions.extend(self.holdings.iter().map(|(&instrument, &Holding { amount, price, days })| PositionRow {
            date,
            instrument,
            amount,
            price,
            weight: amount * price / account,
            count_day: days,
        }));
        Close {
            date,
            account,
            value,
            cash: self.cash,
            total_turnover: self.total_turnover,
            total_cost: self.total_cost,
        }
    }
}

/// NumPy's `isclose`.
fn is_close(one: f64, other: f64) -> bool {
    (one - other).abs() <= 1e-8 + 1e-5 * other.abs()
}
