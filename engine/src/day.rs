//! The trading day: opening it, the instruments' details, and closing it.

use qlive_contracts::{Day, Fact, InstrumentDay};
use qlive_execution::books;

use crate::Turn;

impl Turn<'_> {
    /// Outside the calendar no day opens, so nothing trades.
    pub(crate) fn follow_calendar(&mut self) {
        let as_of = &self.rules.as_of;
        if let Some(day) = self.state.current_day().filter(|&day| self.now >= as_of.bar_available_at(day)) {
            self.close_day(day);
        }
        let day = self.now.day();
        let is_ahead = self.state.opened_day < Some(day) && self.now < as_of.bar_available_at(day);
        if is_ahead && self.rules.calendar.is_trading_day(day) == Ok(true) {
            self.record(Fact::DayOpened { day });
        }
    }

    fn close_day(&mut self, day: Day) {
        self.expire_orders();
        let held = self.state.instances.values().flat_map(|instance| instance.book.positions.keys());
        let marks = held.filter_map(|&symbol| Some((symbol, self.today.quotes.get(symbol)?.traded()?))).collect();
        self.record(Fact::DayClosed { day, marks });
        let quotes = self.today.quotes.values();
        if !quotes.is_empty() {
            self.effects.day_bars = Some(qlive_market::day_bars(day, quotes, &self.rules.market.sessions));
        }
    }

    pub(crate) fn take_details(&mut self, details: &InstrumentDay) {
        let InstrumentDay { symbol, day, reference, .. } = *details;
        if self.state.opened_day != Some(day) || self.now.day() != day {
            return;
        }
        self.today.details.insert(symbol, *details);
        let Some(distribution) = details.distribution else { return };
        let due = self.state.instances.iter().filter_map(|(name, instance)| {
            let (cash, shares) = books::entitlement(instance.book.positions.get(&symbol)?, day, distribution)?;
            Some(Fact::Distributed { instance: name.clone(), symbol, day, cash, shares, mark: reference })
        });
        due.collect::<Vec<Fact>>().into_iter().for_each(|fact| self.record(fact));
    }
}
