//! Starts a daemon with its console. This is the only place that joins the two.

use anyhow::Result;
use qlive_gateway::{Clock, protocol::Endpoint};
use qlive_runtime::{Daemon, JournalAhead, StartOptions, Starting, ops::LeaderLease};

pub(crate) fn start(
    lease: LeaderLease,
    clock: Clock,
    gateway: Option<&Endpoint>,
    ahead: JournalAhead,
) -> Result<Daemon> {
    let starting = Starting::open(lease)?;
    let console = qlive_console::Server::bind(starting.context())?;
    let daemon = starting.start(StartOptions { clock, gateway, ahead, console_url: console.url() })?;
    daemon.spawn_server("console", console.serve(daemon.service()));
    Ok(daemon)
}
