//! A parity dossier: a folder that is written once, whole, and lists its own files' hashes.

mod backtest;
mod backtest_notes;
mod certificate;
mod contents;
mod evaluation;
mod findings;
mod report;
mod summary;
mod verdict;

pub use backtest::{Backtest, BacktestRequest};
pub use certificate::{DossierFiles, Proof};
pub use evaluation::Dossier;
pub use findings::{Findings, GateFinding};
pub use report::PHONE_STYLE;
pub use verdict::meaning;
