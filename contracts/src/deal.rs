//! How a research run dealt, which trading repeats as far as the exchange allows.

use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{Intraday, Side, TimeStep, text_type::word_type};

/// Which of the day's prices the research run dealt at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Timing {
    Open,
    Close,
    Vwap,
}

word_type!(Timing);

impl Timing {
    /// No order can aim at a price such as the day's high. It is known only at the close, so it trades there.
    pub fn of_price_field(field: &str) -> Self {
        field.parse().unwrap_or(Self::Close)
    }
}

/// The prices at which a research run bought and sold, and the move at which it stopped trading a stock.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct DealTerms {
    #[serde(rename = "timing")]
    buy_timing: Timing,
    /// This is set only if it differs from that of buys.
    #[serde(default)]
    sell_timing: Option<Timing>,
    /// The run took a stock to be at its limit once it had moved by this fraction of its reference price.
    #[serde(default)]
    pub limit_threshold: Option<Decimal>,
    /// The run dealt on the last day of each step, and held on the others.
    #[serde(default, skip_serializing_if = "TimeStep::is_day")]
    pub step: TimeStep,
    /// The strategy decides during the day, and its prices are those of the bar after each decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intraday: Option<Intraday>,
}

impl DealTerms {
    pub fn new(buy_timing: Timing, sell_timing: Timing, limit_threshold: Option<Decimal>) -> Self {
        let sell_timing = (sell_timing != buy_timing).then_some(sell_timing);
        Self { buy_timing, sell_timing, limit_threshold, step: TimeStep::Day, intraday: None }
    }

    /// Both sides deal at one price, and no threshold holds them back.
    pub fn at(timing: Timing) -> Self {
        Self::new(timing, timing, None)
    }

    pub fn timing(&self, side: Side) -> Timing {
        match side {
            Side::Buy => self.buy_timing,
            Side::Sell => self.sell_timing.unwrap_or(self.buy_timing),
        }
    }
}

impl fmt::Display for DealTerms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(time @ Intraday::DaySoFar(_)) = self.intraday {
            let when = if self.buy_timing == Timing::Close { "at the close" } else { "from then on" };
            return write!(f, "decides at {time} on the day so far, and trades {when}");
        }
        match self.sell_timing {
            Some(sell_timing) => write!(f, "buys at the {} and sells at the {sell_timing}", self.buy_timing)?,
            None => write!(f, "trades at the {}", self.buy_timing)?,
        }
        if let Some(length) = self.intraday {
            return write!(f, " of each {length} bar, from the scores of the bar before");
        }
        match self.step {
            TimeStep::Day => Ok(()),
            step => write!(f, " of each {step}'s last trading day, from the scores of the {step} before"),
        }
    }
}
