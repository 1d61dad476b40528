//! A parity dossier: a folder that is written once, whole, and lists its own files' hashes.

mod certificate;
mod report;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use certificate::Stored;
use qlive_config::PolicyIds;
use qlive_contracts::{BadInput, Hash, Locate, Money, PolicyRef, bundle::Bundle};
use qlive_engine::{DECISION_VERSION, Rules};
use qlive_market::Provider;
use qlive_policies::{Library, built_in_calendar};
use qlive_replay::{
    Basis, Check, Divergence, Evidence, Gate, GateStatus, Layer, Parity, Period, research_spec, stress,
};
use qlive_strategies::Strategy;
use serde_json::{Map, Value, json};

use crate::{cli::checked_period, output::Progress};

pub(crate) struct Dossier<'a> {
    bundle: &'a Bundle,
    evidence: Evidence,
    period: Period,
    policy: PolicyRef,
    pub(crate) parity: Parity,
    /// What exchange rules were tried with.
    capital: Money,
    /// Empty unless parity passed.
    pub(crate) gates: Vec<Gate>,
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

pub(crate) fn status_word(status: GateStatus) -> &'static str {
    match status {
        GateStatus::Pass => "pass",
        GateStatus::Fail => "fail",
        GateStatus::Skipped => "skipped",
    }
}

impl<'a> Dossier<'a> {
    /// Checks parity and, if that passes, runs the stress gates. `capital` is the research run's by default.
    pub(crate) fn prove(
        bundle: &'a Bundle,
        provider: &Provider,
        capital: Option<Money>,
        (library, ids): (&Arc<Library>, &PolicyIds),
    ) -> Result<Self, BadInput> {
        let (strategy, evidence) = (Strategy::load(bundle, None)?, qlive_bridge::read_evidence(bundle)?);
        let period = checked_period(&strategy, provider, None, None)?;
        let rules = Rules::new(Arc::clone(library), &ids.market, &ids.as_of, built_in_calendar()).at("policies")?;
        let policy = library.gates(&ids.gates).at("policies")?;
        let mut intended = research_spec("parity".parse().at("name")?, bundle.hash(), &strategy, &period, &rules);
        intended.policies = rules.pin(&ids.cost, &intended.policies.risk.id, &ids.execution).at("policies")?;
        intended.capital = capital.unwrap_or(intended.capital);
        let capital = intended.capital;

        let mut progress = Progress::new("replaying");
        let day_done = &mut |total| progress.day_done(total);
        let parity = Parity::check(&strategy, &evidence, provider, &period, (&rules.as_of, &policy), day_done)?;
        drop(progress);
        let (mut progress, mut gates) = (Progress::new("stressing"), Vec::new());
        if parity.passes() {
            let day_done = &mut |total| progress.day_done(total);
            gates = stress((&strategy, &parity), intended, provider, &period, (&rules, &policy.stress), day_done)?;
        }
        Ok(Self { bundle, evidence, period, policy: policy.reference().clone(), parity, capital, gates })
    }

    pub(crate) fn stored(&self) -> Stored {
        let pretty = |value: Value| format!("{value:#}\n").into_bytes();
        let contents = BTreeMap::from([
            (certificate::SUMMARY.to_owned(), pretty(self.summary())),
            (certificate::GATES.to_owned(), pretty(self.gate_results())),
            (certificate::REPORT.to_owned(), report::render(self).into_bytes()),
        ]);
        Stored::seal(contents, &self.run_id())
    }

    /// The same bundle, data, policy, capital and engine always give the same id.
    fn run_id(&self) -> String {
        let (bundle, data) = (self.bundle.hash(), self.parity.data);
        Hash::of(format!("{bundle}|{data}|{}|{}|{DECISION_VERSION}", self.policy.hash, self.capital)).short()
    }

    fn failed_gates(&self) -> Vec<&'static str> {
        self.gates.iter().filter(|gate| gate.status == GateStatus::Fail).map(|gate| gate.id).collect()
    }

    pub(crate) fn is_admitted(&self) -> bool {
        self.parity.passes() && self.failed_gates().is_empty()
    }

    /// What the dossier is good for, in a sentence.
    pub(crate) fn admission(&self) -> String {
        match &self.failed_gates()[..] {
            _ if !self.parity.passes() => "NOT ADMITTED: it can run at advice only.".to_owned(),
            [] => "ADMITTED: this dossier is a certificate for `qlive deploy`.".to_owned(),
            failed => format!("NOT ADMITTED: it failed {}, so it can run at advice only.", failed.join(", ")),
        }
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
        let sample = match &self.evidence {
            Evidence::Qlib(evidence) => evidence.inputs.as_ref().or(evidence.features.as_ref()),
            Evidence::QuantEam(_) if check.layer == Layer::Features => return "Use the snapshot that the run used.",
            Evidence::QuantEam(_) => return "The data is the run's, so look at its signals and policies.",
        };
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
            (Layer::Orders, _) => "Look at the strategy's settings and that day's prices.",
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
            "gate_policy": self.policy,
            "admitted": self.is_admitted(),
            "failed_gates": self.failed_gates(),
            "capital": self.capital,
            "notes": self.parity.notes,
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
        let numbers = |named: &[(&str, f64)]| {
            Value::Object(
                named.iter().map(|&(name, value)| (name.to_owned(), number(Some(value)))).collect::<Map<_, _>>(),
            )
        };
        for Gate { id, status, finding, metrics, thresholds } in &self.gates {
            let mut entry = gate((*id).to_owned(), status_word(*status), numbers(metrics), &numbers(thresholds));
            entry["evidence"] = json!({"artifacts": ["report.html"], "notes": finding});
            results.push(entry);
        }
        json!({
            "schema_version": "gate_results_v2",
            "run_id": self.run_id(),
            "gate_suite_id": self.policy.id,
            "overall_pass": self.is_admitted(),
            "results": results,
        })
    }
}
