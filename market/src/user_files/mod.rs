//! Users' own files of bars and columns.

mod table;

pub use table::{DateOrder, Record, Table};
