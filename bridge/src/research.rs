//! Tells the kinds of research folder apart.

use std::path::Path;

use qlive_contracts::{BadInput, bundle::Bundle};

use crate::{qlib, quant_eam};

/// Imports an export folder.
pub fn import(source: &Path) -> Result<Bundle, BadInput> {
    import_with(source, None)
}

/// Imports an export folder or a Quant-EAM dossier. `policies` is the kernel's folder of them, if it is not
/// beside the artifacts.
pub fn import_with(source: &Path, policies: Option<&Path>) -> Result<Bundle, BadInput> {
    if !source.is_dir() {
        return Err(BadInput::new(source.display(), "there is no such folder"));
    }
    if quant_eam::is_dossier(source) {
        return quant_eam::import(source, policies);
    }
    if policies.is_some() {
        return Err(BadInput::new(source.display(), "--policies is for a Quant-EAM dossier, and this is none"));
    }
    qlib::import(source)
}

/// Opens a bundle, or imports in passing what would give one. The same source always gives the same bundle.
pub(crate) fn open(path: &Path) -> Result<Bundle, BadInput> {
    if !path.exists() {
        return Err(BadInput::new(path.display(), "there is no such file or folder"));
    }
    if qlib::is_source(path) || quant_eam::is_dossier(path) { import(path) } else { Bundle::open(path) }
}
