//! Gathers the evidence for a promotion: the journal, the tapes, and a shadow run over history.

use std::cell::OnceCell;

use qlive_contracts::{Day, GateResult, Instance, Locate, Stage, Venue};
use qlive_policies::Promotion;
use qlive_replay::{Audited, InstanceHistory, TrackRecord, Verdict};
use rust_decimal::Decimal;

use crate::{audit::Auditor, context::AppContext, error::ReadError, review::Review};

/// The places of the two records in an [`Assessor`].
const OWN: usize = 0;
const CITED: usize = 1;

pub fn all_passed(gates: &[GateResult]) -> bool {
    gates.iter().all(|result| result.has_passed)
}

/// Returns the promotions that are open to an instance. For one on paper, the last is to go live.
pub fn steps_up(instance: &Instance) -> Vec<(Venue, Stage)> {
    if instance.is_retired {
        return Vec::new();
    }
    let venue = instance.spec.venue;
    let mut steps: Vec<_> =
        Stage::ALL.iter().filter(|&&stage| stage > instance.stage).map(|&stage| (venue, stage)).collect();
    if venue == Venue::Paper {
        steps.push((Venue::Live, Stage::Approve));
    }
    steps
}

/// Judges the record that an instance has earned with its present bundle. It reads the journal once, however many
/// promotions it is asked about.
pub struct Assessor<'a> {
    context: &'a AppContext,
    instance: &'a Instance,
    /// The instance's own history, and then that of the paper instance which it cites.
    review: Review<'a>,
    findings: [Findings; 2],
}

/// What is costly to find out about one record, once a gate has asked for it.
#[derive(Default)]
struct Findings {
    audited: Option<Audited>,
    tracking_error: OnceCell<Option<Decimal>>,
}

struct Judgement {
    results: Vec<GateResult>,
    /// Whether a day has closed since the bundle's first order.
    has_record: bool,
}

impl<'a> Assessor<'a> {
    pub fn of(context: &'a AppContext, instance: &'a Instance) -> Result<Self, ReadError> {
        let names = [&instance.spec.name].into_iter().chain(&instance.spec.paper_record);
        let review = Review::of_all(context, names.cloned().map(InstanceHistory::new).collect())?;
        Ok(Self { context, instance, review, findings: Default::default() })
    }

    /// For `approve`, a live instance may also show the record that the paper instance which it cites has earned with
    /// the same bundle.
    pub fn assess(&mut self, (venue, stage): (Venue, Stage)) -> Result<Vec<GateResult>, ReadError> {
        let AppContext { rules, config, .. } = self.context;
        let policy = rules.library.promotion(&config.policies.promotion).at("policies")?;
        let Some(gates) = policy.to(venue, stage) else { return Ok(Vec::new()) };
        if self.instance.spec.paper_record.is_none() || stage != Stage::Approve {
            return Ok(self.judge(OWN, &gates, policy.window_days)?.results);
        }
        let paper = self.judge(CITED, &gates, policy.window_days)?;
        if all_passed(&paper.results) {
            return Ok(paper.results);
        }
        let own = self.judge(OWN, &gates, policy.window_days)?;
        Ok(if own.has_record { own.results } else { paper.results })
    }

    /// A name that the journal does not know has an empty record.
    fn judge(&mut self, whose: usize, gates: &Promotion, window_days: usize) -> Result<Judgement, ReadError> {
        let Self { context, instance, review, findings } = self;
        let findings = &mut findings[whose];
        let history = &review.instance_histories[whose];
        let record = TrackRecord::of(review.ledger(), history, instance.spec.bundle, window_days);
        let has_record = record.window_start().is_some();
        let audited = match findings.audited {
            _ if !gates.clean_audit => Audited::default(),
            Some(known) => known,
            None => *findings.audited.insert(audit(context, &record)?),
        };
        let measure = || {
            let measured = review.attribute_to(history, |attribution| record.tracking_error(attribution));
            measured.inspect_err(|cause| tracing::warn!("{} has no tracking error: {cause}", history.name)).ok()?
        };
        let is_asked_for = has_record && gates.max_tracking_error.is_some();
        let tracking_error = if is_asked_for { *findings.tracking_error.get_or_init(measure) } else { None };
        Ok(Judgement { results: record.judge(gates, audited, tracking_error), has_record })
    }
}

fn audit(context: &AppContext, record: &TrackRecord<'_>) -> Result<Audited, ReadError> {
    let mut audited = Audited::default();
    let Some(start) = record.window_start() else { return Ok(audited) };
    let mut auditor = Auditor::new(context.home.clone(), start..=Day::MAX)?;
    auditor.walk(|_| ())?;
    for (day, verdict) in &auditor.verdicts {
        // A tape that contradicts the journal puts every record in doubt, whichever bundle ran that day.
        if record.is_in_window(*day) || matches!(verdict, Verdict::Mismatch(_)) {
            audited.add(verdict);
        }
    }
    Ok(audited)
}
