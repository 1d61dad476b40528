//! What a home checks before it takes a bundle, or lets an instance send orders.

use std::path::Path;

use qlive_contracts::{
    Admission, BadInput, Command, Instance, InstanceSpec, Locate, Money, Signature, Stage, Venue, bundle::Bundle,
    parse_capital,
};
use qlive_engine::{CommandError, is_admitted};
use qlive_market::Provider;
use qlive_strategies::Strategy;

use super::{
    control::{Checked, MAX_INSTANCES, Service},
    scoring::NO_HISTORY,
};
use crate::{
    dossier::{Dossier, Stored},
    proto::control as wire,
};

impl Service {
    fn history(&self) -> Result<Provider, BadInput> {
        Provider::open(self.config.history.as_ref().ok_or(NO_HISTORY).at(self.home.config_path().display())?)
    }

    /// Copies the bundle and its certificate into the home.
    pub(super) fn check_deploy(&self, request: &wire::DeployRequest, by: &Signature) -> Checked<wire::DeployResponse> {
        let or_default = |given: &str, default: &str| if given.is_empty() { default } else { given }.to_owned();
        let defaults = &self.config.policies;
        let policies = self.rules.pin(
            &or_default(&request.cost_policy, &defaults.cost),
            &or_default(&request.risk_policy, &defaults.risk),
            &or_default(&request.execution_policy, &defaults.execution),
        );
        let (name, capital) = (request.name.parse().at("name")?, parse_capital(&request.capital).at("capital")?);
        let (venue, policies) = (request.venue.parse().at("venue")?, policies.at("policy")?);
        if self.recorded().instances.len() >= MAX_INSTANCES {
            return Err(BadInput::new(
                self.home.root().display(),
                format!("a home holds at most {MAX_INSTANCES} instances"),
            ));
        }
        let (stage, bundle) =
            (request.stage.parse().at("stage")?, qlive_bridge::open(Path::new(&request.bundle_path))?);
        let strategy = Strategy::load(&bundle, None)?;
        let manifest = strategy.manifest();
        let mut warnings = self.history()?.missing_field_warnings(&manifest.universe, &strategy.fields())?;
        if !manifest.tables.is_empty() {
            warnings.push("it reads dated tables, and makes no plan without them: schedule `qlive-nightly`".to_owned());
        }
        let (rule, timing) = (manifest.rule, manifest.research.timing());
        let spec = InstanceSpec {
            name,
            bundle: bundle.hash(),
            capital,
            venue,
            policies,
            rule,
            timing,
            first_signal_day: None,
        };
        self.check_link(&spec, stage)?;
        let admission = match &request.certificate {
            Some(offered) => self.check_certificate(offered, (&spec, stage), by, &mut warnings)?,
            None if stage > Stage::Advice => return Err(CommandError::Uncertified(stage)).at("certificate"),
            None => None,
        };
        bundle.write(&self.home.bundle(bundle.hash()))?;
        let answer = wire::DeployResponse { bundle_hash: spec.bundle.to_string(), warnings };
        Ok((Some(Command::Deploy { spec: Box::new(spec), stage, admission }), answer))
    }

    pub(super) fn check_stage(
        &self,
        request: &wire::SetStageRequest,
        by: &Signature,
    ) -> Checked<wire::SetStageResponse> {
        let (instance, stage) = (request.instance.parse().at("instance")?, request.stage.parse().at("stage")?);
        let (spec, mut warnings) =
            (self.recorded().instances.get(&instance).map(|known| known.spec.clone()), Vec::new());
        spec.iter().try_for_each(|spec| self.check_link(spec, stage))?;
        let admission = match request.certificate.as_ref().zip(spec) {
            Some((offered, spec)) => self.check_certificate(offered, (&spec, stage), by, &mut warnings)?,
            None => None,
        };
        Ok((Some(Command::SetStage { instance, stage, admission }), wire::SetStageResponse { warnings }))
    }

    fn check_link(&self, spec: &InstanceSpec, stage: Stage) -> Result<(), BadInput> {
        if spec.venue == Venue::Live && stage > Stage::Advice && self.config.gateway.account.is_none() {
            let cause = "a live instance above advice needs a broker: set gateway.account, and restart the daemon";
            return Err(BadInput::new(self.home.config_path().display(), cause));
        }
        Ok(())
    }

    /// `None` for one with failed gates that is not needed, at `advice`.
    fn check_certificate(
        &self,
        offered: &wire::Certificate,
        (spec, stage): (&InstanceSpec, Stage),
        by: &Signature,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Admission>, BadInput> {
        let (stored, place) = (Stored::open(Path::new(&offered.path))?, &offered.path);
        let policy = self.rules.library.gates(&self.config.policies.gates).at("policies")?;
        let proof = stored.proof(spec.bundle, policy.reference()).at(place)?;
        let failed = proof.certificate.overridden.join(", ");
        match (failed.is_empty(), offered.override_gates) {
            (true, _) => {}
            (false, true) if by.reason.trim().is_empty() => {
                return Err("overriding a gate needs a reason").at("reason");
            }
            (false, true) => warnings.push(format!("admitted past the failed gates {failed}; the journal keeps that")),
            (false, false) if stage == Stage::Advice => {
                warnings.push(format!("the certificate failed {failed}, so it admits nothing above advice"));
                return Ok(None);
            }
            (false, false) => {
                let cure = "its report.html says why. Stay at advice, or give --override-gates and a --reason";
                return Err(format!("this certificate is not admitted, as it failed the gates {failed}; {cure}"))
                    .at(place);
            }
        }
        if spec.capital.max(proof.capital) > spec.capital.min(proof.capital) * Money::TWO {
            let (tried, capital) = (proof.capital, spec.capital);
            warnings
                .push(format!("exchange rules were tried with {tried} CNY; run `qlive parity --capital {capital}`"));
        }
        stored.write(&self.home.dossier(stored.hash()))?;
        Ok(Some(Admission::Certified(proof.certificate)))
    }

    /// For each instance whose certificate is of another decision version, the command that renews or demotes it.
    pub(super) fn renewals(&self) -> Vec<(Command, Signature)> {
        let instances: Vec<Instance> = self.recorded().instances.values().cloned().collect();
        let is_stale = |instance: &Instance| {
            instance.stage > Stage::Advice && !is_admitted(&instance.spec, instance.admission.as_ref())
        };
        let renew = |instance: Instance| {
            let name = instance.spec.name.clone();
            tracing::info!("proving {name} again, as this qlive decides differently from the one that certified it");
            let (stage, admission, reason) = match self.prove_again(&instance) {
                Ok(admission) => (instance.stage, Some(admission), "proved again after an upgrade".to_owned()),
                Err(cause) => (Stage::Advice, None, format!("not proved again after an upgrade: {cause}")),
            };
            tracing::warn!("{name} is at stage {stage}: {reason}");
            (Command::SetStage { instance: name, stage, admission }, Signature { who: "qlive".to_owned(), reason })
        };
        instances.into_iter().filter(is_stale).map(renew).collect()
    }

    /// A gate that a person overrode before stays overridden; any other failure counts.
    fn prove_again(&self, instance: &Instance) -> Result<Admission, BadInput> {
        let (spec, ids) = (&instance.spec, &self.config.policies);
        let bundle = Bundle::open(&self.home.bundle(spec.bundle))?;
        let stored =
            Dossier::prove(&bundle, &self.history()?, Some(spec.capital), (&self.rules.library, ids))?.stored();
        let (folder, policy) = (self.home.dossier(stored.hash()), self.rules.library.gates(&ids.gates).at("policies")?);
        stored.write(&folder)?;
        let certificate = stored.proof(spec.bundle, policy.reference()).at(folder.display())?.certificate;
        match certificate.overridden.iter().find(|&gate| !instance.overridden.contains(gate)) {
            Some(gate) => Err(BadInput::new(folder.display(), format!("it failed the gate {gate}"))),
            None => Ok(Admission::Certified(certificate)),
        }
    }
}
