//! Refuses a strategy that wants more of one name than its risk policy allows, since it would sit in cash.

use qlive_contracts::{
    BadInput, InstanceSpec, Locate,
    bundle::{Bundle, Rule, Universe},
};
use qlive_policies::ids;
use qlive_reports::AppContext;
use qlive_strategies::Strategy;

pub(super) const CHANGE_POLICY: &str = "qlive policies use";

/// The largest weight that the bundle's own settings ask for. It is zero where they do not tell.
pub(super) fn largest_weight(bundle: &Bundle) -> Result<f64, BadInput> {
    let manifest = bundle.manifest();
    Ok(match (manifest.rule, &manifest.universe) {
        (Rule::TopkDropout(rule), _) => rule.risk_degree.min(1.0) / f64::from(rule.topk),
        (Rule::TargetWeights(rule), _) => rule.risk_degree.min(1.0) / f64::from(rule.topk),
        (Rule::Signals, Universe::Instruments(symbols)) => 1.0 / symbols.len().max(1) as f64,
        (Rule::Targets(_), _) => Strategy::load(bundle, None)?.target_rule().map_or(0.0, |rule| rule.largest_weight()),
        (Rule::Signals | Rule::EnhancedTopk(_), _) => 0.0,
    })
}

/// `command` is the one that can give the instance another policy.
pub(super) fn check_weight(
    context: &AppContext,
    spec: &InstanceSpec,
    weight: f64,
    command: &str,
) -> Result<(), BadInput> {
    let id = &spec.policies.risk.id;
    let limit: f64 = context.rules.library.risk(id).at("policy")?.max_position_weight.try_into().unwrap_or_default();
    // A weight that was rounded up is still at the limit.
    if weight <= limit + 1e-3 {
        return Ok(());
    }
    let cause = format!(
        "it puts {:.1}% of its equity in one name, and {id} allows {:.1}%, so the rest would stay in cash; \
         give `{command}` the option --risk-policy {}",
        weight * 100.0,
        limit * 100.0,
        ids::CONCENTRATED_RISK
    );
    Err(BadInput::new("the strategy", cause))
}
