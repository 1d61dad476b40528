//! The engine's durable state: the sum of all facts, and the content of a checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Admission, Book, Breach, BrokerAccount, Calendar, DatedTargets, Day, Exit, Halt, InstanceName, InstanceSnapshot,
    InstanceSpec, IntradayState, LineProgress, Money, Monitor, OpenPlan, Orders, Owner, Performance, PlanId, PolicyRef,
    Purpose, ScoreRequest, Side, Stage, StrategyVersion, Strength, Switch, Symbol, Timestamp, Venue,
};

/// All that the engine must remember across a restart.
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
    /// The kill switches in force, oldest first.
    pub halts: Vec<Halt>,
    pub instances: BTreeMap<InstanceName, Instance>,
    pub plans: BTreeMap<PlanId, OpenPlan>,
    /// The orders of `opened_day`, finished ones included, and live ones that the broker may still report on.
    pub orders: Orders,
    pub account: BrokerAccount,
    /// The ex-dates of the past year that were announced, and that the reference price contradicted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub refused_actions: BTreeSet<(Day, Symbol)>,
    /// For each holding, the first and last of the latest run of days on which its reference price showed no ex-date.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub steady_days: BTreeMap<Symbol, (Day, Day)>,
    /// How often a fill has been entered or voided.
    pub fill_entries: u32,
    /// The latest things that a person should know of, oldest first.
    pub notices: Vec<Notice>,
}

/// Something that a person should know of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub at: Timestamp,
    pub text: String,
}

impl State {
    /// The instances that are not retired.
    pub fn active_instances(&self) -> impl Iterator<Item = &Instance> {
        self.instances.values().filter(|instance| !instance.is_retired)
    }

    /// Whether a person has yet to answer some of the plan.
    pub fn is_waiting(&self, open: &OpenPlan) -> bool {
        self.waiting_lines(open) > 0
    }

    pub fn waiting_lines(&self, open: &OpenPlan) -> usize {
        match self.instances[&open.plan.instance].stage {
            Stage::Advice => 0,
            stage => open.undecided_at(stage),
        }
    }

    /// The earliest day whose bars the instance waits for, in order to fill the lines that it missed.
    pub fn missed_day(&self, name: &InstanceName) -> Option<Day> {
        let own = self.plans.values().filter(|open| open.plan.instance == *name);
        own.filter(|open| open.progress.iter().any(LineProgress::awaits_bar)).map(|open| open.plan.trade_day).min()
    }

    /// Every book, the unassigned one last.
    pub fn books(&self) -> impl Iterator<Item = (Owner, Venue, &Book)> {
        let instances =
            self.instances.iter().map(|(name, instance)| (Some(name.clone()), instance.spec.venue, &instance.book));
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

/// One deployed strategy, with its own book, stage and record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub spec: InstanceSpec,
    pub stage: Stage,
    /// Without an admission the stage cannot rise above `advice`.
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
    pub performance: Performance,
    /// Each monitor's latest, until a later day finds it within its limit again.
    pub breaches: BTreeMap<Monitor, Breach>,
    /// The latest day on which it fell past its daily loss with the market, and so bought no more.
    #[serde(default)]
    pub buys_paused_on: Option<Day>,
    pub exits: BTreeMap<Symbol, Exit>,
    pub exit_plans: u32,
    /// The daemon has demoted it from `auto`, and no person has set its stage since. Its stops need no approval.
    #[serde(default)]
    pub has_automatic_stops: bool,
    /// Orders that the broker has rejected since the latest fill or change of stage.
    pub rejects_in_a_row: u32,
    /// The first day that it traded with its present bundle and capital.
    pub built_on: Option<Day>,
    /// What it ran before, oldest first.
    pub earlier: Vec<StrategyVersion>,
    pub is_retired: bool,
    /// The latest signal day for which its present bundle gave targets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_on: Option<Day>,
    /// The targets that it has been given, from its latest signal day on.
    #[serde(default, skip_serializing_if = "DatedTargets::is_empty")]
    pub given_targets: DatedTargets,
    /// The highest sequence number that targets have come with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets_sequence: Option<u64>,
    #[serde(default, skip_serializing_if = "IntradayState::is_empty")]
    pub intraday: IntradayState,
}

impl Instance {
    pub fn new(spec: InstanceSpec, stage: Stage) -> Self {
        Self {
            stage,
            admission: None,
            overridden: BTreeSet::new(),
            book: Book::with_cash(spec.capital),
            capital_added: Money::ZERO,
            last_signal_day: None,
            planning_problem: None,
            committed_on: None,
            replans: None,
            performance: Performance::new(spec.capital),
            breaches: BTreeMap::new(),
            buys_paused_on: None,
            exits: BTreeMap::new(),
            exit_plans: 0,
            has_automatic_stops: false,
            rejects_in_a_row: 0,
            built_on: None,
            earlier: Vec::new(),
            is_retired: false,
            decided_on: None,
            given_targets: DatedTargets::default(),
            targets_sequence: None,
            intraday: IntradayState::default(),
            spec,
        }
    }

    /// All that the instance has been given, less what has been taken from it.
    pub fn capital(&self) -> Money {
        self.spec.capital + self.capital_added
    }

    pub fn edition(&self) -> StrategyVersion {
        let InstanceSpec { bundle, rule, deal, .. } = self.spec;
        StrategyVersion { bundle, rule, deal, admission: self.admission.clone() }
    }

    pub fn run_version(&mut self, edition: StrategyVersion) {
        self.spec.bundle = edition.bundle;
        self.spec.rule = edition.rule;
        self.spec.deal = edition.deal;
        self.admission = edition.admission;
        self.built_on = None;
        self.decided_on = None;
        self.given_targets = DatedTargets::default();
        self.intraday.mandate = None;
    }

    /// The request for what its plan of signal day `day` is made from.
    pub fn score_request(&self, day: Day, as_of: Timestamp) -> ScoreRequest {
        let InstanceSpec { name, bundle, .. } = &self.spec;
        let snapshot = self.snapshot().map(Box::new);
        ScoreRequest { instance: name.clone(), bundle: *bundle, day, as_of, bars_of: Vec::new(), snapshot, bar: None }
    }

    fn snapshot(&self) -> Option<InstanceSnapshot> {
        self.spec.rule.follows_targets().then(|| InstanceSnapshot {
            book: self.book.clone(),
            policies: self.spec.policies.clone(),
            decided_on: self.decided_on,
            is_building: self.built_on.is_none(),
            given: self.given_targets.clone(),
        })
    }

    /// Whether the request was made from a book, policies or given targets that have changed since.
    pub fn has_changed_since(&self, request: &ScoreRequest) -> bool {
        request.snapshot.as_ref().is_some_and(|then| !self.snapshot().is_some_and(|now| now.is_equivalent(then)))
    }

    /// Whether a stop is selling the name, or has sold it today.
    pub fn is_exiting(&self, symbol: Symbol) -> bool {
        self.exits.get(&symbol).is_some_and(|exit| exit.overruled_on.is_none())
    }
}

/// Where an engine's quotes and time come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeedKind {
    /// Time moves in jumps, so a jump does not mean that the daemon was off. Tapes of 0.1.0 count as this.
    #[default]
    Simulated,
    Gateway,
    /// A public source, which prices no live order.
    Public,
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
    #[serde(default)]
    pub feed: FeedKind,
    pub calendar: Calendar,
    pub state: State,
}

impl State {
    /// The switches that cover the instance or its holding of `symbol`, the latest first.
    pub(crate) fn switches_on(&self, instance: &InstanceSpec, symbol: Option<Symbol>) -> impl Iterator<Item = &Switch> {
        self.halts.iter().rev().map(|halt| &halt.switch).filter(move |switch| switch.scope.covers(instance, symbol))
    }

    /// The switch that decides for all of an instance: the later of a halt and a flatten, or else reduce-only.
    pub fn switch_on(&self, instance: &InstanceSpec) -> Option<&Switch> {
        self.switches_on(instance, None).min_by_key(|switch| switch.strength == Strength::ReduceOnly)
    }

    pub fn is_flattening(&self, instance: &InstanceSpec, symbol: Option<Symbol>) -> bool {
        self.switches_on(instance, symbol).any(|switch| switch.strength == Strength::Flatten)
    }

    /// What stops such an order. Between a halt and a flatten, the later one decides.
    pub fn switch_against(
        &self,
        instance: &InstanceSpec,
        (symbol, side, purpose): (Symbol, Side, Purpose),
    ) -> Option<&Switch> {
        let switches = self.switches_on(instance, Some(symbol));
        switches.min_by_key(|switch| switch.strength == Strength::ReduceOnly).filter(|switch| match switch.strength {
            Strength::ReduceOnly => side == Side::Buy,
            Strength::Halt => true,
            Strength::Flatten => purpose != Purpose::Flatten,
        })
    }
}
