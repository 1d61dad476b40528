//! What a daemon stores: the journal of facts, and the tapes of inputs.

mod journal;
mod tape;
#[cfg(test)]
mod tests;

pub use journal::{Entry, Journal, JournalError};
pub use tape::{TapeError, TapeReader, TapeWriter, segment_path, segments_beyond};
