//! Writes minute bars as a Qlib folder, whether they come from files, a public source or a gateway.
//!
//! A [`MinuteImport`] settles each source's stamps and `units`, and keeps its bars in a `spill` file. At the end it takes
//! one instrument at a time, holds the new days against the `daily` data, joins them to the stored ones, and derives
//! Qlib's `fields`. The new version of the folder then takes the old one's place, whole or not at all.

mod daily;
mod fields;
mod import;
mod manifest;
mod merge;
mod readjust;
mod request;
mod show;
mod spill;
#[cfg(test)]
mod tests;
mod units;
mod writer;

pub(super) use self::readjust::readjust;
pub use self::{
    import::{MinuteImport, MinuteReport, WHOLE_MARKET},
    show::{MinuteSummary, stored_minute_bars},
};
