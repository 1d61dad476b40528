//! RD-Agent's tasks, loops and factors, as either source reports them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One run of RD-Agent, which is a series of loops.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Task {
    pub loops: BTreeMap<i64, Loop>,
    pub factors: BTreeMap<String, Factor>,
    /// Whether the Results API serves a model for it that `qlive-export` takes.
    pub is_exportable: Option<bool>,
    /// The address of the Results API that last told of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<String>,
}

/// One experiment of a task, with the figures that RD-Agent claims for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    /// The kind is `factor` or `model`.
    pub kind: Option<String>,
    pub ic: Option<f64>,
    /// The return is over the benchmark's, after costs.
    pub annual_return: Option<f64>,
    /// The drawdown is a positive fraction.
    pub max_drawdown: Option<f64>,
    pub is_accepted: Option<bool>,
    pub factors: Vec<String>,
    pub workspace: Option<String>,
    /// The sync that first saw its result.
    pub found_in: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Factor {
    /// LaTeX by a language model, which need not be what the code does.
    pub formula: Option<String>,
    pub description: Option<String>,
}

/// What one source says now.
#[derive(Debug, Default)]
pub struct Findings {
    pub(super) tasks: BTreeMap<String, Task>,
    pub warnings: Vec<String>,
}

impl Loop {
    pub(crate) fn has_result(&self) -> bool {
        self.ic.or(self.annual_return).is_some() || self.workspace.is_some()
    }
}

impl Task {
    /// The last factor experiment that was accepted, which is all that the Results API serves.
    pub(super) fn best_loop(&self) -> Option<i64> {
        let is_best = |found: &Loop| found.is_accepted == Some(true) && found.kind.as_deref() != Some("model");
        self.loops.iter().rfind(|(_, found)| is_best(found)).map(|(&number, _)| number)
    }

    /// What to give `qlive-export` for one of its loops: the task's id, or else the loop's workspace.
    pub fn source<'a>(&'a self, id: &'a str, number: i64) -> Option<&'a str> {
        let is_served = self.is_exportable == Some(true) && self.best_loop() == Some(number);
        if is_served { Some(id) } else { self.loops.get(&number)?.workspace.as_deref() }
    }
}

/// A parquet column's name stands beside the factor's own, as `('feature', 'X')`.
pub(super) fn factor_name(name: &str) -> String {
    name.strip_prefix("('feature', '").and_then(|name| name.strip_suffix("')")).unwrap_or(name).to_owned()
}
