//! TDX's (通达信) binary protocol over TCP. All of its numbers are little-endian.

mod connection;
mod cursor;
mod ex_dates;
mod replies;
mod session;

pub(super) use self::session::{MOST_QUOTES, Tdx};
pub use self::{
    connection::read_frame,
    replies::{Action, Listed, read_actions, read_bars, read_greeting, read_list, read_minute_bars, read_quotes},
};
#[cfg(test)]
pub(super) use self::{connection::request_frame, ex_dates::set_references, session::quotes_request};
