use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::text_type::word_enum;

word_enum! {
    /// Why an order was not sent, or not accepted. The words are stable.
    RefusalCode {
        Halted = "halted",
        NotApproved = "not_approved",
        OutsideApproval = "outside_approval",
        MarketClosed = "market_closed",
        NotTradable = "not_tradable",
        NoInstrumentDetails = "no_instrument_details",
        Suspended = "suspended",
        StaleQuote = "stale_quote",
        Tick = "tick",
        PriceLimit = "price_limit",
        PriceCage = "price_cage",
        Lot = "lot",
        OrderSize = "order_size",
        OrderValue = "order_value",
        Cash = "cash",
        SellableShares = "sellable_shares",
        PositionWeight = "position_weight",
        BelowOneLot = "below_one_lot",
        OrderCount = "order_count",
        SelfTrade = "self_trade",
        NotReconciled = "not_reconciled",
        OrderUnknown = "order_unknown",
        Disagreement = "disagreement",
        BrokerRefusals = "broker_refusals",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub code: RefusalCode,
    pub limit: String,
    pub observed: String,
}

impl Refusal {
    pub fn new(code: RefusalCode, limit: impl Display, observed: impl Display) -> Self {
        Self { code, limit: limit.to_string(), observed: observed.to_string() }
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (limit: {}; observed: {})", self.code, self.limit, self.observed)
    }
}
