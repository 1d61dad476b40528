//! The market and the broker as outside parties.
//!
//! A gateway is a separate program that serves quotes and takes orders over a WebSocket. This crate is qlive's side of
//! that conversation, and a simulation of the other side.
//!
//! - [`protocol`] turns frames into the engine's types and back. An `Endpoint` says where a gateway is, and a
//!   `Connection` is one open socket. Everything that comes in is checked here, once.
//! - [`client`] has the `Session` in which a command asks a gateway for its calendar or its history.
//! - [`conformance`] tests that a gateway keeps to the protocol.
//! - [`simulator`] serves a simulated market and broker over the real protocol.
//! - [`sources`] asks public vendors for quotes and history, for a user who has no gateway.
//! - [`Clock`] says whether time comes from this machine or from a simulated gateway.

pub mod client;
mod clock;
pub mod conformance;
pub mod http;
pub mod proto;
pub mod protocol;
pub mod simulator;
pub mod sources;
mod token;

pub use clock::Clock;
pub use token::read_token;
