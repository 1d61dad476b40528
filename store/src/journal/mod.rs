//! The hash-chained record of facts, in SQLite or PostgreSQL. Calls block: the journal has a thread of its own.

mod connection;
mod error;
mod files;
mod location;
mod lock;
mod log;
mod lookup;
mod reading;
mod rows;
#[cfg(test)]
mod tests;

pub use self::{
    error::JournalError,
    files::{FileChange, SharedFiles},
    location::{Database, JournalLocation, postgres_options},
    lock::{KEEP_ALIVE, LockCandidate},
    log::{Entry, Journal},
    reading::Selection,
};
