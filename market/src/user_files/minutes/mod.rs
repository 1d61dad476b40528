//! Users' minute bars: tables, TDX's `.lc1` and `.lc5` files, and Qlib's intraday folders.
//!
//! Each reader gives rows as its source stamped them. `stamps` works out what the stamps mean, and `history` holds each
//! day against its daily bar.

mod history;
mod placed;
mod qlib;
mod rows;
mod sources;
mod stamps;
mod table;
mod tdx;
#[cfg(test)]
mod tests;

pub(super) use self::{
    history::PRICE_TOLERANCE,
    placed::{PlacedBar, PlacedDays, disagree, join_day, join_finer, push_bar},
    qlib::{QlibMinutes, QlibRow, calendar_name},
    rows::Rows,
    sources::Source,
};
pub use self::{
    history::read_minutes,
    qlib::frequencies as minute_frequencies,
    rows::{StampedBar, read_tdx_stamp},
    stamps::{StampedAt, Stamps},
};
