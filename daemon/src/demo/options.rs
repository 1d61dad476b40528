//! The options of `qlive demo`.

use std::path::PathBuf;

use clap::Args;
use qlive_contracts::Stage;

#[derive(Args)]
pub(crate) struct Options {
    /// The demo's folder; on a folder that it has used, it continues [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    pub(super) home: Option<PathBuf>,
    /// advice, approve or auto [default: approve, or the stage that the home has]
    #[arg(long)]
    pub(super) stage: Option<Stage>,
    /// Stop after this trading day of the home [default: the research run's last]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) days: Option<u32>,
    /// Run flat out, and wait for nobody
    #[arg(long)]
    pub(super) headless: bool,
    /// Trade a strategy that decides every 15 minutes
    #[arg(long, conflicts_with = "bundle")]
    pub(super) intraday: bool,
    /// A bundle, or anything that `qlive import` reads [default: the built-in bundle]
    #[arg(long, value_name = "B", requires = "data")]
    pub(super) bundle: Option<PathBuf>,
    /// A data folder, or a Quant-EAM snapshot [default: the synthetic market]
    #[arg(long, value_name = "DIR", requires = "bundle")]
    pub(super) data: Option<PathBuf>,
}
