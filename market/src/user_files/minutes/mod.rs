//! Users' minute bars: tables, TDX's `.lc1` and `.lc5` files, and Qlib's intraday folders.
//!
//! Each reader gives rows as its source stamped them. `stamps` works out what the stamps mean, and `history` holds each
//! day against its daily bar.

mod history;
mod qlib;
mod rows;
mod stamps;
mod table;
mod tdx;
#[cfg(test)]
mod tests;

pub use history::read_minutes;
