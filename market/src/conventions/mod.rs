//! A data folder's conventions: its units, how its `factor` is scaled and rounded, and what its `change` means.
//!
//! Qlib fixes none of these, and the folders that people use differ in all of them. Expressions see a folder's own
//! values, as they do in Qlib. Everything in exchange units (shares, CNY, ex-dates) goes through [`Conventions`].

mod chained_bar;
mod description;
mod ex_dates;
mod survey;
#[cfg(test)]
mod tests;

pub use self::description::{Basis, Change, Conventions, FactorScale};
pub(crate) use self::{
    chained_bar::{ChainedBar, LastTrade, can_build, checked_units},
    ex_dates::{ExDates, ex_dates},
    survey::{SURVEYED_FIELDS, Survey},
};
