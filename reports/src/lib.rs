//! Reads a home and says what it holds, in English or Chinese.
//!
//! Nothing here needs a running daemon, and nothing here writes to the journal. The command line and the console show
//! the same figures because both take them from this crate.
//!
//! - [`AppContext`] is a home with its configuration and its rules. Most functions start from one.
//! - [`journal`] recovers the state, and its `LedgerReader` follows the whole ledger.
//! - [`why`] explains one order, and [`review`] explains an instance.
//! - [`audit`] replays the tapes against the journal, and [`assessment`] judges the gates of a promotion.
//! - [`scoring`] scores a bundle from the home's history, and [`dossier`] proves a bundle against its research run.
//! - [`trade_effects`] prices the trades of a gap ladder, and [`instrument_history`] follows one instrument.
//! - [`by_hand`] makes a basket, and reads the files that a person sends.
//! - [`backtest_report`] makes the page that shows a backtest.
//! - [`output`] makes tables, charts and files, and [`i18n`] has the sentences in both languages.

pub mod assessment;
pub mod audit;
pub mod backtest_report;
pub mod by_hand;
mod context;
pub mod dossier;
mod error;
pub mod i18n;
pub mod instrument_history;
pub mod journal;
pub mod mandate;
pub mod membership;
pub mod one_day;
pub mod output;
pub mod past_days;
mod period;
pub mod review;
pub mod scoring;
pub mod trade_effects;
mod untradable;
pub mod why;

pub use context::AppContext;
pub use error::ReadError;
pub use period::checked_period;
pub use untradable::{check_minute_bars, check_tradable};
