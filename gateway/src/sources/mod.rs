//! Public sources of quotes and bars: Tencent, Sina, TDX and Tushare.
//!
//! Only Tushare publishes its interface, so each reader checks what it gets, and passes over what it cannot use. Every
//! call blocks until its source's rate allows it.
//!
//! - A [`QuoteClient`] asks one vendor for [`Snapshot`]s. [`Failover`] chooses the vendor, and leaves one that refuses
//!   alone for a while. [`DayOfQuotes`] turns snapshots into the inputs that a gateway would have given.
//! - [`Tushare`] gives the whole market one day at a time, and a [`BarClient`] gives one instrument at a time.
//! - A [`MinuteClient`] gives one instrument's minute bars from any source that has them.

mod bar_client;
mod day_of_quotes;
mod error;
mod failover;
mod minute_client;
mod pace;
mod quote_client;
pub mod sina;
mod snapshot;
pub mod tdx;
pub mod tencent;
#[cfg(test)]
mod tests;
mod text_reply;
pub mod tushare;
mod units;
mod web;

pub use self::{
    bar_client::BarClient,
    day_of_quotes::{DayOfQuotes, News},
    error::SourceError,
    failover::Failover,
    minute_client::{MinuteClient, MinuteRows},
    quote_client::{QuoteClient, Reply},
    snapshot::{Snapshot, Snapshots, Status},
    tushare::Tushare,
    units::MAIN_INDICES,
};
