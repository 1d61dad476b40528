//! How the books are held to the broker's account. The built-in YAML file explains each setting.

use qlive_contracts::{Money, TimeOfDay};
use rust_decimal::Decimal;
use serde::Deserialize;

use crate::dated::bounded;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AccountPolicy {
    pub interval_seconds: u32,
    pub retry_seconds: u32,
    pub confirm_seconds: u32,
    pub acknowledge_seconds: u32,
    watch: Hours,
    #[serde(deserialize_with = "bounded::money")]
    pub rounding: Money,
    #[serde(deserialize_with = "bounded::money")]
    pub fees_per_order: Money,
    #[serde(deserialize_with = "bounded::fraction")]
    pub fees_rate: Decimal,
    #[serde(deserialize_with = "bounded::fraction")]
    pub max_interest_rate: Decimal,
    #[serde(deserialize_with = "bounded::fraction")]
    pub max_repo_rate: Decimal,
    #[serde(deserialize_with = "bounded::money")]
    pub transfer_unit: Money,
    #[serde(deserialize_with = "bounded::money")]
    pub max_transfer: Money,
    #[serde(deserialize_with = "bounded::money")]
    pub max_overdraft: Money,
    pub due_days: u16,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Hours {
    from: TimeOfDay,
    until: TimeOfDay,
}

impl AccountPolicy {
    pub fn watches(&self, time: TimeOfDay) -> bool {
        (self.watch.from..self.watch.until).contains(&time)
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.retry_seconds == 0 || self.retry_seconds > self.interval_seconds || self.acknowledge_seconds == 0 {
            return Err("it needs 0 < retry_seconds <= interval_seconds, and acknowledge_seconds above 0".to_owned());
        }
        if self.watch.from >= self.watch.until || self.transfer_unit.is_zero() {
            return Err("the watch must begin before it ends, and transfer_unit must be above 0".to_owned());
        }
        Ok(())
    }
}
