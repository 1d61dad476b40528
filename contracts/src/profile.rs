//! An instrument's reference data: its name, industry and listing date, and the terms that its code does not show.

use std::sync::Arc;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::Day;

/// What is known of an instrument besides its prices.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub industry: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed_on: Option<Day>,
    /// Whether it may be sold on the day of purchase (T+0).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_day_resale: Option<bool>,
    /// Its daily price limit as a fraction, if that is not its board's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_rate: Option<Decimal>,
}

impl Profile {
    const MAX_TEXT_CHARS: usize = 64;

    /// A name or an industry from outside. `None` for an empty one.
    pub fn text(given: &str) -> Option<Arc<str>> {
        let text: String = given.trim().chars().filter(|c| !c.is_control()).take(Self::MAX_TEXT_CHARS).collect();
        (!text.is_empty()).then(|| text.into())
    }

    /// The exchanges mark ST stocks, and those about to be delisted, only in their names.
    pub fn has_risk_warning(&self) -> bool {
        let Some(name) = &self.name else { return false };
        // An ex-date puts its own mark in front, and some sources write the marks full-width.
        let unmarked = ["XD", "XR", "DR"].iter().find_map(|mark| name.strip_prefix(mark)).unwrap_or(name);
        let is_marked = |mark: &&str| {
            let rest = unmarked.trim_start().strip_prefix(mark);
            rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_alphabetic()) || mark.contains('*'))
        };
        ["ST", "*ST", "SST", "S*ST", "＊ST", "ＳＴ", "＊ＳＴ", "*ＳＴ", "退市"].iter().any(is_marked)
            || name.ends_with('退')
    }

    pub fn or(self, other: &Self) -> Self {
        Self {
            name: self.name.or_else(|| other.name.clone()),
            industry: self.industry.or_else(|| other.industry.clone()),
            listed_on: self.listed_on.or(other.listed_on),
            same_day_resale: self.same_day_resale.or(other.same_day_resale),
            limit_rate: self.limit_rate.or(other.limit_rate),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_risk_warning_is_read_from_the_name() {
        let is_warned = |name| Profile { name: Profile::text(name), ..Profile::default() }.has_risk_warning();
        for name in ["ST华通", "*ST 左江", "*STTCL", "XD*ST海润", "S*ST前锋", "ＳＴ中天", "退市海润", "左江退"]
        {
            assert!(is_warned(name), "{name}");
        }
        for name in ["", "浦发银行", "XD浦发银", "STAR 50 ETF", "TCL科技"] {
            assert!(!is_warned(name), "{name}");
        }
    }
}
