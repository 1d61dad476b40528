//! Backtests any strategy under exchange rules, and certifies it.
//!
//! A research run earns its certificate by parity, as always. A strategy with no such run earns one by this backtest.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use qlive_config::PolicyIds;
use qlive_contracts::{BadInput, CertificateKind, Day, Hash, Locate, Money, PolicyRef, Stamp, bundle::Bundle, files};
use qlive_engine::{DECISION_VERSION, Rules};
use qlive_market::Provider;
use qlive_policies::{Library, ids};
use qlive_replay::{CurveBreaches, Gate, GateStatus, OwnBacktest, Period, Replay, describe_market, research_spec};
use qlive_strategies::{Strategy, targets::UserClass};
use serde_json::json;

use super::{
    backtest_notes::{facts, remarks},
    certificate::{self, DossierFiles},
    contents::pretty,
    evaluation::{Dossier, gates_with},
    summary::{gate_row, gate_suite, stress_result},
    verdict::admission,
};
use crate::{
    backtest_report::{self, BacktestReport},
    output::{Progress, write_replay},
    period::checked_period,
    untradable::check_tradable,
};

/// The folder of a backtest that has the strategy's bundle.
const BUNDLE_FOLDER: &str = "bundle";
const PARITY_REPORT: &str = "parity.html";

/// What a backtest is asked to do.
pub struct BacktestRequest<'a> {
    pub title: &'a str,
    pub bundle: &'a Bundle,
    /// The process of a strategy that is a Python class.
    pub class: Option<&'a mut (dyn UserClass + 'static)>,
    pub provider: &'a Provider,
    pub capital: Money,
    pub start: Option<Day>,
    pub end: Option<Day>,
    pub library: &'a Arc<Library>,
    pub policy_ids: &'a PolicyIds,
}

pub struct Backtest<'a> {
    title: &'a str,
    bundle: &'a Bundle,
    pub period: Period,
    pub capital: Money,
    pub replay: Replay<Stamp>,
    pub gates: Vec<Gate>,
    gate_policy: PolicyRef,
    /// `None` for a research run whose parity failed.
    kind: Option<CertificateKind>,
    /// The proof of a research run.
    parity: Option<Dossier<'a>>,
    /// The settings that the report lists.
    facts: Vec<(String, String)>,
    pub notes: Vec<String>,
}

impl<'a> Backtest<'a> {
    pub fn run(request: BacktestRequest<'a>) -> Result<Self, BadInput> {
        let BacktestRequest { title, bundle, class, provider, capital, start, end, library, policy_ids } = request;
        let strategy = &Strategy::load(bundle, None)?;
        let period = checked_period(strategy, provider, start, end)?;
        let rules = &Rules::new(Arc::clone(library), &policy_ids.market, &policy_ids.as_of, provider.calendar()?)
            .at("policies")?;
        let mut notes = Vec::from_iter(check_tradable(provider, &bundle.manifest().universe, &rules.market)?);
        let gate_policy = library.gates(&policy_ids.gates).at("policies")?;
        let risk = library.risk(&policy_ids.risk).at("policies")?;
        let mut spec = research_spec("replay".parse().at("name")?, bundle.hash(), strategy, &period, rules);
        spec.policies = rules.pin(&policy_ids.cost, ids::RESEARCH_RISK, &policy_ids.execution).at("policies")?;
        spec.capital = capital;

        let mut progress = Progress::new("backtesting");
        let mut day = 0;
        let mut day_done = |total| {
            day = day % total + 1;
            progress.set(day, total);
        };
        let bounds = risk.reference().clone();
        let mut own =
            OwnBacktest { strategy, class, spec, bounds, provider, period: &period, rules, progress: &mut day_done };
        let replay = own.run()?;
        let own_gates = strategy.target_rule().map(|_| own.gates(&replay, &gate_policy.stress)).transpose()?;
        drop(progress);
        let (gates, kind, parity) = match own_gates {
            Some(gates) => {
                let has_unproved_dates = gates_with(&gates, GateStatus::Unchecked).contains(&Gate::NO_LOOK_AHEAD);
                let kind = if has_unproved_dates { CertificateKind::Unproved } else { CertificateKind::Backtested };
                (gates, Some(kind), None)
            }
            None => {
                let parity = Dossier::prove(bundle, provider, Some(capital), (library, policy_ids))?;
                notes.push(format!("Parity with the research run {} See {PARITY_REPORT}.", parity.verdict()));
                (parity.gates.clone(), parity.kind(), Some(parity))
            }
        };

        let curve = replay.curve(capital.try_into().unwrap_or_default());
        notes.push(CurveBreaches::count(&curve, &policy_ids.risk, &risk.monitors).to_string());
        notes.extend(remarks(strategy, &period, &replay));
        notes.push(describe_market(strategy, provider));
        let facts = facts(strategy, bundle.hash(), policy_ids);
        let gate_policy = gate_policy.reference().clone();
        Ok(Self { title, bundle, period, capital, replay, gates, gate_policy, kind, parity, facts, notes })
    }

    /// Says what the certificate is good for.
    pub fn admission(&self) -> String {
        admission(self.kind, &self.gates)
    }

    pub fn gate_rows(&self) -> Vec<serde_json::Value> {
        self.gates.iter().map(gate_row).collect()
    }

    pub fn files(&self) -> DossierFiles {
        let orders = Hash::of(format!("{:?}", self.replay.orders));
        let run_id =
            Hash::of(format!("{}|{orders}|{}|{DECISION_VERSION}", self.bundle.hash(), self.gate_policy.hash)).short();
        let mut contents = self.parity.as_ref().map_or_else(|| self.own_contents(&run_id), Dossier::contents);
        if let Some(of_parity) = contents.insert(certificate::REPORT.to_owned(), self.report().into_bytes()) {
            contents.insert(PARITY_REPORT.to_owned(), of_parity);
        }
        DossierFiles::seal(contents, &self.parity.as_ref().map_or(run_id, Dossier::run_id))
    }

    /// Refuses a folder unless it is new, empty or an earlier backtest's.
    pub fn check_folder(folder: &Path) -> Result<(), BadInput> {
        let is_backtest = [certificate::SUMMARY, "fills.csv"].iter().all(|name| folder.join(name).is_file());
        if is_backtest { Ok(()) } else { files::require_new_folder(folder) }
    }

    /// Writes the replay's tables, the bundle, the report and the certificate.
    pub fn write(&self, folder: &Path) -> Result<(), BadInput> {
        write_replay(&self.replay, folder)?;
        let bundle_folder = folder.join(BUNDLE_FOLDER);
        if Bundle::open(&bundle_folder).is_ok_and(|earlier| earlier.hash() != self.bundle.hash()) {
            fs::remove_dir_all(&bundle_folder).at(bundle_folder.display())?;
        }
        self.bundle.write(&bundle_folder)?;
        self.files().write_beside(folder)
    }

    fn own_contents(&self, run_id: &str) -> BTreeMap<String, Vec<u8>> {
        let failed = gates_with(&self.gates, GateStatus::Fail);
        let summary = json!({
            "pass": true,
            "kind": self.kind,
            "bundle": self.bundle.hash(),
            "start": self.period.first_day(),
            "end": self.period.last_day(),
            "decision_version": DECISION_VERSION,
            "gate_policy": self.gate_policy,
            "admitted": failed.is_empty(),
            "gates": self.gate_rows(),
            "failed_gates": failed,
            "unchecked_gates": gates_with(&self.gates, GateStatus::Unchecked),
            "capital": self.capital,
            "largest_weight": self.replay.largest_weight(),
        });
        let results: Vec<_> = self.gates.iter().map(stress_result).collect();
        let suite = gate_suite(run_id, &self.gate_policy.id, failed.is_empty(), &results);
        BTreeMap::from([
            (certificate::SUMMARY.to_owned(), pretty(&summary)),
            (certificate::GATES.to_owned(), pretty(&suite)),
        ])
    }

    fn report(&self) -> String {
        let benchmark: Vec<String> =
            self.bundle.manifest().research.benchmark.iter().map(ToString::to_string).collect();
        let capital = self.capital.try_into().unwrap_or_default();
        backtest_report::render(&BacktestReport {
            title: self.title,
            replay: &self.replay.by_day(capital),
            capital,
            benchmark: Some(&benchmark.join(", ")),
            certificate: self.kind,
            gates: &self.gates,
            facts: &self.facts,
            notes: &self.notes,
        })
    }
}
