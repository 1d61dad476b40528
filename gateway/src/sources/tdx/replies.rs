//! Reads the bodies of TDX's replies.

use std::{collections::BTreeMap, sync::Arc};

use encoding_rs::GBK;
use qlive_contracts::{Bar, DEPTH, Day, Exchange, Level, Price, Profile, Quote, Symbol, TimeOfDay, Timestamp};
use qlive_market::{is_index, user_files::read_tdx_stamp};

use super::cursor::Cursor;
use crate::sources::{
    error::SourceError,
    minute_client::MinuteRows,
    snapshot::{Snapshot, Snapshots, Status},
    units,
};

const SUSPENDED: u16 = 0x20;

/// Reads a whole body. A server that turns a client away sends a count of records, and nothing after it.
fn read_body<T>(body: &[u8], read: impl FnOnce(&mut Cursor<'_>) -> Result<T, String>) -> Result<T, SourceError> {
    if body.len() <= 2 {
        return Err(SourceError::Refused("it sent an empty answer".to_owned()));
    }
    let mut cursor = Cursor(body);
    read(&mut cursor).and_then(|value| cursor.end().map(|()| value)).map_err(SourceError::garbled)
}

/// Returns the server's clock.
pub fn read_greeting(body: &[u8]) -> Option<Timestamp> {
    let [_, year_low, year_high, day, month, minute, hour, _, second] = Cursor(body).bytes().ok()?;
    let day = Day::from_ymd(u16::from_le_bytes([year_low, year_high]).into(), month.into(), day.into())?;
    (hour < 24 && minute < 60 && second < 60).then(|| day.at(TimeOfDay::hms(hour.into(), minute.into(), second.into())))
}

/// A quote has no date, and no time that can be trusted, so each gets `now`.
pub fn read_quotes(body: &[u8], now: Timestamp) -> Result<Snapshots, SourceError> {
    read_body(body, |cursor| {
        cursor.u16()?;
        let mut snapshots = Snapshots::default();
        for _ in 0..cursor.u16()? {
            let record = QuoteRecord::read(cursor)?;
            snapshots.add(record.symbol, record.snapshot(now));
        }
        Ok(snapshots)
    })
}

/// Every other price is a difference from `last`.
struct QuoteRecord {
    symbol: Symbol,
    last: i64,
    /// The reference price, the open, the high and the low.
    prices: [i64; 4],
    volume: i64,
    amount: f64,
    /// Each level has its bid, its ask and their sizes in lots.
    levels: [[i64; 4]; DEPTH],
    status: u16,
}

impl QuoteRecord {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self, String> {
        let symbol = cursor.symbol()?;
        cursor.u16()?;
        let last = cursor.varint()?;
        let prices = cursor.varints()?;
        let [_time, _, volume, _last_size] = cursor.varints()?;
        let amount = cursor.f32()?;
        cursor.varints::<4>()?;
        let mut levels = [[0; 4]; DEPTH];
        for level in &mut levels {
            *level = cursor.varints()?;
        }
        let status = cursor.u16()?;
        cursor.varints::<4>()?;
        cursor.bytes::<4>()?;
        Ok(Self { symbol, last, prices, volume, amount, levels, status })
    }

    fn snapshot(&self, now: Timestamp) -> Result<Snapshot, String> {
        let symbol = self.symbol;
        let per_yuan = match symbol {
            _ if units::is_bond(symbol) => 10_000.0,
            _ if units::is_fund(symbol) => 1000.0,
            _ => 100.0,
        };
        let price = |difference: i64| units::price((self.last + difference) as f64 / per_yuan);
        let level = |difference: i64, lots: i64| -> Result<Level, String> {
            // An index has other figures in the places of a book.
            if is_index(symbol) {
                return Ok(Level::default());
            }
            Ok(Level { price: price(difference)?, size: units::shares(lots as f64 * units::lot_of(symbol))? })
        };
        let [reference, open, high, low] = self.prices.map(price);
        let mut quote =
            Quote { open: open?, high: high?, low: low?, last: price(0)?, ..Quote::untraded(symbol, now, reference?) };
        // A server leaves a tiny number in place of an amount of 0.
        let amount = self.amount.trunc();
        quote.volume = units::volume_in_shares(symbol, self.volume as f64, amount, quote.last, units::lot_of(symbol))?;
        quote.amount_cents = units::cents(amount)?;
        for (depth, &[bid, ask, bid_lots, ask_lots]) in self.levels.iter().enumerate() {
            quote.bids[depth] = level(bid, bid_lots)?;
            quote.asks[depth] = level(ask, ask_lots)?;
        }
        // Only one client reads this bit so, and a stock that has traded is not suspended whatever it says.
        let is_suspended = self.status & SUSPENDED != 0 && !quote.volume.is_positive() && !quote.bids[0].is_quoted();
        let status = if is_suspended { Status::Suspended } else { Status::Trading };
        Ok(Snapshot { quote, has_time: false, name: None, status, limits: None })
    }
}

/// The bars are unadjusted, and have no reference price.
pub fn read_bars(body: &[u8], symbol: Symbol) -> Result<BTreeMap<Day, Bar>, SourceError> {
    let mut bars = read_bar_records(body, symbol, |cursor| cursor.day())?;
    bars.retain(|_, bar| bar.volume.is_positive());
    for (day, &bar) in &bars {
        units::checked_bar(bar).map_err(|cause| SourceError::garbled(format_args!("{symbol} on {day}: {cause}")))?;
    }
    Ok(bars)
}

pub fn read_minute_bars(body: &[u8], symbol: Symbol) -> Result<MinuteRows, SourceError> {
    read_bar_records(body, symbol, |cursor| Ok(read_tdx_stamp(cursor.bytes()?).ok_or("a bar has no valid time")?))
}

/// The records of daily and of minute bars differ only in their stamps.
fn read_bar_records<Stamp: Ord>(
    body: &[u8],
    symbol: Symbol,
    read_stamp: impl Fn(&mut Cursor<'_>) -> Result<Stamp, String>,
) -> Result<BTreeMap<Stamp, Bar>, SourceError> {
    read_body(body, |cursor| {
        let mut bars = BTreeMap::new();
        let mut previous_close = Price::ZERO;
        for _ in 0..cursor.u16()? {
            let stamp = read_stamp(cursor)?;
            let [gap, to_close, to_high, to_low] = cursor.varints()?;
            let price = |from_open: i64| units::price((previous_close.0 + gap + from_open) as f64 / 1000.0);
            let (open, high, low, close) = (price(0)?, price(to_high)?, price(to_low)?, price(to_close)?);
            let (volume, amount) = (cursor.f32()?.trunc(), cursor.f32()?.trunc());
            // An index counts lots, and adds how many of its members rose and fell.
            let usual_unit = if is_index(symbol) { cursor.bytes::<4>().map(|_| 100.0)? } else { 1.0 };
            let volume = units::volume_in_shares(symbol, volume, amount, close, usual_unit)?;
            let amount_cents = units::cents(amount)?;
            bars.insert(stamp, Bar { symbol, reference: Price::ZERO, open, high, low, close, volume, amount_cents });
            previous_close = close;
        }
        Ok(bars)
    })
}

/// A dividend, or another change to an issuer's shares.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Action {
    pub day: Day,
    pub kind: u8,
    /// What they mean depends on the kind.
    pub values: [f64; 4],
}

pub fn read_actions(body: &[u8]) -> Result<Vec<Action>, SourceError> {
    read_body(body, |cursor| {
        cursor.bytes::<9>()?;
        let mut actions = Vec::new();
        for _ in 0..cursor.u16()? {
            cursor.bytes::<8>()?;
            let (day, kind) = (cursor.day()?, cursor.u8()?);
            actions.push(Action { day, kind, values: [cursor.f32()?, cursor.f32()?, cursor.f32()?, cursor.f32()?] });
        }
        Ok(actions)
    })
}

/// An entry of a market's list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    /// Some entries are no instruments.
    pub symbol: Option<Symbol>,
    pub name: Option<Arc<str>>,
}

pub fn read_list(body: &[u8], exchange: Exchange) -> Result<Vec<Listed>, SourceError> {
    read_body(body, |cursor| {
        let mut list = Vec::new();
        for _ in 0..cursor.u16()? {
            let symbol = cursor.code(exchange)?;
            cursor.u16()?;
            let name = cursor.bytes::<8>()?;
            cursor.bytes::<13>()?;
            // A long name is cut after 8 bytes, which may be in the middle of a character.
            let (name, _) = GBK.decode_without_bom_handling(&name);
            list.push(Listed {
                symbol,
                name: Profile::text(name.trim_end_matches(['\0', char::REPLACEMENT_CHARACTER])),
            });
        }
        Ok(list)
    })
}
