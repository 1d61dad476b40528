//! The journal itself: opening it, and appending facts and checkpoints.

use qlive_contracts::{Record, State};

use super::{
    connection::{Access, Connection},
    error::{Cause, JournalError},
    location::JournalLocation,
    rows::{ChainLink, FACTS_PER_STATEMENT, FactRow, Page, json},
};

/// What a commit holds.
#[derive(Debug, Clone, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "nearly every entry is the large one")]
pub enum Entry {
    Fact(Record),
    /// The state after the fact before it.
    Checkpoint(Box<State>),
}

/// An open journal, for reading or for writing.
#[derive(Debug)]
pub struct Journal {
    pub(super) connection: Connection,
    access: Access,
    /// The end of the chain as this writer knows it.
    head: ChainLink,
    /// The hash that covers all that has been read.
    pub(super) read_hash: String,
}

impl Journal {
    /// Creates or migrates a journal in a file. Every commit is synced to disk. [`LockCandidate`] opens one in PostgreSQL.
    pub fn open(path: &std::path::Path) -> Result<Self, JournalError> {
        Self::writing_through(Connection::open(&JournalLocation::File(path.to_owned()), Access::Write)?)
    }

    pub(super) fn writing_through(mut connection: Connection) -> Result<Self, JournalError> {
        connection.migrate()?;
        Ok(Self { head: connection.head()?, connection, access: Access::Write, read_hash: String::new() })
    }

    /// Opens the journal for reading, beside a daemon or without one. `None` if nothing has been recorded yet.
    pub fn open_to_read(place: &JournalLocation) -> Result<Option<Self>, JournalError> {
        if matches!(place, JournalLocation::File(path) if !path.exists()) {
            return Ok(None);
        }
        let mut connection = Connection::open(place, Access::Read)?;
        let is_set_up = connection.is_set_up()?;
        Ok(is_set_up.then(|| Self {
            connection,
            access: Access::Read,
            head: ChainLink::default(),
            read_hash: String::new(),
        }))
    }

    pub fn place(&self) -> &JournalLocation {
        &self.connection.place
    }

    /// Appends all of `entries` or none, and returns once they are on disk.
    pub fn commit(&mut self, entries: &[Entry]) -> Result<(), JournalError> {
        let mut head = self.head.clone();
        let mut page = Page::default();
        for entry in entries {
            match entry {
                Entry::Fact(record) => {
                    let row = FactRow::of(record, &head);
                    head.clone_from(&row.link);
                    page.facts.push(row);
                }
                Entry::Checkpoint(state) => page.checkpoints.push((head.clone(), json(state))),
            }
        }
        let inserted = if page.checkpoints.is_empty() && page.facts.len() <= FACTS_PER_STATEMENT {
            self.connection.insert(&page)
        } else {
            self.connection.transaction(Access::Write, |connection| connection.insert(&page))
        };
        inserted.map_err(|error| self.explain(error))?;
        self.head = head;
        Ok(())
    }

    fn explain(&mut self, error: JournalError) -> JournalError {
        if matches!(self.connection.place, JournalLocation::Postgres(_)) {
            return self.connection.error(Cause::LockLost(error.cause.to_string()));
        }
        let is_elsewhere = self.connection.head().is_ok_and(|head| head != self.head);
        if is_elsewhere { self.connection.error(Cause::Replaced) } else { error }
    }

    /// A reader outlives a lost connection. A writer must not, as its lock went with it.
    pub(super) fn reading(&mut self) -> Result<&mut Connection, JournalError> {
        if self.access == Access::Read && self.connection.is_broken() {
            self.connection = Connection::open(&self.connection.place, Access::Read)?;
        }
        Ok(&mut self.connection)
    }

    pub fn read_hash(&self) -> &str {
        &self.read_hash
    }

    /// Takes over what `source` has beyond this journal's end, with its stored text unchanged, and returns how many
    /// facts that is. One of the two chains must be the start of the other.
    pub fn copy_from(&mut self, source: &mut Self) -> Result<u64, JournalError> {
        let source = source.reading()?;
        let start = self.head.clone();
        if self.connection.holds(&source.head()?)? {
            return Ok(0);
        }
        if !source.holds(&start)? {
            let cause = format!("it holds another journal than {}; name an empty schema", source.place);
            return Err(self.connection.error(Cause::Unusable(cause)));
        }
        self.head = self.connection.transaction(Access::Write, |target| {
            source.walk((start.number, i64::MAX), true, |mut page| {
                page.checkpoints.retain(|(link, _)| *link != start);
                target.insert(&page)
            })
        })?;
        Ok((self.head.number - start.number) as u64)
    }
}
