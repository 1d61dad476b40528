//! Commands that serve, test or ask a gateway.

mod check;
mod fetch;
mod simulate;
mod target;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub(super) enum Gateway {
    /// Serve a simulated market, and a broker, to a home made with `qlive init --simulated`
    Simulate(simulate::Simulate),
    /// Test that a gateway keeps to the protocol. It places no order unless told to
    Check(check::Options),
    /// Extend the home's trading calendar as far as the gateway knows it
    Calendar(fetch::Calendar),
    /// Write the gateway's daily bars as a file for `qlive data import`, or its minute bars as a data folder
    History(fetch::History),
}

impl Gateway {
    pub(super) fn run(self) -> Result<ExitCode> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        match self {
            Self::Check(options) => return runtime.block_on(options.run()),
            Self::Simulate(options) => options.run(),
            Self::Calendar(options) => runtime.block_on(options.run()),
            Self::History(options) => runtime.block_on(options.run()),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
