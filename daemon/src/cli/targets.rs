//! `qlive targets`: gives a running instance its next targets.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use qlive_config::Home;
use qlive_contracts::{DatedTargets, InstanceName};
use qlive_market::user_files::read_weights_file;
use qlive_reports::{journal::read_state, say};
use qlive_runtime::{
    control::{Client, target_rows},
    proto,
};

use super::options::DaemonOptions;

#[derive(Args)]
pub(super) struct Options {
    /// An instance that was deployed from a table of weights
    instance: InstanceName,
    /// A table with the columns date, instrument and weight. Its past dates are left out
    file: PathBuf,
    /// Refuse these targets unless N is higher than any that the instance has had
    #[arg(long, value_name = "N")]
    sequence: Option<u64>,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl Options {
    pub(super) fn run(self) -> Result<()> {
        let table = read_weights_file(&self.file)?;
        give(&self.daemon.home.open()?, &self.instance, table, self.sequence, self.daemon.reason())
    }
}

pub(super) fn give(
    home: &Home,
    name: &InstanceName,
    table: DatedTargets,
    sequence: Option<u64>,
    reason: String,
) -> Result<()> {
    let mut client = Client::connect(home)?;
    let rows = target_rows(table, &read_state(home)?, name);
    let instance = name.to_string();
    let request = proto::SetTargetsRequest { instance, rows, sequence, reason };
    let dates = client.call(request, async |stub, request| stub.set_targets(request).await)?.dates;
    let dates = match &dates[..] {
        [first, _, .., last] => format!("{} dates, from {first} to {last}", dates.len()),
        few => few.join(" and "),
    };
    say!("{name} has its targets of {dates}. Each date trades on the next trading day.");
    Ok(())
}
