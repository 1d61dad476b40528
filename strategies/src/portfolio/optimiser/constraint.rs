//! The constraints that a solution can rest on, in words for a person.

use std::fmt::{self, Display, Formatter};

/// Each number is a share of equity. The text is a noun phrase, such as "the limit of 5% on one name".
#[derive(Debug, Clone, PartialEq)]
pub enum Constraint {
    LongOnly,
    NotEligible,
    MaxWeight(f64),
    MaxOverweight(f64),
    MaxUnderweight(f64),
    MaxBuy(f64),
    MaxSell(f64),
    MaxIndustryWeight { industry: String, limit: f64 },
    MaxIndustryOverweight { industry: String, limit: f64 },
    MaxIndustryUnderweight { industry: String, limit: f64 },
    MaxGroupWeight { group: String, limit: f64 },
    MinInvested(f64),
    MaxInvested(f64),
    MaxTurnover(f64),
}

impl Display for Constraint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut limit_of = |limit: &f64, what: &str| write!(f, "the limit of {} {what}", Percent(*limit));
        match self {
            Self::LongOnly => f.write_str("the ban on selling short"),
            Self::NotEligible => f.write_str("the ban on holding a name that is not eligible"),
            Self::MaxBuy(0.0) => f.write_str("the block on buying it today"),
            Self::MaxSell(0.0) => f.write_str("the block on selling it today"),
            Self::MinInvested(least) => write!(f, "the minimum of {} invested", Percent(*least)),
            Self::MaxInvested(most) => write!(f, "the maximum of {} invested", Percent(*most)),
            Self::MaxWeight(limit) => limit_of(limit, "on one name"),
            Self::MaxOverweight(limit) => limit_of(limit, "over a name's benchmark weight"),
            Self::MaxUnderweight(limit) => limit_of(limit, "under a name's benchmark weight"),
            Self::MaxBuy(limit) => limit_of(limit, "of equity on buying it today"),
            Self::MaxSell(limit) => limit_of(limit, "of equity on selling it today"),
            Self::MaxIndustryWeight { industry, limit } => limit_of(limit, &format!("on the industry {industry}")),
            Self::MaxIndustryOverweight { industry, limit } => {
                limit_of(limit, &format!("over the benchmark's weight in {industry}"))
            }
            Self::MaxIndustryUnderweight { industry, limit } => {
                limit_of(limit, &format!("under the benchmark's weight in {industry}"))
            }
            Self::MaxGroupWeight { group, limit } => limit_of(limit, &format!("on {group}")),
            Self::MaxTurnover(limit) => limit_of(limit, "on turnover"),
        }
    }
}

/// Shows a fraction as a percentage, with no more than four decimals.
pub(super) struct Percent(pub(super) f64);

impl Display for Percent {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", (self.0 * 1e6).round() / 1e4)
    }
}
