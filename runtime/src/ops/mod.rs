//! What keeps an unattended daemon safe, and tells people when it is not.

pub(crate) mod alerts;
mod backup;
mod calendar;
mod clock_watch;
pub(crate) mod failover;
pub(crate) mod health_reports;
pub(crate) mod history;
mod home_files;
pub(crate) mod housekeeping;
mod monitoring;
pub mod questdb;
pub(crate) mod readiness;
mod retention;
pub(crate) mod shutdown;

pub use alerts::send_test;
pub use backup::{back_up, restore};
pub use failover::LeaderLease;
pub use history::{HistoryFetcher, last_closed_day};
pub use monitoring::MonitoringServer;
pub use readiness::needs_gateway;
pub use retention::{Tape, tapes_of};
