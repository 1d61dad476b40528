//! Seeded simulation of the daemon against a broker. The engine thread, the recorder, the SQLite journal, the tapes and
//! the frames are the real ones; threads and sockets are replaced by one queue of timed events, so a seed repeats.
//!
//! `QLIVE_SEEDS=7` runs one seed, and `QLIVE_SEEDS=0..500` runs 10,000 trading days.

mod checker;
mod dice;
mod intraday;
mod judgement;
mod listings;
mod market;
mod network;
mod outside;
mod person;
mod process;
mod records;
mod world;

use std::{
    env,
    io::{Write, stderr},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use records::Tally;
use world::{Plant, World};

/// Days with faults in each seed. A few calm ones follow, in which everything must come right.
const DAYS: usize = 20;
const DEFAULT_SEEDS: &str = "0..17";

fn run(seed: u64, days: usize, plant: Option<Plant>) -> Result<Tally, String> {
    let mut world = World::new(seed, days, plant);
    world.run();
    let outcome = checker::check(&mut world);
    world.folder.disable_cleanup(outcome.is_err() && plant.is_none());
    outcome.map(|()| world.tally).map_err(|cause| format!("{cause} (its home is {})", world.home.root().display()))
}

#[test]
#[cfg_attr(debug_assertions, ignore = "it is slow without --release")]
fn trading_days_with_faults_end_with_books_equal_to_the_brokers() {
    let given = env::var("QLIVE_SEEDS").ok();
    let seeds = given.as_deref().unwrap_or(DEFAULT_SEEDS);
    let (first, end) = match seeds.split_once("..") {
        Some((first, end)) => (first.parse().unwrap(), end.parse().unwrap()),
        None => (seeds.parse().unwrap(), seeds.parse::<u64>().unwrap() + 1),
    };
    let next = AtomicU64::new(first);
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&seed| seed < end);
        let named = |seed| thread::Builder::new().name(format!("seed {seed}")).spawn(move || run(seed, DAYS, None));
        seeds.map(|seed| (seed, named(seed).unwrap().join().unwrap_or(Err("it panicked".into())))).collect::<Vec<_>>()
    };
    let outcomes: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let (mut total, mut failures) = (Tally::new(), Vec::new());
    for (seed, outcome) in outcomes {
        match outcome {
            Ok(tally) => tally.into_iter().for_each(|(name, count)| *total.entry(name).or_default() += count),
            Err(cause) => failures.push(format!("QLIVE_SEEDS={seed}: {cause}")),
        }
    }
    if given.is_some() {
        _ = writeln!(stderr(), "{total:#?}");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    // A simulation in which nothing happens proves nothing.
    let wanted = "crash before commit,crash after commit,crash at rest,full disk,clock jump,lost,repeated,late,stale reading,\
                  order contact_lost,order rejected,order cancelled,order expired,partial fill,foreign trade,dividend,\
                  bonus_shares,dividend_tax,fee_correction,transfer,repo_interest,reassignment,adoption,settlement,\
                  unexplained,odd row,stale snapshot,line returned,sell in a disagreement,late trade,\
                  unsellable shares,false ex-date,close corrected,missed line filled,intraday order,\
                  late scores,line under a mandate,held back by T+1";
    for name in wanted.split(',').filter(|_| given.is_none()) {
        assert!(total.contains_key(name), "no {name} in {total:#?}");
    }
}

#[test]
fn a_seed_repeats_itself() {
    let journal = || {
        let mut world = World::new(3, 3, None);
        world.run();
        world.journal()
    };
    assert!(journal() == journal());
}

#[test]
#[cfg_attr(debug_assertions, ignore = "it is slow without --release")]
fn the_checker_catches_planted_faults() {
    for (plant, expected) in [
        (Plant::SendBeforeCommit, "is not in the journal"),
        (Plant::SendAgainOnReconnect, "was sent twice"),
        (Plant::TakeSilenceForRejection, "of one line were working at once"),
        (Plant::EnlargeAfterRisk, "differs from the journal's"),
        (Plant::ApproveForThePerson, "nobody approved"),
        (Plant::HideATrade, "is booked 0 times"),
        (Plant::RenumberATrade, "the broker never made"),
        (Plant::LeakCash, "nothing caused"),
    ] {
        let caught = (0..6).find_map(|seed| run(seed, 4, Some(plant)).err());
        assert!(caught.as_ref().is_some_and(|cause| cause.contains(expected)), "{plant:?} gave {caught:?}");
    }
}
