//! Minute bars in CSV, Parquet or a workbook.

use std::path::Path;

use qlive_contracts::{BadInput, Day, TimeOfDay, Timestamp};

use super::rows::{Rows, StampedBar};
use crate::{
    table_reader::{Record, Table},
    user_files::{
        instrument::{Naming, read_symbol},
        warnings::Warnings,
    },
};

const DATE: &[&str] = &["date", "trade_date", "day", "日期"];
const TIME: &[&str] = &["datetime", "trade_time", "time", "dt", "timestamp", "时间"];
const CODE: &[&str] = &["instrument", "ts_code", "证券代码", "股票代码", "代码", "symbol", "stock_code", "code"];
const PRICES: [&[&str]; 4] = [
    &["open", "开盘", "开盘价"],
    &["high", "最高", "最高价"],
    &["low", "最低", "最低价"],
    &["close", "收盘", "收盘价"],
];
const VOLUME: &[&str] = &["volume", "vol", "成交量"];

pub(super) fn read(path: &Path, rows: &mut Rows) -> Result<(), BadInput> {
    let mut table = Table::open(path, &[DATE, TIME, CODE, &PRICES.concat(), VOLUME].concat())?;
    let (date, time) = match (table.find(DATE)?, table.find(TIME)?) {
        (Some(only), None) => (None, only),
        (date, _) => (date, table.column(TIME)?),
    };
    let [open, high, low, close] = PRICES.map(|names| table.column(names));
    let prices = [open?, high?, low?, close?];
    let volume = table.column(VOLUME)?;
    let code = table.find(CODE)?;
    let naming = Naming { path: Some(path), ..Naming::default() };
    let of_file = naming.of_file(table.titles(), table.place(), &mut Warnings::default()).ok();
    if code.is_none() && of_file.is_none() {
        return Err(BadInput::new(
            table.place(),
            "it has no column of instruments, and its name has no code such as SH600000",
        ));
    }
    while let Some(record) = table.next_record()? {
        let symbol =
            code.map(|code| read_symbol(record, code)).transpose()?.or(of_file).expect("there is one or the other");
        let [open, high, low, close] = prices.map(|column| record.number(column).map(|price| price as f32));
        let bar = StampedBar {
            stamp: stamp(record, date, time)?,
            prices: [open?, high?, low?, close?],
            volume: record.number(volume)? as f32,
        };
        rows.add(symbol, bar).map_err(|cause| record.error(cause))?;
    }
    Ok(())
}

/// Beside a column of dates, the time may stand alone.
fn stamp(record: Record<'_>, date: Option<usize>, time: usize) -> Result<Timestamp, BadInput> {
    let day = date.map(|date| record.day(date)).transpose()?;
    let joined = day.and_then(|day| Some(day.at(time_alone(&record.text(time).ok()?, day)?)));
    joined.map_or_else(|| record.timestamp(time), Ok)
}

/// Reads `09:35`, `09:35:00`, `935`, `093500`, or BaoStock's `20250102093500000`.
fn time_alone(text: &str, day: Day) -> Option<TimeOfDay> {
    let digits = text.strip_prefix(&day.compact()).map_or(text, |rest| rest.get(..6).unwrap_or(rest)).replace(':', "");
    let number: i32 = digits.parse::<u32>().ok()?.try_into().ok()?;
    let (hour, minute, second) = match digits.len() {
        3 | 4 => (number / 100, number % 100, 0),
        5 | 6 => (number / 10_000, number / 100 % 100, number % 100),
        _ => return None,
    };
    (hour < 24 && minute < 60 && second < 60).then(|| TimeOfDay::hms(hour, minute, second))
}
