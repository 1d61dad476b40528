//! What a dossier says to a program: `parity.json` and `gate_results.json`.

use qlive_engine::DECISION_VERSION;
use qlive_replay::{Check, Gate, GateStatus};
use serde_json::{Value, json};

use super::evaluation::Dossier;

/// JSON has no NaN or infinity, and null means that there is no value at all.
fn number(value: Option<f64>) -> Value {
    value.map_or(Value::Null, |value| if value.is_finite() { value.into() } else { value.to_string().into() })
}

fn numbers(named: &[(&str, f64)]) -> Value {
    named.iter().map(|&(name, value)| (name, number(Some(value)))).collect()
}

fn status(check: &Check) -> GateStatus {
    match check {
        Check { compared: 0, .. } => GateStatus::Unchecked,
        Check { differing: 0, .. } => GateStatus::Pass,
        _ => GateStatus::Fail,
    }
}

fn tolerance(check: &Check) -> Value {
    json!({"relative": check.tolerance.relative, "absolute": check.tolerance.absolute})
}

/// Makes one of Quant-EAM's results, whose word for unchecked is `skipped`.
fn gate_result(id: &str, status: GateStatus, metrics: &Value, thresholds: &Value) -> Value {
    json!({
        "gate_id": id,
        "gate_version": "v1",
        "pass": status == GateStatus::Pass,
        "status": if status == GateStatus::Unchecked { "skipped" } else { status.word() },
        "metrics": metrics,
        "thresholds": thresholds,
    })
}

pub(super) fn stress_result(gate: &Gate) -> Value {
    let mut result = gate_result(gate.id, gate.status, &numbers(&gate.metrics), &numbers(&gate.thresholds));
    result["evidence"] = json!({"artifacts": ["report.html"], "notes": gate.finding});
    result
}

pub(super) fn gate_suite(run_id: &str, policy: &str, is_admitted: bool, results: &[Value]) -> Value {
    json!({
        "schema_version": "gate_results_v2",
        "run_id": run_id,
        "gate_suite_id": policy,
        "overall_pass": is_admitted,
        "results": results,
    })
}

pub(super) fn gate_row(gate: &Gate) -> Value {
    json!({
        "gate": gate.id,
        "result": gate.status.word(),
        "finding": gate.finding,
        "metrics": numbers(&gate.metrics),
    })
}

impl Dossier<'_> {
    fn checks_by_layer(&self) -> Vec<&Check> {
        let mut checks: Vec<&Check> = self.parity.checks.iter().collect();
        checks.sort_by_key(|check| (check.layer as u8, check.basis as u8));
        checks
    }

    pub fn check_rows(&self) -> Vec<Value> {
        let row = |check: &Check| {
            let result = match status(check) {
                GateStatus::Pass => "equal",
                GateStatus::Fail => "differs",
                GateStatus::Unchecked => "unchecked",
            };
            json!({
                "layer": check.layer.word(),
                "basis": check.basis.word(),
                "result": result,
                "compared": check.compared,
                "differing": check.differing,
                "tolerance": tolerance(check),
            })
        };
        self.checks_by_layer().into_iter().map(row).collect()
    }

    pub fn gate_rows(&self) -> Vec<Value> {
        self.gates.iter().map(gate_row).collect()
    }

    pub(super) fn summary(&self) -> Value {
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
            "kind": self.kind(),
            "first_divergence": first,
            "verdict": self.verdict(),
            "checks": self.check_rows(),
            "bundle": self.bundle.hash(),
            "data": self.parity.data,
            "conventions": self.conventions,
            "start": self.period.first_day(),
            "end": self.period.last_day(),
            "decision_version": DECISION_VERSION,
            "gate_policy": self.policy,
            "admitted": self.is_admitted(),
            "gates": self.gate_rows(),
            "failed_gates": self.gates_with(GateStatus::Fail),
            "unchecked_gates": self.gates_with(GateStatus::Unchecked),
            "capital": self.capital,
            "own_ranking": self.parity.own_ranking,
            "implausible_ic": self.parity.implausible_ic,
            "written_by_qlive": self.parity.own_files,
            "risk": self.breaches,
            "notes": self.parity.notes,
        })
    }

    /// Returns the results in the shape of Quant-EAM's `gate_results_v2`.
    pub(super) fn gate_results(&self) -> Value {
        let evidence = if self.parity.is_conclusive() { GateStatus::Pass } else { GateStatus::Fail };
        let mut results = vec![gate_result("parity_evidence", evidence, &json!({}), &json!({}))];
        for check in self.checks_by_layer() {
            let id = format!("parity_{}_{}", check.layer.word(), check.basis.word());
            let metrics = json!({"compared": check.compared, "differing": check.differing});
            results.push(gate_result(&id, status(check), &metrics, &tolerance(check)));
        }
        results.extend(self.gates.iter().map(stress_result));
        gate_suite(&self.run_id(), &self.policy.id, self.is_admitted(), &results)
    }
}
