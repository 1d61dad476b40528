//! Watches each instance all day: its monitors, its stops, and what else takes `auto` away from it.

use std::collections::BTreeMap;

use qlive_contracts::{
    Breach, Fact, HaltScope, Instance, InstanceName, Money, Monitor, Price, Signature, Stage, Strength, Switch, Symbol,
    SymbolMap, Timestamp, Venue,
};
use qlive_risk::{StopLevels, is_new_breach, observe};
use rust_decimal::Decimal;

use crate::{Engine, Rules, Today, Turn};

/// Of continuous trading. A whole market is never quiet for so long.
const FEED_SILENCE_MS: i64 = 60_000;

#[derive(Debug, Default)]
pub(crate) struct Watch {
    /// For each holding with stops, the prices between which a quote need not be looked at.
    quiet: SymbolMap<(Price, Price)>,
    stale_ms: i64,
    last_look: Option<Timestamp>,
}

impl Today {
    pub(crate) fn is_feed_stale(&self, rules: &Rules, now: Timestamp) -> bool {
        let sessions = &rules.market.sessions;
        let since = self.latest_quote.max(now.day().at(sessions.morning));
        now.time() < sessions.close && sessions.trading_millis(since.time(), now.time()) > FEED_SILENCE_MS
    }

    /// A holding's latest trade. `None` until any ex-date has been booked, as that would look like a loss.
    fn price(&self, rules: &Rules, now: Timestamp, instance: &Instance, symbol: Symbol) -> Option<Price> {
        let is_booked = !self.awaits_actions(rules, now)
            && (instance.spec.venue == Venue::Paper
                || self.link.has_read_account
                || self.details.get(symbol)?.distribution.is_none()
                || instance.book.positions[&symbol].distributed_on == Some(now.day()));
        self.details.get(symbol).and(self.quotes.get(symbol)).filter(|_| is_booked)?.traded()
    }
}

impl Engine {
    /// The prices at which the monitors value each instance's holdings, where there has been a trade today.
    pub fn prices(&self) -> BTreeMap<InstanceName, BTreeMap<Symbol, Price>> {
        let prices = |instance: &Instance| {
            let priced = |&symbol: &Symbol| Some((symbol, self.today.price(&self.rules, self.now, instance, symbol)?));
            (instance.spec.name.clone(), instance.book.positions.keys().filter_map(priced).collect())
        };
        self.state.instances.values().map(prices).collect()
    }
}

impl Turn<'_> {
    pub(crate) fn price_of_holding(&self, instance: &Instance, symbol: Symbol) -> Option<Price> {
        self.today.price(self.rules, self.now, instance, symbol)
    }

    fn is_day_on(&self) -> bool {
        self.state.current_day() == Some(self.now.day())
    }

    pub(crate) fn watch_instances(&mut self) {
        self.count_staleness();
        for name in self.state.active_instances().map(|it| it.spec.name.clone()).collect::<Vec<InstanceName>>() {
            if let Some(reason) = self.reason_to_demote(&self.state.instances[&name]) {
                self.demote(&name, reason);
            }
            if self.is_day_on() {
                self.run_monitors(&name);
                if self.instance_rules[&name].risk.stops.are_on() {
                    let held: Vec<Symbol> = self.state.instances[&name].book.positions.keys().copied().collect();
                    held.into_iter().for_each(|symbol| self.check_stops(symbol));
                }
            }
        }
    }

    /// Only time that the engine has seen pass counts, so a restart or a jump of the clock is no stale feed.
    fn count_staleness(&mut self) {
        let is_stale = self.is_day_on() && self.today.is_feed_stale(self.rules, self.now);
        let (watch, sessions) = (&mut self.today.watch, &self.rules.market.sessions);
        let since = watch.last_look.replace(self.now).unwrap_or(self.now);
        let seen = sessions.trading_millis(since.time(), self.now.time()).min(FEED_SILENCE_MS);
        watch.stale_ms = if is_stale { watch.stale_ms + seen } else { 0 };
    }

    fn reason_to_demote(&self, instance: &Instance) -> Option<String> {
        let (rules, stale_ms) = (self.instance_rules[&instance.spec.name].risk.demote_on, self.today.watch.stale_ms);
        let is_disagreed = instance.spec.venue == Venue::Live && self.state.account.disagreement.is_some();
        if instance.stage != Stage::Auto {
            None
        } else if rules.stale_feed_seconds.is_some_and(|most| stale_ms > i64::from(most) * 1000) {
            Some(format!("stale_feed: for {} s", stale_ms / 1000))
        } else if rules.disagreement && is_disagreed {
            Some("disagreement: the books differ from the broker's".to_owned())
        } else {
            let rejects = rules.rejects_in_a_row.filter(|&most| instance.rejects_in_a_row >= most);
            rejects.map(|_| format!("rejects_in_a_row: {}", instance.rejects_in_a_row))
        }
    }

    pub(crate) fn demote(&mut self, name: &InstanceName, reason: String) {
        if self.state.instances[name].stage == Stage::Auto {
            let by = Signature::of_daemon(reason);
            self.record(Fact::StageChanged { instance: name.clone(), stage: Stage::Approve, by });
        }
    }

    fn equity_now(&self, instance: &Instance) -> Money {
        let (book, price) = (&instance.book, |symbol| self.price_of_holding(instance, symbol));
        let values = book.positions.iter().map(|(&symbol, it)| price(symbol).unwrap_or(it.mark).value_of(it.quantity));
        book.cash + book.cash_due() + values.sum::<Money>()
    }

    fn run_monitors(&mut self, name: &InstanceName) {
        let (policy, mut equity) = (self.instance_rules[name].risk.monitors, None);
        for monitor in Monitor::ALL_DAY.into_iter().filter(|&monitor| policy.alarm(monitor).is_some()) {
            let instance = &self.state.instances[name];
            let equity = *equity.get_or_insert_with(|| self.equity_now(instance));
            if let Some(observed) = observe(monitor, &instance.performance, equity, &policy) {
                self.judge(name, monitor, observed);
            }
        }
    }

    pub(crate) fn judge(&mut self, name: &InstanceName, monitor: Monitor, observed: Decimal) {
        let Some(alarm) = self.instance_rules[name].risk.monitors.alarm(monitor) else { return };
        let breach = Breach { monitor, day: self.now.day(), limit: alarm.limit, observed };
        let known = self.state.instances[name].breaches.get(&monitor);
        if is_new_breach(&breach, known) {
            self.act_on(name, breach, alarm.switch);
        } else if observed <= alarm.limit && known.is_some_and(|known| known.day < breach.day) {
            self.record(Fact::Recovered { instance: name.clone(), monitor });
        }
    }

    fn act_on(&mut self, name: &InstanceName, breach: Breach, strength: Option<Strength>) {
        self.record(Fact::Breached { instance: name.clone(), breach });
        self.demote(name, breach.to_string());
        let Some(switch) = strength.map(|strength| Switch { scope: HaltScope::Instance(name.clone()), strength })
        else {
            return;
        };
        // The later of a halt and a flatten decides, and a monitor must not overrule a person.
        let is_in_the_way = |halt: &&qlive_contracts::Halt| {
            let is_decisive = halt.switch.strength.min(switch.strength) > Strength::ReduceOnly;
            let is_firm = halt.by.who != Signature::DAEMON || halt.switch.strength == Strength::Flatten;
            halt.switch == switch
                || (is_decisive && is_firm && halt.switch.scope.covers(&self.state.instances[name].spec, None))
        };
        if !self.state.halts.iter().any(|halt| is_in_the_way(&halt)) {
            self.record(Fact::Halted { switch, by: Signature::of_daemon(breach) });
        }
    }

    /// On the path of every quote.
    pub(crate) fn watch_price(&mut self, symbol: Symbol, last: Price) {
        if self.today.watch.quiet.get(symbol).is_some_and(|&(low, high)| last <= low || last >= high)
            && self.is_day_on()
        {
            self.check_stops(symbol);
        }
    }

    fn check_stops(&mut self, symbol: Symbol) {
        let (mut quiet, mut facts) = ((Price(-1), Price::MAX), Vec::new());
        for instance in self.state.instances.values().filter(|it| it.book.held(symbol).is_positive()) {
            let (name, stops) = (&instance.spec.name, &self.instance_rules[&instance.spec.name].risk.stops);
            let entry =
                instance.book.entries.get(&symbol).filter(|_| stops.are_on() && !instance.exits.contains_key(&symbol));
            let Some(mut entry) = entry.copied() else { continue };
            if let Some(price) = self.price_of_holding(instance, symbol) {
                let levels = StopLevels::of(&entry, stops);
                if let Some(stop) = levels.reached_by(price) {
                    facts.push(Fact::StopReached { instance: name.clone(), symbol, stop });
                    continue;
                }
                if levels.is_peak(price) {
                    facts.push(Fact::PeakRaised { instance: name.clone(), symbol, price });
                    entry.peak = price.yuan();
                }
            }
            let (low, high) = StopLevels::of(&entry, stops).quiet_between();
            quiet = (quiet.0.max(low), quiet.1.min(high));
        }
        self.today.watch.quiet.insert(symbol, quiet);
        facts.into_iter().for_each(|fact| self.record(fact));
    }
}
