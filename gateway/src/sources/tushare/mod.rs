//! Tushare Pro. Its free tier gives only `daily`, which is enough, and an account with more points gets more.

mod client;
mod days;
mod minutes;
mod reference;
mod table;

pub use self::{
    client::Tushare,
    days::{DayDownload, Incomplete},
    reference::{Dividend, IndexWeight, NameSpan},
    table::{Row, Table, read_reply},
};
