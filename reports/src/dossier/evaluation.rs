//! Checks a bundle's parity with its research run, and runs the stress gates.

use std::sync::Arc;

use qlive_config::PolicyIds;
use qlive_contracts::{BadInput, CertificateKind, Hash, Locate, Money, PolicyRef, bundle::Bundle};
use qlive_engine::{DECISION_VERSION, Rules};
use qlive_market::{Conventions, Provider};
use qlive_policies::{Library, built_in_calendar};
use qlive_replay::{CurveBreaches, Evidence, Gate, GateStatus, Parity, Period, research_spec, stress};
use qlive_strategies::Strategy;

use crate::{output::Progress, period::checked_period};

pub struct Dossier<'a> {
    pub(super) bundle: &'a Bundle,
    pub(super) evidence: Evidence,
    pub(super) period: Period,
    /// The conventions of the data folder.
    pub(super) conventions: Conventions,
    pub(super) policy: PolicyRef,
    pub parity: Parity,
    /// The capital with which exchange rules were tried.
    pub(super) capital: Money,
    /// The stress gates run only if parity passed.
    pub(super) gates: Vec<Gate>,
    /// The run's curve against the risk policy. It informs, and decides nothing.
    pub breaches: CurveBreaches,
}

impl<'a> Dossier<'a> {
    /// Checks parity and, if that passes, runs the stress gates. `capital` is the research run's by default.
    pub fn prove(
        bundle: &'a Bundle,
        provider: &Provider,
        capital: Option<Money>,
        (library, ids): (&Arc<Library>, &PolicyIds),
    ) -> Result<Self, BadInput> {
        if bundle.manifest().rule.follows_targets() {
            return Err(BadInput::new("the strategy", "it has no research run to compare with; use `qlive backtest`"));
        }
        let strategy = Strategy::load(bundle, None)?;
        let evidence = qlive_bridge::read_evidence(bundle)?;
        let period = checked_period(&strategy, provider, None, None)?;
        let rules = Rules::new(Arc::clone(library), &ids.market, &ids.as_of, built_in_calendar()).at("policies")?;
        let policy = library.gates(&ids.gates).at("policies")?;
        let risk = library.risk(&ids.risk).at("policies")?;
        let mut intended = research_spec("parity".parse().at("name")?, bundle.hash(), &strategy, &period, &rules);
        intended.policies = rules.pin(&ids.cost, &intended.policies.risk.id, &ids.execution).at("policies")?;
        intended.capital = capital.unwrap_or(intended.capital);
        let capital = intended.capital;

        let mut progress = Progress::new("replaying");
        let day_done = &mut |total| progress.day_done(total);
        let parity = Parity::check(&strategy, &evidence, provider, &period, (&rules.as_of, &policy), day_done)?;
        drop(progress);
        let mut progress = Progress::new("stressing");
        let mut gates = Vec::new();
        if parity.passes() {
            let day_done = &mut |total| progress.day_done(total);
            gates = stress((&strategy, &parity), &intended, provider, &period, (&rules, &policy.stress), day_done)?;
        }
        let mut curve = evidence.curve(bundle.manifest().research.capital);
        if curve.is_empty() {
            curve.clone_from(&parity.replay_curve);
        }
        let breaches = CurveBreaches::count(parity.daily_curve.as_ref().unwrap_or(&curve), &ids.risk, &risk.monitors);
        Ok(Self {
            bundle,
            evidence,
            period,
            conventions: provider.conventions(),
            policy: policy.reference().clone(),
            parity,
            capital,
            gates,
            breaches,
        })
    }

    /// The same bundle, data, policies, capital and engine always give the same id.
    pub(super) fn run_id(&self) -> String {
        let bundle = self.bundle.hash();
        let data = self.parity.data;
        let risk = &self.breaches.policy;
        Hash::of(format!("{bundle}|{data}|{}|{risk}|{}|{DECISION_VERSION}", self.policy.hash, self.capital)).short()
    }

    pub(super) fn gates_with(&self, status: GateStatus) -> Vec<&'static str> {
        gates_with(&self.gates, status)
    }

    pub(super) fn is_admitted(&self) -> bool {
        self.parity.passes() && self.gates_with(GateStatus::Fail).is_empty()
    }

    /// `None` if parity failed, since the dossier is then no certificate.
    pub(super) fn kind(&self) -> Option<CertificateKind> {
        let has_unproved_dates = !self.parity.given_tables.is_empty()
            || self.gates_with(GateStatus::Unchecked).contains(&Gate::NO_LOOK_AHEAD);
        if !self.parity.passes() {
            None
        } else if has_unproved_dates {
            Some(CertificateKind::Unproved)
        } else if self.parity.own_files.is_empty() {
            Some(CertificateKind::Reproduced)
        } else {
            Some(CertificateKind::Backtested)
        }
    }
}

pub(super) fn gates_with(gates: &[Gate], status: GateStatus) -> Vec<&'static str> {
    gates.iter().filter(|gate| gate.status == status).map(|gate| gate.id).collect()
}
