//! A user's own strategy, which has no research run: a strategy file, a table of weights or a Python class.
//!
//! Each becomes a bundle, so that it is proved, deployed and explained as any other. `settings` reads what they share,
//! `signal` where the scores come from, and `portfolio` how scores become targets.

mod portfolio;
mod schedule;
mod settings;
mod signal;
#[cfg(test)]
mod tests;

pub(crate) use settings::{is_strategy, open};
pub use settings::{open_class, python_file};
