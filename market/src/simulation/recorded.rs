//! A day of recorded snapshots.

use std::collections::BTreeMap;

use qlive_contracts::{Day, InstrumentDay, Quote, Timestamp};
use qlive_policies::{Listing, MarketPolicy};

use crate::fund_terms::usual_terms;

/// Recordings carry no instrument details, so the limits are those of an ordinary stock of the board.
pub(super) fn session(
    quotes: &[Quote],
    day: Day,
    rules: &MarketPolicy,
) -> (Vec<InstrumentDay>, BTreeMap<Timestamp, Vec<Quote>>) {
    let mut details = BTreeMap::new();
    let mut batches: BTreeMap<Timestamp, Vec<Quote>> = BTreeMap::new();
    for &quote @ Quote { symbol, reference, .. } in quotes {
        details.entry(symbol).or_insert_with(|| {
            let profile = usual_terms(symbol);
            let listing = Listing { limit_rate: profile.limit_rate, ..Listing::default() };
            let limits = rules.board(symbol).and_then(|board| board.price_limits(day, reference, listing));
            InstrumentDay { symbol, day, reference, limits, suspended: false, distribution: None, profile }
        });
        batches.entry(quote.at).or_default().push(quote);
    }
    (details.into_values().collect(), batches)
}
