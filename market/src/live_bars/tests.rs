use qlive_contracts::{Event, Price, Quote, Shares};
use qlive_testkit::{day, moment, price, symbol};

use super::*;

const DAY: &str = "2025-06-04";

/// Each snapshot is its time of arrival, its exchange time, its last price and the day's volume.
fn day_of(snapshots: &[(&str, &str, f64, i64)]) -> LiveDay {
    let mut live = LiveDay::new(day(DAY));
    let at = |time: &str| moment(&format!("{DAY} {time}"));
    for &(arrived, stamped, last, volume) in snapshots {
        let untraded = Quote::untraded(symbol("SH600000"), at(stamped), price(10.0));
        let quote = Quote { last: price(last), volume: Shares(volume), amount_cents: volume * 1000, ..untraded };
        live.take(at(arrived), &Event::Quotes(vec![quote]));
    }
    live
}

fn on_time(snapshots: &[(&str, f64, i64)]) -> LiveDay {
    day_of(&snapshots.iter().map(|&(time, last, volume)| (time, time, last, volume)).collect::<Vec<_>>())
}

fn shown(live: &LiveDay) -> Vec<String> {
    let minutes = live.traded_minutes(symbol("SH600000"));
    minutes.map(|(end, bar)| format!("{} {} {} {}", end.at().time(), bar.open, bar.close, bar.volume)).collect()
}

#[test]
fn the_auctions_and_the_prints_after_a_session_join_the_bars_beside_them() {
    let live = on_time(&[
        ("09:15:00", 9.5, 9_000_000),
        ("09:25:01", 10.1, 500),
        ("09:31:00", 10.2, 700),
        ("11:30:02", 10.3, 800),
        ("13:00:00", 10.4, 1000),
        ("14:57:00", 10.5, 1100),
        ("15:00:03", 10.6, 1900),
    ]);
    let expected = [
        "09:31:00 10.10 10.20 700",
        "11:30:00 10.30 10.30 100",
        "13:01:00 10.40 10.40 200",
        "14:57:00 10.50 10.50 100",
        "15:00:00 10.60 10.60 800",
    ];
    assert_eq!(shown(&live), expected);
}

#[test]
fn a_late_snapshot_counts_in_its_own_bar_only_while_that_is_open() {
    let first = ("09:30:30", "09:30:30", 10.0, 100);
    let in_time = day_of(&[first, ("09:31:02", "09:30:59", 10.1, 300)]);
    assert_eq!(shown(&in_time), ["09:31:00 10.00 10.10 300"]);
    // The repeat shows that the machine's clock has gone too far for the bar to stay open.
    let late = day_of(&[first, ("09:31:14", "09:30:30", 10.0, 100), ("09:31:15", "09:30:59", 10.1, 300)]);
    assert_eq!(shown(&late), ["09:31:00 10.00 10.00 100", "09:32:00 10.10 10.10 200"]);
}

#[test]
fn snapshots_that_are_repeated_overtaken_or_from_the_future_add_nothing() {
    let live = day_of(&[
        ("09:30:10", "09:30:10", 10.0, 100),
        ("09:30:20", "09:30:20", 10.1, 300),
        ("09:30:21", "09:30:20", 10.1, 300),
        ("09:30:22", "09:30:15", 9.0, 200),
        ("09:30:23", "14:00:00", 11.0, 90_000),
        ("09:30:30", "09:30:30", 10.2, 400),
    ]);
    assert_eq!(shown(&live), ["09:31:00 10.00 10.20 400"]);
}

#[test]
fn conflation_keeps_the_volume_and_any_new_high_of_the_day() {
    let mut live = on_time(&[("09:30:10", 10.0, 100)]);
    let at = moment("2025-06-04 09:31:50");
    let untraded = Quote::untraded(symbol("SH600000"), at, price(10.0));
    let (last, high, volume) = (price(10.1), price(10.4), Shares(900));
    live.take(at, &Event::Quotes(vec![Quote { last, high, volume, ..untraded }]));
    let bar = live.bars(1..2, 2).bars[0];
    assert_eq!((bar.high, bar.close, bar.volume), (Price(10_400), Price(10_100), Shares(800)));
}

#[test]
fn an_outage_is_marked_and_its_volume_is_spread_over_it() {
    let live = on_time(&[("09:30:30", 10.0, 100), ("09:34:30", 10.2, 500), ("09:35:30", 10.2, 600)]);
    assert_eq!(live.bars(2..3, 3).coverage, Coverage::EndUnseen);
    let later: Vec<FeedBars> = (0..6).map(|minute| live.bars(minute..minute + 1, 6)).collect();
    assert_eq!(later.iter().map(|it| it.bars[0].volume.0).collect::<Vec<_>>(), [100; 6]);
    let is_whole: Vec<bool> = later.iter().map(|it| it.coverage == Coverage::Whole).collect();
    assert_eq!(is_whole, [true, false, false, false, false, true]);
    // A longer bar that holds the whole outage has its true volume and close.
    assert_eq!(live.bars(0..5, 6).coverage, Coverage::Whole);
}

#[test]
fn a_kept_day_reads_back_the_same_and_a_damaged_one_is_refused() {
    let live = on_time(&[("09:30:30", 10.0, 100), ("09:34:30", 10.2, 500), ("15:00:00", 10.1, 600)]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("day.minutes");
    live.write(&path).unwrap();
    let kept = LiveDay::read(&path).unwrap();
    assert!((0..240).all(|minute| kept.bars(minute..minute + 1, 240) == live.bars(minute..minute + 1, 240)));

    let bytes = std::fs::read(&path).unwrap();
    for end in 0..bytes.len() {
        std::fs::write(&path, &bytes[..end]).unwrap();
        assert!(LiveDay::read(&path).unwrap_err().to_string().contains("damaged"));
    }
}
