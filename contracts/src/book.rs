use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Day, Money, Price, Shares, Symbol};

/// An instance's cash and shares, exact to the cent and the share.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Book {
    pub cash: Money,
    pub positions: BTreeMap<Symbol, Position>,
    /// Kept until a day opens with the stock not held, so that buying it back on the day of a sale changes nothing.
    pub entries: BTreeMap<Symbol, Entry>,
}

/// What stops and profit-taking measure from. Both follow ex-dates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Of the first fill, in CNY.
    pub price: Money,
    /// The holding when profit was first taken.
    pub base: Option<Shares>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub quantity: Shares,
    /// Excludes today's purchases, which settle overnight.
    pub sellable: Shares,
    /// What the shares still held cost, with fees.
    pub cost: Money,
    /// The latest close or fill.
    pub mark: Price,
    pub opened_on: Day,
    /// The latest ex-date that has been booked.
    pub distributed_on: Option<Day>,
}

impl Position {
    pub fn value(&self) -> Money {
        self.mark.value_of(self.quantity)
    }
}

impl Book {
    pub fn with_cash(cash: Money) -> Self {
        Self { cash, positions: BTreeMap::new(), entries: BTreeMap::new() }
    }

    pub fn stock_value(&self) -> Money {
        self.positions.values().map(Position::value).sum()
    }

    pub fn equity(&self) -> Money {
        self.cash + self.stock_value()
    }

    pub fn held(&self, symbol: Symbol) -> Shares {
        self.positions.get(&symbol).map_or(Shares::ZERO, |position| position.quantity)
    }

    pub fn sellable(&self, symbol: Symbol) -> Shares {
        self.positions.get(&symbol).map_or(Shares::ZERO, |position| position.sellable)
    }
}
