//! The trading day: opening it, the instruments' details, and closing it.

use std::collections::BTreeMap;

use qlive_contracts::{Day, DayBars, Fact, InstrumentDay, Quote};
use qlive_policies::Sessions;

use crate::{
    corporate_actions::{announcements::Announcements, receivables},
    feed::Feed,
    marks,
    session::Session,
    step::Step,
};

/// Outside the calendar no day opens, so nothing trades.
pub(crate) fn follow_calendar(step: &mut Step<'_>, session: &mut Session) {
    let rules = step.rules;
    if let Some(day) = step.state().current_day()
        && step.now >= rules.as_of.bar_available_at(day)
    {
        close(step, session, day);
    }
    let today = step.today();
    let is_ahead = step.state().opened_day < Some(today) && step.now < rules.as_of.bar_available_at(today);
    if is_ahead && rules.calendar.is_trading_day(today) == Ok(true) {
        step.record(Fact::DayOpened { day: today });
        receivables::end_at_open(step);
    }
}

pub(crate) fn on_details(step: &Step<'_>, feed: &mut Feed, announcements: &mut Announcements, all: &[InstrumentDay]) {
    let today = step.today();
    if step.state().opened_day != Some(today) {
        return;
    }
    for details in all.iter().filter(|details| details.day == today) {
        feed.details.insert(details.symbol, details.clone());
        if let Some(distribution) = details.distribution {
            announcements.distributions.insert((today, details.symbol), distribution);
        }
    }
}

fn close(step: &mut Step<'_>, session: &mut Session, day: Day) {
    session.router().expire_paper_orders(step);
    session.link.ask_by(step.now);
    let feed = &session.feed;
    let mut marks = BTreeMap::new();
    for symbol in step.held_symbols() {
        if let Some(last) = feed.quotes.get(symbol).and_then(Quote::traded) {
            marks.insert(symbol, last);
        }
    }
    step.record(Fact::DayClosed { day, marks });
    marks::date(step, feed, &session.announcements, day);
    if !feed.quotes.values().is_empty() {
        step.effects.day_bars = Some(day_bars(feed, day, &step.rules.market.sessions));
    }
}

fn day_bars(feed: &Feed, day: Day, sessions: &Sessions) -> DayBars {
    let mut bars = qlive_market::day_bars(day, feed.quotes.values(), sessions);
    for details in feed.details.values() {
        let has_traded = feed.quotes.get(details.symbol).and_then(Quote::traded).is_some();
        if details.suspended && !has_traded {
            bars.suspended.push(details.symbol);
        }
    }
    bars.suspended.sort();
    bars.suspended.dedup();
    bars
}
