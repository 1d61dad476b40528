//! Tencent's quotes and daily bars.

mod adjustment;
mod bars;
mod quotes;

#[cfg(test)]
pub(super) use self::adjustment::set_references;
pub(super) use self::{
    bars::TencentBars,
    quotes::{ORIGIN, PATH},
};
pub use self::{bars::read_bars, quotes::read_quotes};
