//! A blocking connection to either database.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use qlive_contracts::files;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection as _, PgConnection, SqlStr, SqliteConnection,
    migrate::{Migration, MigrationType, Migrator},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use tempfile::TempDir;
use tokio::{
    runtime::{Builder, Runtime},
    time::timeout,
};

use super::{
    error::{Cause, JournalError},
    location::JournalLocation,
};

// sqlx's own macro for this would have every build compile the database drivers twice.
static SQLITE: LazyLock<Migrator> = LazyLock::new(|| {
    migrator([
        include_str!("../../migrations/sqlite/0001_journal.sql"),
        include_str!("../../migrations/sqlite/0002_late_facts.sql"),
    ])
});
static POSTGRES: LazyLock<Migrator> = LazyLock::new(|| {
    migrator([
        include_str!("../../migrations/postgres/0001_journal.sql"),
        include_str!("../../migrations/postgres/0002_late_facts.sql"),
    ])
});
/// A network that drops packets gives no error of its own.
const SERVER_TIMEOUT: Duration = Duration::from_secs(20);

fn migrator(scripts: [&'static str; 2]) -> Migrator {
    let migration = |(version, (name, script)): (i64, (&'static str, &'static str))| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(script), false)
    };
    Migrator::with_migrations((1..).zip(["journal", "late facts"].into_iter().zip(scripts)).map(migration).collect())
}

#[derive(Debug)]
pub(super) enum Driver {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// Runs one piece of sqlx code on whichever database the connection has.
macro_rules! on_either {
    ($connection:expr, |$database:ident| $work:expr) => {
        $connection.run(async |driver| match driver {
            $crate::journal::connection::Driver::Sqlite($database) => Ok($work.await?),
            $crate::journal::connection::Driver::Postgres($database) => Ok($work.await?),
        })
    };
}

pub(super) use on_either;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

#[derive(Debug)]
pub(super) struct Connection {
    /// `None` once it is broken. Declared before the runtime, so that it closes first.
    driver: Option<Driver>,
    runtime: Runtime,
    /// Holds the copy that is being read, if the journal could not be read in place.
    _copy: Option<TempDir>,
    pub(super) place: JournalLocation,
    pub(super) time_limit: Duration,
}

impl Connection {
    pub(super) fn open(place: &JournalLocation, access: Access) -> Result<Self, JournalError> {
        let failed = |cause: Cause| JournalError { place: place.to_string(), cause };
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| failed(Cause::Database(error.to_string())))?;
        let mut copy = None;
        let connecting = within(place, SERVER_TIMEOUT, connect(place, access, &mut copy));
        let driver = runtime.block_on(connecting).map_err(failed)?;
        Ok(Self { driver: Some(driver), runtime, _copy: copy, place: place.clone(), time_limit: SERVER_TIMEOUT })
    }

    pub(super) fn error(&self, cause: Cause) -> JournalError {
        JournalError { place: self.place.to_string(), cause }
    }

    pub(super) fn is_broken(&self) -> bool {
        self.driver.is_none()
    }

    pub(super) fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Driver) -> Result<T, Cause>,
    ) -> Result<T, JournalError> {
        let done = match &mut self.driver {
            Some(driver) => self.runtime.block_on(within(&self.place, self.time_limit, work(driver))),
            None => Err(Cause::Database("the connection was lost".to_owned())),
        };
        // Nobody knows how far a server got. Hanging up ends its transaction, and frees the lock.
        if done.is_err() && matches!(self.place, JournalLocation::Postgres(_)) {
            self.driver = None;
        }
        done.map_err(|cause| self.error(cause))
    }

    pub(super) fn on_postgres<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T, Cause>,
    ) -> Result<T, JournalError> {
        self.run(async |driver| match driver {
            Driver::Postgres(database) => work(database).await,
            Driver::Sqlite(_) => unreachable!("the caller opened a PostgreSQL database"),
        })
    }

    fn execute(&mut self, statement: &'static str) -> Result<(), JournalError> {
        on_either!(self, |database| async { sqlx::raw_sql(statement).execute(database).await.map(drop) })
    }

    /// A reader sees one moment throughout, so that a commit meanwhile cannot look like damage.
    pub(super) fn transaction<T>(
        &mut self,
        access: Access,
        work: impl FnOnce(&mut Self) -> Result<T, JournalError>,
    ) -> Result<T, JournalError> {
        self.execute(match (&self.place, access) {
            (JournalLocation::File(_), Access::Write) => "BEGIN IMMEDIATE",
            (JournalLocation::Postgres(_), Access::Read) => "BEGIN ISOLATION LEVEL REPEATABLE READ",
            _ => "BEGIN",
        })?;
        let done = work(self).and_then(|done| self.execute("COMMIT").map(|()| done));
        done.inspect_err(|_| _ = self.execute("ROLLBACK"))
    }

    pub(super) fn migrate(&mut self) -> Result<(), JournalError> {
        let place = self.place.clone();
        self.run(async |driver| match (driver, place) {
            (Driver::Postgres(server), JournalLocation::Postgres(database)) => {
                // Even `IF NOT EXISTS` needs the right to create one.
                if sqlx::query_scalar("SELECT current_schema() IS NULL").fetch_one(&mut *server).await? {
                    let create = AssertSqlSafe(format!("CREATE SCHEMA \"{}\"", database.schema));
                    sqlx::raw_sql(create).execute(&mut *server).await?;
                }
                Ok(POSTGRES.run(server).await?)
            }
            (Driver::Sqlite(file), _) => Ok(SQLITE.run(file).await?),
            (Driver::Postgres(_), JournalLocation::File(_)) => unreachable!("the driver was made for the place"),
        })
    }

    /// Whether the tables exist. It fails if a newer qlive has migrated them.
    pub(super) fn is_set_up(&mut self) -> Result<bool, JournalError> {
        let (tables, migrations) = match self.place {
            JournalLocation::File(_) => ("SELECT count(*) FROM sqlite_master WHERE name = 'facts'", &SQLITE),
            JournalLocation::Postgres(_) => ("SELECT count(to_regclass('facts'))", &POSTGRES),
        };
        if on_either!(self, |database| sqlx::query_scalar::<_, i64>(tables).fetch_one(database))? == 0 {
            return Ok(false);
        }
        let latest = "SELECT max(version) FROM _sqlx_migrations";
        let version = on_either!(self, |database| sqlx::query_scalar::<_, i64>(latest).fetch_one(database))?;
        if migrations.version_exists(version) { Ok(true) } else { Err(self.error(Cause::Newer)) }
    }
}

impl Drop for Connection {
    /// Closing folds SQLite's write-ahead log into the file, so that a stopped home can be copied as it is.
    fn drop(&mut self) {
        if let Some(Driver::Sqlite(file)) = self.driver.take() {
            _ = self.runtime.block_on(file.close());
        }
    }
}

async fn within<T>(
    place: &JournalLocation,
    time_limit: Duration,
    work: impl Future<Output = Result<T, Cause>>,
) -> Result<T, Cause> {
    match place {
        JournalLocation::File(_) => work.await,
        JournalLocation::Postgres(_) => {
            timeout(time_limit, work).await.map_err(|_| Cause::Database(format!("no answer in {time_limit:?}")))?
        }
    }
}

async fn connect(place: &JournalLocation, access: Access, copy: &mut Option<TempDir>) -> Result<Driver, Cause> {
    match (place, access) {
        (JournalLocation::File(path), Access::Read) => Ok(Driver::Sqlite(open_to_read(path, copy).await?)),
        (JournalLocation::File(path), Access::Write) => {
            let options = sqlite_options(path)
                .create_if_missing(true)
                .journal_mode(SqliteJournalMode::Wal)
                .synchronous(SqliteSynchronous::Full)
                .pragma("fullfsync", "ON");
            Ok(Driver::Sqlite(options.connect().await?))
        }
        (JournalLocation::Postgres(database), _) => {
            let mut server = database.options.connect().await?;
            require_schema(&mut server, &database.schema).await?;
            // An order leaves on the strength of a commit. A stronger setting, for a replica, stays.
            let durable = "SELECT set_config('synchronous_commit', 'on', false) \
                           WHERE current_setting('synchronous_commit') = 'off'";
            sqlx::raw_sql(durable).execute(&mut server).await?;
            let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut server).await?;
            if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
                return Err(Cause::Unusable(format!("the database's encoding is {encoding}; create it with UTF8")));
            }
            Ok(Driver::Postgres(server))
        }
    }
}

/// A connection pooler may drop the setting that names the schema. Setting it again would leave behind a journal that
/// an earlier release kept in the wrong schema, so a person must decide.
async fn require_schema(server: &mut PgConnection, schema: &str) -> Result<(), Cause> {
    let wanted = format!("\"{schema}\"");
    let asking = sqlx::query_as("SELECT current_setting('search_path'), current_schema()::text");
    let (path, current): (String, Option<String>) = asking.fetch_one(&mut *server).await?;
    if path == wanted || path == schema {
        return Ok(());
    }
    if current.as_deref() == Some(schema) {
        // Another home's tables must not be found further along the path.
        sqlx::query("SELECT set_config('search_path', $1, false)").bind(wanted).execute(server).await?;
        return Ok(());
    }
    let current = current.unwrap_or(path);
    Err(Cause::Unusable(format!(
        "the connection uses the schema {current} instead, as a pooler such as PgBouncer has dropped that setting. \
         Connect to PostgreSQL itself. If this home's journal is in {current} already, set `schema` to that"
    )))
}

fn sqlite_options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(path).disable_statement_logging()
}

/// Even a reader needs an index file beside the journal, which it cannot make in a read-only home or on a full disk.
/// A running daemon would have made one, so such a journal is at rest and needs no locks.
async fn open_to_read(path: &Path, copy: &mut Option<TempDir>) -> Result<SqliteConnection, Cause> {
    match try_reading(sqlite_options(path)).await {
        Err(error) if is_refused_write(&error) => {}
        opened => return Ok(opened?),
    }
    let has_log = log_of(path).metadata().is_ok_and(|metadata| metadata.len() > 0);
    if !has_log {
        return Ok(try_reading(sqlite_options(path).read_only(true).immutable(true)).await?);
    }
    // A killed daemon's last commits are only in the log, which SQLite ignores for a file that is marked immutable.
    let failed = |error| Cause::Database(format!("it cannot be read in place, nor copied to be read: {error}"));
    let folder = copy.insert(tempfile::tempdir().map_err(failed)?);
    files::make_private(folder.path()).map_err(failed)?;
    let copied = folder.path().join("journal.sqlite");
    fs::copy(path, &copied).and_then(|_| fs::copy(log_of(path), log_of(&copied))).map_err(failed)?;
    Ok(try_reading(sqlite_options(&copied)).await?)
}

/// SQLite opens its files only at the first query.
async fn try_reading(options: SqliteConnectOptions) -> Result<SqliteConnection, sqlx::Error> {
    let mut file = options.pragma("query_only", "ON").connect().await?;
    sqlx::raw_sql("SELECT count(*) FROM sqlite_master").execute(&mut file).await?;
    Ok(file)
}

/// SQLite's READONLY, FULL and CANTOPEN in the low byte of an extended code, or its IOERR_SHMOPEN or IOERR_SHMSIZE.
fn is_refused_write(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|told| told.code()?.parse::<u32>().ok());
    code.is_some_and(|code| matches!(code & 0xff, 8 | 13 | 14) || matches!(code, 4618 | 4874))
}

/// SQLite's write-ahead log.
fn log_of(journal: &Path) -> PathBuf {
    let mut name = journal.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}
