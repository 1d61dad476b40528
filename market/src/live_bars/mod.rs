//! Minute bars that are built from snapshots as they arrive.
//!
//! A [`LiveDay`] takes the engine's inputs in order. It is a function of those alone, so a day's tape gives the same bars
//! again after a restart. It hands out [`FeedBars`] of any whole minutes, and a [`LiveHistory`] continues a minute folder
//! with them.

mod day;
mod history;
mod instrument;
mod kept;
#[cfg(test)]
mod tests;

pub use self::{
    day::{Coverage, FeedBars, LiveDay},
    history::LiveHistory,
};
