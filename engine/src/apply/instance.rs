//! The facts of an instance's life.

use qlive_contracts::{
    Admission, Day, DealTerms, Hash, Instance, InstanceName, InstanceSpec, Purpose, Stage, State, StrategyVersion,
    Venue, Verdict,
};
use qlive_execution::Contradiction;

use super::lookup::{find, insert_new};

pub(super) fn deploy(
    state: &mut State,
    spec: &InstanceSpec,
    stage: Stage,
    admission: Option<&Admission>,
) -> Result<(), Contradiction> {
    let mut instance = Instance::new(spec.clone(), stage);
    if spec.venue == Venue::Live && state.account.opened_on.is_some() {
        state.account.unassigned.cash -= spec.capital;
    }
    if let Some(admission) = admission {
        admit(&mut instance, admission);
    }
    insert_new(&mut state.instances, spec.name.clone(), instance)
}

pub(super) fn admit(instance: &mut Instance, admission: &Admission) {
    if let Admission::Certified(certificate) = admission {
        instance.overridden.extend(certificate.overridden.iter().cloned());
    }
    instance.admission = Some(admission.clone());
}

pub(super) fn change_stage(state: &mut State, name: &InstanceName, stage: Stage) -> Result<(), Contradiction> {
    let instance = find(&mut state.instances, name)?;
    instance.stage = stage;
    instance.rejects_in_a_row = 0;
    instance.has_automatic_stops = false;
    instance.intraday.mandate = None;
    let plans = state.plans.values_mut().filter(|open| open.plan.instance == *name);
    for line in plans.flat_map(|open| &mut open.progress) {
        if line.end.is_none() && line.verdict != Some(Verdict::Rejected) {
            line.verdict = None;
            line.decided_at = None;
            line.approved_by = Vec::new();
            line.is_automatic = false;
            line.is_under_mandate = false;
        }
    }
    Ok(())
}

pub(super) fn keep_stops_automatic(state: &mut State, name: &InstanceName) -> Result<(), Contradiction> {
    find(&mut state.instances, name)?.has_automatic_stops = true;
    for open in state.plans.values_mut() {
        if open.plan.instance == *name && open.plan.purpose == Purpose::Stop {
            for line in &mut open.progress {
                line.is_automatic = true;
            }
        }
    }
    Ok(())
}

pub(super) fn replace_bundle(instance: &mut Instance, edition: &StrategyVersion) {
    instance.earlier.push(instance.edition());
    instance.run_version(edition.clone());
    if let Some(admission) = &edition.admission {
        admit(instance, admission);
    }
}

pub(super) fn roll_back(instance: &mut Instance) -> Result<(), Contradiction> {
    let earlier = instance.earlier.pop();
    instance
        .run_version(earlier.ok_or_else(|| Contradiction(format!("{} has no earlier bundle", instance.spec.name)))?);
    Ok(())
}

pub(super) fn update_deal_terms(instance: &mut Instance, bundle: Hash, deal: DealTerms) {
    if instance.spec.bundle == bundle {
        instance.spec.deal = deal;
    }
    for edition in instance.earlier.iter_mut().filter(|edition| edition.bundle == bundle) {
        edition.deal = deal;
    }
}

pub(super) fn open_day(instance: &mut Instance, day: Day) {
    let Instance { performance, book, exits, intraday, .. } = instance;
    intraday.bought_after.retain(|symbol, _| book.positions.contains_key(symbol));
    intraday.mandate.take_if(|mandate| mandate.terms.day < day);
    performance.open_day(book.equity());
    exits.retain(|symbol, exit| {
        book.positions.contains_key(symbol) && exit.overruled_on.is_none_or(|through| through >= day)
    });
}
