//! What a line's size comes to. Trading, a plan's estimates and the gap ladder all size their trades with this.

use qlive_contracts::{Money, Shares, Size, share_of};
use qlive_policies::Lot;
use rust_decimal::prelude::ToPrimitive;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    /// A sell of all that is held.
    Holding,
    /// A sell of this many shares.
    Shares(Shares),
    /// A buy for this much money.
    Value(Money),
}

impl Amount {
    /// `buying_cash` is what the plan's buys share. A conditional line counts as if its condition held.
    pub fn of(size: Size, buying_cash: Money) -> Self {
        match size {
            Size::Holding | Size::ByGain { .. } => Self::Holding,
            Size::Shares(shares) => Self::Shares(shares),
            Size::CashShare(share) => Self::Value(share_of(buying_cash, share)),
            Size::Value(value) | Size::BuyBack { value, .. } => Self::Value(value),
        }
    }

    /// What is left after `filled` shares have traded for `spent`.
    pub fn after(self, filled: Shares, spent: Money) -> Self {
        match self {
            Self::Holding => Self::Holding,
            Self::Shares(shares) => Self::Shares(shares - filled),
            Self::Value(value) => Self::Value(value - spent),
        }
    }

    /// The shares that it trades at `price`. A buy is of whole lots, and a sell of no more than `sellable`.
    pub fn shares(self, price: Money, lot: Lot, sellable: Shares) -> Shares {
        match self {
            Self::Holding => sellable,
            Self::Shares(shares) => shares.min(sellable),
            Self::Value(value) => {
                lot.round_down(Shares(whole_quotient(value.max(Money::ZERO), price).unwrap_or_default()))
            }
        }
    }
}

/// Integers divide far more quickly than decimals, which work out 28 digits.
fn whole_quotient(value: Money, price: Money) -> Option<i64> {
    let scaled = |number: Money, by: Money| number.mantissa().checked_mul(10_i128.pow(by.scale()));
    match scaled(value, price).zip(scaled(price, value)) {
        Some((value, price)) => value.checked_div(price)?.try_into().ok(),
        None => value.checked_div(price)?.to_i64(),
    }
}

impl From<Amount> for Size {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Holding => Self::Holding,
            Amount::Shares(shares) => Self::Shares(shares),
            Amount::Value(value) => Self::Value(value),
        }
    }
}
