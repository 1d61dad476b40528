//! What the exchange showed on days that the daemon missed, from the home's history.

use qlive_contracts::{
    BadInput, Bar, CorporateAction, Day, InstrumentDay, Locate, Profile, Symbol, Timestamp, bundle::Universe,
};
use qlive_market::{History, Provider, instrument_day};
use qlive_policies::Listing;

use crate::{context::AppContext, scoring::ScoringError};

/// How far back the close before a suspension is looked for.
const LOOKBACK_ROWS: usize = 250;

type Session = (InstrumentDay, Option<Bar>);

/// Returns `None` if the history has none of the instruments.
fn load(
    provider: &Provider,
    symbols: &[Symbol],
    first_day: Day,
    more_fields: &[&str],
) -> Result<Option<History>, BadInput> {
    let known = provider.known(symbols)?;
    let first_row = provider.row_from(first_day).saturating_sub(LOOKBACK_ROWS);
    (!known.is_empty()).then(|| provider.load_bars(&Universe::Instruments(known), more_fields, first_row)).transpose()
}

/// Each instrument's terms and bar of a day that has closed. As in scoring, the feed's bars stand in from the deadline.
pub fn sessions(
    context: &AppContext,
    symbols: &[Symbol],
    day: Day,
    at: Timestamp,
) -> Result<Vec<Session>, ScoringError> {
    let mut sessions = from_history(context, symbols, day)?;
    let from_feed = context.feed_bars(day)?;
    let is_late = at >= day.at(context.rules.as_of.history_deadline);
    let is_known = |sessions: &[Session], symbol: Symbol| sessions.iter().any(|(details, _)| details.symbol == symbol);
    for &bar in from_feed.iter().filter(|_| is_late).flat_map(|feed| &feed.bars) {
        if symbols.contains(&bar.symbol) && !is_known(&sessions, bar.symbol) {
            let Bar { symbol, reference, .. } = bar;
            let limits = context
                .rules
                .market
                .board(symbol)
                .and_then(|board| board.price_limits(day, reference, Listing::default()));
            let profile = Profile::default();
            sessions.push((
                InstrumentDay { symbol, day, reference, limits, suspended: false, distribution: None, profile },
                Some(bar),
            ));
        }
    }
    let is_suspended = |symbol: &Symbol| from_feed.as_ref().is_some_and(|feed| feed.suspended.contains(symbol));
    let is_whole = symbols.iter().all(|symbol| is_known(&sessions, *symbol) || is_suspended(symbol));
    let has_day = !sessions.is_empty() || context.history()?.last_day() >= day;
    if !has_day || !(is_whole || is_late) {
        return Err(ScoringError::AwaitingHistory(format!(
            "the bars of {day} yet, which the lines that were missed fill from"
        )));
    }
    Ok(sessions)
}

fn from_history(context: &AppContext, symbols: &[Symbol], day: Day) -> Result<Vec<Session>, BadInput> {
    let Some(history) = load(&context.history()?, symbols, day, &["vwap"])? else { return Ok(Vec::new()) };
    let Ok(row) = history.at_close(day, &context.rules.as_of) else { return Ok(Vec::new()) };
    let mut sessions = Vec::new();
    for (index, &symbol) in history.symbols().iter().enumerate().filter(|&(index, _)| row.age(index) > 0) {
        let Some(board) = context.rules.market.board(symbol) else { continue };
        let Some((details, mut bar)) = instrument_day(row, index, board) else { continue };
        if let Some((bar, mean)) = bar.as_mut().zip(row.raw_price("vwap", index, board.tick)) {
            bar.amount_cents = i64::try_from(mean.times(bar.volume).0 / 10).at(symbol)?;
        }
        sessions.push((details, bar));
    }
    Ok(sessions)
}

/// The ex-dates that the history's reference prices show from `first_day` on.
pub fn ex_dates(context: &AppContext, symbols: &[Symbol], first_day: Day) -> Result<Vec<CorporateAction>, BadInput> {
    let Some(history) = load(&context.history()?, symbols, first_day, &[])? else { return Ok(Vec::new()) };
    let mut actions = Vec::new();
    for &day in history.days().iter().filter(|&&day| day >= first_day) {
        let row = history.at_close(day, &context.rules.as_of).at(day)?;
        for (index, &symbol) in history.symbols().iter().enumerate() {
            let session = context.rules.market.board(symbol).and_then(|board| instrument_day(row, index, board));
            if let Some(distribution) = session.and_then(|(details, _)| details.distribution) {
                actions.push(CorporateAction {
                    symbol,
                    day,
                    distribution: Some(distribution),
                    rights: None,
                    is_delisted: false,
                });
            }
        }
    }
    Ok(actions)
}
