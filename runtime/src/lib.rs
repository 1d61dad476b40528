//! The running daemon: the threads and queues around the deterministic engine.
//!
//! Each layer uses only those that are listed after it.
//!
//! - [`Daemon`] recovers a home, starts the layers below, and stops them in order.
//! - [`ops`] keeps an unattended daemon safe: alerts, monitoring, failover, backup, history, housekeeping and QuestDB.
//! - [`control`] is how people act: the gRPC `Service`, its client, the users, and the checks before each command.
//! - `pipeline` carries a quote from the gateway through the engine to the disk, and an order back to the gateway.
//! - [`Metrics`], [`SecurityMaster`], [`HomeLock`] and the other modules at the top are shared by all of them.
//!
//! This crate does not know the console. The program starts one, and gives it the `Service`.

pub mod control;
mod daemon;
mod decider;
mod disk;
mod home_lock;
mod metrics;
pub mod needs;
pub mod ops;
mod pipeline;
pub mod proto;
pub mod python_class;
mod queue;
mod security_master;
mod signals;
#[cfg(test)]
mod simulation;
mod supervisor;
mod sync;
#[cfg(test)]
mod tests;
mod token;
pub mod web;

pub use daemon::{Daemon, StartOptions, Starting};
pub use disk::DiskStatus;
pub use home_lock::HomeLock;
pub use metrics::Metrics;
pub use pipeline::{
    recovery::{JournalAhead, check_recovered},
    scoring::scoring_threads,
};
pub use security_master::SecurityMaster;
pub use signals::EarlyStop;
pub use sync::locked;
