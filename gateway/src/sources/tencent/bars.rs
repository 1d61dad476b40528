//! Tencent's daily and minute bars.

use std::{collections::BTreeMap, time::Duration};

use qlive_config::SourceUrl;
use qlive_contracts::{BadInput, Bar, BarLength, Day, Price, Symbol, Timestamp};
use qlive_market::is_index;
use serde_json::Value;

use super::{adjustment::set_references, quotes::usual_unit};
use crate::sources::{
    error::{SourceError, excerpt},
    minute_client::MinuteRows,
    pace::Pace,
    text_reply::key_of,
    units,
    web::WebSource,
};

const ORIGIN: &str = "https://proxy.finance.qq.com";
/// Other clients report that minute bars need this header.
const MINUTES_REFERER: &str = "https://gu.qq.com/";
const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: u64 = 4 << 20;
/// A reply has at most 640 bars, which is more than two years have.
const DAYS_PER_REQUEST: i32 = 730;

pub(in crate::sources) struct TencentBars {
    web: WebSource,
    pace: Pace,
}

impl TencentBars {
    pub(in crate::sources) fn new(url: Option<&SourceUrl>) -> Result<Self, BadInput> {
        Ok(Self { web: WebSource::new(ORIGIN, url, TIMEOUT, MAX_REPLY_BYTES)?, pace: Pace::per_second(8, 40) })
    }

    /// The bars have no reference price, so it is worked out from their backward-adjusted twins.
    pub(in crate::sources) fn bars(
        &mut self,
        symbol: Symbol,
        first: Day,
        last: Day,
    ) -> Result<BTreeMap<Day, Bar>, SourceError> {
        let mut bars = self.series(symbol, first, last, "")?;
        let adjusted =
            if is_index(symbol) || bars.is_empty() { bars.clone() } else { self.series(symbol, first, last, "hfq")? };
        // The adjusted bar of the latest day may come some minutes later. Until then its ex-date cannot be seen.
        bars.retain(|day, _| Some(day) <= adjusted.keys().next_back());
        set_references(&mut bars, &adjusted)
            .map_err(|cause| SourceError::garbled(format_args!("{symbol}: {cause}")))?;
        Ok(bars)
    }

    /// The latest `count` bars, which are all that it gives.
    pub(in crate::sources) fn minute_bars(
        &mut self,
        symbol: Symbol,
        frequency: BarLength,
        count: usize,
    ) -> Result<MinuteRows, SourceError> {
        self.pace.wait();
        let path =
            format!("/ifzqgtimg/appstock/app/kline/mkline?param={},m{},,{count}", key_of(symbol), frequency.minutes());
        read_minute_bars(&self.web.get(&path, Some(MINUTES_REFERER))?.body, symbol, frequency)
    }

    fn series(
        &mut self,
        symbol: Symbol,
        first: Day,
        last: Day,
        adjustment: &str,
    ) -> Result<BTreeMap<Day, Bar>, SourceError> {
        let mut bars = BTreeMap::new();
        let mut from = first;
        while from <= last {
            let to = from.plus(DAYS_PER_REQUEST).min(last);
            self.pace.wait();
            let key = key_of(symbol);
            let path = format!("/ifzqgtimg/appstock/app/newfqkline/get?param={key},day,{from},{to},640,{adjustment}");
            bars.extend(read_bars(&self.web.get(&path, None)?.body, symbol, adjustment)?);
            from = to.plus(1);
        }
        bars.retain(|day, _| (first..=last).contains(day));
        Ok(bars)
    }
}

/// Returns what the reply has about the instrument.
fn read_reply(reply: &[u8], symbol: Symbol) -> Result<Value, SourceError> {
    if reply.trim_ascii().is_empty() {
        return Err(SourceError::Refused("it said nothing".to_owned()));
    }
    let reply: Value = serde_json::from_slice(reply).map_err(SourceError::garbled)?;
    if reply["code"] != 0 {
        return Err(SourceError::Refused(excerpt(&reply["msg"].to_string())));
    }
    Ok(reply["data"][key_of(symbol)].clone())
}

/// `adjustment` is `qfq`, `hfq` or empty, as it was asked for.
pub fn read_bars(reply: &[u8], symbol: Symbol, adjustment: &str) -> Result<BTreeMap<Day, Bar>, SourceError> {
    let own = read_reply(reply, symbol)?;
    // An instrument that has never had an ex-date has only unadjusted bars.
    let rows = own[format!("{adjustment}day")].as_array().or(own["day"].as_array());
    let mut bars = BTreeMap::new();
    for row in rows.into_iter().flatten() {
        let amount = number(row, 8).unwrap_or(0.0) * 10_000.0;
        let bar = read_row(symbol, row, amount).and_then(units::checked_bar);
        let dated = bar.and_then(|bar| Ok((row[0].as_str().unwrap_or_default().parse()?, bar)));
        let dated = dated.map_err(|cause| SourceError::garbled(format_args!("{symbol} on {}: {cause}", row[0])))?;
        bars.extend(Some(dated).filter(|(_, bar)| bar.volume.is_positive()));
    }
    Ok(bars)
}

/// A row has no amount. Its last field looks like one, but is the turnover rate.
pub fn read_minute_bars(reply: &[u8], symbol: Symbol, frequency: BarLength) -> Result<MinuteRows, SourceError> {
    let own = read_reply(reply, symbol)?;
    let read = |row: &Value| {
        let stamp = row[0].as_str().and_then(read_stamp).ok_or_else(|| "it is not a time".to_owned());
        let stamped = stamp.and_then(|stamp| Ok((stamp, read_row(symbol, row, 0.0)?)));
        stamped.map_err(|cause| SourceError::garbled(format_args!("{symbol} at {}: {cause}", row[0])))
    };
    own[format!("m{}", frequency.minutes())].as_array().into_iter().flatten().map(read).collect()
}

/// Reads `YYYYMMDDhhmm`.
fn read_stamp(text: &str) -> Option<Timestamp> {
    let day: Day = text.get(..8)?.parse().ok()?;
    Some(day.at(format!("{}:{}:00", text.get(8..10)?, text.get(10..)?).parse().ok()?))
}

fn number(row: &Value, position: usize) -> Option<f64> {
    row[position].as_str().and_then(|text| text.parse().ok()).or(row[position].as_f64())
}

fn read_row(symbol: Symbol, row: &Value, amount: f64) -> Result<Bar, String> {
    let required = |position: usize| number(row, position).ok_or(format!("field {position} is not a number"));
    let price = |position: usize| units::price(required(position)?);
    // The close comes before the high and the low.
    let (open, close, high, low) = (price(1)?, price(2)?, price(3)?, price(4)?);
    let volume = units::volume_in_shares(symbol, required(5)?, amount, close, usual_unit(symbol))?;
    Ok(Bar { symbol, reference: Price::ZERO, open, high, low, close, volume, amount_cents: units::cents(amount)? })
}
