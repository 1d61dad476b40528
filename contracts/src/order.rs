use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    InstanceName, Money, PlanId, Price, Shares, Symbol, Timestamp, Trade, Traded, Venue,
    text_type::{serde_as_text, word_enum},
};

word_enum! {
    Side { Buy = "buy", Sell = "sell" }
}

impl Side {
    pub fn opposite(self) -> Self {
        match self {
            Self::Buy => Self::Sell,
            Self::Sell => Self::Buy,
        }
    }

    /// Whether an order of this side, limited to `limit`, may trade at `price`.
    pub fn accepts(self, limit: Price, price: Price) -> bool {
        match self {
            Self::Buy => price <= limit,
            Self::Sell => price >= limit,
        }
    }

    /// The less aggressive of two limits.
    pub fn tighter(self, one: Price, other: Price) -> Price {
        if self.accepts(one, other) { other } else { one }
    }
}

/// A client id such as `E3N42`: the daemon's epoch, then the home's order count. At most 22 letters and
/// digits, which fits a broker's remark field. The epoch keeps it unique after a crash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderId {
    pub epoch: u32,
    pub number: u32,
}

impl fmt::Display for OrderId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "E{}N{}", self.epoch, self.number)
    }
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

word_enum! {
    OrderState {
        /// Recorded, and not yet acknowledged by the venue.
        Sent = "sent",
        Working = "working",
        Cancelling = "cancelling",
        /// It may or may not be at the venue. It keeps its reservation and is never sent again.
        Unknown = "unknown",
        Filled = "filled",
        Cancelled = "cancelled",
        Rejected = "rejected",
        Expired = "expired",
    }
}

impl OrderState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Sent | Self::Working | Self::Cancelling | Self::Unknown)
    }
}

word_enum! {
    OrderEvent {
        Accepted = "accepted",
        Rejected = "rejected",
        PartlyFilled = "partly_filled",
        FullyFilled = "fully_filled",
        CancelRequested = "cancel_requested",
        Cancelled = "cancelled",
        Expired = "expired",
        ContactLost = "contact_lost",
    }
}

/// The market as an order was checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    pub middle: Price,
    /// The other side's best price.
    pub touch: Price,
    pub traded: Traded,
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
    /// False for a slice that leaves some of its line for later.
    pub completes_line: bool,
}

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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fill {
    pub order: OrderId,
    /// Counts the order's fills from 1, so that a repeat is recognised.
    pub number: u32,
    /// The exchange's time.
    pub at: Timestamp,
    pub quantity: Shares,
    pub price: Price,
    pub fees: Money,
    /// The broker's. Empty on paper.
    pub trade_id: String,
    /// In the latest snapshot, if there was one.
    pub traded: Option<Traded>,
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
    /// `None` to take the cost policy's. The journal always has them.
    pub fees: Option<Money>,
    /// The plan's line that it carries out, if any.
    pub line: Option<(PlanId, u32)>,
}
