//! Real days of snapshots, written in each vendor's form and read again.

use qlive_config::QuoteVendor;
use qlive_market::read_snapshots;

use super::{formats::*, *};

fn take(today: &mut DayOfQuotes, rules: &Rules, vendor: QuoteVendor, quote: &Quote) -> Option<Quote> {
    let snapshots = read(vendor, &reply(vendor, &[*quote]), quote.at).unwrap();
    assert_eq!(snapshots.skipped, [""; 0]);
    today.take(snapshots.usable, rules, |_| Profile::default()).quotes.pop()
}

fn real_day(folder: &Path) -> Vec<Quote> {
    let mut quotes = read_snapshots(&folder.join("SH600519_2023-02-07_snapshots.csv")).unwrap();
    quotes.retain(|quote| quote.at >= moment("2023-02-07 09:15:00"));
    quotes
}

#[test]
fn each_vendor_gives_every_price_of_a_real_day() {
    let (quotes, rules) = (real_day(&fixture!("cn-intraday")), rules());
    let prices = |it: &Quote| {
        ([it.last, it.open, it.high, it.low], [it.bids, it.asks].map(|side| side.map(|level| level.price)))
    };
    for vendor in VENDORS {
        let mut today = DayOfQuotes::new(day("2023-02-07"));
        let mut latest = quotes[0];
        for quote in &quotes {
            latest = take(&mut today, &rules, vendor, quote).unwrap_or(latest);
            assert_eq!(prices(&latest), prices(quote), "{vendor} at {}", quote.at);
            assert!((latest.volume.0 - quote.volume.0).abs() <= 50, "{vendor} at {}", quote.at);
        }
        assert!(quotes.len() > 4000 && today.is_final(latest.symbol, &rules.market.sessions));
    }
}

#[test]
fn a_day_that_changes_source_at_every_quote_never_goes_back() {
    let (quotes, rules) = (real_day(&fixture!("cn-intraday")), rules());
    let mut today = DayOfQuotes::new(day("2023-02-07"));
    let vendors = VENDORS.into_iter().cycle();
    let told: Vec<Quote> =
        quotes.iter().zip(vendors).filter_map(|(quote, vendor)| take(&mut today, &rules, vendor, quote)).collect();
    assert!(
        told.len() > 4000 && told.is_sorted_by_key(|quote| quote.volume) && told.is_sorted_by_key(|quote| quote.at)
    );
}

#[test]
fn a_source_with_no_time_that_has_frozen_goes_stale() {
    let (mut quote, rules) = (real_day(&fixture!("cn-intraday"))[1000], rules());
    let mut today = DayOfQuotes::new(day("2023-02-07"));
    let mut is_told_after = |seconds: i32| {
        quote.at = quote.at.plus_seconds(seconds);
        take(&mut today, &rules, QuoteVendor::Tdx, &quote).is_some()
    };
    assert_eq!([0, 60, 61].map(&mut is_told_after), [true, true, false]);
}
