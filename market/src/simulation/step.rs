//! What a gateway sends at one moment.

use qlive_contracts::{Event, Quote, Timestamp};

/// A day's steps have rising times.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub at: Timestamp,
    pub event: Event,
}

impl Step {
    pub(super) fn of_quotes(at: Timestamp, quotes: Vec<Quote>) -> Self {
        Self { at, event: Event::Quotes(quotes) }
    }
}
