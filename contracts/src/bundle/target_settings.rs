//! How a bundle with [`Rule::Targets`](super::Rule::Targets) decides its targets, and when.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{Day, text_type::word_type};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TargetSettings {
    pub schedule: Schedule,
    pub source: TargetSource,
}

impl TargetSettings {
    /// These files of the bundle hold the settings, and what their source needs.
    pub const FILE: &str = "strategy.json";
    pub const TABLE_FILE: &str = "weights.json";
    pub const INDUSTRIES_FILE: &str = "industries.json";
    pub const CODE_FILE: &str = "strategy.py";
}

/// How often a strategy trades.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Schedule {
    #[default]
    Daily,
    Weekly,
    Monthly,
}

word_type!(Schedule);

impl Schedule {
    /// The first calendar day of the day's week or month.
    pub fn period_start(self, day: Day) -> Day {
        match self {
            Self::Daily => day,
            // 1 January 1970 was a Thursday.
            Self::Weekly => day.plus(-(day.days_since_1970() + 3).rem_euclid(7)),
            Self::Monthly => day.plus(1 - day.month_and_day().1 as i32),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetSource {
    Top(Top),
    Optimiser(Optimiser),
    /// A table of weights, to which `qlive targets` adds.
    Table,
    Python(PythonClass),
}

/// Holds the names with the best scores.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Top {
    pub count: u32,
    /// Each name gets this share of equity over `count`. A place that no name earns stays in cash.
    pub invested: f64,
    pub min_score: Option<f64>,
    /// A holding keeps its place for as long as it ranks this well. It is at least `count`.
    pub keep_within: u32,
}

/// Holds the weights with the best expected return less costs and risk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Optimiser {
    pub invested: f64,
    pub risk_aversion: f64,
    /// The correlation that scores are assumed to have with the next day's returns.
    pub ic: f64,
    /// These bounds may be tighter than the risk policy's, which always hold.
    pub max_weight: f64,
    pub max_active_weight: Option<f64>,
    pub max_active_industry_weight: Option<f64>,
    pub max_turnover: Option<f64>,
    /// The field of the data that has the benchmark's weights. Without one, every member weighs the same.
    pub benchmark_weight: Option<String>,
    /// What a trade costs beyond its fees, as a share of its value.
    pub buy_slippage: f64,
    pub sell_slippage: f64,
}

/// A user's class, which runs in a process of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PythonClass {
    /// It gets so many days of these fields.
    pub lookback: u32,
    pub fields: Vec<String>,
    pub time_limit_seconds: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_starts_on_monday_and_a_month_on_its_first() {
        let start = |schedule: Schedule, day: &str| schedule.period_start(day.parse().unwrap()).to_string();
        assert_eq!(start(Schedule::Weekly, "2025-01-05"), "2024-12-30");
        assert_eq!(start(Schedule::Weekly, "2025-01-06"), "2025-01-06");
        assert_eq!(start(Schedule::Monthly, "2024-02-29"), "2024-02-01");
    }
}
