//! One reader for any table that a user saved, as text, Parquet or a workbook. Of the first two it holds a batch of
//! rows at a time.

mod cell;
mod dates;
mod head;
mod numbers;
mod panics;
mod parquet;
mod record;
mod rows;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod workbook;

pub use self::{
    dates::{DateOrder, read_timestamp},
    record::Record,
    table::Table,
};
pub(crate) use self::{
    dates::{UNKNOWN_ORDER, seconds_of_excel_time},
    spelling::{key, narrow, one_of, split_unit},
};
