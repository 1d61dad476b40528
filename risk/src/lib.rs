//! Pre-trade checks. Only this crate can make a [`CheckedOrder`], and a venue takes nothing else.

mod account;
mod clearance;
mod doubt;
mod release;
mod review;

pub use account::{Account, BrokerView};
pub use clearance::{approved_band, is_cleared};
pub use release::{CheckedOrder, Gate, Intent, Tradable};
pub use review::review_line;
