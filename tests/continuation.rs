//! Scores from a data folder that a source has continued or revised, against those from a whole one.

use std::{fs, path::Path};

use qlive_contracts::{Day, Score, Scores, bundle::Universe};
use qlive_market::{Continuation, History, Provider, SourceBars, instrument_day};
use qlive_policies::{Library, ids};
use qlive_strategies::{Scorer, Strategy};
use qlive_testkit::{day, fixture};

use crate::support::*;

fn score(scorer: &mut Scorer, history: &History, day: Day) -> Scores {
    let as_of = Library::built_in().as_of(ids::AS_OF).unwrap();
    let row = history.at_close(day, &as_of).unwrap();
    scorer.score(row, as_of.membership_carry_days, as_of.bar_available_at(day)).unwrap()
}

/// Stores the real bars after `folder_ends` in CNY and shares, as any source gives them.
fn fetch(market: &Provider, out: &Path, folder_ends: Day, last: Day) {
    let library = Library::built_in();
    let (rules, as_of) = (library.market(ids::MARKET).unwrap(), library.as_of(ids::AS_OF).unwrap());
    let history = market.load_bars(&Universe::Market("all".to_owned()), &[], 0).unwrap();
    let mut continuation = Continuation::open(out, folder_ends).unwrap();
    for &day in market.days_between(folder_ends.plus(1), last).unwrap() {
        let row = history.at_close(day, &as_of).unwrap();
        let bar = |(index, &symbol)| instrument_day(row, index, rules.board(symbol)?)?.1;
        continuation.write_day(day, SourceBars::of_day(day, row.symbols().iter().enumerate().filter_map(bar))).unwrap();
        continuation.days.insert(day);
    }
    continuation.whole_market_through = Some(last);
    continuation.save().unwrap();
}

/// The largest relative difference between two histories' values from `first` on.
fn largest_difference([whole, continued]: [&History; 2], first: Day) -> f32 {
    let as_of = Library::built_in().as_of(ids::AS_OF).unwrap();
    let mut largest = 0.0_f32;
    for &day in continued.days().iter().filter(|&&day| day >= first) {
        let [whole, continued] = [whole, continued].map(|history| history.at_close(day, &as_of).unwrap());
        for (index, symbol) in continued.symbols().iter().enumerate() {
            let in_whole = whole.symbols().binary_search(symbol).unwrap();
            for field in ["open", "high", "low", "close", "volume"] {
                let (found, expected) = (continued.value(field, index), whole.value(field, in_whole));
                assert_eq!(found.is_nan(), expected.is_nan(), "{field} of {symbol} on {day}");
                largest = largest.max((found / expected - 1.0).abs());
            }
        }
    }
    largest
}

#[test]
fn a_continued_folder_gives_the_scores_of_one_that_had_those_days() {
    // These weeks have many dividends, and SZ002594 triples its shares.
    let (folder_ends, last) = (day("2025-07-04"), day("2025-08-01"));
    let market = Provider::open(&fixture!("cn-daily")).unwrap();
    // The community data rounds adjusted closes to 0.01, and its lowest are about 4. The other's factors have 7 digits.
    // A tree's score changes whenever such noise carries a feature over a threshold.
    for (run, data, precision, least_equal) in [
        (fixture!("cn-community/run"), fixture!("cn-community/data"), 0.01 / 4.0, 0.75),
        (fixture!("qlib-runs/alpha158-lgb"), fixture!("cn-daily"), 2e-6, 0.95),
    ] {
        let (folder, whole) = (Folder::new(), Provider::open(&data).unwrap());
        whole.through(folder_ends).write_copy(&folder.join("data")).unwrap();
        fetch(&market, &folder.join("continuation"), folder_ends, last);
        let short = Provider::open(&folder.join("data")).unwrap();
        assert_eq!(short.last_day(), folder_ends);
        let continued = short.continued(&folder.join("continuation")).unwrap();

        let strategy = Strategy::load(&qlive_bridge::open(&run).unwrap(), None).unwrap();
        let mut started = [&whole, &continued].map(|provider| strategy.start(provider).unwrap());
        assert!(largest_difference([&started[0].0, &started[1].0], folder_ends) <= precision);
        let (mut count, mut equal) = (0_u32, 0);
        for &day in whole.days_between(folder_ends.plus(1), last).unwrap() {
            let [expected, found] = started.each_mut().map(|(history, scorer)| score(scorer, history, day).scores);
            let facts = |scores: &[Score]| Vec::from_iter(scores.iter().map(|it| (it.symbol, it.close, it.suspended)));
            assert_eq!(facts(&found), facts(&expected), "{day}");
            count += found.len() as u32;
            equal +=
                found.iter().zip(&expected).filter(|(found, expected)| found.value == expected.value).count() as u32;
        }
        assert!(count > 5000 && f64::from(equal) >= f64::from(count) * least_equal, "{equal} of {count} are equal");
    }
}

#[test]
fn a_new_day_computes_no_instrument_again_and_a_revision_only_its_own() {
    let folder = Folder::with_demo_export();
    let strategy = Strategy::load(&qlive_bridge::open(&folder.join("export")).unwrap(), None).unwrap();
    let as_of = Library::built_in().as_of(ids::AS_OF).unwrap();
    let open = || Provider::open(&folder.join("data")).unwrap();
    let [earlier_day, later_day] = ["2026-03-02", "2026-03-03"].map(day);
    for revised in [0, 1] {
        let (earlier_history, mut earlier) = strategy.start(&open().through(earlier_day)).unwrap();
        score(&mut earlier, &earlier_history, earlier_day);
        if revised == 1 {
            let name = earlier_history.symbols()[5].to_string().to_lowercase();
            let path = folder.join(format!("data/features/{name}/close.day.bin"));
            let mut bytes = fs::read(&path).unwrap();
            let place = open().row_from(earlier_day) * 4;
            bytes[place..place + 4].copy_from_slice(&77.0_f32.to_le_bytes());
            fs::write(path, bytes).unwrap();
        }
        let [(history, mut resumed), (_, mut afresh)] =
            [(); 2].map(|()| strategy.start(&open().through(later_day)).unwrap());
        let changes = history.changes_since(&earlier_history).unwrap();
        let computed = resumed.stream().unwrap().resume(earlier.into_stream().unwrap(), &history, &changes, &as_of);
        assert_eq!(computed, Some(revised));
        assert_eq!(score(&mut resumed, &history, later_day), score(&mut afresh, &history, later_day));
    }
}
