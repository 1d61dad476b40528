//! The two kinds of data folder, behind one way of reading them.

use std::sync::Arc;

use qlive_contracts::{BadInput, Symbol};

use super::{kernel_snapshot::KernelSnapshot, qlib_folder::QlibFolder, series::Series};

#[derive(Debug, Clone)]
pub(super) enum Source {
    Qlib(QlibFolder),
    Snapshot(Arc<KernelSnapshot>),
}

impl Source {
    /// Each instrument that it has bars of, with the name that [`Source::series`] takes.
    pub(super) fn instruments(&self) -> impl Iterator<Item = (Symbol, String)> {
        let named = match self {
            Self::Qlib(folder) => folder.instruments().unwrap_or_default(),
            Self::Snapshot(snapshot) => snapshot.symbols().map(|symbol| (symbol, String::new())).collect(),
        };
        named.into_iter()
    }

    pub(super) fn series(&self, symbol: Symbol, name: &str, field: &str) -> Result<Option<Series>, BadInput> {
        match self {
            Self::Qlib(folder) => folder.series(name, field),
            Self::Snapshot(snapshot) => Ok(snapshot.series(symbol, field)),
        }
    }

    pub(super) fn has_field(&self, symbol: Symbol, name: &str, field: &str) -> bool {
        match self {
            Self::Qlib(folder) => folder.has_field(name, field),
            Self::Snapshot(snapshot) => snapshot.series(symbol, field).is_some(),
        }
    }
}
