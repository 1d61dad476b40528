//! History in memory, behind the as-of guard.
//!
//! A [`History`] holds the bars of many instruments. [`History::as_of`] gives the part that was [`Visible`] at some
//! time, and a [`Row`] is one day of that, or one bar of a day. A row leads to earlier rows and never to later ones.

mod bar_times;
mod changes;
mod daily;
mod exact_bar;
mod feed;
mod missing_rows;
mod restatement;
mod window;

pub(crate) use self::{
    bar_times::BarTimes,
    daily::{Column, Listed, nearest_tick},
    exact_bar::TimedBars,
};
pub use self::{
    changes::Changes,
    daily::{History, Members, NotAvailable, Row, Visible},
    exact_bar::ExactBar,
    missing_rows::MissingRow,
    window::DaySoFar,
};
