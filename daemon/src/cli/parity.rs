//! `qlive parity`: proves a bundle against its research run, and writes the dossier.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use qlive_contracts::{Money, files, parse_capital};
use qlive_reports::{
    dossier::Dossier,
    output::{printable, table},
    say,
};

use super::options::{PolicySource, VolumeUnitOption};

#[derive(Args)]
pub(super) struct Options {
    /// A bundle, or the export folder or Quant-EAM dossier that gives it
    bundle: PathBuf,
    /// The data that the research ran on
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    #[command(flatten)]
    unit: VolumeUnitOption,
    /// An intraday run's minute bars, if they are not in the data folder
    #[arg(long, value_name = "DIR")]
    minutes: Option<PathBuf>,
    /// The capital that you mean to trade, for the gate of exchange rules [default: the research run's]
    #[arg(long, value_name = "CNY", value_parser = parse_capital)]
    capital: Option<Money>,
    #[command(flatten)]
    policies: PolicySource,
    /// A new folder for the dossier
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Options {
    pub(super) fn run(self) -> Result<ExitCode> {
        files::require_new_folder(&self.out)?;
        let bundle = qlive_bridge::open(&self.bundle)?;
        let (library, ids) = self.policies.load(&bundle)?;
        let provider = self.unit.open(&self.data)?.with_minute_folder(self.minutes.as_ref().unwrap_or(&self.data));
        let dossier = Dossier::prove(&bundle, &provider, self.capital, (&library, &ids))?;
        dossier.files().write(&self.out)?;

        say!("{}\n", table(&dossier.check_rows(), "layer basis result compared differing"));
        let gates = dossier.gate_rows();
        if !gates.is_empty() {
            say!("{}\n", table(&gates, "gate result finding"));
        }
        for note in &dossier.parity.notes {
            say!("Note: {}", printable(note));
        }
        say!("{}", dossier.breaches);
        say!("{}\n{}", printable(&dossier.verdict()), dossier.admission());
        say!("Report: {}", self.out.join("report.html").display());
        Ok(if dossier.parity.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
