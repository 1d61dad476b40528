//! From a plan's line to orders, from fills to books, and from books to the broker's account.
//!
//! Each line is a [`ParentOrder`]. Asked for its next [`Action`], it answers from the durable state and the latest quote
//! alone: send a [`ChildOrder`], cancel, wait or end. Its execution algorithm says how much may be at the exchange now.
//! [`orders`] is the table of order states, [`books`] does the bookkeeping, the [`PaperVenue`] fills paper orders, and
//! [`reconcile`] compares the books with the broker's. Nothing here records a fact; the engine does that.

// clippy.toml lists what would make a decision depend on more than its inputs.
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod amount;
pub mod books;
mod error;
mod funding;
pub mod orders;
mod paper;
mod parent_order;
pub mod reconcile;
mod schedule;
mod sizing;

pub use amount::Amount;
pub use error::Contradiction;
pub use paper::{Match, PaperVenue};
pub use parent_order::{Action, ChildOrder, ParentOrder};
