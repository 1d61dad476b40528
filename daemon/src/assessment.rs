//! Gathers the evidence for a promotion: the journal, the tapes, and a shadow run over history.

use anyhow::Result;
use qlive_contracts::{GateResult, Instance, InstanceName, Stage, Venue};
use qlive_replay::{Audited, Career, TrackRecord};

use crate::{audit::Auditor, review::Review, setting::Setting};

pub(crate) fn all_passed(gates: &[GateResult]) -> bool {
    gates.iter().all(|result| result.has_passed)
}

/// The steps up that are open to an instance. For one on paper, the last is to go live.
pub(crate) fn steps_up(instance: &Instance) -> Vec<(Venue, Stage)> {
    let venue = instance.spec.venue;
    let higher = Stage::ALL.iter().filter(|&&stage| stage > instance.stage).map(|&stage| (venue, stage));
    higher
        .chain((venue == Venue::Paper).then_some((Venue::Live, Stage::Approve)))
        .filter(|_| !instance.is_retired)
        .collect()
}

impl Setting {
    /// Until a live instance has earned `approve` by itself, the paper instance that it cites may stand for it.
    pub(crate) fn assess(&self, instance: &Instance, step: (Venue, Stage)) -> Result<Vec<GateResult>> {
        let paper = instance.spec.paper_record.as_ref().filter(|_| step.1 == Stage::Approve);
        match paper.map(|paper| self.judge(paper, step)).transpose()? {
            Some(gates) if all_passed(&gates) || instance.built_on.is_none() => Ok(gates),
            _ => self.judge(&instance.spec.name, step),
        }
    }

    /// A name that the journal does not know has an empty record.
    fn judge(&self, name: &InstanceName, (venue, stage): (Venue, Stage)) -> Result<Vec<GateResult>> {
        let policy = self.rules.library.promotion(&self.config.policies.promotion)?;
        let Some(gates) = policy.to(venue, stage) else { return Ok(Vec::new()) };
        let review = Review::of_all(self, vec![Career::new(name.clone())])?;
        let record = TrackRecord::of(review.ledger(), name, policy.window_days);
        let audited = gates.clean_audit.then(|| self.audit(&record)).transpose()?.flatten();
        let tracking_error = gates.max_tracking_error.and(record.window()).and_then(|_| {
            let found = review.inquire(|inquiry| record.tracking_error(inquiry));
            found.inspect_err(|cause| tracing::warn!("{name} has no tracking error: {cause}")).ok()?
        });
        Ok(record.judge(&gates, audited, tracking_error))
    }

    fn audit(&self, record: &TrackRecord<'_>) -> Result<Option<Audited>> {
        let Some(window) = record.window() else { return Ok(None) };
        let mut auditor = Auditor::new(self.home.clone(), window)?;
        auditor.walk(|_| ())?;
        Ok(Some((auditor.rows.iter().filter(|row| row["result"] == "matched").count(), auditor.rows.len())))
    }
}
