//! When and how a plan's lines become orders. The built-in YAML files explain each setting.

use qlive_contracts::{Money, Side, TimeOfDay, Timing};
use rust_decimal::Decimal;
use serde::Deserialize;

use crate::{Sessions, dated::bounded};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExecutionPolicy {
    open: Window,
    close: Window,
    pub funding_wait_seconds: u32,
    #[serde(deserialize_with = "bounded::fraction")]
    pub continuous_margin: Decimal,
    #[serde(deserialize_with = "bounded::fraction")]
    pub auction_margin: Decimal,
    pub reprice_after_seconds: u32,
    pub max_orders_per_line: u32,
    pub refusal_wait_seconds: u32,
    pub max_refusals_per_line: u32,
    #[serde(deserialize_with = "bounded::fraction")]
    pub approval_band: Decimal,
    pub paper: PaperPolicy,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    sells: Leg,
    buys: Leg,
    #[serde(default)]
    pub remainder: Remainder,
    pub until: TimeOfDay,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Leg {
    pub from: TimeOfDay,
    pub algorithm: Algorithm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum Algorithm {
    /// All at once: in the call auction if one is on, and otherwise across the spread.
    Cross,
    /// All at once, in call auctions only.
    Auction,
    Twap {
        slice_seconds: u32,
        #[serde(deserialize_with = "bounded::money")]
        min_slice_value: Money,
    },
    Participation {
        #[serde(deserialize_with = "bounded::fraction")]
        share: Decimal,
        #[serde(deserialize_with = "bounded::money")]
        min_slice_value: Money,
    },
    Passive {
        cross_after_seconds: u32,
    },
}

impl Algorithm {
    pub fn word(self) -> &'static str {
        match self {
            Self::Cross => "cross",
            Self::Auction => "auction",
            Self::Twap { .. } => "twap",
            Self::Participation { .. } => "participation",
            Self::Passive { .. } => "passive",
        }
    }
}

/// What becomes of the part that an algorithm has not traded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remainder {
    #[default]
    Drop,
    CrossFrom(TimeOfDay),
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaperPolicy {
    #[serde(deserialize_with = "bounded::fraction")]
    pub volume_share: Decimal,
    pub book_refill_seconds: u32,
}

impl Window {
    /// For stops and flattening: across the spread, from the firm part of the opening auction to the close.
    pub fn of_exits(sessions: &Sessions) -> Self {
        let leg = Leg { from: sessions.opening_no_cancel, algorithm: Algorithm::Cross };
        Self { sells: leg, buys: leg, remainder: Remainder::Drop, until: sessions.close }
    }

    pub fn leg(&self, side: Side) -> Leg {
        match side {
            Side::Buy => self.buys,
            Side::Sell => self.sells,
        }
    }

    /// When the algorithms stop.
    pub fn end(&self) -> TimeOfDay {
        if let Remainder::CrossFrom(time) = self.remainder { time } else { self.until }
    }

    fn validate(&self) -> Result<(), String> {
        if !(self.sells.from <= self.buys.from && self.buys.from <= self.end() && self.end() <= self.until)
            || self.buys.from == self.until
        {
            return Err("a window's times must be in this order: sells, buys, remainder, until".to_owned());
        }
        let is_still = |leg: Leg| match leg.algorithm {
            Algorithm::Twap { slice_seconds, .. } => slice_seconds == 0,
            Algorithm::Participation { share, .. } => share.is_zero(),
            _ => false,
        };
        if is_still(self.sells) || is_still(self.buys) {
            return Err("slice_seconds and share must be above 0".to_owned());
        }
        Ok(())
    }
}

impl ExecutionPolicy {
    pub fn window(&self, timing: Timing) -> Window {
        match timing {
            Timing::Open => self.open,
            Timing::Close => self.close,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        self.open.validate().and(self.close.validate())
    }
}
