//! The one deterministic engine. Live trading, paper trading, replay and audit differ only in who supplies its inputs.
//!
//! [`Engine::handle`] takes an input and appends [`Effects`]: facts for the journal, and orders, cancels and queries for
//! the broker. It has no clock, socket, thread or database. Its durable state changes only when [`apply`] applies a fact,
//! and recovery calls the same function. [`Rules`] are the policies and the calendar that it runs under.
//!
//! `engine.rs` gives the order of the work, and is the place to start reading. Each module below it is handed the current
//! `Step`, through which it records facts, and only those parts of the day's session state that it needs.

// clippy.toml lists what would make a decision depend on more than its inputs.
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod admission;
mod apply;
mod booking;
mod broker;
mod commands;
mod corporate_actions;
mod day;
mod effects;
mod engine;
mod feed;
mod marks;
mod missed_windows;
mod monitor_cache;
mod planning;
mod quotes;
mod rules;
mod session;
mod step;
#[cfg(test)]
mod tests;
mod trading;
mod watch;

pub use admission::is_admitted;
pub use apply::apply;
pub use commands::CommandError;
pub use effects::Effects;
pub use engine::{Engine, HoldingPrices};
pub use planning::{is_open_to_revision, preview, preview_bar};
pub use qlive_execution::Contradiction;
pub use qlive_risk::CheckedOrder;
pub use rules::{DECISION_VERSION, Rules};
