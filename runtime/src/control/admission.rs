//! Checks the certificate that lets an instance send orders.

use std::path::Path;

use qlive_contracts::{
    Actor, Admission, BadInput, CertificateKind, InstanceSpec, Locate, Money, Stage, State, Venue, bundle::Bundle,
};
use qlive_replay::{CurveBreaches, Evidence};
use qlive_reports::{
    AppContext,
    assessment::{Assessor, all_passed},
    dossier::{DossierFiles, meaning},
};

/// How a request is judged, and what there is to say of it so far.
pub(crate) struct AdmissionCheck {
    pub(crate) overrides_gates: bool,
    pub(crate) is_dry_run: bool,
    pub(crate) warnings: Vec<String>,
    pub(crate) notes: Vec<String>,
    /// The kind of the certificate that has been accepted, if any.
    pub(crate) certificate_kind: Option<CertificateKind>,
    /// The largest target weight in the backtest behind the certificate.
    pub(crate) largest_weight: f64,
}

impl AdmissionCheck {
    pub(crate) fn new(overrides_gates: bool, is_dry_run: bool, by: &Actor) -> Result<Self, BadInput> {
        if overrides_gates && by.reason.trim().is_empty() {
            return Err("overriding a gate needs a reason").at("reason");
        }
        Ok(Self {
            overrides_gates,
            is_dry_run,
            warnings: Vec::new(),
            notes: Vec::new(),
            certificate_kind: None,
            largest_weight: 0.0,
        })
    }

    pub(crate) fn kind_word(&self) -> String {
        self.certificate_kind.map(|kind| kind.to_string()).unwrap_or_default()
    }
}

/// Returns `None` for a certificate that admits nothing here, and is not needed at `advice`.
pub(crate) fn check_certificate(
    context: &AppContext,
    state: &State,
    place: &str,
    (spec, stage): (&InstanceSpec, Stage),
    AdmissionCheck { overrides_gates, is_dry_run, warnings, notes, certificate_kind, largest_weight }: &mut AdmissionCheck,
) -> Result<Option<Admission>, BadInput> {
    let AppContext { home, config, rules } = context;
    let dossier = DossierFiles::open(Path::new(place))?;
    let policy = rules.library.gates(&config.policies.gates).at("policies")?;
    let proof = dossier.proof(spec.bundle, policy.reference()).at(place)?;
    *largest_weight = proof.largest_weight;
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
            return Err(format!("this certificate is not admitted, as it failed the gates {failed}; {cure}")).at(place);
        }
    }
    let kind = proof.kind;
    if kind == Some(CertificateKind::Unproved) && spec.venue == Venue::Live && !has_paper_record(context, state, spec)?
    {
        let cause = "this certificate is unproved, so it admits live trading only once a paper instance of this \
                     bundle has passed the gates for going live. That cannot be overridden";
        if stage > Stage::Advice && !*is_dry_run {
            return Err(cause).at(place);
        }
        warnings.push(cause.to_owned());
        return Ok(None);
    }
    *certificate_kind = kind;
    notes.extend(kind.map(|kind| format!("The certificate is {kind}: {}.", meaning(kind))));
    notes.extend(proof.notes);
    if !proof.unchecked_gates.is_empty() {
        warnings.push(format!("the certificate left these gates unchecked: {}", proof.unchecked_gates.join(", ")));
    }
    if spec.capital.max(proof.capital) > spec.capital.min(proof.capital) * Money::TWO {
        let tried = proof.capital;
        let capital = spec.capital;
        warnings.push(format!("exchange rules were tried with {tried} CNY; prove it again with --capital {capital}"));
    }
    if !*is_dry_run {
        dossier.write(&home.dossier(dossier.hash()))?;
    }
    Ok(Some(Admission::Certified(proof.certificate)))
}

/// Returns whether a paper instance that runs the same bundle has passed every gate for going live.
fn has_paper_record(context: &AppContext, state: &State, live: &InstanceSpec) -> Result<bool, BadInput> {
    for paper in
        state.instances.values().filter(|other| other.spec.venue == Venue::Paper && other.spec.bundle == live.bundle)
    {
        let gates =
            Assessor::of(context, paper).and_then(|mut assessor| assessor.assess((Venue::Live, Stage::Approve)));
        if all_passed(&gates.at(format_args!("the record of {}", paper.spec.name))?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Says how often the run's own curve would have breached the risk policy that the instance gets.
pub(crate) fn note_breaches(
    context: &AppContext,
    spec: &InstanceSpec,
    (bundle, evidence): (&Bundle, &Evidence),
    check: &mut AdmissionCheck,
) -> Result<(), BadInput> {
    // Such a strategy's curve is in its backtest, whose report counts the breaches.
    if spec.rule.follows_targets() {
        return Ok(());
    }
    let id = &spec.policies.risk.id;
    if !spec.deal.step.is_day() {
        check.notes.push(format!(
            "The run kept no daily curve, so breaches of {id} are unchecked here; `qlive parity` counts them."
        ));
        return Ok(());
    }
    let risk = context.rules.library.risk(id).at("policy")?;
    let curve = evidence.curve(bundle.manifest().research.capital);
    let breaches = CurveBreaches::count(&curve, id, &risk.monitors);
    if curve.is_empty() {
        check.notes.push(format!("The bundle holds no curve of its run, so breaches of {id} are unchecked."));
    } else if breaches.days_in_breach == 0 {
        check.notes.push(breaches.to_string());
    } else {
        check.warnings.push(breaches.to_string());
    }
    Ok(())
}
