//! The facts that pages show and the ledger does not keep.

use std::collections::{BTreeMap, BTreeSet};

use qlive_config::Language;
use qlive_contracts::{
    Actor, Fact, Fill, InstanceName, LineEnd, NewOrder, OrderId, PlanId, Record, Stage, State, Timestamp,
};
use qlive_reports::i18n;

#[derive(Default)]
pub(crate) struct EventIndex {
    /// What people, and the monitors, have done. Oldest first.
    pub(crate) trail: Vec<Record>,
    pub(crate) order_events: BTreeMap<OrderId, Vec<Record>>,
    /// The demotions that no person has answered by setting the stage, or by acknowledging the breach.
    pub(crate) demotions: BTreeMap<InstanceName, Demotion>,
    /// The plans that were made again or called off. Their lines end as expired too, but before their time.
    pub(crate) withdrawn: BTreeSet<PlanId>,
}

pub(crate) struct Demotion {
    /// The number of the input that caused it, which tells it from a later one.
    pub(crate) input: u64,
    pub(crate) at: Timestamp,
    pub(crate) by: Actor,
}

impl EventIndex {
    pub(crate) fn add(&mut self, record: &Record, state: &State) {
        match &record.fact {
            Fact::OrderPlaced(NewOrder { id: order, .. })
            | Fact::OrderUpdated { order, .. }
            | Fact::Filled(Fill { order, .. }) => {
                self.order_events.entry(*order).or_default().push(record.clone());
            }
            Fact::LineEnded { plan, end: LineEnd::Expired, .. }
                if state.plans.get(plan).is_some_and(|open| record.at < open.plan.expires_at) =>
            {
                self.withdrawn.insert(plan.clone());
            }
            fact if i18n::event(Language::English, fact).is_some() => self.trail.push(record.clone()),
            _ => {}
        }
        match &record.fact {
            Fact::StageChanged { instance, stage, by } if by.who == Actor::DAEMON && *stage < Stage::Auto => {
                let demotion = Demotion { input: record.input, at: record.at, by: by.clone() };
                self.demotions.insert(instance.clone(), demotion);
            }
            Fact::StageChanged { instance, .. }
            | Fact::BreachesAcknowledged { instance, .. }
            | Fact::Retired { instance, .. } => _ = self.demotions.remove(instance),
            _ => {}
        }
    }
}
