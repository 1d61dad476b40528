//! What the commands that deploy or promote an instance share: their options, and how they show the daemon's findings.

use std::path::{self, Path, PathBuf};

use anyhow::Result;
use clap::Args;
use qlive_contracts::{BadInput, Locate};
use qlive_reports::{
    output::{printable, table},
    say,
};
use qlive_runtime::{proto, python_class::open_strategy};
use serde_json::{Value, json};
use tempfile::TempDir;

#[derive(Args)]
pub(super) struct CertificateOptions {
    /// The folder of `qlive parity` or `qlive backtest`, without which the stage cannot rise above advice
    #[arg(long, value_name = "DIR")]
    certificate: Option<PathBuf>,
    /// Go past gates that failed. It takes an admin, and marks the instance for good
    #[arg(long, requires = "reason")]
    pub(super) override_gates: bool,
}

impl CertificateOptions {
    pub(super) fn path(&self) -> Result<String, BadInput> {
        Ok(self.certificate.as_deref().map(absolute).transpose()?.unwrap_or_default())
    }
}

/// Makes a path absolute, because the daemon has another working folder.
pub(super) fn absolute(given: &Path) -> Result<String, BadInput> {
    Ok(path::absolute(given).at(given.display())?.display().to_string())
}

/// A strategy as the daemon can open it. The daemon never runs a Python file to learn its settings, so that is done here.
pub(super) struct StrategyPath {
    pub(super) for_daemon: String,
    _bundle_of_a_class: Option<TempDir>,
}

impl StrategyPath {
    pub(super) fn of(given: &Path) -> Result<Self> {
        if qlive_bridge::python_file(given).is_none() {
            return Ok(Self { for_daemon: absolute(given)?, _bundle_of_a_class: None });
        }
        let folder = tempfile::tempdir()?;
        let bundle = folder.path().join("bundle");
        open_strategy(given)?.write(&bundle)?;
        Ok(Self { for_daemon: absolute(&bundle)?, _bundle_of_a_class: Some(folder) })
    }
}

#[derive(Args)]
pub(super) struct Policies {
    /// In place of the configuration's, or of the instance's own
    #[arg(long, value_name = "ID")]
    cost_policy: Option<String>,
    /// Likewise
    #[arg(long, value_name = "ID")]
    pub(super) risk_policy: Option<String>,
    /// Likewise
    #[arg(long, value_name = "ID")]
    execution_policy: Option<String>,
}

impl Policies {
    pub(super) fn message(&self) -> Option<proto::Policies> {
        let [cost, risk, execution] =
            [&self.cost_policy, &self.risk_policy, &self.execution_policy].map(|id| id.clone().unwrap_or_default());
        Some(proto::Policies { cost, risk, execution })
    }
}

pub(super) fn show_notes(notes: &[String]) {
    for note in notes {
        say!("{}", printable(note));
    }
}

pub(super) fn show_gates(gates: &[proto::Gate]) {
    let row = |gate: &proto::Gate| json!({"gate": gate.gate, "limit": gate.limit, "observed": gate.observed, "passed": gate.passed});
    if !gates.is_empty() {
        say!("{}", table(&gates.iter().map(row).collect::<Vec<Value>>(), "gate limit observed passed"));
    }
}
