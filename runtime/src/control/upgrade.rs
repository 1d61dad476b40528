//! Brings what an earlier release deployed up to date, and proves its certificates again.

use qlive_config::PolicyIds;
use qlive_contracts::{Actor, Admission, BadInput, Command, Hash, Instance, Locate, Stage, State, bundle::Rule};
use qlive_engine::is_admitted;
use qlive_reports::{AppContext, dossier::Dossier};

/// Returns the commands that give each instance the deal terms of its bundles, where an earlier release recorded less.
pub(crate) fn deal_term_updates(context: &AppContext, state: &State) -> Vec<(Command, Actor)> {
    let mut updates = Vec::new();
    for instance in state.active_instances() {
        for edition in instance.earlier.iter().chain([&instance.edition()]) {
            // Opening a bundle reads all of it. Terms with a threshold are whole, and signals and targets have none.
            if edition.deal.limit_threshold.is_some() || matches!(edition.rule, Rule::Signals | Rule::Targets(_)) {
                continue;
            }
            let name = instance.spec.name.clone();
            match context.bundle(edition.bundle) {
                Ok(bundle) => {
                    let deal = bundle.manifest().research.deal_terms();
                    let command = Command::UpdateDealTerms { instance: name, bundle: edition.bundle, deal };
                    updates.push((command, Actor::of_daemon("upgrade")));
                }
                Err(cause) => tracing::warn!("a bundle of {name} cannot be read: {cause}"),
            }
        }
    }
    updates
}

/// Returns a new certificate for an instance whose own is of another decision version, and `None` for any other.
///
/// A start renews only the certificates that trade. The others are proved again when they are next needed.
pub(crate) fn renewed_admission(context: &AppContext, instance: &Instance) -> Result<Option<Admission>, BadInput> {
    let is_certified = matches!(instance.admission, Some(Admission::Certified(_)));
    if !is_certified || is_admitted(&instance.spec, instance.admission.as_ref()) {
        return Ok(None);
    }
    prove_again(context, instance).map(Some).at("the certificate is from before an upgrade, and was not proved again")
}

/// Returns the certificate that a rollback to the bundle `to` needs. If there is none, the engine lowers the stage.
pub(crate) fn admission_for_rollback(context: &AppContext, mut instance: Instance, to: Hash) -> Option<Admission> {
    let earlier = instance.earlier.pop().filter(|earlier| earlier.bundle == to)?;
    instance.run_version(earlier);
    renewed_admission(context, &instance).unwrap_or_else(|cause| {
        tracing::warn!("{} goes back to a bundle with no certificate: {cause}", instance.spec.name);
        None
    })
}

/// Returns a command that renews or demotes each instance whose certificate is of another decision version.
pub(crate) fn renewals(context: &AppContext, state: &State) -> Vec<(Command, Actor)> {
    let mut commands = Vec::new();
    for instance in state.instances.values() {
        if instance.stage == Stage::Advice || is_admitted(&instance.spec, instance.admission.as_ref()) {
            continue;
        }
        let name = instance.spec.name.clone();
        tracing::info!("proving {name} again, as this qlive decides differently from the one that certified it");
        let (stage, admission, reason) = match prove_again(context, instance) {
            Ok(admission) => (instance.stage, Some(admission), "proved again after an upgrade".to_owned()),
            Err(cause) => (Stage::Advice, None, format!("not proved again after an upgrade: {cause}")),
        };
        tracing::warn!("{name} is at stage {stage}: {reason}");
        commands.push((Command::SetStage { instance: name, stage, admission, gates: None }, Actor::of_daemon(reason)));
    }
    commands
}

/// A gate that a person overrode before stays overridden; any other failure counts.
fn prove_again(context: &AppContext, instance: &Instance) -> Result<Admission, BadInput> {
    let spec = &instance.spec;
    let AppContext { home, config, rules } = context;
    let ids = &PolicyIds { risk: spec.policies.risk.id.clone(), ..config.policies.clone() };
    let bundle = context.bundle(spec.bundle)?;
    let dossier = Dossier::prove(&bundle, &context.history()?, Some(spec.capital), (&rules.library, ids))?.files();
    let folder = home.dossier(dossier.hash());
    let policy = rules.library.gates(&ids.gates).at("policies")?;
    dossier.write(&folder)?;
    let certificate = dossier.proof(spec.bundle, policy.reference()).at(folder.display())?.certificate;
    match certificate.overridden.iter().find(|&gate| !instance.overridden.contains(gate)) {
        Some(gate) => Err(BadInput::new(folder.display(), format!("it failed the gate {gate}"))),
        None => Ok(Admission::Certified(certificate)),
    }
}
