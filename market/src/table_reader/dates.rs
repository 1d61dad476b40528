//! Dates and times as programs, spreadsheets and people write them.

use std::str::FromStr;

use chrono::Month;
use qlive_contracts::{Day, TimeOfDay, Timestamp};

use super::spelling::{narrow, one_of};

pub(super) const NOT_A_DATE: &str = "is not a date; write it as YYYY-MM-DD";
pub(crate) const UNKNOWN_ORDER: &str = "does not show which part is the day; write the dates as YYYY-MM-DD";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Day(Day),
    Instant(Timestamp),
}

/// How to read a date that does not start with a year of four digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    YearFirst,
    DayFirst,
    MonthFirst,
}

const ORDERS: [DateOrder; 3] = [DateOrder::YearFirst, DateOrder::DayFirst, DateOrder::MonthFirst];

impl FromStr for DateOrder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        one_of(&[("ymd", Self::YearFirst), ("dmy", Self::DayFirst), ("mdy", Self::MonthFirst)], text)
    }
}

impl DateOrder {
    /// The order under which the most cells are dates, if there is just one.
    pub(super) fn shown_by<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut counts = ORDERS.map(|order| (0, order));
        for cell in cells.filter(|cell| cell.matches(['/', '-', '.']).count() >= 2 && cell.parse::<Day>().is_err()) {
            for (count, _) in counts.iter_mut().filter(|(_, order)| read(cell, Some(*order)).is_ok()) {
                *count += 1;
            }
        }
        counts.sort_by_key(|&(count, _)| count);
        (counts[2].0 > counts[1].0).then_some(counts[2].1)
    }
}

/// A date with a time, which is China's unless it has an offset.
pub fn read_timestamp(text: &str) -> Option<Timestamp> {
    if let Ok(Moment::Instant(at)) = read(text, None) { Some(at) } else { None }
}

pub(super) fn read(text: &str, order: Option<DateOrder>) -> Result<Moment, &'static str> {
    if !text.contains(':')
        && let Ok(day) = text.parse()
    {
        return Ok(Moment::Day(day));
    }
    let text = narrow(text);
    let Some(colon) = text.find(':') else { return date(&text, order).map(Moment::Day) };
    let (day, time) = text.split_at(text[..colon].rfind([' ', 'T']).ok_or(NOT_A_DATE)?);
    instant(date(day, order)?, &time[1..]).map(Moment::Instant).ok_or("has a time that is not like 15:00:00+08:00")
}

fn date(text: &str, order: Option<DateOrder>) -> Result<Day, &'static str> {
    let parts: Vec<&str> =
        text.split(['-', '/', '.', ' ', ',', '年', '月', '日']).filter(|part| !part.is_empty()).collect();
    let [first, second, third] = parts[..] else { return text.parse().map_err(|_| NOT_A_DATE) };
    let named = |part: &str| {
        let part = part.to_lowercase();
        let is_named = |month: &Month| part.len() >= 3 && month.name().to_lowercase().starts_with(&part);
        (1..=12).filter_map(|number| Month::try_from(number).ok()).find(is_named).map(|month| month.number_from_month())
    };
    let in_order = |order| {
        let (year, month, day) = match order {
            DateOrder::YearFirst => (first, second, third),
            DateOrder::DayFirst => (third, second, first),
            DateOrder::MonthFirst => (third, first, second),
        };
        let year = match (year.len(), year.parse().ok()?) {
            (4, year) => year,
            // The exchanges opened in 1990.
            (2, year) => year + if year >= 90 { 1900 } else { 2000 },
            _ => return None,
        };
        Day::from_ymd(year, named(month).or(month.parse().ok())?, day.parse().ok()?)
    };
    let order = match order {
        _ if first.len() == 4 && named(first).is_none() || text.contains('年') => DateOrder::YearFirst,
        _ if named(first).is_some() => DateOrder::MonthFirst,
        _ if named(second).is_some() => DateOrder::DayFirst,
        Some(order) => order,
        None => {
            return Err(if ORDERS.into_iter().any(|order| in_order(order).is_some()) {
                UNKNOWN_ORDER
            } else {
                NOT_A_DATE
            });
        }
    };
    in_order(order).ok_or(NOT_A_DATE)
}

fn instant(day: Day, text: &str) -> Option<Timestamp> {
    let (clock, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && !":.".contains(c)).unwrap_or(text.len()));
    let seconds = if clock.matches(':').count() == 1 { ":00" } else { "" };
    let time: TimeOfDay = format!("{clock}{seconds}").parse().ok()?;
    let is_twelve = time >= TimeOfDay::hms(12, 0, 0);
    let minutes_later = match rest.trim().to_ascii_uppercase().as_str() {
        "" | "CST" => 0,
        "AM" => -720 * i64::from(is_twelve),
        "PM" => 720 * i64::from(!is_twelve),
        "Z" | "UTC" => 480,
        offset => 480 - offset_minutes(offset)?,
    };
    Some(day.at(time).plus_seconds(minutes_later * 60))
}

/// Reads an offset such as `+08`, `+0800` or `+08:00`.
fn offset_minutes(text: &str) -> Option<i64> {
    let digits = text.strip_prefix(['+', '-'])?.replace(':', "");
    let number = i64::from(digits.parse::<u16>().ok()?);
    let (hours, minutes) = if digits.len() <= 2 { (number, 0) } else { (number / 100, number % 100) };
    (hours <= 14 && minutes < 60).then(|| (hours * 60 + minutes) * if text.starts_with('-') { -1 } else { 1 })
}

/// Excel counts a time of day as a fraction of the day. That is seldom exact, so it is taken to the nearest second.
pub(crate) fn seconds_of_excel_time(days: f64) -> i32 {
    (days.fract() * 86_400.0).round() as i32
}

/// Reads `YYYYMMDD` with or without a time after it, Excel's day count, or time since 1970 in any usual unit. From 1990
/// to 2199 their ranges do not meet.
pub(super) fn of_number(number: f64) -> Option<Moment> {
    let whole = number as i64;
    if (32_874..73_051).contains(&whole) {
        let day = Day::from_ymd(1899, 12, 30)?.plus(whole as i32);
        let at = day.at(TimeOfDay::hms(0, 0, 0)).plus_seconds(seconds_of_excel_time(number));
        return Some(if number.fract() == 0.0 { Moment::Day(day) } else { Moment::Instant(at) });
    }
    if number.fract() != 0.0 {
        return None;
    }
    match whole {
        19_900_101..22_000_101 => whole.to_string().parse().ok().map(Moment::Day),
        199_001_010_000..220_001_010_000 => compact_instant(whole * 100),
        19_900_101_000_000..22_000_101_000_000 => compact_instant(whole),
        19_900_101_000_000_000..22_000_101_000_000_000 => compact_instant(whole / 1000),
        _ => [whole.saturating_mul(1000), whole, whole / 1000, whole / 1_000_000]
            .into_iter()
            .find_map(|millis| Timestamp::checked(millis).ok().map(Moment::Instant)),
    }
}

/// Reads `YYYYMMDDhhmmss`.
fn compact_instant(number: i64) -> Option<Moment> {
    let day: Day = (number / 1_000_000).to_string().parse().ok()?;
    let [hour, minute, second] = [10_000, 100, 1].map(|place| (number / place % 100) as i32);
    (hour < 24 && minute < 60 && second < 60).then(|| Moment::Instant(day.at(TimeOfDay::hms(hour, minute, second))))
}
