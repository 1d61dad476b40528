//! Reads a home's journal, beside its daemon or without one.

use qlive_config::Home;
use qlive_contracts::{Record, State};
use qlive_engine::apply;
use qlive_replay::Ledger;
use qlive_store::{Entry, Journal, JournalError};

/// The latest checkpoint plus the facts after it. No strategy runs and no policy is read.
pub(crate) fn recover(journal: &mut Journal) -> Result<State, JournalError> {
    let mut state = State::default();
    let checkpoint = journal.latest_checkpoint()?;
    journal.read_after(checkpoint, |entry| match entry {
        Entry::Fact(record) => apply(&mut state, &record).map_err(|contradiction| contradiction.0),
        Entry::Checkpoint(saved) => {
            state = *saved;
            Ok(())
        }
    })?;
    Ok(state)
}

pub(crate) fn read_state(home: &Home) -> Result<State, JournalError> {
    Journal::open_to_read(&home.journal())?.map_or(Ok(State::default()), |mut journal| recover(&mut journal))
}

/// The whole ledger, which can be brought up to date.
pub(crate) struct Follower {
    journal: Option<Journal>,
    facts: u64,
    pub(crate) ledger: Ledger,
}

impl Follower {
    pub(crate) fn open(home: &Home) -> Result<Self, JournalError> {
        Self::open_with(home, |_, _| ())
    }

    pub(crate) fn unread(home: &Home) -> Result<Self, JournalError> {
        Ok(Self { journal: Journal::open_to_read(&home.journal())?, facts: 0, ledger: Ledger::default() })
    }

    pub(crate) fn open_with(home: &Home, seen: impl FnMut(&Record, &Ledger)) -> Result<Self, JournalError> {
        let mut follower = Self::unread(home)?;
        follower.catch_up(seen)?;
        Ok(follower)
    }

    /// It covers every fact that has been read.
    pub(crate) fn hash(&self) -> &str {
        self.journal.as_ref().map_or("", Journal::read_hash)
    }

    /// `seen` gets each new fact, with the ledger after it.
    pub(crate) fn catch_up(&mut self, mut seen: impl FnMut(&Record, &Ledger)) -> Result<(), JournalError> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        self.facts = journal.read_after(self.facts, |entry| {
            if let Entry::Fact(record) = entry {
                self.ledger.add(&record).map_err(|contradiction| contradiction.0)?;
                seen(&record, &self.ledger);
            }
            Ok(())
        })?;
        Ok(())
    }
}
