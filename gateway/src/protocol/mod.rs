//! The gateway protocol's frames, to and from the engine's types. What comes in is checked here, once.

mod broker;
mod calendar;
mod connection;
mod encoding;
mod json_quotes;
mod market;
mod minutes;
mod quotes;
mod tls;

pub use broker::{account_report, cancel, place, query};
pub(crate) use calendar::trading_days;
pub use calendar::{CalendarError, Extension, days_to_ask_for, query_calendar};
pub use connection::{Connection, ConnectionError, Endpoint, SILENCE};
pub use encoding::{Encoding, MAX_SKEW_MS};
pub(crate) use encoding::{MAX_FRAME_BYTES, PROTOCOL_VERSION, socket_limits};
pub use json_quotes::read_json_quotes;
pub(crate) use market::daily_bar;
pub(crate) use minutes::{BAR_MINUTES, MAX_MINUTE_BARS, check_minute_query, minute_bar};
pub use quotes::read_plain_quotes;
pub use tls::crypto_provider;
