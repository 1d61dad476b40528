//! All that a page is made from.

use std::collections::BTreeMap;

use qlive_config::Language;
use qlive_contracts::{Book, Instance, InstanceName, OpenPlan, Price, State, Symbol, Timestamp};
use qlive_replay::Ledger;
use qlive_reports::i18n;
use qlive_runtime::{control::Service, proto::Health};

use crate::{
    event_index::EventIndex, hindrances::Conditions, memory::Memory, review_cache::ReviewCache, session::Visitor,
};

/// All that a page is made from.
pub(crate) struct View<'a> {
    pub(crate) service: &'a Service,
    pub(crate) visitor: &'a Visitor,
    pub(crate) language: Language,
    pub(crate) ledger: &'a Ledger,
    pub(crate) state: &'a State,
    pub(crate) events: &'a EventIndex,
    pub(crate) reviews: &'a ReviewCache,
    pub(crate) memory: &'a Memory,
    pub(crate) health: Health,
    pub(crate) prices: BTreeMap<InstanceName, BTreeMap<Symbol, (Price, Timestamp)>>,
}

impl View<'_> {
    pub(crate) fn t(&self, english: &'static str, chinese: &'static str) -> &'static str {
        self.language.pick(english, chinese)
    }

    pub(crate) fn term(&self, word: impl std::fmt::Display) -> String {
        i18n::term(self.language, word)
    }

    /// Translates a sentence that the program stored, or gave as an error.
    pub(crate) fn sentence(&self, stored: impl ToString) -> String {
        i18n::sentence(self.language, &stored.to_string())
    }

    pub(crate) fn plan(&self, id: &str) -> Option<&OpenPlan> {
        self.ledger.plans().rfind(|open| open.plan.id.as_str() == id)
    }

    pub(crate) fn conditions(&self) -> Conditions<'_> {
        Conditions { language: self.language, state: self.state, health: &self.health }
    }

    /// Returns the feed's latest price of a holding and the time of its quote, while the day is on.
    pub(crate) fn quoted(&self, name: &InstanceName, symbol: Symbol) -> Option<(Price, Timestamp)> {
        // The engine publishes its prices twice a second, so for a moment they may still be yesterday's.
        let today = self.state.current_day()?;
        self.prices.get(name)?.get(&symbol).copied().filter(|(_, at)| at.day() == today)
    }

    /// Returns the instance's book at the latest prices while the day is on, and then at the closes.
    pub(crate) fn book(&self, instance: &Instance) -> Book {
        let mut book = instance.book.clone();
        for (&symbol, position) in &mut book.positions {
            position.mark = self.quoted(&instance.spec.name, symbol).map_or(position.mark, |(price, _)| price);
        }
        book
    }
}
