//! A local list of what RD-Agent has found. Its figures are the tool's own claims, which only parity can confirm.

mod findings;
mod registry;
mod results_api;

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{BadInput, Locate, files};
use serde::{Deserialize, Serialize};

pub use self::{
    findings::{Factor, Findings, Loop, Task},
    registry::read_registry,
    results_api::read_results_api,
};

const FORMAT_VERSION: u32 = 1;

/// All that earlier syncs have found, as the home stores it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Catalogue {
    format_version: u32,
    /// How many syncs there have been.
    pub syncs: u32,
    /// Tasks are keyed by the name of their log folder, which both sources know.
    pub tasks: BTreeMap<String, Task>,
}

impl Catalogue {
    pub fn open(path: &Path) -> Result<Self, BadInput> {
        if !path.exists() {
            return Ok(Self { format_version: FORMAT_VERSION, ..Self::default() });
        }
        files::read_versioned(path, FORMAT_VERSION)
    }

    pub fn save(&self, path: &Path) -> Result<(), BadInput> {
        files::write_whole(path, serde_json::to_vec_pretty(self).at(path.display())?)
    }

    /// Nothing is removed, and what a source does not know stays as it was.
    pub fn merge(&mut self, findings: Findings) {
        self.syncs += 1;
        for (id, found) in findings.tasks {
            let task = self.tasks.entry(id).or_default();
            task.is_exportable = found.is_exportable.or(task.is_exportable);
            task.api = found.api.or(task.api.take());
            for (number, new) in found.loops {
                let old = task.loops.remove(&number).unwrap_or_default();
                let merged = Loop {
                    found_in: if old.has_result() { old.found_in } else { self.syncs },
                    kind: new.kind.or(old.kind),
                    ic: new.ic.or(old.ic),
                    annual_return: new.annual_return.or(old.annual_return),
                    max_drawdown: new.max_drawdown.or(old.max_drawdown),
                    is_accepted: new.is_accepted.or(old.is_accepted),
                    factors: if new.factors.is_empty() { old.factors } else { new.factors },
                    workspace: new.workspace.or(old.workspace),
                };
                task.loops.insert(number, merged);
            }
            for (name, new) in found.factors {
                let old = task.factors.remove(&name).unwrap_or_default();
                let formula = new.formula.or(old.formula);
                let description = new.description.or(old.description);
                task.factors.insert(name, Factor { formula, description });
            }
        }
    }

    pub fn is_new(&self, found: &Loop) -> bool {
        found.has_result() && found.found_in == self.syncs
    }
}
