//! Qlib's account, in f64 and adjusted units. The order of operations is kept, since it shows in the last bits.

use std::collections::BTreeMap;

use qlive_contracts::{Side, Symbol, bundle::Research};

use super::quotes::{Quote, Quotes};
use crate::{OrderRow, PositionRow, tables::Close};

/// A fill worth no more than this costs nothing and changes nothing.
const NEGLIGIBLE: f64 = 1e-5;

pub(crate) struct Account<'a> {
    research: &'a Research,
    trade_unit: Option<f64>,
    cash: f64,
    holdings: BTreeMap<Symbol, Holding>,
    total_turnover: f64,
    total_cost: f64,
}

struct Holding {
    amount: f64,
    price: f64,
    days: u32,
}

impl<'a> Account<'a> {
    pub(crate) fn new(cash: f64, positions: &[&PositionRow], trade_unit: Option<u32>, research: &'a Research) -> Self {
        let trade_unit = trade_unit.map(f64::from);
        let holding = |row: &&PositionRow| {
            (row.instrument, Holding { amount: row.amount, price: row.price, days: row.count_day })
        };
        Self {
            research,
            trade_unit,
            cash,
            holdings: positions.iter().map(holding).collect(),
            total_turnover: 0.0,
            total_cost: 0.0,
        }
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

    pub(crate) fn amount_for(&self, quote: &Quote, budget: f64) -> f64 {
        self.whole_lots(budget / quote.buy_price, quote.factor)
    }

    fn whole_lots(&self, amount: f64, factor: f64) -> f64 {
        let Some(unit) = self.trade_unit else { return amount };
        let shares = amount * factor + 0.1;
        // Python's floor division goes through the exact remainder, not the rounded quotient.
        ((shares - shares.rem_euclid(unit)) / unit).round() * unit / factor
    }

    fn cost_rate(&self, base: f64, value: f64, traded_value: f64) -> f64 {
        let share = if traded_value == 0.0 || traded_value.is_nan() { 1.0 } else { value / traded_value };
        base + self.research.impact_cost * (share * share)
    }

    pub(crate) fn sell_all(&mut self, quote: &Quote) -> OrderRow {
        let (amount, price) = (self.amount_held(quote.symbol), quote.sell_price);
        let value = amount * price;
        let rate = self.cost_rate(self.research.sell_cost, value, quote.volume * price);
        let can_pay = self.cash + value >= (value * rate).max(self.research.min_cost);
        let order = self.deal(quote, Side::Sell, (amount, if can_pay { amount } else { 0.0 }), price, rate);
        if order.value > NEGLIGIBLE {
            self.holdings.remove(&quote.symbol);
            self.cash += order.value - order.cost;
        }
        order
    }

    pub(crate) fn buy(&mut self, quote: &Quote, amount: f64) -> OrderRow {
        let (price, cash, min_cost) = (quote.buy_price, self.cash, self.research.min_cost);
        let rate = self.cost_rate(self.research.buy_cost, amount * price, quote.volume * price);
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
        let order = self.deal(quote, Side::Buy, (amount, self.whole_lots(affordable, quote.factor)), price, rate);
        if order.value > NEGLIGIBLE {
            self.holdings.insert(quote.symbol, Holding { amount: order.value / price, price, days: 0 });
            self.cash -= order.value + order.cost;
        }
        order
    }

    fn deal(
        &mut self,
        quote: &Quote,
        side: Side,
        (amount, deal_amount): (f64, f64),
        price: f64,
        rate: f64,
    ) -> OrderRow {
        let (value, mut cost) = (deal_amount * price, 0.0);
        if value > NEGLIGIBLE {
            cost = (value * rate).max(self.research.min_cost);
            self.total_turnover += value;
            self.total_cost += cost;
        }
        OrderRow {
            date: quote.day,
            instrument: quote.symbol,
            side,
            amount,
            deal_amount,
            factor: quote.factor,
            price,
            value,
            cost,
        }
    }

    /// Marks the holdings, a suspended one at its last price, and adds them to `positions`.
    pub(crate) fn close(&mut self, quotes: &Quotes<'_>, positions: &mut Vec<PositionRow>) -> Close {
        for (&symbol, holding) in &mut self.holdings {
            holding.price = quotes.close(symbol).unwrap_or(holding.price);
            holding.days += 1;
        }
        let value = self.holdings.values().fold(0.0, |sum, holding| sum + holding.amount * holding.price);
        let (date, account) = (quotes.day(), value + self.cash);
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
