//! Decides a strategy's targets: from its scores, from a table of weights, or by asking a user's class.
//!
//! A [`TargetRule`] runs on a worker, from a [`DecisionDay`]. Its targets return to the engine with the scores, so that
//! audit and recovery never decide them again.

mod day;
mod optimised;
mod rule;
mod top;

pub use day::{DecisionDay, DecisionError, UserClass};
pub use rule::TargetRule;
pub(crate) use rule::keep_prices_only;
