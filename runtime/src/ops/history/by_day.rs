//! Continues a history from Tushare, which gives the whole market one day at a time.

use std::collections::BTreeSet;

use anyhow::Result;
use qlive_contracts::{Day, Symbol};
use qlive_gateway::sources::{Tushare, tushare::DayDownload};
use qlive_market::{Continuation, Provider, SourceBar, is_index};
use qlive_reports::AppContext;

use crate::needs::Needs;

/// An index's list may be published some weeks after its date.
const LIST_DELAY_DAYS: i32 = 45;

pub(super) fn fetch(
    client: &mut Tushare,
    context: &AppContext,
    continuation: &mut Continuation,
    needs: &Needs,
    (folder, last): (&Provider, Day),
    progress: &mut dyn FnMut(usize, usize),
) -> Result<()> {
    let indices: Vec<Symbol> = needs.references.iter().copied().filter(|&symbol| is_index(symbol)).collect();
    // The last day is asked for again, since some of its rows may have been late.
    let mut first = continuation.whole_market_through.unwrap_or(Day::MIN).max(folder.last_day());
    // A new bundle may need what the earlier days were fetched without.
    let extras: BTreeSet<String> =
        indices.iter().map(Symbol::to_string).chain(needs.has_other_fields.then(|| "fields".to_owned())).collect();
    if !extras.is_subset(&continuation.extras) {
        first = folder.last_day();
    }
    // Members come first, so that no day is scored with an outdated list and then again.
    for market in needs.markets() {
        let lists = continuation.members.entry(market.clone()).or_default();
        let since = lists.0.keys().next_back().copied().unwrap_or(folder.last_day().plus(-LIST_DELAY_DAYS));
        for weight in client.weights(&market, since, last)? {
            lists.0.entry(weight.date).or_default().insert(weight.instrument);
        }
    }
    let calendar = context.current_calendar();
    let mut download = DayDownload::new(client, &calendar, (first, last), needs.has_other_fields);
    let steps = download.days_left();
    download.add_indices(&indices)?;
    while let Some((day, mut bars)) = download.next_day()? {
        progress(steps - download.days_left(), steps);
        if day <= folder.last_day() {
            continue;
        }
        // The feed may have what Tushare lacks, such as indices and funds on the free tier.
        let given: BTreeSet<Symbol> = bars.rows.iter().map(|row| row.bar.symbol).collect();
        let from_feed = context.feed_bars(day)?.into_iter().flat_map(|feed| feed.bars);
        bars.rows.extend(from_feed.filter(|bar| !given.contains(&bar.symbol)).map(|bar| SourceBar::new(day, bar)));
        continuation.write_day(day, bars)?;
        continuation.days.insert(day);
        continuation.whole_market_through = continuation.whole_market_through.max(Some(day));
    }
    continuation.extras = extras;
    Ok(())
}
