//! Continues a history from a source that is asked for one instrument at a time.
//!
//! That takes many requests, so it uses the feed's own bars wherever the daemon ran at the close.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use qlive_contracts::{Bar, Day, Symbol};
use qlive_gateway::sources::{BarClient, SourceError};
use qlive_market::{Continuation, SourceBar, complete_days};
use qlive_reports::AppContext;

/// What the feed knew at one close. An instrument with no bar was suspended.
type Close = BTreeMap<Symbol, Option<Bar>>;

pub(super) fn fetch(
    client: &mut BarClient,
    context: &AppContext,
    continuation: &mut Continuation,
    instruments: &BTreeSet<Symbol>,
    (folder_ends, last): (Day, Day),
    progress: &mut dyn FnMut(usize, usize),
) -> Result<()> {
    let start = continuation.whole_market_through.unwrap_or(Day::MIN).max(folder_ends);
    let known_through = |symbol: &Symbol| continuation.known_through.get(symbol).map_or(start, |&day| day.max(start));
    let behind: Vec<(Symbol, Day)> =
        instruments.iter().map(|symbol| (*symbol, known_through(symbol))).filter(|&(_, day)| day < last).collect();
    let closes = feed_closes(context, behind.iter().map(|&(_, day)| day).min().unwrap_or(last), last)?;

    let mut by_day: BTreeMap<Day, Vec<SourceBar>> = BTreeMap::new();
    let mut reached = BTreeMap::new();
    let mut failure = None;
    let mut silent = 0;
    for (done, &(symbol, known)) in (1..).zip(&behind) {
        let (bars, through) =
            match from_feed(&closes, symbol, known).filter(|_| known >= context.rules.calendar.first_day()) {
                Some(bars) => (bars, last),
                // Its last known day is asked for too, so that an answer with no bar at all stands out.
                None => match client.bars(symbol, known, last) {
                    Ok(bars) => {
                        silent += usize::from(bars.is_empty());
                        let through = bars.last().map_or(known, |bar| bar.day);
                        (bars, through)
                    }
                    Err(error) => {
                        failure = Some(error);
                        break;
                    }
                },
            };
        for bar in bars.into_iter().filter(|bar| bar.day > known) {
            by_day.entry(bar.day).or_default().push(bar);
        }
        reached.insert(symbol, through);
        progress(done, behind.len());
    }
    for (day, new) in by_day {
        let mut bars = continuation.read_day(day)?;
        let symbols: BTreeSet<Symbol> = new.iter().map(|row| row.bar.symbol).collect();
        bars.rows.retain(|row| !symbols.contains(&row.bar.symbol));
        bars.rows.extend(new);
        continuation.write_day(day, bars)?;
        continuation.pending_days.insert(day);
    }
    continuation.known_through.extend(reached);
    if silent * 2 > instruments.len() {
        failure = failure.or(Some(SourceError::Refused(format!("it sent no bars for {silent} instruments"))));
    }
    if let Some(error) = failure {
        return Err(error.into());
    }
    // A day is shown only once nearly every instrument is known that far.
    let known = instruments.iter().filter_map(|symbol| continuation.known_through.get(symbol).copied());
    let shown_until = continuation.days.last().copied().unwrap_or(Day::MIN).max(folder_ends);
    let complete = complete_days(&continuation.pending_days, known.collect(), shown_until);
    continuation.pending_days.retain(|day| !complete.contains(day));
    continuation.days.extend(complete);
    Ok(())
}

/// Each trading day after `after`, with what the feed knew at its close.
fn feed_closes(context: &AppContext, after: Day, last: Day) -> Result<BTreeMap<Day, Close>> {
    let mut closes = BTreeMap::new();
    for &day in context.current_calendar().between(after.plus(1), last) {
        let mut close = Close::new();
        if let Some(feed) = context.feed_bars(day)? {
            close.extend(feed.suspended.iter().map(|&symbol| (symbol, None)));
            close.extend(feed.bars.iter().map(|&bar| (bar.symbol, Some(bar))));
        }
        closes.insert(day, close);
    }
    Ok(closes)
}

/// Returns `None` unless the feed knows every day after `known`.
fn from_feed(closes: &BTreeMap<Day, Close>, symbol: Symbol, known: Day) -> Option<Vec<SourceBar>> {
    let mut bars = Vec::new();
    for (&day, close) in closes.range(known.plus(1)..) {
        bars.extend(close.get(&symbol)?.map(|bar| SourceBar::new(day, bar)));
    }
    Some(bars)
}
