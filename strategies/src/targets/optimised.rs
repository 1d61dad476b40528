//! x
use qlive_contracts::{Symbol, Targets, bundle::Optimiser};
use std::collections::BTreeMap;
use super::day::DecisionDay;
pub(super) const RISK_WINDOW: usize = 120;
pub(super) fn targets(_: &Optimiser, _: &BTreeMap<Symbol, String>, _: &DecisionDay<'_>) -> Result<Targets, String> { Err(String::new()) }
