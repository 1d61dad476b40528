//! Daily history in memory, behind the as-of guard.
//!
//! A [`History`] holds the bars of many instruments. [`History::as_of`] gives the part that was [`Visible`] at some
//! time, and a [`Row`] is one day of that. A row leads to earlier days and never to later ones.

mod changes;
mod daily;
mod exact_bar;
mod feed;
mod missing_rows;
mod restatement;

pub use self::{
    changes::Changes,
    daily::{History, Members, NotAvailable, Row, Visible},
    exact_bar::ExactBar,
    missing_rows::MissingRow,
};
pub(crate) use self::{
    daily::{Column, nearest_tick},
    exact_bar::TimedBars,
};
