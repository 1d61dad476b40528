//! A backtest's `report.html`: one page that needs no other file and runs no script.
//!
//! `figures` computes what the page says. `headline`, `charts` and `tables` draw its parts, and `page` puts them in order.

mod charts;
mod figures;
mod format;
mod headline;
mod page;
mod tables;
#[cfg(test)]
mod tests;

pub use page::{BacktestReport, render};
