//! Checks a change of an instance's stage against its record, and the acknowledgement that undoes a demotion.

use qlive_contracts::{
    Actor, Admission, BadInput, Command, GateResult, Instance, InstanceSpec, Locate, Stage, State, Venue,
};
use qlive_engine::{CommandError, is_admitted};
use qlive_replay::InstanceHistory;
use qlive_reports::{
    AppContext,
    assessment::{Assessor, all_passed},
    review::Review,
};

use super::{
    admission::{AdmissionCheck, check_certificate},
    concentration::{CHANGE_POLICY, check_weight, largest_weight},
    messages::gate_messages,
    request::{Checked, named_instance},
    upgrade::renewed_admission,
};
use crate::proto;

pub(crate) fn check_stage(
    context: &AppContext,
    state: &State,
    request: &proto::SetStageRequest,
    by: &Actor,
) -> Checked<proto::SetStageResponse> {
    let instance = named_instance(state, &request.instance)?;
    let stage: Stage = request.stage.parse().at("stage")?;
    let mut check = AdmissionCheck::new(request.override_gates, false, by)?;
    let is_raised = stage > instance.stage;
    let admission = match &*request.certificate_path {
        "" if is_raised => renewed_admission(context, &instance)?,
        "" => None,
        path => check_certificate(context, state, path, (&instance.spec, stage), &mut check)?,
    };
    let held = admission.as_ref().or(instance.admission.as_ref());
    if is_raised {
        check_link(context, &instance.spec, stage)?;
        if !is_admitted(&instance.spec, held) {
            return Err(CommandError::Uncertified(stage)).at("certificate");
        }
        if instance.stage == Stage::Advice {
            let weight = largest_weight(&context.bundle(instance.spec.bundle)?)?.max(check.largest_weight);
            check_weight(context, &instance.spec, weight, CHANGE_POLICY)?;
        }
    }
    let is_gated = is_raised && held != Some(&Admission::Simulation);
    let gates = is_gated.then(|| check_gates(context, &instance, stage, &mut check)).transpose()?;
    let answer = proto::SetStageResponse {
        certificate_kind: check.kind_word(),
        warnings: check.warnings,
        notes: check.notes,
        gates: gate_messages(gates.as_deref().unwrap_or_default()),
    };
    Ok((Some(Command::SetStage { instance: instance.spec.name, stage, admission, gates }), answer))
}

pub(crate) fn check_acknowledgement(
    context: &AppContext,
    state: &State,
    request: &proto::AcknowledgeRequest,
    by: &Actor,
) -> Checked<()> {
    let spec = named_instance(state, &request.instance)?.spec;
    if by.reason.trim().is_empty() {
        return Err("acknowledging a breach needs a --reason").at("reason");
    }
    let review = Review::of_all(context, vec![InstanceHistory::without_scores(spec.name.clone())]).at("the journal")?;
    let instance_history = &review.instance_histories[0];
    if !instance_history.has_unacknowledged_breach() {
        return Ok((None, ()));
    }
    let restores_auto_for = instance_history.is_demoted_by_breach().then_some(spec.bundle);
    Ok((Some(Command::Acknowledge { instance: spec.name, restores_auto_for }), ()))
}

pub(crate) fn check_gates(
    context: &AppContext,
    instance: &Instance,
    stage: Stage,
    check: &mut AdmissionCheck,
) -> Result<Vec<GateResult>, BadInput> {
    let spec = &instance.spec;
    let gates = Assessor::of(context, instance).and_then(|mut assessor| assessor.assess((spec.venue, stage)));
    let gates = gates.at(format_args!("the record of {}", spec.name))?;
    let failed: Vec<String> = gates.iter().filter(|result| !result.has_passed).map(ToString::to_string).collect();
    let cause = format!("{} has not earned {stage} on {}: {}", spec.name, spec.venue, failed.join(", "));
    match (all_passed(&gates), check.overrides_gates) {
        (true, _) => {}
        (false, true) => check.warnings.push(format!("{cause}. It is overridden, and the journal keeps that")),
        (false, false) if check.is_dry_run => check.warnings.push(cause),
        (false, false) => {
            let is_untried = spec.venue == Venue::Live && spec.paper_record.is_none() && instance.built_on.is_none();
            let cure = if is_untried { "Run it on paper and use `qlive go-live`" } else { "Let it run longer" };
            return Err(format!("{cause}. {cure}, or have an admin give --override-gates and a --reason")).at("gates");
        }
    }
    Ok(gates)
}

pub(crate) fn check_link(context: &AppContext, spec: &InstanceSpec, stage: Stage) -> Result<(), BadInput> {
    if spec.venue == Venue::Live && stage > Stage::Advice && context.config.gateway.account.is_none() {
        let cause = "a live instance above advice needs a broker: set gateway.account, and restart the daemon";
        return Err(BadInput::new(context.home.config_path().display(), cause));
    }
    Ok(())
}
