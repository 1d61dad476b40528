use std::{fs, path::Path};

use qlive_contracts::{Calendar, Event, Fact, Hash, Input, PolicyRef, Quote, Record, SegmentHeader, State};
use qlive_testkit::{day, moment, price, symbol};
use sqlx::{ConnectOptions, sqlite::SqliteConnectOptions};

use crate::*;

fn fact(input: u64) -> Entry {
    Entry::Fact(Record {
        epoch: 1,
        input,
        at: moment("2025-06-03 09:00:00"),
        fact: Fact::DayOpened { day: day("2025-06-03") },
    })
}

fn entries() -> Vec<Entry> {
    vec![fact(1), fact(2), Entry::Checkpoint(Box::new(State { epoch: 1, ..State::default() })), fact(3)]
}

fn read(path: &Path, after: u64) -> Result<Vec<Entry>, JournalError> {
    let mut entries = Vec::new();
    let keep = |entry| {
        entries.push(entry);
        Ok(())
    };
    Journal::open_to_read(path)?.unwrap().read_after(after, keep)?;
    Ok(entries)
}

fn tamper(path: &Path, statement: &'static str) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        let mut connection = SqliteConnectOptions::new().filename(path).connect().await.unwrap();
        sqlx::query(statement).execute(&mut connection).await.unwrap();
    });
}

#[test]
fn a_reader_sees_each_commit_whole_and_can_start_at_the_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a journal?#.sqlite");
    assert!(Journal::open_to_read(&path).unwrap().is_none());
    let mut journal = Journal::open(&path).unwrap();
    assert_eq!(read(&path, 0).unwrap(), []);
    journal.commit(&entries()).unwrap();
    assert_eq!(read(&path, 0).unwrap(), entries());
    assert_eq!(read(&path, journal.latest_checkpoint().unwrap()).unwrap(), entries()[2..]);

    let many: Vec<Entry> = (4..5000).map(fact).collect();
    Journal::open(&path).unwrap().commit(&many).unwrap();
    assert_eq!(read(&path, 3).unwrap(), many);
    assert!(journal.commit(&[fact(4)]).unwrap_err().to_string().contains("another process"));
}

#[test]
fn any_change_to_the_record_is_named() {
    for (statement, expected) in [
        ("UPDATE facts SET body = replace(body, '03', '04') WHERE number = 1", "fact 1: its hash"),
        ("UPDATE facts SET at_ms = at_ms + 1 WHERE number = 3", "fact 3: its hash"),
        ("DELETE FROM facts WHERE number = 1", "fact 2: the fact before it is missing"),
        ("DELETE FROM facts WHERE number = 3", "should end at fact 3, but ends at 2"),
        ("UPDATE checkpoints SET body = replace(body, '1', '2')", "fact 2: its checkpoint's hash"),
        ("UPDATE _sqlx_migrations SET version = 99", "a newer qlive"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.sqlite");
        Journal::open(&path).unwrap().commit(&entries()).unwrap();
        tamper(&path, statement);
        let message = read(&path, 0).unwrap_err().to_string();
        assert!(message.contains("journal.sqlite") && message.contains(expected), "{message}");
    }
}

#[test]
fn a_tape_cut_or_changed_anywhere_gives_only_true_inputs() {
    let folder = tempfile::tempdir().unwrap();
    let (on, policy) = (day("2025-06-03"), PolicyRef { id: "p".into(), hash: Hash::default() });
    let header = SegmentHeader {
        day: on,
        epoch: 2,
        decision_version: 1,
        market_policy: policy.clone(),
        as_of_policy: policy.clone(),
        account_policy: policy,
        calendar: Calendar::of_trading_days(&[on, on.plus(2)]).unwrap(),
        state: State::default(),
    };
    let at = moment("2025-06-03 09:30:00");
    let events = [
        Event::Start { epoch: 2 },
        Event::Quotes(vec![Quote::untraded(symbol("SZ000001"), at, price(9.5))]),
        Event::Tick,
    ];
    let inputs: Vec<Input> = (7..).zip(events).map(|(number, event)| Input { number, at, event }).collect();
    let mut writer = TapeWriter::create(folder.path(), &header).unwrap();
    inputs.iter().for_each(|input| writer.append(input).unwrap());
    writer.flush().unwrap();

    let path = segment_path(folder.path(), on, 2);
    let whole = fs::read(&path).unwrap();
    let read = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let (found, mut reader) = TapeReader::open(&path).ok()?;
        assert_eq!(found, header);
        Some(std::iter::from_fn(|| reader.next_input().ok()?).collect::<Vec<Input>>())
    };
    assert_eq!(read(&whole).unwrap(), inputs);
    for position in 0..whole.len() {
        let mut changed = whole.clone();
        changed[position] ^= 0x40;
        for found in [read(&whole[..position]), read(&changed)].into_iter().flatten() {
            assert!(found.len() < inputs.len() && inputs.starts_with(&found), "byte {position}");
        }
    }
}
