//! Changes the bundle that an instance runs.

use qlive_contracts::{
    Actor, Admission, DealTerms, Fact, Hash, Instance, InstanceName, InstanceSpec, Side, Stage, StrategyVersion,
};

use super::{
    error::{CommandError, active_instance, refuse},
    instances::{check_admission, check_idle},
};
use crate::{
    planning::{
        open_plans::{replan, withdraw_strategy_plans},
        requests::ScoreRequests,
    },
    step::Step,
    watch::demotion::demote,
};

pub(super) fn replace_bundle(
    step: &mut Step<'_>,
    requests: &mut ScoreRequests,
    name: &InstanceName,
    edition: &StrategyVersion,
    by: &Actor,
) -> Result<(), CommandError> {
    let spec = &active_instance(step.state(), name)?.spec;
    if spec.bundle == edition.bundle {
        return Ok(());
    }
    if spec.deal.intraday != edition.deal.intraday {
        return refuse(format!(
            "this bundle decides at other times of the day than {name}; deploy it as a new instance"
        ));
    }
    let replaced = InstanceSpec { bundle: edition.bundle, ..spec.clone() };
    check_admission(step, &replaced, Stage::Approve, edition.admission.as_ref())?;
    check_idle(step, name)?;
    step.record(Fact::BundleReplaced { instance: name.clone(), edition: Box::new(edition.clone()), by: by.clone() });
    start_over(step, requests, name);
    Ok(())
}

pub(super) fn roll_back(
    step: &mut Step<'_>,
    requests: &mut ScoreRequests,
    name: &InstanceName,
    to: Hash,
    admission: Option<&Admission>,
    by: &Actor,
) -> Result<(), CommandError> {
    let instance = active_instance(step.state(), name)?;
    if instance.spec.bundle == to {
        return Ok(());
    }
    if instance.earlier.last().is_none_or(|earlier| earlier.bundle != to) {
        return refuse(format!("{} is not the bundle that {name} ran before", to.short()));
    }
    check_idle(step, name)?;
    if admission.is_some() {
        let earlier = InstanceSpec { bundle: to, ..instance.spec.clone() };
        check_admission(step, &earlier, Stage::Approve, admission)?;
    }
    step.record(Fact::RolledBack { instance: name.clone(), by: by.clone() });
    if let Some(admission) = admission {
        step.record(Fact::Admitted { instance: name.clone(), admission: admission.clone(), by: by.clone() });
    }
    start_over(step, requests, name);
    Ok(())
}

pub(super) fn update_deal_terms(
    step: &mut Step<'_>,
    requests: &mut ScoreRequests,
    name: &InstanceName,
    bundle: Hash,
    deal: DealTerms,
) -> Result<(), CommandError> {
    let instance = active_instance(step.state(), name)?;
    let is_outdated = |edition: &StrategyVersion| edition.bundle == bundle && edition.deal != deal;
    if !is_outdated(&instance.edition()) && !instance.earlier.iter().any(is_outdated) {
        return Ok(());
    }
    let is_moved = |side| instance.spec.deal.timing(side) != deal.timing(side);
    let has_other_times = instance.spec.bundle == bundle && (is_moved(Side::Buy) || is_moved(Side::Sell));
    step.record(Fact::DealTermsUpdated { instance: name.clone(), bundle, deal });
    // A plan's expiry and sizes follow from its times. A new threshold leaves it, and its approvals, standing.
    if has_other_times {
        replan(step, requests, name);
    }
    Ok(())
}

/// After a change of bundle, nothing that the other one planned may trade.
fn start_over(step: &mut Step<'_>, requests: &mut ScoreRequests, name: &InstanceName) {
    let Instance { spec, admission, stage, .. } = &step.state().instances[name];
    if check_admission(step, spec, *stage, admission.as_ref()).is_err() {
        let by = Actor::of_daemon("this bundle has no certificate that still holds");
        step.record(Fact::StageChanged { instance: name.clone(), stage: Stage::Advice, by });
    } else if !step.instance_rules[name].risk.stay_auto_after_retraining {
        demote(step, name, "new_bundle: it has yet to earn auto".to_owned());
    }
    withdraw_strategy_plans(step, name, |_| true);
    requests.forget(name);
    replan(step, requests, name);
}
