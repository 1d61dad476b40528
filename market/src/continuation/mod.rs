//! The days that a home has fetched after the end of its research folder, which qlive never writes to.
//!
//! They are kept in exchange units, with one file for each day, so adding a day writes one file. A `Provider` turns them
//! into the folder's conventions as it reads them.

mod members;
mod store;

pub use self::{members::MemberLists, store::Continuation};
