//! The hash-chained record of facts, in SQLite. Calls block: the journal has a thread of its own.

use std::path::{Path, PathBuf};

use qlive_contracts::{Hash, Record, State, Timestamp};
use serde::Serialize;
use sqlx::{
    ConnectOptions, Connection, QueryBuilder, SqliteConnection,
    migrate::{MigrateError, Migrator},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use tokio::runtime::{Builder, Runtime};

static MIGRATIONS: Migrator = sqlx::migrate!();
const PAGE_ROWS: i64 = 2000;
/// Each count up to this is a statement that stays prepared.
const FACTS_PER_STATEMENT: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct JournalError {
    path: PathBuf,
    cause: Cause,
}

impl JournalError {
    /// Whether the stored record itself is wrong, as opposed to out of reach.
    pub fn is_damage(&self) -> bool {
        matches!(self.cause, Cause::Damaged(_))
    }
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("the journal is damaged: {0}; restore it from a backup")]
    Damaged(String),
    #[error("the journal was written by a newer qlive; upgrade this one")]
    Newer,
    #[error("another process has written to the journal since this one opened it")]
    Replaced,
    #[error("{0}")]
    Database(String),
}

impl From<sqlx::Error> for Cause {
    fn from(error: sqlx::Error) -> Self {
        // SQLite's CORRUPT and NOTADB, in the low byte of an extended code.
        let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
        let is_damage = matches!(code.map(|code| code & 0xff), Some(11 | 26))
            || matches!(error, sqlx::Error::ColumnDecode { .. } | sqlx::Error::RowNotFound);
        if is_damage { Self::Damaged(error.to_string()) } else { Self::Database(error.to_string()) }
    }
}

impl From<MigrateError> for Cause {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(_) => Self::Newer,
            MigrateError::Execute(error) => error.into(),
            other => Self::Database(other.to_string()),
        }
    }
}

/// What a commit holds.
#[derive(Debug, Clone, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "nearly every entry is the large one")]
pub enum Entry {
    Fact(Record),
    /// The state after the fact before it.
    Checkpoint(Box<State>),
}

#[derive(Debug)]
pub struct Journal {
    /// Declared before the runtime, so that it closes first.
    connection: Option<SqliteConnection>,
    runtime: Runtime,
    path: PathBuf,
    /// The end of the chain as this writer knows it.
    head: Link,
    /// The hash that covers all that has been read.
    read_hash: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Link {
    number: i64,
    hash: String,
}

impl Link {
    fn next(&self, epoch: i64, input: i64, at_ms: i64, body: &str) -> Self {
        let number = self.number + 1;
        Self { number, hash: Hash::of(format!("{}|{number}|{epoch}|{input}|{at_ms}|{body}", self.hash)).to_string() }
    }

    fn checkpoint_hash(&self, body: &str) -> String {
        Hash::of(format!("{}|checkpoint|{body}", self.hash)).to_string()
    }
}

impl Journal {
    /// Creates or migrates the journal. Every commit is synced to disk.
    pub fn open(path: &Path) -> Result<Self, JournalError> {
        let options = SqliteConnectOptions::new()
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "ON");
        let mut journal = Self::connect(path, options)?;
        journal.head = journal.run(async |connection| {
            MIGRATIONS.run(&mut *connection).await?;
            read_head(connection).await
        })?;
        Ok(journal)
    }

    /// For reading, beside a daemon or without one. `None` if nothing has been recorded yet.
    pub fn open_to_read(path: &Path) -> Result<Option<Self>, JournalError> {
        if !path.exists() {
            return Ok(None);
        }
        let mut journal = Self::connect(path, SqliteConnectOptions::new().pragma("query_only", "ON"))?;
        let is_set_up = journal.run(async |connection| {
            let tables = "SELECT count(*) FROM sqlite_master WHERE name = 'facts'";
            if sqlx::query_scalar::<_, i64>(tables).fetch_one(&mut *connection).await? == 0 {
                return Ok(false);
            }
            let version: i64 =
                sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(connection).await?;
            if MIGRATIONS.version_exists(version) { Ok(true) } else { Err(Cause::Newer) }
        })?;
        Ok(is_set_up.then_some(journal))
    }

    fn connect(path: &Path, options: SqliteConnectOptions) -> Result<Self, JournalError> {
        let failed = |cause: Cause| JournalError { path: path.to_owned(), cause };
        let runtime =
            Builder::new_current_thread().build().map_err(|error| failed(Cause::Database(error.to_string())))?;
        let options = options.filename(path).disable_statement_logging();
        let connection = runtime.block_on(options.connect()).map_err(|error| failed(error.into()))?;
        Ok(Self {
            connection: Some(connection),
            runtime,
            path: path.to_owned(),
            head: Link::default(),
            read_hash: String::new(),
        })
    }

    fn run<T>(&mut self, work: impl AsyncFnOnce(&mut SqliteConnection) -> Result<T, Cause>) -> Result<T, JournalError> {
        let connection = self.connection.as_mut().expect("it is open until dropped");
        self.runtime.block_on(work(connection)).map_err(|cause| JournalError { path: self.path.clone(), cause })
    }

    /// Appends all of `entries` or none, and returns once they are on disk.
    pub fn commit(&mut self, entries: &[Entry]) -> Result<(), JournalError> {
        let (mut head, mut facts, mut checkpoints) = (self.head.clone(), Vec::new(), Vec::new());
        self.head = self.run(async |connection| {
            for entry in entries {
                match entry {
                    Entry::Fact(record) => {
                        facts.push(NewFact::of(record, &head)?);
                        head.clone_from(&facts[facts.len() - 1].link);
                    }
                    Entry::Checkpoint(state) => checkpoints.push((head.clone(), json(state)?)),
                }
            }
            if checkpoints.is_empty() && (1..=FACTS_PER_STATEMENT).contains(&facts.len()) {
                insert_facts(connection, &facts).await?;
                return Ok(head);
            }
            let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
            for facts in facts.chunks(FACTS_PER_STATEMENT) {
                insert_facts(&mut transaction, facts).await?;
            }
            for (link, body) in &checkpoints {
                let insert = sqlx::query("INSERT INTO checkpoints (fact, body, hash) VALUES ($1, $2, $3)");
                insert.bind(link.number).bind(body).bind(link.checkpoint_hash(body)).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
            Ok(head)
        })?;
        Ok(())
    }

    /// The number of facts before the latest checkpoint; 0 if there is none.
    pub fn latest_checkpoint(&mut self) -> Result<u64, JournalError> {
        let query = sqlx::query_scalar::<_, i64>("SELECT coalesce(max(fact), 0) FROM checkpoints");
        self.run(async |connection| Ok(query.fetch_one(connection).await? as u64))
    }

    /// Visits what follows the first `facts` facts, starting with a checkpoint taken just there, and checks
    /// every hash on the way. Returns how many facts there are. A visitor's error marks the journal damaged.
    pub fn read_after(
        &mut self,
        facts: u64,
        mut visit: impl FnMut(Entry) -> Result<(), String>,
    ) -> Result<u64, JournalError> {
        let head = self.run(async |connection| {
            // One transaction, so that a commit meanwhile cannot look like damage.
            let mut transaction = connection.begin().await?;
            let head = read_head(&mut transaction).await?;
            let mut link = Link::default();
            let page = "SELECT number, epoch, input, at_ms, facts.body, facts.hash, checkpoints.body, checkpoints.hash \
                        FROM facts LEFT JOIN checkpoints ON fact = number WHERE number >= $1 ORDER BY number LIMIT $2";
            let mut next = facts as i64;
            loop {
                let rows: Vec<FactRow> =
                    sqlx::query_as(page).bind(next).bind(PAGE_ROWS).fetch_all(&mut *transaction).await?;
                if rows.is_empty() {
                    break;
                }
                for row in rows {
                    link = visit_row(row, &link, facts as i64, &mut visit)?;
                }
                next = link.number + 1;
            }
            if link != head {
                return Err(Cause::Damaged(format!(
                    "it should end at fact {}, but ends at {}",
                    head.number, link.number
                )));
            }
            transaction.rollback().await?;
            Ok(head)
        })?;
        self.read_hash = head.hash;
        Ok(head.number as u64)
    }

    pub fn read_hash(&self) -> &str {
        &self.read_hash
    }
}

impl Drop for Journal {
    /// Closing folds the write-ahead log into the file, so that a stopped home can be copied as it is.
    fn drop(&mut self) {
        _ = self.connection.take().map(|connection| self.runtime.block_on(connection.close()));
    }
}

type FactRow = (i64, i64, i64, i64, String, String, Option<String>, Option<String>);

fn visit_row(
    row: FactRow,
    before: &Link,
    seen: i64,
    visit: &mut impl FnMut(Entry) -> Result<(), String>,
) -> Result<Link, Cause> {
    let (number, epoch, input, at_ms, body, hash, checkpoint, checkpoint_hash) = row;
    let damaged = |cause: String| Cause::Damaged(format!("fact {number}: {cause}"));
    let link = Link { number, hash };
    if number > seen {
        if number != before.number + 1 {
            return Err(damaged("the fact before it is missing".to_owned()));
        }
        if link != before.next(epoch, input, at_ms, &body) {
            return Err(damaged("its hash does not match its content".to_owned()));
        }
        let fact = serde_json::from_str(&body).map_err(|error| damaged(error.to_string()))?;
        let record = Record { epoch: epoch as u32, input: input as u64, at: Timestamp::from_millis(at_ms), fact };
        visit(Entry::Fact(record)).map_err(damaged)?;
    }
    if let Some(body) = checkpoint {
        if checkpoint_hash != Some(link.checkpoint_hash(&body)) {
            return Err(damaged("its checkpoint's hash does not match".to_owned()));
        }
        let state = serde_json::from_str(&body).map_err(|error| damaged(error.to_string()))?;
        visit(Entry::Checkpoint(state)).map_err(damaged)?;
    }
    Ok(link)
}

async fn read_head(connection: &mut SqliteConnection) -> Result<Link, Cause> {
    let (number, hash) = sqlx::query_as("SELECT number, hash FROM head").fetch_one(connection).await?;
    Ok(Link { number, hash })
}

fn json(value: &impl Serialize) -> Result<String, Cause> {
    serde_json::to_string(value).map_err(|error| Cause::Database(error.to_string()))
}

struct NewFact {
    link: Link,
    epoch: i64,
    input: i64,
    at_ms: i64,
    body: String,
}

impl NewFact {
    fn of(record: &Record, head: &Link) -> Result<Self, Cause> {
        let (epoch, input, at_ms) = (i64::from(record.epoch), record.input as i64, record.at.millis());
        let body = json(&record.fact)?;
        Ok(Self { link: head.next(epoch, input, at_ms, &body), epoch, input, at_ms, body })
    }
}

/// The database refuses a number that does not follow its head.
async fn insert_facts(connection: &mut SqliteConnection, facts: &[NewFact]) -> Result<(), Cause> {
    let mut insert = QueryBuilder::new("INSERT INTO facts (number, epoch, input, at_ms, body, hash) ");
    insert.push_values(facts, |mut row, NewFact { link, epoch, input, at_ms, body }| {
        row.push_bind(link.number).push_bind(epoch).push_bind(input).push_bind(at_ms);
        row.push_bind(body).push_bind(&link.hash);
    });
    let Err(error) = insert.build().execute(&mut *connection).await else { return Ok(()) };
    let is_elsewhere = read_head(connection).await.is_ok_and(|head| head.number + 1 != facts[0].link.number);
    Err(if is_elsewhere { Cause::Replaced } else { error.into() })
}
