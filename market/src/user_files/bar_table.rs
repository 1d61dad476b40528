//! Reads a table of bars, or of columns to go beside bars.

use std::collections::HashMap;

use qlive_contracts::{BadInput, Day, Symbol, TimeOfDay};

use super::{
    instrument::Naming,
    layout::{Layout, Value},
    options::{Options, Prices},
    sheet::{FACTOR, Sheet},
    units::Hints,
    warnings::Warnings,
};
use crate::table_reader::{Record, Table, UNKNOWN_ORDER};

/// A column with this many cells of text and no number is not read further.
const TEXT_CELLS: usize = 100;
/// This many values take 16 GiB in memory.
pub(super) const MAX_VALUES: usize = 1 << 31;

/// A column as it is being read.
#[derive(Default)]
struct ColumnBuilder {
    values: Vec<f64>,
    numbers: usize,
    faults: usize,
    first_fault: Option<BadInput>,
}

pub(super) fn read(
    mut table: Table,
    naming: Naming<'_>,
    options: &Options,
    warnings: &mut Warnings,
) -> Result<(Sheet, Hints), BadInput> {
    if let Some(order) = options.date_order {
        table.set_date_order(order);
    }
    refuse_other_periods(&table)?;
    let mut layout = Layout::of(&table)?;
    let no_dates = table.lacks("date");
    let titles = table.titles().to_vec();
    let mut sheet = Sheet { place: table.place().to_owned(), line_word: table.line_word(), ..Sheet::default() };
    let mut columns: Vec<ColumnBuilder> = layout.values.iter().map(|_| ColumnBuilder::default()).collect();
    let mut symbols = HashMap::new();
    let mut of_file = None;
    while let Some(record) = table.next_record()? {
        if sheet.keys.is_empty() {
            let nameless = || layout.nameless.iter().copied();
            layout.date = layout.date.or_else(|| nameless().find(|&column| holds_date(record, column)));
            layout.instrument = layout.instrument.or_else(|| nameless().find(|&column| record.symbol(column).is_ok()));
        }
        let day = day(record, layout.date.ok_or_else(|| no_dates.clone())?)?;
        let symbol = match (layout.instrument, of_file) {
            (Some(column), _) => {
                symbol(record, column, &layout, &mut symbols, |code| naming.of_code(code, &sheet.place, warnings))?
            }
            (None, Some(symbol)) => symbol,
            (None, None) => *of_file.insert(naming.of_file(&titles, &sheet.place, warnings)?),
        };
        if let Some(column) = layout.adjust_flag {
            let prices = adjust_flag(record, column)?;
            if *layout.prices.get_or_insert(prices) != prices {
                return Err(record.error_in(column, format!("{prices} prices follow others; export them all one way")));
            }
        }
        let is_late = |column| record.timestamp(column).is_ok_and(|at| at > day.plus(1).at(TimeOfDay::hms(9, 15, 0)));
        if layout.available_at.is_some_and(is_late) {
            let warning = "available_at is after the next morning, but a data folder shows a row from its own day's \
                           close, so a replay looks ahead";
            warnings.add(format_args!("{}, {symbol} on {day}", sheet.place), warning);
        }
        let is_suspended = is_suspended(record, &layout)?;
        for (value, builder) in layout.values.iter().zip(&mut columns) {
            builder.add(record, value, is_suspended)?;
        }
        sheet.keys.push((symbol, day));
        sheet.lines.push(record.line().try_into().unwrap_or(u32::MAX));
        if sheet.keys.len() * columns.len() > MAX_VALUES {
            return Err(
                record.error(format!("an import holds at most {MAX_VALUES} values; import the rest with --update"))
            );
        }
    }
    if layout.date.is_none() && layout.nameless.is_empty() {
        return Err(no_dates);
    }
    for (Value { field, .. }, mut builder) in layout.values.into_iter().zip(columns) {
        match builder.first_fault {
            Some(fault) if builder.numbers >= builder.faults => return Err(fault),
            Some(_) => {
                warnings.add(&sheet.place, format_args!("column {field} does not hold numbers, and was left out"))
            }
            None => {
                builder.values.shrink_to_fit();
                sheet.columns.0.insert(field, builder.values);
            }
        }
    }
    sheet.prices = layout.prices;
    tell_bars_from_columns(&mut sheet)?;
    Ok((sheet, layout.units))
}

fn refuse_other_periods(table: &Table) -> Result<(), BadInput> {
    let titles = table.titles().concat();
    let Some(period) = ["周线", "月线", "季线", "年线", "分钟线"].into_iter().find(|period| titles.contains(period))
    else {
        return Ok(());
    };
    let other_way = if period == "分钟线" { ", or pass --freq" } else { "" };
    Err(BadInput::new(table.place(), format!("its title says {period}; export daily bars (日线){other_way}")))
}

impl ColumnBuilder {
    fn add(&mut self, record: Record<'_>, value: &Value, is_suspended: bool) -> Result<(), BadInput> {
        if self.numbers == 0 && self.faults >= TEXT_CELLS {
            return Ok(());
        }
        let read = if value.is_price { Record::price } else { Record::number };
        let number = match read(record, value.column) {
            Ok(_) if is_suspended => f64::NAN,
            // Vendors write 0 where there is no such price, as on a listing day.
            Ok(0.0) if ["pre_close", "vwap"].contains(&value.field.as_str()) => f64::NAN,
            Ok(number) => number,
            Err(fault) if !value.is_extra => return Err(fault),
            Err(fault) => {
                self.faults += 1;
                self.first_fault.get_or_insert(fault);
                f64::NAN
            }
        };
        self.numbers += usize::from(!number.is_nan());
        self.values.push(number);
        Ok(())
    }
}

/// A row number may pass for Excel's count of days, which a nameless column never holds.
pub(super) fn holds_date(record: Record<'_>, column: usize) -> bool {
    let is_date = record.day(column).map_or_else(|fault| fault.cause.ends_with(UNKNOWN_ORDER), |_| true);
    is_date && !record.number(column).is_ok_and(|number| number < 1e7)
}

fn day(record: Record<'_>, column: usize) -> Result<Day, BadInput> {
    match record.day(column) {
        // These days are the years 1990 to 2099.
        Ok(day) if (7305..47_482).contains(&day.days_since_1970()) => Ok(day),
        Ok(day) => Err(record.error_in(column, format!("{day} is not between 1990 and 2099"))),
        Err(fault) => Err(with_date_order_hint(fault)),
    }
}

pub(super) fn with_date_order_hint(fault: BadInput) -> BadInput {
    if !fault.cause.ends_with(UNKNOWN_ORDER) {
        return fault;
    }
    BadInput { cause: format!("{}, or pass --date-order dmy, mdy or ymd", fault.cause), ..fault }
}

pub(super) fn symbol(
    record: Record<'_>,
    column: usize,
    layout: &Layout,
    known: &mut HashMap<String, Symbol>,
    of_code: impl FnOnce(&str) -> Option<Symbol>,
) -> Result<Symbol, BadInput> {
    let text = record.text(column)?;
    let with_exchange = |column| format!("{text:0>6}.{}", record.text(column).ok()?).parse().ok();
    if let Some(symbol) = layout.exchange.and_then(with_exchange).or_else(|| known.get(&*text).copied()) {
        return Ok(symbol);
    }
    let symbol = record.symbol(column).or_else(|fault| of_code(&text).ok_or(fault))?;
    known.insert(text.into_owned(), symbol);
    Ok(symbol)
}

/// Reads BaoStock's `adjustflag` column.
pub(super) fn adjust_flag(record: Record<'_>, column: usize) -> Result<Prices, BadInput> {
    match record.number(column)? {
        1.0 => Ok(Prices::Backward),
        2.0 => Ok(Prices::Forward),
        3.0 => Ok(Prices::Unadjusted),
        other => Err(record.error_in(column, format!("{other} is not 1 (backward), 2 (forward) or 3 (unadjusted)"))),
    }
}

fn is_suspended(record: Record<'_>, layout: &Layout) -> Result<bool, BadInput> {
    let says = |column: Option<usize>, value: f64| match column {
        Some(column) => record.number(column).map(|number| number == value).or_else(|_| {
            record.text(column).map(|text| ["停牌", "停牌一天", "suspended"].contains(&text.to_lowercase().as_str()))
        }),
        None => Ok(false),
    };
    Ok(says(layout.trading, 0.0)? || says(layout.paused, 1.0)?)
}

/// Tables of factors often repeat the close, also on days with no bar. That does not make them bars.
fn tell_bars_from_columns(sheet: &mut Sheet) -> Result<(), BadInput> {
    let columns = &mut sheet.columns;
    let is_bar_like = ["open", "high", "low"].iter().any(|name| columns.has(name));
    if !is_bar_like && !columns.has("volume") && columns.0.len() > 1 {
        columns.0.remove("close");
    }
    let cause = if columns.has("close") {
        return Ok(());
    } else if is_bar_like {
        "there is no close column"
    } else if columns.has(FACTOR) {
        "$factor is the price adjustment; rename the column adj_factor if it is that, or else give it another name"
    } else if columns.0.is_empty() {
        "there is no close column, nor any other column of numbers"
    } else {
        return Ok(());
    };
    Err(BadInput::new(&sheet.place, cause))
}
