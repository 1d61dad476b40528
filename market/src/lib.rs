//! Market data: daily history, users' files, and markets to simulate.
//!
//! A [`Provider`] opens a data folder, works out its [`Conventions`], and loads a [`History`]. Other crates read a
//! history only through [`History::as_of`], one [`Row`] for each day, so that nothing is seen before it was
//! available. [`Tables`] does the same for values that are computed outside the daemon. A [`Continuation`] has
//! the days after a folder's end, and a provider shows them as if the folder had them.
//!
//! An intraday strategy reads a [`MinuteFolder`] in the same way, with a row for each bar. A [`LiveDay`] builds such bars
//! from snapshots.
//!
//! [`user_files`] turns CSV, Parquet, Excel and TDX files into a data folder. [`SimulatedMarket`] turns bars or
//! recorded snapshots into the events that a gateway would send, and [`synthetic`] invents a market from a seed.

mod bars;
mod continuation;
mod conventions;
mod dated_tables;
mod fund_terms;
mod history;
mod import_manifest;
mod index_codes;
mod live_bars;
mod minute_history;
mod provider;
mod simulation;
mod snapshot_file;
mod source_bars;
pub mod synthetic;
mod table_reader;
#[cfg(test)]
mod tests;
pub mod user_files;

pub use bars::{day_bars, minute_bars};
pub use continuation::{Continuation, MemberLists};
pub use conventions::{Basis, Change, Conventions, FactorScale};
pub use dated_tables::{DayTable, Tables};
pub use fund_terms::usual_terms;
pub use history::{Changes, DaySoFar, ExactBar, History, Members, MissingRow, NotAvailable, Row, Visible};
pub use index_codes::is_index;
pub use live_bars::{Coverage, FeedBars, LiveDay, LiveHistory};
pub use minute_history::{MinuteBar, MinuteHistory};
pub use provider::{InstrumentData, MinuteData, MinuteFolder, Provider, ProviderData, Span, market_file};
pub use simulation::{
    INVENTED_INSIDE_BARS, INVENTED_PATH, SimulatedMarket, Step, describe_simulation, instrument_day, steps_after,
};
pub use snapshot_file::read_snapshots;
pub use source_bars::{SourceBar, SourceBars, complete_days};
