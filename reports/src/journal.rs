//! Reads a home's journal, beside its daemon or without one.

use qlive_config::{Config, Home};
use qlive_contracts::{BadInput, InstanceName, Locate, Record, State, files};
use qlive_engine::apply;
use qlive_replay::Ledger;
use qlive_store::{Database, Entry, Journal, JournalError, JournalLocation, Selection};

use crate::error::ReadError;

pub fn database(home: &Home, config: &Config) -> Result<Option<Database>, BadInput> {
    let Some(postgres) = &config.postgres else { return Ok(None) };
    let password = postgres.password_file.as_deref().map(files::read_text).transpose()?;
    let password = password.as_deref().map(|text| text.trim_end_matches('\n'));
    let place = format!("{}, at postgres.url", home.config_path().display());
    Database::new(&postgres.url, password, &postgres.schema).map(Some).at(place)
}

/// A file is the journal until a daemon has moved it into PostgreSQL.
pub fn journal_place(home: &Home) -> Result<JournalLocation, BadInput> {
    let database = if home.journal().exists() { None } else { database(home, &home.config()?)? };
    Ok(database.map_or_else(|| JournalLocation::File(home.journal()), JournalLocation::Postgres))
}

/// Opens the journal for reading. Returns `None` if nothing has been recorded yet.
pub fn open_journal(home: &Home) -> Result<Option<Journal>, ReadError> {
    Ok(Journal::open_to_read(&journal_place(home)?)?)
}

/// Returns the state from the latest checkpoint and the facts after it. No strategy runs and no policy is read.
pub fn recover(journal: &mut Journal) -> Result<State, JournalError> {
    let mut state = State::default();
    let checkpoint = journal.latest_checkpoint()?;
    journal.read(Selection { checkpoints: true, ..Selection::facts_after(checkpoint) }, |entry| match entry {
        Entry::Fact(record) => apply(&mut state, &record).map_err(|contradiction| contradiction.0),
        Entry::Checkpoint(saved) => {
            state = *saved;
            Ok(())
        }
    })?;
    Ok(state)
}

pub fn read_state(home: &Home) -> Result<State, ReadError> {
    Ok(open_journal(home)?.map(|mut journal| recover(&mut journal)).transpose()?.unwrap_or_default())
}

/// The whole ledger, which can be brought up to date.
pub struct LedgerReader {
    journal: Option<Journal>,
    facts: u64,
    pub ledger: Ledger,
}

impl LedgerReader {
    pub fn open(home: &Home) -> Result<Self, ReadError> {
        Self::open_with(home, |_, _| ())
    }

    pub fn unread(home: &Home) -> Result<Self, ReadError> {
        Ok(Self { journal: open_journal(home)?, facts: 0, ledger: Ledger::default() })
    }

    pub fn open_with(home: &Home, seen: impl FnMut(&Record, &Ledger)) -> Result<Self, ReadError> {
        Self::open_with_scores(home, |_| false, seen)
    }

    /// Only this gives the lists of scores, and only for the instances that they are wanted of.
    pub fn open_with_scores(
        home: &Home,
        is_wanted: impl Fn(&InstanceName) -> bool,
        seen: impl FnMut(&Record, &Ledger),
    ) -> Result<Self, ReadError> {
        let mut reader = Self::unread(home)?;
        reader.read(Selection { scores: &|name, _| is_wanted(name), ..Selection::facts_after(0) }, seen)?;
        Ok(reader)
    }

    /// Returns the journal's hash, which covers every fact that has been read.
    pub fn hash(&self) -> &str {
        self.journal.as_ref().map_or("", Journal::read_hash)
    }

    /// `seen` gets each new fact, with the ledger after it.
    pub fn catch_up(&mut self, seen: impl FnMut(&Record, &Ledger)) -> Result<(), JournalError> {
        self.read(Selection::facts_after(self.facts), seen)
    }

    fn read(&mut self, selection: Selection<'_>, mut seen: impl FnMut(&Record, &Ledger)) -> Result<(), JournalError> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        self.facts = journal.read(selection, |entry| {
            if let Entry::Fact(record) = entry {
                self.ledger.add(&record).map_err(|contradiction| contradiction.0)?;
                seen(&record, &self.ledger);
            }
            Ok(())
        })?;
        Ok(())
    }
}
