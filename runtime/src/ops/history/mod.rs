//! Keeps a home's history current without a person: it fetches each new day, and starts `qlive-nightly`.

mod by_day;
mod by_instrument;
mod fetcher;
mod keeper;
mod nightly;

pub use self::fetcher::{HistoryFetcher, last_closed_day};
pub(crate) use self::keeper::HistoryKeeper;
