//! Frozen policies: their YAML, their lock, and the arithmetic of the rules that they hold.

mod calendar;
mod cost;
mod dated;
mod library;
mod market;
mod session;
mod trading;

pub use calendar::{BUILT_IN_CALENDAR, built_in_calendar, calendar_warning};
pub use cost::{CostPolicy, FeeClass};
pub use library::{Frozen, Library, PolicyError, ids};
pub use market::{Board, Listing, Lot, MarketPolicy, ex_rights_price};
pub use session::{Phase, Sessions};
pub use trading::{AsOfPolicy, ExecutionPolicy, GatesPolicy, PaperPolicy, RiskPolicy, StressPolicy, Tolerance, Window};

#[cfg(test)]
mod tests;
