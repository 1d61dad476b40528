use std::{cell::Cell, thread, time::Instant};

use qlive_contracts::{Fact, Hash, Record, State};
use qlive_testkit::{Postgres, day, moment};

use super::{
    connection::{Access, Connection, on_either},
    error::JournalError,
    files::{FileChange, SharedFiles},
    location::{Database, JournalLocation},
    lock::{KEEP_ALIVE, LockCandidate},
    log::{Entry, Journal},
};

/// Gives out empty places in one of the databases.
struct Site {
    folder: tempfile::TempDir,
    server: Option<Postgres>,
    used: Cell<u32>,
}

impl Site {
    fn sqlite() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), server: None, used: Cell::new(0) }
    }

    fn postgres() -> Option<Self> {
        Some(Self { server: Some(Postgres::start()?), ..Self::sqlite() })
    }

    fn both() -> impl Iterator<Item = Self> {
        [Self::sqlite()].into_iter().chain(Self::postgres())
    }

    fn place(&self) -> JournalLocation {
        match self.server {
            Some(_) => JournalLocation::Postgres(self.database()),
            None => JournalLocation::File(self.folder.path().join(format!("a journal?#{}.sqlite", self.next()))),
        }
    }

    fn database(&self) -> Database {
        let url = self.server.as_ref().unwrap().address("wrong");
        Database::new(&url, Some(Postgres::PASSWORD), &format!("account_{}", self.next())).unwrap()
    }

    fn next(&self) -> u32 {
        self.used.replace(self.used.get() + 1)
    }
}

fn writer(place: &JournalLocation) -> Journal {
    let mut candidate = match place {
        JournalLocation::File(path) => return Journal::open(path).unwrap(),
        JournalLocation::Postgres(database) => LockCandidate::new(database.clone()),
    };
    let began = Instant::now();
    loop {
        if let Some(journal) = candidate.try_take().unwrap() {
            return journal;
        }
        assert!(began.elapsed().as_secs() < 60, "the lock never came");
        thread::sleep(KEEP_ALIVE / 10);
    }
}

fn fact(input: u64) -> Entry {
    let fact = Fact::Noticed { text: format!("2025-06-03 '委托' \\ \0 {input}") };
    Entry::Fact(Record { epoch: 1, input, at: moment("2025-06-03 09:00:00"), fact })
}

fn entries() -> Vec<Entry> {
    let state = State { epoch: 1, opened_day: Some(day("2025-06-03")), ..State::default() };
    vec![fact(1), fact(2), Entry::Checkpoint(Box::new(state)), fact(3)]
}

fn read(place: &JournalLocation, after: u64) -> Result<Vec<Entry>, JournalError> {
    let mut entries = Vec::new();
    let keep = |entry| {
        entries.push(entry);
        Ok(())
    };
    Journal::open_to_read(place)?.unwrap().read_after(after, keep)?;
    Ok(entries)
}

fn tamper(place: &JournalLocation, statement: &'static str) {
    let mut connection = Connection::open(place, Access::Write).unwrap();
    on_either!(connection, |database| async { sqlx::raw_sql(statement).execute(database).await.map(drop) }).unwrap();
}

#[test]
fn a_reader_sees_each_commit_whole_and_can_start_at_the_checkpoint() {
    for site in Site::both() {
        let place = site.place();
        assert!(Journal::open_to_read(&place).unwrap().is_none());
        let mut journal = writer(&place);
        assert_eq!(read(&place, 0).unwrap(), []);
        journal.commit(&entries()).unwrap();
        assert_eq!(read(&place, 0).unwrap(), entries());
        assert_eq!(read(&place, journal.latest_checkpoint().unwrap()).unwrap(), entries()[2..]);

        // In PostgreSQL, the second writer has to unseat the first, which says nothing.
        let many: Vec<Entry> = (4..5000).map(fact).collect();
        writer(&place).commit(&many).unwrap();
        let refusal = journal.commit(&[fact(4)]).unwrap_err().to_string();
        assert!(refusal.contains(if site.server.is_some() { "lost the account's lock" } else { "another process" }));
        assert_eq!(read(&place, 3).unwrap(), many);
    }
}

#[test]
fn any_change_to_the_record_is_named() {
    for site in Site::both() {
        for (statement, expected) in [
            ("UPDATE facts SET body = replace(body, '03', '04') WHERE number = 1", "fact 1: its hash"),
            ("UPDATE facts SET at_ms = at_ms + 1 WHERE number = 3", "fact 3: its hash"),
            ("DELETE FROM facts WHERE number = 1", "fact 2: the fact before it is missing"),
            ("DELETE FROM facts WHERE number = 3", "should end at fact 3, but ends at 2"),
            ("UPDATE checkpoints SET body = replace(body, '1', '2')", "fact 2: its checkpoint's hash"),
            ("UPDATE _sqlx_migrations SET version = version + 99", "a newer qlive"),
        ] {
            let place = site.place();
            writer(&place).commit(&entries()).unwrap();
            tamper(&place, statement);
            let message = read(&place, 0).unwrap_err().to_string();
            assert!(message.contains(&place.to_string()) && message.contains(expected), "{message}");
        }
    }
}

#[test]
fn a_copy_goes_on_from_where_it_ends_and_never_mixes_two_journals() {
    let file = Site::sqlite();
    for site in Site::both() {
        for (from, to) in [(file.place(), site.place()), (site.place(), file.place())] {
            let mut source = writer(&from);
            let mut target = writer(&to);
            source.commit(&entries()[..3]).unwrap();
            assert_eq!(target.copy_from(&mut source).unwrap(), 2);
            source.commit(&(3..3000).map(fact).collect::<Vec<_>>()).unwrap();
            assert_eq!(target.copy_from(&mut source).unwrap(), 2997);
            assert_eq!(read(&to, 0).unwrap(), read(&from, 0).unwrap());

            target.commit(&[fact(3000)]).unwrap();
            assert_eq!(target.copy_from(&mut source).unwrap(), 0);
            source.commit(&[fact(3001)]).unwrap();
            assert!(target.copy_from(&mut source).unwrap_err().to_string().contains("holds another journal"));
        }
    }
}

#[test]
fn a_holder_that_speaks_keeps_its_lock_and_a_newer_journal_is_left_alone() {
    let Some(site) = Site::postgres() else { return };
    let database = site.database();
    let place = JournalLocation::Postgres(database.clone());
    let mut standby = LockCandidate::new(database);
    let mut holder = writer(&place);
    let began = Instant::now();
    while began.elapsed().as_secs() < 5 {
        holder.keep_alive().unwrap();
        assert!(standby.try_take().unwrap().is_none());
        thread::sleep(KEEP_ALIVE / 5);
    }
    assert!(LockCandidate::new(site.database()).try_take().unwrap().is_some(), "each account has its own lock");
    tamper(&place, "UPDATE _sqlx_migrations SET version = version + 99");
    assert!(standby.try_take().unwrap_err().is_bad_input());
    holder.commit(&entries()).unwrap();
}

#[test]
fn a_reader_outlives_the_servers_restart_and_a_writer_does_not() {
    let Some(site) = Site::postgres() else { return };
    let place = site.place();
    let server = site.server.as_ref().unwrap();
    let mut journal = writer(&place);
    journal.commit(&entries()).unwrap();
    let mut reader = Journal::open_to_read(&place).unwrap().unwrap();
    server.crash();
    assert!(!reader.read_after(0, |_| Ok(())).unwrap_err().is_damage());
    server.resume();
    assert_eq!(reader.read_after(0, |_| Ok(())).unwrap(), 3);
    assert!(journal.keep_alive().is_err() && journal.commit(&[fact(4)]).is_err());
}

#[test]
fn files_change_together_and_only_from_what_the_writer_has_seen() {
    let Some(site) = Site::postgres() else { return };
    let database = site.database();
    assert!(SharedFiles::open(&database).unwrap().is_none());
    let _journal = writer(&JournalLocation::Postgres(database.clone()));
    let mut files = SharedFiles::open(&database).unwrap().unwrap();
    let change = |path: &str, body: &str, replaces: Option<&str>| FileChange {
        path: path.into(),
        body: body.into(),
        replaces: replaces.map(Hash::of),
    };
    files.write(&[change("a", "one", None)]).unwrap();
    files.write(&[change("a", "two", Some("one"))]).unwrap();
    let refusal = files.write(&[change("b", "new", None), change("a", "three", Some("one"))]).unwrap_err();
    assert!(refusal.to_string().contains("another daemon has just changed a"));

    let mut files = SharedFiles::open(&database).unwrap().unwrap();
    assert_eq!(files.list().unwrap(), [("a".to_owned(), Hash::of("two"))].into());
    assert_eq!(files.read("a").unwrap(), b"two");
    tamper(&JournalLocation::Postgres(database), "UPDATE files SET body = 'tw0'");
    assert!(files.read("a").unwrap_err().is_damage());
}

#[test]
fn a_user_who_may_create_nothing_is_found_out_before_a_start() {
    let Some(site) = Site::postgres() else { return };
    let server = site.server.as_ref().unwrap();
    server.execute("CREATE USER desk PASSWORD 'word'; CREATE SCHEMA own AUTHORIZATION desk");
    let database = |schema| Database::new(&server.address("word").replace("quant", "desk"), None, schema).unwrap();
    for refusal in [database("other").check_rights().err(), LockCandidate::new(database("other")).try_take().err()] {
        assert!(refusal.is_some_and(|error| error.is_bad_input() && error.to_string().contains("the owner of")));
    }
    database("own").check_rights().unwrap();
    writer(&JournalLocation::Postgres(database("own"))).commit(&entries()).unwrap();
}

#[test]
fn a_url_shows_no_password_and_goes_to_another_machine_only_with_a_stated_protection() {
    let open = |url| Database::new(url, None, "qlive").map(|database| format!("{database} {database:?}"));
    assert!(!open("postgres://u:s3cret@localhost/db").unwrap().contains("s3cret"));
    assert!(open("postgres://u:s3/cret@localhost/db").is_err() && open("mysql://localhost").is_err());
    assert!(open("postgres://u@db.invalid/db").unwrap_err().contains("sslmode"));
    assert!(open("postgres://u@db.invalid/db?sslmode=verify-full").is_ok());
}

#[test]
fn a_pooler_that_drops_the_schema_cannot_make_two_homes_share_tables() {
    let Some(server) = Postgres::start() else { return };
    let Some(pooler) = server.pooler() else { return };
    let pooled = |schema| Database::new(&pooler.address, None, schema).unwrap();
    // This is where an earlier release put the journal, whatever the home named.
    let public = JournalLocation::Postgres(pooled("public"));
    writer(&public).commit(&entries()).unwrap();
    assert_eq!(read(&public, 0).unwrap(), entries());

    let refusals = [
        LockCandidate::new(pooled("other")).try_take().unwrap_err(),
        Journal::open_to_read(&JournalLocation::Postgres(pooled("other"))).unwrap_err(),
        pooled("other").check_rights().unwrap_err(),
    ];
    for refusal in refusals {
        assert!(refusal.is_bad_input() && refusal.to_string().contains("uses the schema public instead"), "{refusal}");
    }
}
