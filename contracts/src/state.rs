//! The engine's durable state: the sum of all facts, and the content of a checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Admission, Book, Calendar, Day, HaltScope, InstanceName, InstanceSpec, OpenPlan, Order, OrderId, PlanId, PolicyRef,
    Signature, Stage, Timestamp,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub epoch: u32,
    /// The input and time of the latest fact.
    pub last_input: u64,
    pub last_at: Timestamp,
    /// The latest trading day to have opened, and to have closed.
    pub opened_day: Option<Day>,
    pub closed_day: Option<Day>,
    pub days_closed: u32,
    pub orders_placed: u32,
    pub halts: Vec<Halt>,
    pub instances: BTreeMap<InstanceName, Instance>,
    pub plans: BTreeMap<PlanId, OpenPlan>,
    /// Those of `opened_day`, finished ones included.
    pub orders: BTreeMap<OrderId, Order>,
}

impl State {
    pub fn halt_of(&self, name: &InstanceName) -> Option<&Halt> {
        self.halts.iter().find(|halt| halt.scope.covers(name))
    }

    pub fn open_orders(&self) -> impl Iterator<Item = &Order> {
        self.orders.values().filter(|order| order.state.is_open())
    }

    pub fn orders_of_line<'a>(&'a self, plan: &'a PlanId, line: u32) -> impl Iterator<Item = &'a Order> {
        self.orders.values().filter(move |order| order.terms.line == line && order.terms.plan == *plan)
    }

    /// The trading day that has opened and not yet closed.
    pub fn current_day(&self) -> Option<Day> {
        self.opened_day.filter(|&day| Some(day) != self.closed_day)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub spec: InstanceSpec,
    pub stage: Stage,
    /// Without it the stage cannot rise above `advice`.
    pub admission: Option<Admission>,
    /// Every failed gate that a person has ever overridden for it.
    pub overridden: BTreeSet<String>,
    pub book: Book,
    /// The latest signal day that has been planned for, or given up.
    pub last_signal_day: Option<Day>,
    /// Why there is no plan for the latest signal day.
    pub planning_problem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    pub scope: HaltScope,
    pub at: Timestamp,
    pub by: Signature,
}

/// Opens a tape segment with all that a replay of it needs, besides the locked policies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SegmentHeader {
    pub day: Day,
    pub epoch: u32,
    pub decision_version: u32,
    pub market_policy: PolicyRef,
    pub as_of_policy: PolicyRef,
    pub calendar: Calendar,
    pub state: State,
}
