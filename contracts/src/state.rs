//! The engine's durable state: the sum of all facts, and the content of a checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Admission, Book, BrokerAccount, Calendar, Day, HaltScope, InstanceName, InstanceSpec, Money, OpenPlan, Order,
    OrderId, Owner, PlanId, PolicyRef, Signature, Stage, Timestamp, Venue,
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
    /// Those of `opened_day`, finished ones included, and live ones that the broker may still report on.
    pub orders: BTreeMap<OrderId, Order>,
    pub account: BrokerAccount,
    /// How often a fill has been entered or voided.
    pub fill_entries: u32,
    /// The latest things that a person should know of, oldest first.
    pub notices: Vec<Notice>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub at: Timestamp,
    pub text: String,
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

    /// Every book, the unassigned one last.
    pub fn books(&self) -> impl Iterator<Item = (Owner, Venue, &Book)> {
        let instances = self.instances.iter().map(|(name, it)| (Some(name.clone()), it.spec.venue, &it.book));
        instances.chain([(None, Venue::Live, &self.account.unassigned)])
    }

    /// The books that add up to the broker's account.
    pub fn live_books(&self) -> impl Iterator<Item = (Owner, &Book)> {
        self.books().filter(|(_, venue, _)| *venue == Venue::Live).map(|(owner, _, book)| (owner, book))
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
    /// The value that it has been given since it was deployed, less what was taken from it.
    pub capital_added: Money,
    /// The latest signal day that has been planned for, or given up.
    pub last_signal_day: Option<Day>,
    /// Why there is no plan for the latest signal day.
    pub planning_problem: Option<String>,
    /// The latest day whose plan has traded or had a line rejected, and so is not made again.
    pub committed_on: Option<Day>,
    /// How often the plan of the latest signal day has been made again.
    pub replans: Option<(Day, u32)>,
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
    pub account_policy: PolicyRef,
    pub calendar: Calendar,
    pub state: State,
}
