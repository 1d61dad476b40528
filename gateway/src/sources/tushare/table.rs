//! Reads Tushare's replies.

use qlive_contracts::{Bar, Day, Symbol};
use serde::Deserialize;
use serde_json::Value;

use crate::sources::{
    error::{SourceError, excerpt},
    units,
};

/// Tushare uses this one code for every kind of limit, and only its message tells them apart.
const LIMITED: i64 = 40203;
const BAD_TOKEN: [i64; 2] = [40001, 40101];
/// An account with too few points may try some calls at a lower rate than this, which is of no use.
const LEAST_USEFUL_RATE: u32 = 50;

#[derive(Deserialize)]
struct Reply {
    code: i64,
    #[serde(default, alias = "message")]
    msg: Option<String>,
    data: Option<Table>,
}

/// Columns are found by name, since their order differs from call to call.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Table {
    pub fields: Vec<String>,
    pub(super) items: Vec<Vec<Value>>,
    /// Whether the reply was cut at its most rows.
    #[serde(default)]
    pub(super) has_more: Option<bool>,
}

pub fn read_reply(body: &[u8]) -> Result<Table, SourceError> {
    let Reply { code, msg, data } = serde_json::from_slice(body).map_err(SourceError::garbled)?;
    let message = excerpt(&msg.unwrap_or_default());
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let allowed = message.split_once("最多访问").and_then(|(_, rest)| {
        rest.trim_start_matches(|c: char| !c.is_ascii_digit()).split('次').next()?.parse::<u32>().ok()
    });
    Err(match (code, data) {
        (0, Some(table)) if table.items.iter().all(|row| row.len() == table.fields.len()) => return Ok(table),
        (0, _) => SourceError::garbled("its table is missing, or has rows of different lengths"),
        (code, _) if BAD_TOKEN.contains(&code) => SourceError::BadToken(message),
        _ if allowed.is_some_and(|calls| calls < LEAST_USEFUL_RATE) => SourceError::NoPermission(message),
        _ if says(&["每天最多访问", "次/天"]) => SourceError::QuotaSpent(message),
        _ if says(&["频率超限", "每分钟最多访问", "每小时最多访问"]) => {
            SourceError::Refused(format!("too fast: {message}"))
        }
        (LIMITED, _) => SourceError::NoPermission(message),
        (code, _) => SourceError::Garbled(format!("error {code}: {message}")),
    })
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    fields: &'a [String],
    values: &'a [Value],
}

impl Table {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.items.iter().map(|values| Row { fields: &self.fields, values })
    }

    /// The rows of `daily`, `fund_daily` or `index_daily`, in which the instrument traded.
    pub fn bars(&self) -> Result<Vec<(Day, Bar)>, SourceError> {
        let mut bars = Vec::new();
        for row in self.rows().filter(|row| row.number("vol") > Some(0.0)) {
            // A few rows are of codes that are on no exchange.
            let Some(symbol) = row.symbol("ts_code") else { continue };
            bars.push(row.bar(symbol).map_err(|cause| SourceError::garbled(format_args!("{symbol}: {cause}")))?);
        }
        self.require(&["ts_code", "vol"])?;
        Ok(bars)
    }

    /// Without these columns, every row would be passed over in silence.
    pub(super) fn require(&self, columns: &[&str]) -> Result<(), SourceError> {
        let lacking = columns.iter().find(|&name| !self.fields.iter().any(|field| field == name));
        match lacking.filter(|_| !self.items.is_empty()) {
            Some(name) => Err(SourceError::garbled(format_args!("its bars have no column {name}"))),
            None => Ok(()),
        }
    }
}

impl<'a> Row<'a> {
    fn value(self, field: &str) -> Option<&'a Value> {
        self.values.get(self.fields.iter().position(|known| known == field)?)
    }

    pub fn text(self, field: &str) -> Option<&'a str> {
        self.value(field)?.as_str()
    }

    pub fn number(self, field: &str) -> Option<f64> {
        let value = self.value(field)?;
        value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
    }

    pub fn day(self, field: &str) -> Option<Day> {
        self.text(field)?.parse().ok()
    }

    pub fn symbol(self, field: &str) -> Option<Symbol> {
        self.text(field)?.parse().ok()
    }

    /// Volume is in lots, and the amount is in thousands of CNY.
    fn bar(self, symbol: Symbol) -> Result<(Day, Bar), String> {
        Ok((self.day("trade_date").ok_or("it has no date")?, self.values_in(symbol, 100.0, 1000.0)?))
    }

    /// Takes the shares in a unit of volume, and the CNY in a unit of amount.
    pub(super) fn values_in(self, symbol: Symbol, shares: f64, yuan: f64) -> Result<Bar, String> {
        let price = |field: &str| units::price(self.number(field).ok_or(format!("it has no {field}"))?);
        let bar = Bar {
            symbol,
            reference: price("pre_close").unwrap_or_default(),
            open: price("open")?,
            high: price("high")?,
            low: price("low")?,
            close: price("close")?,
            volume: units::shares(self.number("vol").unwrap_or(0.0) * shares)?,
            amount_cents: units::cents(self.number("amount").unwrap_or(0.0) * yuan)?,
        };
        let is_priced = [bar.open, bar.high, bar.low, bar.close].iter().all(|price| price.is_positive());
        if is_priced { Ok(bar) } else { Err("it has a price of 0".to_owned()) }
    }
}
