use std::fs;

use qlive_contracts::{Calendar, Event, Hash, Input, PolicyRef, Quote, SegmentHeader, State};
use qlive_testkit::{day, moment, price, symbol};

use crate::*;

#[test]
fn a_tape_cut_or_changed_anywhere_gives_only_true_inputs() {
    let folder = tempfile::tempdir().unwrap();
    let on = day("2025-06-03");
    let policy = PolicyRef { id: "p".into(), hash: Hash::default() };
    let header = SegmentHeader {
        feed: Default::default(),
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
    for input in inputs.iter() {
        writer.append(input).unwrap();
    }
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
