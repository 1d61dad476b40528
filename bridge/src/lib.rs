//! The bridge to research tools: Qlib, RD-Agent and Quant-EAM. It runs no research code and opens no pickle.
//!
//! Research comes in through [`import`], which turns an export folder or a dossier into a bundle, and
//! [`read_evidence`], which reads the run's own results for parity. [`open`] also makes a bundle of a user's own
//! strategy. The [`catalogue`] lists what RD-Agent has found.
//!
//! Results go back through [`feedback`], which sums up an instance's record, and [`delivery`], which puts that into
//! each tool's own form. [`Remote`] is a tool's HTTP server.

pub mod catalogue;
pub mod delivery;
mod evidence;
pub mod feedback;
mod node;
mod own;
mod qlib;
mod quant_eam;
mod remote;
mod research;

use std::path::Path;

pub use evidence::read_evidence;
pub use own::{open_class, python_file};
pub use qlib::{import_files, read_expressions};
use qlive_contracts::{BadInput, bundle::Bundle};
pub use quant_eam::python_float;
pub use remote::{Remote, RemoteError};
pub use research::{import, import_with};

/// Opens a bundle, or whatever gives one: a research folder, a strategy file or a table of weights.
pub fn open(path: &Path) -> Result<Bundle, BadInput> {
    if own::is_strategy(path) { own::open(path) } else { research::open(path) }
}
