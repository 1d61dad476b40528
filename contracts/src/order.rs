//! An order, from the moment that it passes risk to its last fill.
//!
//! A plan's line sends its shares as one or more child orders. A [`NewOrder`] holds the terms, which never change, and
//! is recorded before it leaves. An [`Order`] adds what has happened since: each [`OrderEvent`] moves its
//! [`OrderState`], and each [`Fill`] adds to its totals. An open buy reserves cash, so that no other order spends it.

use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{
    CumulativeTrading, InstanceName, Money, PlanId, Price, Shares, Side, Symbol, Timestamp, Trade, Venue,
    text_type::{serde_as_text, word_type},
};

/// A client id such as `E3N42`: the daemon's epoch, then the home's order count. At most 22 letters and
/// digits, which fits a broker's remark field. The epoch keeps it unique after a crash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("E{epoch}N{number}")]
pub struct OrderId {
    pub epoch: u32,
    pub number: u32,
}

impl FromStr for OrderId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = || {
            let (epoch, number) = text.strip_prefix('E')?.split_once('N')?;
            Some(Self { epoch: epoch.parse().ok()?, number: number.parse().ok()? })
        };
        let id = id().filter(|id| id.to_string() == text);
        id.ok_or_else(|| format!("{text:?} is not an order id such as E1N42"))
    }
}

serde_as_text!(OrderId);

/// Where an order stands. The first four states are open, and the others are finished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum OrderState {
    /// The order is recorded, and the venue has not yet acknowledged it.
    Sent,
    Working,
    Cancelling,
    /// The order may or may not be at the venue. It keeps its reservation and is never sent again.
    Unknown,
    Filled,
    Cancelled,
    Rejected,
    Expired,
}

word_type!(OrderState);

impl OrderState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Sent | Self::Working | Self::Cancelling | Self::Unknown)
    }
}

/// Something that can move an order from one state to another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum OrderEvent {
    Accepted,
    Rejected,
    PartlyFilled,
    FullyFilled,
    CancelRequested,
    Cancelled,
    Expired,
    ContactLost,
}

word_type!(OrderEvent);

/// The market as an order was checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    pub middle: Price,
    /// The other side's best price.
    pub touch: Price,
    pub traded: CumulativeTrading,
}

/// A limit order for one day.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewOrder {
    pub id: OrderId,
    pub instance: InstanceName,
    pub venue: Venue,
    pub plan: PlanId,
    pub line: u32,
    pub symbol: Symbol,
    pub side: Side,
    pub quantity: Shares,
    pub limit: Price,
    pub arrival: Arrival,
    /// The most that its fees can come to, held back with a buy's value.
    pub fee_reserve: Money,
    /// Whether what it buys can be sold today, as with some funds.
    pub same_day_resale: bool,
    /// This is false for a child order that leaves some of its line for later.
    pub completes_line: bool,
    /// For a paper order that was made afterwards and filled from the day's bar, the time at which it was due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed_at: Option<Timestamp>,
}

/// An order with all that has happened to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub terms: NewOrder,
    pub placed_at: Timestamp,
    pub state: OrderState,
    pub updated_at: Timestamp,
    /// The venue has said that it has it.
    pub is_acknowledged: bool,
    /// qlive has asked for it to be cancelled.
    pub is_withdrawn: bool,
    pub filled: Shares,
    pub filled_value: Money,
    pub fees: Money,
    pub fill_count: u32,
    /// Why it was rejected, cancelled or expired.
    pub reason: Option<String>,
}

impl Order {
    /// Shares that may still trade.
    pub fn open_quantity(&self) -> Shares {
        if self.state.is_open() { self.terms.quantity - self.filled } else { Shares::ZERO }
    }

    /// The shares that it has traded and may still trade.
    pub fn committed_quantity(&self) -> Shares {
        self.filled + self.open_quantity()
    }

    pub fn committed_value(&self) -> Money {
        self.filled_value + self.terms.limit.value_of(self.open_quantity())
    }

    /// Whether the broker, or somebody at its terminal, ended it against qlive's wish.
    pub fn was_refused(&self) -> bool {
        matches!(self.state, OrderState::Rejected | OrderState::Cancelled) && !self.is_withdrawn
    }

    /// Cash that an open buy keeps from other orders.
    pub fn reserved_cash(&self) -> Money {
        if self.terms.side == Side::Sell || !self.state.is_open() {
            return Money::ZERO;
        }
        self.terms.limit.value_of(self.open_quantity()) + (self.terms.fee_reserve - self.fees).max(Money::ZERO)
    }
}

/// One execution of part or all of an order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fill {
    pub order: OrderId,
    /// Counts the order's fills from 1, so that a repeat is recognised.
    pub number: u32,
    /// The time of the fill, by the exchange's clock.
    pub at: Timestamp,
    pub quantity: Shares,
    pub price: Price,
    pub fees: Money,
    /// The broker's id of the trade. It is empty on paper.
    pub trade_id: String,
    /// The instrument's totals in the latest snapshot, if there was one.
    pub traded: Option<CumulativeTrading>,
}

impl Fill {
    pub fn trade(&self, order: &NewOrder) -> Trade {
        let Self { at, quantity, price, .. } = *self;
        Trade { id: self.trade_id.clone(), at, symbol: order.symbol, side: order.side, quantity, price }
    }
}

/// A trade that a person made for an instance, and told qlive of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EnteredFill {
    pub trade: Trade,
    /// With `None`, the cost policy gives the fees. The journal always has them.
    pub fees: Option<Money>,
    /// The plan's line that it carries out, if any.
    pub line: Option<(PlanId, u32)>,
}
