//! What a command needs to ask a gateway a question and wait for the answer.

mod minutes;
mod queries;
mod session;

pub use minutes::MinuteQuery;
pub use queries::{calendar_report, daily_bars, listed_instruments};
pub(crate) use queries::{raw_account_report, trading_days};
pub(crate) use session::ANSWER_TIMEOUT;
pub use session::Session;
