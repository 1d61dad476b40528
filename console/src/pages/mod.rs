//! The pages. Each is a function from a `View` to HTML.

pub(crate) mod account;
pub(crate) mod audit;
pub(crate) mod bundles;
pub(crate) mod by_hand;
pub(crate) mod deploy;
mod download;
pub(crate) mod fills;
mod flatten;
pub(crate) mod gap;
mod health;
pub(crate) mod instance;
pub(crate) mod instances;
mod mandate;
pub(crate) mod orders;
pub(crate) mod overview;
mod performance;
mod plan;
pub(crate) mod plans;
pub(crate) mod positions;
pub(crate) mod research;
pub(crate) mod risk;
pub(crate) mod stock;
pub(crate) mod today;
pub(crate) mod users;
pub(crate) mod why;
