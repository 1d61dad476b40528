//! Certificates: what lets an instance send orders, and proving it again after an upgrade.

use std::path::Path;

use qlive_contracts::{Admission, BadInput, Command, Instance, InstanceSpec, Locate, Money, Signature, Stage};
use qlive_engine::is_admitted;

use super::service::Service;
use crate::{
    dossier::{Dossier, Stored},
    setting::Setting,
};

/// How a request is judged, and what there is to say of it so far.
pub(super) struct Judging {
    pub(super) overrides_gates: bool,
    pub(super) is_dry_run: bool,
    pub(super) warnings: Vec<String>,
}

impl Judging {
    pub(super) fn new(overrides_gates: bool, is_dry_run: bool, by: &Signature) -> Result<Self, BadInput> {
        if overrides_gates && by.reason.trim().is_empty() {
            return Err("overriding a gate needs a reason").at("reason");
        }
        Ok(Self { overrides_gates, is_dry_run, warnings: Vec::new() })
    }
}

impl Service {
    /// `None` for one with failed gates that is not needed, at `advice`.
    pub(super) fn check_certificate(
        &self,
        place: &str,
        (spec, stage): (&InstanceSpec, Stage),
        Judging { overrides_gates, is_dry_run, warnings }: &mut Judging,
    ) -> Result<Option<Admission>, BadInput> {
        let (Setting { home, config, rules }, stored) = (&*self.setting, Stored::open(Path::new(place))?);
        let policy = rules.library.gates(&config.policies.gates).at("policies")?;
        let proof = stored.proof(spec.bundle, policy.reference()).at(place)?;
        let failed = proof.certificate.overridden.join(", ");
        match (failed.is_empty(), *overrides_gates) {
            (true, _) => {}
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
        if !*is_dry_run {
            stored.write(&home.dossier(stored.hash()))?;
        }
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
            (Command::SetStage { instance: name, stage, admission, gates: None }, Signature::of_daemon(reason))
        };
        instances.into_iter().filter(is_stale).map(renew).collect()
    }

    /// A gate that a person overrode before stays overridden; any other failure counts.
    fn prove_again(&self, instance: &Instance) -> Result<Admission, BadInput> {
        let (spec, Setting { home, config, rules }) = (&instance.spec, &*self.setting);
        let (ids, bundle) = (&config.policies, self.setting.bundle(spec.bundle)?);
        let stored =
            Dossier::prove(&bundle, &self.setting.history()?, Some(spec.capital), (&rules.library, ids))?.stored();
        let (folder, policy) = (home.dossier(stored.hash()), rules.library.gates(&ids.gates).at("policies")?);
        stored.write(&folder)?;
        let certificate = stored.proof(spec.bundle, policy.reference()).at(folder.display())?.certificate;
        match certificate.overridden.iter().find(|&gate| !instance.overridden.contains(gate)) {
            Some(gate) => Err(BadInput::new(folder.display(), format!("it failed the gate {gate}"))),
            None => Ok(Admission::Certified(certificate)),
        }
    }
}
