//! Minute bars in CSV, Parquet or a workbook.

use std::{collections::HashMap, path::Path};

use qlive_contracts::{BadInput, Day, TimeOfDay, Timestamp};

use super::rows::{Rows, StampedBar};
use crate::{
    table_reader::{DateOrder, Record, Table, read_timestamp, seconds_of_excel_time},
    user_files::{
        bar_table,
        instrument::Naming,
        layout::{self, Layout},
        options::Prices,
        sheet::FACTOR,
        warnings::Warnings,
    },
};

const DATE: &[&str] = &["date", "trade_date", "trading_date", "trading_day", "day", "日期", "交易日期", "交易日"];
const TIME: &[&str] = &["datetime", "trade_time", "time", "dt", "timestamp", "ts", "时间", "交易时间", "日期时间"];
const ADJUSTED: &str = "export unadjusted minute bars (不复权), since the factors come from the daily data";

pub(super) fn read(
    path: &Path,
    naming: Naming<'_>,
    date_order: Option<DateOrder>,
    rows: &mut Rows,
    warnings: &mut Warnings,
) -> Result<(), BadInput> {
    let mut table = Table::open(path, &[&layout::expected_names(), TIME].concat())?;
    if let Some(order) = date_order {
        table.set_date_order(order);
    }
    let place = table.place().to_owned();
    let mut layout = Layout::of(&table)?;
    if let Some(prices) = layout.prices.filter(|&prices| prices != Prices::Unadjusted) {
        return Err(BadInput::new(place, format!("its prices are {prices}; {ADJUSTED}")));
    }
    let find = |field: &str| layout.values.iter().find(|value| value.field == field).map(|value| value.column);
    let [open, high, low, close, volume] =
        ["open", "high", "low", "close", "volume"].map(|field| find(field).ok_or_else(|| table.lacks(field)));
    let (prices, volume) = ([open?, high?, low?, close?], volume?);
    let [amount, factor] = ["amount", FACTOR].map(find);
    let (date, mut time) = match (table.find(DATE)?, table.find(TIME)?) {
        (Some(only), None) => (None, Some(only)),
        both => both,
    };
    let no_times = table.lacks("time");
    let titles = table.titles().to_vec();
    let mut symbols = HashMap::new();
    let mut of_file = None;
    rows.units = layout.units;

    let mut is_first = true;
    while let Some(record) = table.next_record()? {
        if std::mem::take(&mut is_first) {
            let nameless = || layout.nameless.iter().copied();
            time = time.or_else(|| nameless().find(|&column| bar_table::holds_date(record, column)));
            layout.instrument = layout.instrument.or_else(|| nameless().find(|&column| record.symbol(column).is_ok()));
        }
        let stamp = stamp(record, date, time.ok_or_else(|| no_times.clone())?)?;
        let symbol = match (layout.instrument, of_file) {
            (Some(column), _) => {
                bar_table::symbol(record, column, &layout, &mut symbols, |code| naming.of_code(code, &place, warnings))?
            }
            (None, Some(symbol)) => symbol,
            (None, None) => *of_file.insert(naming.of_file(&titles, &place, warnings).map_err(|_| {
                BadInput::new(&place, "it has no column of instruments, and its name has no code such as SH600000")
            })?),
        };
        if let Some(column) = layout.adjust_flag
            && bar_table::adjust_flag(record, column)? != Prices::Unadjusted
        {
            return Err(record.error_in(column, format!("the prices are adjusted; {ADJUSTED}")));
        }
        // As in a Qlib folder, prices have been multiplied by a column of this name.
        let factor = factor.map_or(Ok(1.0), |column| record.number(column))?;
        let [open, high, low, close] = prices.map(|column| record.price(column).map(|price| price / factor));
        let bar = StampedBar {
            stamp,
            prices: [open?, high?, low?, close?],
            volume: record.number(volume)? * factor,
            amount: amount.map_or(Ok(0.0), |column| record.number(column))?,
        };
        if factor.is_nan() && record.number(volume)? > 0.0 {
            return Err(record.error("a bar with trading lacks its factor; fill it in, or remove the row"));
        }
        rows.add(symbol, bar).map_err(|cause| record.error(cause))?;
    }
    Ok(())
}

/// Beside a column of dates, the time may stand alone.
fn stamp(record: Record<'_>, date: Option<usize>, time: usize) -> Result<Timestamp, BadInput> {
    let Some(date) = date else {
        return record.timestamp(time);
    };
    let day = record.day(date)?;
    time_alone(&record.text(time)?, day).map_or_else(|| record.timestamp(time), Ok)
}

/// Reads `09:35`, `9:35:00 AM`, `935`, `093500`, `93500000` with milliseconds, or Excel's fraction of a day.
fn time_alone(text: &str, day: Day) -> Option<Timestamp> {
    if text.contains([':', '：']) {
        return read_timestamp(&format!("{day} {text}")).filter(|_| !text.contains(['-', '/']));
    }
    let number: f64 = text.replace(',', ".").parse().ok()?;
    if (0.0..1.0).contains(&number) {
        return Some(day.at(TimeOfDay::hms(0, 0, seconds_of_excel_time(number))));
    }
    let whole = (number.fract() == 0.0).then_some(number as i64)?;
    let clock = match whole {
        100..2400 => whole * 100,
        10_000..240_000 => whole,
        10_000_000..240_000_000 => whole / 1000,
        _ => return None,
    } as i32;
    let (hour, minute, second) = (clock / 10_000, clock / 100 % 100, clock % 100);
    (minute < 60 && second < 60).then(|| day.at(TimeOfDay::hms(hour, minute, second)))
}
