//! From a plan's line to orders, and from fills to books.

pub mod books;
pub mod orders;
mod paper;
pub mod sizing;

pub use paper::{Match, PaperVenue};

/// A fact that contradicts the state that it is applied to.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Contradiction(pub String);
