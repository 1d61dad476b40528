//! Composes LiveFeedback from an instance's record.

use qlive_contracts::{Admission, BadInput, Hash, Locate, Money, bundle::Manifest};
use qlive_replay::{AttributionContext, Health, Ladder, LadderDay, Step};
use rust_decimal::prelude::ToPrimitive;
use serde_json::{Value, json};

use super::read::FORMAT_VERSION;

fn number(amount: Money) -> f64 {
    amount.to_f64().unwrap_or_default()
}

/// The totals with which `qlive gap --json` begins.
pub fn gap_totals(day: &LadderDay) -> Value {
    let steps = Step::ALL.map(|step| json!({"name": step.word(), "pnl": number(day.step(step))}));
    json!({"research_pnl": number(day.research()), "actual_pnl": number(day.actual()), "steps": steps})
}

/// The same for any two bundles that read the same factors, as a retrained one does.
pub(super) fn factor_set_id(manifest: &Manifest) -> String {
    let factors = manifest.features.iter().flat_map(|(name, expression)| [name.clone(), expression.clone()]);
    let signals = manifest.files.get("signal_dsl.json").map(Hash::to_string);
    format!("fs_{}", Hash::of(json!(factors.chain(signals).collect::<Vec<String>>()).to_string()).short())
}

/// `journal` is the hash that covers every fact that was read.
pub fn compose(
    attribution: &AttributionContext<'_>,
    ladder: &Ladder,
    health: &[Health],
    journal: &str,
) -> Result<Value, BadInput> {
    let name = &attribution.instance_history.name;
    let instance = &attribution.ledger.state.instances[name];
    let closes = attribution.ledger.closes(name);
    let (Some((first, last)), Some(&bundle)) = (closes.first().zip(closes.last()), attribution.bundles().last()) else {
        return Err(BadInput::new(name, "it has no record yet; feedback needs a plan and a closed trading day"));
    };
    let spec = &instance.spec;
    let manifest = attribution.strategies[&bundle].manifest();
    let slippage = attribution.slippage()?;
    let metrics = attribution.live_metrics(&slippage);
    let costs = slippage.cost_model();
    let objectives = attribution.rules.library.risk(&spec.policies.risk.id).at("the policies")?.objectives;
    let certificate = instance.admission.as_ref().and_then(Admission::certificate);
    let certificate = certificate.filter(|certificate| certificate.bundle == bundle);
    Ok(json!({
        "format_version": FORMAT_VERSION,
        "strategy_instance_id": name,
        "factor_set_id": factor_set_id(manifest),
        "eval_window": [first.day, last.day],
        "live_metrics": metrics,
        "benchmark": attribution.against_benchmark(&manifest.research.benchmark)?,
        "desired_improvement": {
            "reduce_max_drawdown": metrics.max_drawdown > number(objectives.max_drawdown),
            "reduce_slippage": metrics.slippage_cost > Some(number(objectives.max_slippage_cost)),
            "keep_return_not_lower_than": number(objectives.min_annual_return),
        },
        "venue": spec.venue,
        "sample": {"days": closes.len(), "orders": costs.orders, "fills": slippage.fills.len()},
        "gap": gap_totals(&ladder.total()),
        "cost_model": costs,
        "health": health,
        "evidence": {
            "bundle": bundle,
            "certificate": certificate.map(|certificate| certificate.dossier),
            "certificate_kind": certificate.and_then(|certificate| certificate.kind),
            "journal": journal,
            "history": ladder.history,
        },
    }))
}
