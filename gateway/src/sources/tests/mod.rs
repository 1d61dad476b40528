//! The readers against real replies, against whole days in each vendor's form, and against damage.

mod damage;
mod formats;
mod minutes;
mod references;
mod servers;
mod tdx_replies;
mod text_replies;
mod tushare_replies;
mod whole_days;

use std::{fs, path::Path, sync::Arc};

use encoding_rs::GBK;
use qlive_contracts::{Level, Price, PriceLimits, Profile, Quote, Shares};
use qlive_engine::Rules;
use qlive_policies::{Library, built_in_calendar, ids};
use qlive_testkit::{day, fixture, moment, price, symbol};

use super::*;

fn rules() -> Rules {
    Rules::new(Arc::new(Library::built_in()), ids::MARKET, ids::AS_OF, built_in_calendar()).unwrap()
}

fn gbk_text(path: &Path) -> String {
    GBK.decode(&fs::read(path).unwrap()).0.into_owned()
}

fn hex_bytes(path: &Path) -> Vec<u8> {
    hex::decode(fs::read_to_string(path).unwrap().trim()).unwrap()
}

fn level(yuan: f64, shares: i64) -> Level {
    Level { price: price(yuan), size: Shares(shares) }
}

fn limits(down: f64, up: f64) -> Option<PriceLimits> {
    Some(PriceLimits { down: price(down), up: price(up) })
}

fn find(snapshots: &Snapshots, name: &str) -> Snapshot {
    assert_eq!(snapshots.skipped, [""; 0]);
    snapshots.usable.iter().find(|snapshot| snapshot.quote.symbol == symbol(name)).expect(name).clone()
}

/// What the engine is told of a snapshot, if it is the first of its day.
fn first_news(snapshot: Snapshot) -> News {
    DayOfQuotes::new(snapshot.quote.at.day()).take(vec![snapshot], &rules(), |_| Profile::default())
}
