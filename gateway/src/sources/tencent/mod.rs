//! Tencent's quotes and bars.

mod adjustment;
mod bars;
mod quotes;

#[cfg(test)]
pub(super) use self::adjustment::set_references;
pub(super) use self::{
    bars::TencentBars,
    quotes::{ORIGIN, PATH},
};
pub use self::{
    bars::{read_bars, read_minute_bars},
    quotes::read_quotes,
};
