//! The context in which one input is handled.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use qlive_contracts::{Day, Fact, Input, InstanceName, OrderEvent, OrderId, Record, State, Symbol, Timestamp};

use crate::{
    apply::apply,
    effects::Effects,
    monitor_cache::MonitorCache,
    rules::{InstanceRules, Rules},
};

/// What every module needs: the time, the rules, and the durable state. The state can be read freely, but only
/// [`Step::record`] changes it.
pub(crate) struct Step<'a> {
    pub(crate) now: Timestamp,
    /// The number of the input.
    pub(crate) input: u64,
    pub(crate) rules: &'a Rules,
    pub(crate) instance_rules: &'a mut BTreeMap<InstanceName, InstanceRules>,
    pub(crate) effects: &'a mut Effects,
    /// It is kept here, because each fact may outdate it.
    pub(crate) monitor_cache: &'a mut MonitorCache,
    state: &'a mut State,
}

impl<'a> Step<'a> {
    pub(crate) fn new(
        input: &Input,
        rules: &'a Rules,
        instance_rules: &'a mut BTreeMap<InstanceName, InstanceRules>,
        state: &'a mut State,
        monitor_cache: &'a mut MonitorCache,
        effects: &'a mut Effects,
    ) -> Self {
        Self { now: input.at, input: input.number, rules, instance_rules, effects, monitor_cache, state }
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        self.state
    }

    pub(crate) fn today(&self) -> Day {
        self.now.day()
    }

    /// Whether today is a trading day that has opened and not yet closed.
    pub(crate) fn is_day_open(&self) -> bool {
        self.state.current_day() == Some(self.today())
    }

    /// A gateway's simulated clock has no time until its first frame.
    pub(crate) fn has_time(&self) -> bool {
        self.now != Timestamp::default()
    }

    /// Whether the instance's book is still an earlier day's, since the lines that it missed then have yet to fill.
    pub(crate) fn is_catching_up(&self, name: &InstanceName) -> bool {
        self.state.missed_day(name).is_some_and(|day| day < self.today())
    }

    /// The instruments in which any book has a position.
    pub(crate) fn held_symbols(&self) -> BTreeSet<Symbol> {
        self.state.books().flat_map(|(.., book)| book.positions.keys().copied()).collect()
    }

    /// Applies a fact to the state, and appends it for the journal.
    pub(crate) fn record(&mut self, fact: Fact) {
        let epoch = if let Fact::Started { epoch, .. } = fact { epoch } else { self.state.epoch };
        let record = Record { epoch, input: self.input, at: self.now, fact };
        if let Err(contradiction) = apply(self.state, &record) {
            panic!("the engine contradicted its own state: {contradiction}, in {record:?}");
        }
        self.monitor_cache.forget_what_changed(&record.fact, self.state);
        self.effects.records.push(record);
    }

    pub(crate) fn update_order(&mut self, order: OrderId, event: OrderEvent, reason: Option<String>) {
        self.record(Fact::OrderUpdated { order, event, reason });
    }

    /// Tells a person, unless they have been told lately.
    pub(crate) fn notice(&mut self, text: String) {
        if self.state.notices.iter().all(|notice| notice.text != text) {
            self.record(Fact::Noticed { text });
        }
    }

    /// Visits the instances that are not retired. `work` may record facts, which a plain loop would not allow.
    pub(crate) fn for_each_instance(&mut self, mut work: impl FnMut(&mut Self, &InstanceName)) {
        let mut next = key_after(&self.state.instances, None);
        while let Some(name) = next {
            if !self.state.instances[&name].is_retired {
                work(self, &name);
            }
            next = key_after(&self.state.instances, Some(&name));
        }
    }
}

/// The key that follows `key`, or with `None` the first one. It lets a loop change the map that it walks.
pub(crate) fn key_after<K: Ord + Clone, V>(map: &BTreeMap<K, V>, key: Option<&K>) -> Option<K> {
    let start = key.map_or(Bound::Unbounded, Bound::Excluded);
    map.range((start, Bound::Unbounded)).next().map(|(key, _)| key.clone())
}
