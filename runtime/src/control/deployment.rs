//! What a home checks before an instance is deployed, taken live or given another bundle.

use std::path::Path;

use qlive_contracts::{
    Actor, Admission, BadInput, Command, GateResult, Instance, InstancePolicies, InstanceSpec, Locate, Stage, State,
    StrategyVersion, Timestamp, Venue, bundle::Bundle, parse_capital,
};
use qlive_engine::{CommandError, is_admitted};
use qlive_reports::AppContext;

use super::{
    admission::{AdmissionCheck, check_certificate, note_breaches},
    concentration::{CHANGE_POLICY, check_weight, largest_weight},
    messages::gate_messages,
    preview::preview,
    promotion::{check_gates, check_link},
    request::{Checked, named_instance},
    targets::{certify_table, is_table},
    upgrade::renewed_admission,
};
use crate::{pipeline::scoring::MAX_INSTANCES, proto, security_master::SecurityMaster};

/// Pins the policies. Where no id is given, the instance's own counts, and then the configuration's.
pub(crate) fn pin(
    context: &AppContext,
    given: Option<&proto::Policies>,
    own: Option<&InstancePolicies>,
) -> Result<InstancePolicies, BadInput> {
    let given = given.cloned().unwrap_or_default();
    let ids = &context.config.policies;
    let defaults =
        own.map_or([&ids.cost, &ids.risk, &ids.execution], |own| [&own.cost.id, &own.risk.id, &own.execution.id]);
    let id = |given: String, at: usize| if given.is_empty() { defaults[at].clone() } else { given };
    context.rules.pin(&id(given.cost, 0), &id(given.risk, 1), &id(given.execution, 2)).at("policy")
}

/// What the checks of a deployment read. The state and the time are those of the request's arrival.
pub(crate) struct Deployer<'a> {
    pub(crate) context: &'a AppContext,
    pub(crate) security_master: &'a SecurityMaster,
    pub(crate) state: State,
    pub(crate) now: Timestamp,
}

impl Deployer<'_> {
    pub(crate) fn check_deploy(&self, request: &proto::DeployRequest, by: &Actor) -> Checked<proto::DeployResponse> {
        let name = request.name.parse().at("name")?;
        let capital = parse_capital(&request.capital).at("capital")?;
        let venue = request.venue.parse().at("venue")?;
        let mut policies = pin(self.context, request.policies.as_ref(), None)?;
        let stage = request.stage.parse().at("stage")?;
        let bundle = qlive_bridge::open(Path::new(&request.bundle_path))?;
        if request.policies.as_ref().is_none_or(|given| given.risk.is_empty()) {
            let id = self.context.config.policies.risk_for(&bundle);
            policies.risk = self.context.rules.library.risk(id).at("policy")?.reference().clone();
        }
        let spec = InstanceSpec {
            name,
            bundle: bundle.hash(),
            capital,
            venue,
            policies,
            rule: bundle.manifest().rule,
            deal: bundle.manifest().research.deal_terms(),
            first_signal_day: None,
            paper_record: None,
        };
        let mut check = AdmissionCheck::new(request.override_gates, request.dry_run, by)?;
        check_link(self.context, &spec, stage)?;
        let admission = match &*request.certificate_path {
            "" if stage > Stage::Advice && venue == Venue::Paper && is_table(&bundle)? => {
                let folder = certify_table(self.context, &bundle, capital)?.display().to_string();
                check_certificate(self.context, &self.state, &folder, (&spec, stage), &mut check)?
            }
            "" if stage > Stage::Advice => return Err(CommandError::Uncertified(stage)).at("certificate"),
            "" => None,
            path => check_certificate(self.context, &self.state, path, (&spec, stage), &mut check)?,
        };
        self.open_instance(Instance { admission, ..Instance::new(spec, stage) }, &bundle, check)
    }

    pub(crate) fn check_going_live(
        &self,
        request: &proto::GoLiveRequest,
        by: &Actor,
    ) -> Checked<proto::DeployResponse> {
        let found = self.state.instances.get(&request.paper_instance.parse().at("instance")?).cloned();
        let paper = found
            .filter(|found| found.spec.venue == Venue::Paper)
            .ok_or("there is no such paper instance")
            .at(&request.paper_instance)?;
        let stage = if request.stage.is_empty() { Stage::Approve } else { request.stage.parse().at("stage")? };
        let renewed = if stage > Stage::Advice { renewed_admission(self.context, &paper)? } else { None };
        let spec = InstanceSpec {
            name: request.name.parse().at("name")?,
            capital: parse_capital(&request.capital).at("capital")?,
            venue: Venue::Live,
            policies: pin(self.context, request.policies.as_ref(), Some(&paper.spec.policies))?,
            first_signal_day: None,
            paper_record: Some(paper.spec.name.clone()),
            ..paper.spec
        };
        let mut check = AdmissionCheck::new(request.override_gates, request.dry_run, by)?;
        check_link(self.context, &spec, stage)?;
        let admission = match renewed.or(paper.admission).filter(|admission| is_admitted(&spec, Some(admission))) {
            // What was overridden for paper is not thereby overridden for money.
            Some(Admission::Certified(certificate)) => {
                let dossier = self.context.home.dossier(certificate.dossier);
                check_certificate(
                    self.context,
                    &self.state,
                    &dossier.display().to_string(),
                    (&spec, stage),
                    &mut check,
                )?
            }
            _ if stage > Stage::Advice => {
                return Err("it has no certificate; give it one with `qlive stage`").at(&request.paper_instance);
            }
            _ => None,
        };
        let bundle = self.context.bundle(spec.bundle)?;
        self.open_instance(Instance { admission, ..Instance::new(spec, stage) }, &bundle, check)
    }

    fn open_instance(
        &self,
        instance: Instance,
        bundle: &Bundle,
        mut check: AdmissionCheck,
    ) -> Checked<proto::DeployResponse> {
        if self.state.active_instances().count() >= MAX_INSTANCES {
            let cause = format!("a home runs at most {MAX_INSTANCES} instances");
            return Err(BadInput::new(self.context.home.root().display(), cause));
        }
        // Paper risks nothing, and a new instance has no record to show.
        let is_gated = instance.spec.venue == Venue::Live;
        let gates =
            if is_gated { check_gates(self.context, &instance, instance.stage, &mut check)? } else { Vec::new() };
        let answer = self.take_bundle(&instance, bundle, &gates, &mut check)?;
        let Instance { spec, stage, admission, .. } = instance;
        Ok(((!check.is_dry_run).then(|| Command::Deploy { spec: Box::new(spec), stage, admission, gates }), answer))
    }

    /// Previews what `instance` would do with the bundle, and copies that into the home.
    fn take_bundle(
        &self,
        instance: &Instance,
        bundle: &Bundle,
        gates: &[GateResult],
        check: &mut AdmissionCheck,
    ) -> Result<proto::DeployResponse, BadInput> {
        let is_new = !self.state.instances.contains_key(&instance.spec.name);
        let weight = largest_weight(bundle)?.max(check.largest_weight);
        match check_weight(self.context, &instance.spec, weight, if is_new { "qlive deploy" } else { CHANGE_POLICY }) {
            // At advice nothing is sent, and a research run's plans are of use without a policy that fits.
            Err(cause) if instance.stage == Stage::Advice && !instance.spec.rule.follows_targets() => {
                check.warnings.push(cause.to_string());
            }
            checked => checked?,
        }
        let evidence = qlive_bridge::read_evidence(bundle)?;
        let preview =
            preview(self.context, self.security_master, self.now, instance, (bundle, &evidence), &mut check.warnings)?;
        note_breaches(self.context, &instance.spec, (bundle, &evidence), check)?;
        if !check.is_dry_run {
            bundle.write(&self.context.home.bundle(bundle.hash()))?;
        }
        let warnings = std::mem::take(&mut check.warnings);
        Ok(proto::DeployResponse {
            bundle_hash: bundle.hash().to_string(),
            warnings,
            preview,
            gates: gate_messages(gates),
            certificate_kind: check.kind_word(),
            notes: std::mem::take(&mut check.notes),
        })
    }

    pub(crate) fn check_replacement(
        &self,
        request: &proto::ReplaceBundleRequest,
        by: &Actor,
    ) -> Checked<proto::DeployResponse> {
        let mut instance = named_instance(&self.state, &request.instance)?;
        let bundle = qlive_bridge::open(Path::new(&request.bundle_path))?;
        let manifest = bundle.manifest();
        let mut check = AdmissionCheck::new(request.override_gates, request.dry_run, by)?;
        let mut edition = StrategyVersion {
            bundle: bundle.hash(),
            rule: manifest.rule,
            deal: manifest.research.deal_terms(),
            admission: None,
        };
        instance.run_version(edition.clone());
        if request.certificate_path.is_empty() {
            return Err(CommandError::Uncertified(Stage::Approve)).at("certificate");
        }
        let spec = InstanceSpec { capital: instance.book.equity(), ..instance.spec.clone() };
        edition.admission = check_certificate(
            self.context,
            &self.state,
            &request.certificate_path,
            (&spec, Stage::Approve),
            &mut check,
        )?;
        let answer = self.take_bundle(&instance, &bundle, &[], &mut check)?;
        Ok((
            (!request.dry_run).then(|| Command::ReplaceBundle { instance: spec.name, edition: Box::new(edition) }),
            answer,
        ))
    }
}
