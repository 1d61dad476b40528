//! What a daemon stores.
//!
//! - The [`Journal`] is the record: a hash chain of facts, in SQLite or PostgreSQL. A restart rebuilds the state from it.
//! - A tape ([`TapeWriter`], [`TapeReader`]) holds the engine's inputs, so that an audit can repeat its decisions.
//! - [`Series`] copies the journal to QuestDB for dashboards. Nothing is lost if that copy is.
//!
//! With PostgreSQL, a standby waits as a [`LockCandidate`] for the journal's lock, and gets the home's other files from
//! [`Selection, SharedFiles`].

mod journal;
mod packing;
mod series;
mod tape;
#[cfg(test)]
mod tests;

pub use journal::{
    Database, Entry, FileChange, Journal, JournalError, JournalLocation, KEEP_ALIVE, LockCandidate, Selection,
    SharedFiles, postgres_options,
};
pub use series::{Cell, Series, SeriesError, SeriesServer, Table};
pub use tape::{TapeError, TapeReader, TapeWriter, segment_path, segments, segments_beyond};
