//! What explaining an instance needs from the journal, beyond the ledger.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{
    Actor, BarDecision, BarEnd, Book, CumulativeTrading, Day, Fact, Hash, InstanceName, InstanceSpec, Monitor,
    Movement, OrderId, PlanId, Record, Scores, State, Timestamp, percent,
};
use qlive_risk::is_cleared;

/// One instance's past, folded from the journal's records.
#[derive(Debug)]
pub struct InstanceHistory {
    pub name: InstanceName,
    /// The scores of each signal day. A day with no plan has none.
    pub(crate) scores: BTreeMap<Day, Scores>,
    /// What each intraday decision used. A bar that was skipped has none.
    pub(crate) bar_decisions: BTreeMap<BarEnd, BarDecision>,
    /// The first bar that was decided or skipped.
    pub(crate) first_bar: Option<BarEnd>,
    keeps_scores: bool,
    /// The instance's terms as they stood for each signal day that was planned for, or waited for.
    specs: BTreeMap<Day, InstanceSpec>,
    /// The book before each day's first fill.
    pub(crate) mornings: BTreeMap<Day, Book>,
    last_fill_day: Option<Day>,
    /// Each counts from the first close on or after its day.
    pub(crate) movements: Vec<(Day, Movement)>,
    /// Lines that no person had cleared when they ended.
    pub(crate) uncleared: BTreeSet<(PlanId, u32)>,
    /// The uncleared lines that needed a person only because of a demotion.
    pub(crate) uncleared_after_demotion: BTreeSet<(PlanId, u32)>,
    /// The reason for which the daemon last lowered its stage, unless a person has set the stage since.
    demoted_for: Option<String>,
    pub(crate) traded_by_fill: BTreeMap<(OrderId, u32), CumulativeTrading>,
    /// Each bundle that the instance was given, and when.
    bundle_changes: Vec<(Timestamp, Hash)>,
    /// The bundle that it ran as each day closed.
    pub(crate) bundle_at_close: BTreeMap<Day, Hash>,
    /// The day of each breach that no admin has acknowledged, with the bundle that it ran then.
    pub(crate) breaches: Vec<(Day, Hash)>,
    /// Each kind of event is listed once, in the order in which they first came.
    pub(crate) risk_events: Vec<String>,
}

/// Signal days in a row on which an instance ran one bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct VersionPeriod {
    pub bundle: Hash,
    pub first: Day,
    pub last: Day,
}

impl InstanceHistory {
    pub fn new(name: InstanceName) -> Self {
        Self {
            name,
            scores: BTreeMap::new(),
            bar_decisions: BTreeMap::new(),
            first_bar: None,
            keeps_scores: true,
            specs: BTreeMap::new(),
            mornings: BTreeMap::new(),
            last_fill_day: None,
            movements: Vec::new(),
            uncleared: BTreeSet::new(),
            uncleared_after_demotion: BTreeSet::new(),
            demoted_for: None,
            traded_by_fill: BTreeMap::new(),
            bundle_changes: Vec::new(),
            bundle_at_close: BTreeMap::new(),
            breaches: Vec::new(),
            risk_events: Vec::new(),
        }
    }

    /// A history without scores is enough for slippage, and far smaller.
    pub fn without_scores(name: InstanceName) -> Self {
        Self { keeps_scores: false, ..Self::new(name) }
    }

    pub fn keeps_scores(&self) -> bool {
        self.keeps_scores
    }

    /// `state` is after the record.
    pub fn add(&mut self, record @ Record { at, fact, .. }: &Record, state: &State) {
        let Some(own) = state.instances.get(&self.name) else { return };
        let is_own_plan = |plan: &PlanId| state.plans.get(plan).filter(|open| open.plan.instance == self.name);
        if self.bundle_changes.last().is_none_or(|&(_, bundle)| bundle != own.spec.bundle) {
            self.bundle_changes.push((*at, own.spec.bundle));
        }
        match fact {
            Fact::DayClosed { day, .. } => _ = self.bundle_at_close.insert(*day, own.spec.bundle),
            Fact::ClockReset { signal_day, trade_day, .. } => {
                self.specs.retain(|day, _| day <= signal_day);
                self.scores.retain(|day, _| day <= signal_day);
                self.bundle_at_close.retain(|day, _| day <= signal_day);
                self.mornings.retain(|day, _| day <= trade_day);
            }
            Fact::Breached { instance, breach } if *instance == self.name => {
                self.breaches.push((breach.day, own.spec.bundle));
            }
            Fact::BreachesAcknowledged { instance, .. } if *instance == self.name => self.breaches.clear(),
            Fact::StageChanged { instance, by, .. } if *instance == self.name => {
                self.demoted_for = (by.who == Actor::DAEMON).then(|| by.reason.clone());
            }
            // From here on it is the new bundle that has yet to earn `auto`.
            Fact::BundleReplaced { instance, .. } | Fact::RolledBack { instance, .. } if *instance == self.name => {
                self.demoted_for = None;
            }
            Fact::DealTermsUpdated { instance, .. } if *instance == self.name => {
                // A plan that has not begun trades under the new terms.
                if let Some((&signal_day, spec)) = self.specs.iter_mut().next_back()
                    && own.committed_on <= Some(signal_day)
                    && spec.bundle == own.spec.bundle
                {
                    spec.deal = own.spec.deal;
                }
            }
            Fact::ScoresUsed { instance, day, scores, .. } if *instance == self.name => {
                self.specs.insert(*day, own.spec.clone());
                if self.keeps_scores {
                    self.scores.insert(*day, scores.clone());
                }
            }
            Fact::BarDecided { instance, decision } if *instance == self.name => {
                self.specs.insert(decision.bar.day, own.spec.clone());
                self.first_bar.get_or_insert(decision.bar);
                if self.keeps_scores {
                    self.bar_decisions.insert(decision.bar, decision.clone());
                }
            }
            Fact::BarsSkipped { instance, through, .. } if *instance == self.name => {
                self.first_bar.get_or_insert(*through);
            }
            Fact::PlanDelayed { instance, day, .. } if *instance == self.name => {
                self.specs.insert(*day, own.spec.clone());
            }
            Fact::Filled(fill) if state.orders[fill.order].terms.instance == self.name => {
                self.last_fill_day = Some(state.orders[fill.order].terms.missed_at.unwrap_or(*at).day());
                self.traded_by_fill.extend(fill.traded.map(|traded| ((fill.order, fill.number), traded)));
            }
            Fact::FillEntered { instance, fill, .. } if *instance == self.name => {
                self.last_fill_day = self.last_fill_day.max(Some(fill.trade.at.day()));
            }
            Fact::Moved { movement, .. } if movement.owner.as_ref() == Some(&self.name) => {
                self.movements.push((at.day().plus((state.closed_day == Some(at.day())).into()), movement.clone()));
            }
            Fact::LineEnded { plan, line, .. } => {
                let ended = is_own_plan(plan).and_then(|open| Some((&open.plan, open.line(*line)?.1.clone())));
                if let Some((plan, progress)) = ended
                    && !is_cleared(own.stage, plan, &qlive_contracts::LineProgress { end: None, ..progress })
                {
                    self.uncleared.insert((plan.id.clone(), *line));
                    if self.demoted_for.as_ref().is_some_and(|reason| !reason.starts_with("new_bundle")) {
                        self.uncleared_after_demotion.insert((plan.id.clone(), *line));
                    }
                }
            }
            _ => {}
        }
        let may_change_book = matches!(
            fact,
            Fact::DayOpened { .. }
                | Fact::Deployed { .. }
                | Fact::Distributed { .. }
                | Fact::DueEnded { .. }
                | Fact::Moved { .. }
                | Fact::FillEntered { .. }
                | Fact::WindowMissed { .. }
                | Fact::CaughtUp { .. }
        );
        let morning = state.missed_day(&self.name).or(state.current_day());
        if let Some(day) = morning.filter(|&day| may_change_book && self.last_fill_day < Some(day)) {
            self.mornings.insert(day, own.book.clone());
        }
        if let Some(event) = risk_event(record, &own.spec)
            && !self.risk_events.contains(&event)
        {
            self.risk_events.push(event);
        }
    }

    /// Whether a breach took it from `auto`, and nothing has changed its stage or its bundle since.
    pub fn is_demoted_by_breach(&self) -> bool {
        // The reason for such a demotion is the breach, which begins with its monitor.
        let first_word = self.demoted_for.as_ref().and_then(|reason| reason.split(' ').next());
        first_word.is_some_and(|word| word.parse::<Monitor>().is_ok())
    }

    pub fn has_unacknowledged_breach(&self) -> bool {
        !self.breaches.is_empty()
    }

    /// A trade that a person dated before the deployment belongs to the first bundle.
    pub(crate) fn bundle_at(&self, time: Timestamp) -> Option<Hash> {
        let earlier = self.bundle_changes.partition_point(|&(changed_at, _)| changed_at <= time);
        self.bundle_changes.get(earlier.saturating_sub(1)).map(|&(_, bundle)| bundle)
    }

    pub(crate) fn first_signal_day(&self) -> Option<Day> {
        self.specs.keys().next().copied()
    }

    /// What it traded under on that day. `None` if it has never been planned for.
    pub(crate) fn spec_on(&self, trade_day: Day) -> Option<&InstanceSpec> {
        self.specs.range(..trade_day).next_back().or(self.specs.first_key_value()).map(|(_, spec)| spec)
    }

    /// The periods for which the instance ran each bundle, oldest first and with no gap between them.
    pub fn version_periods(&self) -> Vec<VersionPeriod> {
        let mut version_periods: Vec<VersionPeriod> = Vec::new();
        for (&day, spec) in &self.specs {
            match version_periods.last_mut() {
                Some(version_period) if version_period.bundle == spec.bundle => version_period.last = day,
                earlier => {
                    if let Some(earlier) = earlier {
                        earlier.last = day.plus(-1);
                    }
                    version_periods.push(VersionPeriod { bundle: spec.bundle, first: day, last: day });
                }
            }
        }
        version_periods
    }
}

pub(crate) fn risk_event(record: &Record, own: &InstanceSpec) -> Option<String> {
    Some(match &record.fact {
        Fact::Breached { instance, breach } if *instance == own.name => match breach.monitor {
            Monitor::DailyLoss | Monitor::Drawdown => format!("hit_{}_{}", breach.monitor, percent(breach.limit)),
            Monitor::ValueAtRisk => "hit_var_limit".to_owned(),
            monitor => format!("hit_{monitor}_limit"),
        },
        Fact::StopReached { instance, stop, .. } if *instance == own.name => format!("hit_{}", stop.kind),
        Fact::Halted { switch, .. } if switch.scope.covers(own, None) => format!("kill_switch_{}", switch.strength),
        Fact::StageChanged { instance, by, .. } if *instance == own.name && by.who == Actor::DAEMON => {
            "demoted".to_owned()
        }
        _ => return None,
    })
}
