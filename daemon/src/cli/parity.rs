use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Args;
use qlive_config::{Home, PolicyIds};
use qlive_contracts::{Money, files, parse_capital};
use qlive_market::Provider;
use qlive_policies::Library;
use serde_json::{Value, json};

use crate::{
    dossier::{Dossier, status_word},
    output::{printable, say, table},
};

#[derive(Args)]
pub(super) struct Options {
    /// A bundle, or the export folder or Quant-EAM dossier that gives it
    bundle: PathBuf,
    /// The data that the research ran on
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The capital that you mean to trade, for the gate of exchange rules [default: the research run's]
    #[arg(long, value_name = "CNY", value_parser = parse_capital)]
    capital: Option<Money>,
    /// Use this home's policies, not the built-in ones
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// A new folder for the dossier
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Options {
    pub(super) fn run(self) -> Result<ExitCode> {
        files::require_new_folder(&self.out)?;
        let (library, ids) = match self.home.as_deref().map(Home::open).transpose()? {
            Some(home) => (Library::open(&home.policies())?, home.config()?.policies),
            None => (Library::built_in(), PolicyIds::built_in()),
        };
        let (bundle, provider) = (qlive_bridge::open(&self.bundle)?, Provider::open(&self.data)?);
        let dossier = Dossier::prove(&bundle, &provider, self.capital, (&Arc::new(library), &ids))?;
        dossier.stored().write(&self.out)?;

        say!("{}\n", table(&dossier.check_rows(), "layer basis result compared differing"));
        let gates = dossier.gates.iter();
        let gates: Vec<Value> = gates
            .map(|gate| json!({"gate": gate.id, "result": status_word(gate.status), "finding": gate.finding}))
            .collect();
        if !gates.is_empty() {
            say!("{}\n", table(&gates, "gate result finding"));
        }
        dossier.parity.notes.iter().for_each(|note| say!("Note: {}", printable(note)));
        say!("{}\n{}", printable(&dossier.verdict()), dossier.admission());
        say!("Report: {}", self.out.join("report.html").display());
        Ok(if dossier.parity.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
