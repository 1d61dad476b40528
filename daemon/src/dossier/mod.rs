//! A parity dossier: a folder that is written once, whole, and lists its own files' hashes.

mod chart;
mod report;

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{BadInput, Hash, PolicyRef, bundle::Bundle, files};
use qlive_engine::DECISION_VERSION;
use qlive_replay::{Basis, Check, Divergence, Evidence, Layer, Parity, Period};
use serde_json::{Value, json};

const FORMAT_VERSION: u32 = 1;

pub(crate) struct Dossier<'a> {
    pub(crate) bundle: &'a Bundle,
    pub(crate) evidence: &'a Evidence,
    pub(crate) period: &'a Period,
    pub(crate) gates: &'a PolicyRef,
    pub(crate) parity: &'a Parity,
}

/// JSON has no NaN or infinity, and null means that there is no value at all.
fn number(value: Option<f64>) -> Value {
    value.map_or(Value::Null, |value| if value.is_finite() { value.into() } else { value.to_string().into() })
}

fn shown(value: Option<f64>) -> String {
    value.map_or("nothing".to_owned(), |value| value.to_string())
}

fn result(check: &Check) -> &'static str {
    match check {
        Check { compared: 0, .. } => "unchecked",
        Check { differing: 0, .. } => "equal",
        _ => "differs",
    }
}

impl Dossier<'_> {
    pub(crate) fn write(&self, folder: &Path) -> Result<(), BadInput> {
        let pretty = |value: Value| format!("{value:#}\n");
        let mut contents = BTreeMap::from([
            ("parity.json", pretty(self.summary())),
            ("gate_results.json", pretty(self.gate_results())),
            ("report.html", report::render(self)),
        ]);
        let hashes: BTreeMap<&str, Hash> = contents.iter().map(|(name, text)| (*name, Hash::of(text))).collect();
        contents.insert(
            "dossier_manifest.json",
            pretty(json!({"format_version": FORMAT_VERSION, "run_id": self.run_id(), "hashes": hashes})),
        );
        files::create_folder(folder, |staged| {
            contents.iter().try_for_each(|(name, text)| files::write_whole(&staged.join(name), text))
        })
    }

    /// The same bundle, data, policy and engine always give the same id.
    fn run_id(&self) -> String {
        Hash::of(format!("{}|{}|{}|{DECISION_VERSION}", self.bundle.hash(), self.parity.data, self.gates.hash)).short()
    }

    pub(crate) fn check_rows(&self) -> Vec<Value> {
        let mut checks: Vec<&Check> = self.parity.checks.iter().collect();
        checks.sort_by_key(|check| (check.layer as u8, check.basis as u8));
        let row = |check: &Check| {
            json!({
                "layer": check.layer.word(),
                "basis": check.basis.word(),
                "result": result(check),
                "compared": check.compared,
                "differing": check.differing,
                "tolerance": {"relative": check.tolerance.relative, "absolute": check.tolerance.absolute},
            })
        };
        checks.into_iter().map(row).collect()
    }

    /// The verdict, in a sentence or two.
    pub(crate) fn verdict(&self) -> String {
        match self.parity.first_divergence() {
            Some((check, first @ Divergence { date, instrument, item, research, replay })) => format!(
                "FAILED in the {} layer, first on {date}{}: {item} is {} in the research run and {} in the replay. {}",
                check.layer.word(),
                instrument.map(|symbol| format!(" for {symbol}")).unwrap_or_default(),
                shown(*research),
                shown(*replay),
                self.hint(check, first)
            ),
            None if self.parity.passes() => "PASSED: every layer with evidence equals the research run.".to_owned(),
            None => "FAILED: nothing proves this bundle. Import it again with the run's pred.parquet or report.csv."
                .to_owned(),
        }
    }

    fn hint(&self, check: &Check, first: &Divergence) -> &'static str {
        let features = &self.bundle.manifest().features;
        let drifts =
            |expression: &String| ["Kurt", "Skew", "kurt", "skew"].iter().any(|name| expression.contains(name));
        let sample = self.evidence.inputs.as_ref().or(self.evidence.features.as_ref());
        match (check.layer, check.basis) {
            (Layer::Features, _) if features.get(&first.item).is_some_and(drifts) => {
                "Here the research value may be the faulty one: pandas' running sums for Skew and Kurt drift, and qlive's moments are exact."
            }
            (Layer::Features, _) => {
                "The data, an expression, a processor or the start of the features is not the run's."
            }
            (Layer::Scores, _) if sample.is_some_and(|sample| !sample.columns.iter().eq(features.keys())) => {
                "features.json does not list the columns in the order of the run's sample."
            }
            (Layer::Scores, Basis::Alone) => "The model gives another score from the run's own inputs.",
            (Layer::Scores, Basis::EndToEnd) => {
                "Look at that instrument's data and membership, then at the model and the column order."
            }
            (Layer::Orders, _) => {
                "Look at the strategy's settings and that day's prices. Qlib's order among equal scores is undefined."
            }
            (Layer::Equity, _) => "Look at the costs, the deal price and that day's prices.",
        }
    }

    fn summary(&self) -> Value {
        let first = self.parity.first_divergence().map(|(check, first)| {
            json!({
                "layer": check.layer.word(),
                "basis": check.basis.word(),
                "date": first.date,
                "instrument": first.instrument,
                "item": first.item,
                "research": number(first.research),
                "replay": number(first.replay),
            })
        });
        json!({
            "pass": self.parity.passes(),
            "first_divergence": first,
            "verdict": self.verdict(),
            "checks": self.check_rows(),
            "bundle": self.bundle.hash(),
            "data": self.parity.data,
            "start": self.period.first_day(),
            "end": self.period.last_day(),
            "decision_version": DECISION_VERSION,
            "gate_policy": self.gates,
        })
    }

    /// In the shape of Quant-EAM's `gate_results_v2`.
    fn gate_results(&self) -> Value {
        let gate = |id: String, status: &str, metrics: Value, thresholds: &Value| json!({"gate_id": id, "gate_version": "v1", "pass": status != "fail", "status": status, "metrics": metrics, "thresholds": thresholds});
        let layer_gate = |row: &Value| {
            let id = format!(
                "parity_{}_{}",
                row["layer"].as_str().unwrap_or_default(),
                row["basis"].as_str().unwrap_or_default()
            );
            let status = match row["result"].as_str() {
                Some("unchecked") => "skipped",
                Some("equal") => "pass",
                _ => "fail",
            };
            gate(id, status, json!({"compared": row["compared"], "differing": row["differing"]}), &row["tolerance"])
        };
        let conclusive = if self.parity.is_conclusive() { "pass" } else { "fail" };
        let mut results = vec![gate("parity_evidence".to_owned(), conclusive, json!({}), &json!({}))];
        results.extend(self.check_rows().iter().map(layer_gate));
        json!({
            "schema_version": "gate_results_v2",
            "run_id": self.run_id(),
            "gate_suite_id": self.gates.id,
            "overall_pass": self.parity.passes(),
            "results": results,
        })
    }
}
