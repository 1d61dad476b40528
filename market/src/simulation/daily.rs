//! Turns adjusted daily bars back into what the exchange showed: prices, limits and ex-dates.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{
    BadInput, Bar, Day, Distribution, InstrumentDay, Price, Profile, Quote, Symbol, Timestamp, bundle::Universe,
};
use qlive_policies::{Board, Listing, MarketPolicy};

use super::{course::Course, path};
use crate::{
    fund_terms::usual_terms,
    history::{History, Row, nearest_tick},
    minute_history::MinuteHistory,
    provider::Provider,
};

/// How far back the close before a suspension is looked for.
const LOOKBACK_ROWS: usize = 250;

pub(super) fn load(
    provider: &Provider,
    universe: &Universe,
    days: &[Day],
    rules: &MarketPolicy,
) -> Result<History, BadInput> {
    let first = provider.row_from(days[0]);
    let history = provider.load_bars(universe, &[], first.saturating_sub(LOOKBACK_ROWS))?;
    for (index, &symbol) in history.symbols.iter().enumerate() {
        let Some(board) = rules.board(symbol) else { continue };
        for row in (first..first + days.len()).map(|number| history.row(number)) {
            let close = row.value("close", index);
            let factor = row.value("factor", index);
            if !close.is_nan() && row.raw_price("close", index, board.tick).is_none() {
                let cause = format!(
                    "close {close} with factor {factor} gives no exchange price; exchange rules need a factor \
                     for every bar"
                );
                return Err(BadInput::new(format_args!("{}, {symbol} on {}", history.origin, row.day()), cause));
            }
        }
    }
    Ok(history)
}

pub(super) fn session(
    history: &History,
    minutes: Option<&MinuteHistory>,
    day: Day,
    rules: &MarketPolicy,
    quoted: Option<&BTreeSet<Symbol>>,
) -> (Vec<InstrumentDay>, BTreeMap<Timestamp, Vec<Quote>>) {
    let mut all_details = Vec::new();
    let mut batches: BTreeMap<Timestamp, Vec<Quote>> = BTreeMap::new();
    for (details, bar, tick) in instruments(history, day, rules) {
        // Invented paths all have the same times, so any one of them keeps the day's steps what they were.
        let is_quoted = minutes.is_some() || batches.is_empty() || quoted.is_none_or(|it| it.contains(&details.symbol));
        if let Some(bar) = bar.as_ref().filter(|_| is_quoted) {
            let course = match minutes.and_then(|minutes| minutes.of(details.symbol, day)) {
                Some(minutes) => Course::following(minutes, bar, tick, &rules.sessions),
                None => Course::invented(bar, tick, &rules.sessions),
            };
            for quote in path::snapshots(bar, &course, &details, tick, &rules.sessions) {
                batches.entry(quote.at).or_default().push(quote);
            }
        }
        all_details.push(details);
    }
    (all_details, batches)
}

/// Each instrument that is listed on the day, with its bar and its tick.
pub(super) fn instruments(
    history: &History,
    day: Day,
    rules: &MarketPolicy,
) -> impl Iterator<Item = (InstrumentDay, Option<Bar>, Price)> {
    let row = history.row(history.days.partition_point(|&known| known < day));
    (0..history.symbols.len()).filter(move |&index| row.has_row(index)).filter_map(move |index| {
        let board = rules.board(history.symbols[index])?;
        instrument_day(row, index, board).map(|(details, bar)| (details, bar, board.tick))
    })
}

pub(super) fn distribution_of(
    history: &History,
    day: Day,
    symbol: Symbol,
    rules: &MarketPolicy,
) -> Option<Distribution> {
    let row = history.row(history.days.binary_search(&day).ok()?);
    let index = history.symbols.iter().position(|&known| known == symbol)?;
    row.has_row(index).then(|| instrument_day(row, index, rules.board(symbol)?))??.0.distribution
}

/// The row must come from [`Provider::load_bars`]. There is no bar on a day without trades.
pub fn instrument_day(row: Row<'_>, index: usize, board: &Board) -> Option<(InstrumentDay, Option<Bar>)> {
    let symbol = row.symbols()[index];
    let day = row.day();
    let tick = board.tick;
    let before = row.number().checked_sub(1).and_then(|number| row.back_to(number)?.last_traded(index));
    let previous_close = before.and_then(|before| before.raw_price("close", index, tick));
    // An instrument that is there on the source's first day was listed at some unknown earlier time.
    let days_listed = (row.age(index) <= row.number()).then(|| (row.age(index) as u32).saturating_sub(1));
    let listed_on = days_listed.and_then(|days| row.back_to(row.number() - days as usize)).map(Row::day);
    let profile = Profile { listed_on, ..usual_terms(symbol) };
    let Some(close) = row.raw_price("close", index, tick) else {
        let reference = previous_close?;
        return Some((
            InstrumentDay { symbol, day, reference, limits: None, suspended: true, distribution: None, profile },
            None,
        ));
    };
    let reference = if row.conventions().change_gives_ex_dates() {
        reference_by_change(row, before, index, tick)
    } else {
        previous_close.and_then(|previous| nearest_tick(previous.as_f64() * row.ex_date_ratio(index), tick))
    };
    let reference = reference.unwrap_or(close);
    let [open, high, low] = ["open", "high", "low"].map(|field| row.raw_price(field, index, tick).unwrap_or(close));
    let high = high.max(open).max(close);
    let low = low.min(open).min(close);
    let volume = row.shares_traded(index);

    let limits = board.price_limits(
        day,
        reference,
        Listing { risk_warning: false, days_listed, limit_rate: profile.limit_rate },
    );
    // Real trading beyond the computed limits means that the day had none, as on a relisting.
    let limits = limits.filter(|limits| limits.contains(high) && limits.contains(low));
    let distribution = previous_close.and_then(|previous| board.implied_distribution(previous, reference));
    let suspended = !volume.is_positive();
    let bar = Bar { symbol, reference, open, high, low, close, volume, amount_cents: 0 };
    Some((
        InstrumentDay { symbol, day, reference, limits, suspended, distribution, profile },
        (!suspended).then_some(bar),
    ))
}

/// The factor serves only on a day that has no `change`.
fn reference_by_change(row: Row<'_>, before: Option<Row<'_>>, index: usize, tick: Price) -> Option<Price> {
    let value = |row: Row<'_>, field| f64::from(row.value(field, index));
    let factor = value(row, "factor");
    let change = value(row, "change") / row.conventions().change.scale();
    let implied = nearest_tick(value(row, "close") / factor / (1.0 + change), tick);
    let Some((before, previous)) = before.and_then(|row| Some((row, row.raw_price("close", index, tick)?))) else {
        return implied;
    };
    let implied = implied.or_else(|| nearest_tick(value(before, "close") / factor, tick)).unwrap_or(previous);
    // With an unchanged factor, a small difference is only the rounding of `change`.
    let is_rounding = value(before, "factor") == factor && (implied - previous).0.abs() * 1000 < previous.0;
    Some(if is_rounding { previous } else { implied })
}
