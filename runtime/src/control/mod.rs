//! How people act on a running daemon.
//!
//! A request reaches the [`Service`] over gRPC or from the console. The service checks the caller's role, has one of
//! the modules below check the request and make a command of it, and answers once that command is on disk.

mod admission;
mod books;
mod client;
mod concentration;
mod deployment;
mod entered_trades;
pub(crate) mod halt_files;
mod mandates;
mod messages;
mod plausibility;
mod preview;
mod promotion;
mod request;
pub(crate) mod server;
pub(crate) mod service;
mod switches;
pub(crate) mod target_files;
mod targets;
pub(crate) mod upgrade;
mod users;

pub use client::Client;
pub use messages::{target_rows, trade_message};
pub use service::Service;
pub use users::{Access, Caller, OWNER, Role, User, UserChange, Users};

pub use crate::token::new_token;
