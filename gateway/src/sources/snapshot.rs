//! What a public source says of one instrument at one moment.

use std::sync::Arc;

use qlive_contracts::{PriceLimits, Quote};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Trading,
    Suspended,
    /// It has been delisted, or is yet to be listed. Sources still give such a code a price and today's date.
    NotListed,
}

/// Prices are in CNY and sizes in shares. Everything else is as the source gave it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    /// Its time is the source's, which runs on after trading has stopped. A level may have a price and a size of 0,
    /// because sizes were rounded to lots.
    pub quote: Quote,
    /// This is false if the source gives no time that can be trusted.
    pub has_time: bool,
    pub name: Option<Arc<str>>,
    pub status: Status,
    /// This is `None` if the source does not give them.
    pub limits: Option<PriceLimits>,
}

/// What one reply holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snapshots {
    pub usable: Vec<Snapshot>,
    /// Each part that was passed over, and why. One bad line does not cost the rest of its reply.
    pub skipped: Vec<String>,
}

impl Snapshots {
    pub(super) fn add(&mut self, place: impl std::fmt::Display, snapshot: Result<Snapshot, String>) {
        // A code that is not listed may have no price at all.
        let check = |snapshot: Snapshot| match snapshot.status {
            Status::NotListed => Ok(snapshot),
            Status::Trading | Status::Suspended => snapshot.quote.validate().map(|()| snapshot),
        };
        match snapshot.and_then(check) {
            Ok(snapshot) => self.usable.push(snapshot),
            Err(cause) => self.skipped.push(format!("{place}: {cause}")),
        }
    }
}
