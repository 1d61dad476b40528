use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use qlive_contracts::{bundle::Bundle, files};
use qlive_market::Provider;
use qlive_policies::{Library, ids};
use qlive_replay::Parity;
use qlive_strategies::Strategy;

use super::checked_period;
use crate::{
    dossier::Dossier,
    output::{Progress, printable, say, table},
};

#[derive(Args)]
pub(super) struct Options {
    /// A folder written by `qlive import`, from an export with the run's outputs
    bundle: PathBuf,
    /// A Qlib data folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// A new folder for the dossier
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Options {
    pub(super) fn run(self) -> Result<ExitCode> {
        files::require_new_folder(&self.out)?;
        let bundle = Bundle::open(&self.bundle)?;
        let (strategy, provider) = (Strategy::load(&bundle)?, Provider::open(&self.data)?);
        let (evidence, period) =
            (qlive_bridge::read_evidence(&bundle)?, checked_period(&strategy, &provider, None, None)?);
        let library = Library::built_in();
        let (as_of, gates) = (library.as_of(ids::AS_OF)?, library.gates(ids::GATES)?);
        let mut progress = Progress::new("replaying");
        let parity = Parity::check(&strategy, &evidence, &provider, &period, (&as_of, &gates), &mut |total| {
            progress.day_done(total)
        })?;
        drop(progress);

        let dossier = Dossier {
            bundle: &bundle,
            evidence: &evidence,
            period: &period,
            gates: gates.reference(),
            parity: &parity,
        };
        dossier.write(&self.out)?;
        say!("{}\n", table(&dossier.check_rows(), "layer basis result compared differing"));
        say!("{}\nReport: {}", printable(&dossier.verdict()), self.out.join("report.html").display());
        Ok(if parity.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
