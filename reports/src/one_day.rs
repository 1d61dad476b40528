//! Reads only the part of the journal that bears on one day, so that its listing is as quick after years as after a week.

use std::collections::BTreeSet;

use qlive_config::Home;
use qlive_contracts::{Day, Fact, State, TimeOfDay};
use qlive_replay::Ledger;
use qlive_store::{Entry, Journal, JournalError, Selection};

use crate::{error::ReadError, journal::open_journal};

/// Returns a ledger with all the plans, orders, fills, movements and closes of `day`. It may have only part of any other
/// day's, and its state may be an earlier one than the latest.
pub fn ledger_of(home: &Home, day: Day) -> Result<Ledger, ReadError> {
    Ok(open_journal(home)?.map(|mut journal| read(&mut journal, day)).transpose()?.unwrap_or_default())
}

fn read(journal: &mut Journal, day: Day) -> Result<Ledger, JournalError> {
    let mut ledger = Ledger::default();
    let Some(first) = journal.first_fact_from(day.at(TimeOfDay::hms(0, 0, 0)))? else {
        journal.read(Selection::facts_after(0), |entry| add(&mut ledger, entry))?;
        return Ok(ledger);
    };
    // A plan for the day may have been made and withdrawn before the close of its eve was recorded.
    let eve = journal.checkpoint_before(first)?;
    let mut facts = journal.checkpoint_before(eve)?;
    let start = Selection { through: Some(facts), checkpoints: true, ..Selection::facts_after(facts) };
    journal.read(start, |entry| add(&mut ledger, entry))?;
    let last_late_trade = last_late_trade(journal, day, facts)?;
    loop {
        let through = journal.checkpoint_after(facts)?;
        facts =
            journal.read(Selection { through, ..Selection::facts_after(facts) }, |entry| add(&mut ledger, entry))?;
        if through.is_none() || (facts >= last_late_trade && is_over(&ledger.state, day)) {
            return Ok(ledger);
        }
    }
}

fn add(ledger: &mut Ledger, entry: Entry) -> Result<(), String> {
    match entry {
        Entry::Fact(record) => ledger.add(&record).map_err(|contradiction| contradiction.0)?,
        Entry::Checkpoint(state) => *ledger = Ledger::starting_from(*state),
    }
    Ok(())
}

/// The number of the last fact that books or voids a trade of the day; 0 if there is none.
fn last_late_trade(journal: &mut Journal, day: Day, after: u64) -> Result<u64, JournalError> {
    let mut entered = BTreeSet::new();
    let mut last = 0;
    for (place, fact) in journal.late_trades_after(after)? {
        let is_of_day = match fact {
            Fact::FillEntered { number, fill, .. } => fill.trade.at.day() == day && entered.insert(number),
            Fact::FillVoided { number, .. } => entered.contains(&number),
            Fact::ForeignTrade { trade, .. } => trade.at.day() == day,
            _ => false,
        };
        if is_of_day {
            last = place;
        }
    }
    Ok(last)
}

/// The day's close may be corrected until the next one, and its plans and orders change for as long as they are kept.
fn is_over(state: &State, day: Day) -> bool {
    state.closed_day > Some(day)
        && state.plans.values().all(|open| open.plan.trade_day > day)
        && state.orders.all().iter().all(|order| order.placed_at.day() > day)
}
