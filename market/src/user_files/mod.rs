//! Users' own files of bars, columns, trades and instruments.
//!
//! Each source of bars becomes a `Sheet` in CNY and shares. The sheets' rows are merged into a `Series` for each instrument,
//! which is stored exactly and from which Qlib's fields are derived. An update that only adds days is `append`ed
//! in place, and any other is a `rewrite` of the whole folder. Minute bars are read by `minutes`, and written by
//! `minute_folder`.

mod actions;
mod adjustment;
mod append;
mod bar_table;
mod content_id;
mod exact;
mod fields;
mod findings;
mod folder;
mod gathered;
mod import;
mod instrument;
mod last_bars;
mod layout;
mod minute_folder;
mod minutes;
mod options;
mod profile_file;
mod qlib_source;
mod rewrite;
mod series;
mod sheet;
mod show;
mod tdx;
#[cfg(test)]
mod tests;
mod trade_file;
mod units;
mod warnings;
mod weights_file;

pub use self::{
    findings::{Finding, FindingKind},
    folder::FINDINGS_FILE,
    gathered::Report,
    import::Import,
    instrument::parse_instrument,
    minute_folder::{MinuteImport, MinuteReport, MinuteSummary, WHOLE_MARKET, stored_minute_bars},
    minutes::{StampedAt, StampedBar, Stamps, minute_frequencies, read_minutes, read_tdx_stamp},
    options::{AmountUnit, Options, Prices},
    profile_file::read_profile_file,
    show::{DailyBar, daily_bars},
    trade_file::{MAX_TRADES, TradeFile, TradeRow, read_trade_file},
    weights_file::read_weights_file,
};
pub use crate::{
    import_manifest::Manifest,
    table_reader::{DateOrder, Record, Table, read_timestamp},
};
