//! Dates and times, all in China Standard Time, which has no daylight saving.

use std::{fmt, str::FromStr};

use chrono::{Datelike, Months, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};

use crate::text_type::serde_as_text;

const DAY_MS: i64 = 86_400_000;
const CHINA_OFFSET_MS: i64 = 8 * 3_600_000;

/// A calendar date, counted from 1970-01-01.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(i32);

impl Day {
    /// `MIN` is before every real date, and `MAX` is after every one.
    pub const MIN: Self = Self(-1_000_000);
    pub const MAX: Self = Self(3_000_000);

    pub fn from_ymd(year: i32, month: u32, day: u32) -> Option<Self> {
        NaiveDate::from_ymd_opt(year, month, day).map(|date| Self(date.to_epoch_days()))
    }

    pub fn days_since_1970(self) -> i32 {
        self.0
    }

    pub fn plus(self, days: i32) -> Self {
        Self(self.0 + days)
    }

    /// A day past the month's end becomes its last.
    pub fn plus_months(self, months: u32) -> Self {
        self.date().checked_add_months(Months::new(months)).map_or(Self::MAX, |date| Self(date.to_epoch_days()))
    }

    pub fn month_and_day(self) -> (u32, u32) {
        (self.date().month(), self.date().day())
    }

    pub fn is_weekend(self) -> bool {
        self.date().weekday().number_from_monday() > 5
    }

    #[inline]
    pub fn at(self, time: TimeOfDay) -> Timestamp {
        Timestamp(i64::from(self.0) * DAY_MS + i64::from(time.0) - CHINA_OFFSET_MS)
    }

    /// The date as `YYYYMMDD`, for identifiers.
    pub fn compact(self) -> String {
        let date = self.date();
        (date.year() * 10_000 + date.month() as i32 * 100 + date.day() as i32).to_string()
    }

    fn date(self) -> NaiveDate {
        NaiveDate::from_epoch_days(self.0).unwrap_or(NaiveDate::MAX)
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.date().fmt(f)
    }
}

impl FromStr for Day {
    type Err = String;

    /// Year first only, since 01/02/2024 has two readings. pandas' trailing midnight is allowed.
    fn from_str(text: &str) -> Result<Self, String> {
        let trimmed = text.trim();
        let date = [" 00:00:00", "T00:00:00", " 0:00"]
            .iter()
            .find_map(|midnight| trimmed.strip_suffix(midnight))
            .unwrap_or(trimmed);
        let parts = if date.len() == 8 && date.bytes().all(|b| b.is_ascii_digit()) {
            [Some(&date[..4]), Some(&date[4..6]), Some(&date[6..]), None]
        } else {
            let mut parts = date.split(['-', '/', '.']);
            std::array::from_fn(|_| parts.next())
        };
        let day = || match parts {
            [Some(year), Some(month), Some(day), None] if year.len() == 4 => {
                Self::from_ymd(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?)
            }
            _ => None,
        };
        day().ok_or_else(|| format!("{text:?} is not a date; write it as YYYY-MM-DD"))
    }
}

serde_as_text!(Day);

/// Milliseconds since midnight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeOfDay(i32);

impl TimeOfDay {
    pub const fn hms(hour: i32, minute: i32, second: i32) -> Self {
        Self(((hour * 60 + minute) * 60 + second) * 1000)
    }

    pub fn millis(self) -> i64 {
        i64::from(self.0)
    }

    /// The result must be of the same day.
    pub fn plus_seconds(self, seconds: i32) -> Self {
        Self(self.0 + seconds * 1000)
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0 / 1000;
        write!(f, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }
}

impl FromStr for TimeOfDay {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time: NaiveTime =
            text.trim().parse().map_err(|_| format!("{text:?} is not a time; write it as HH:MM:SS"))?;
        let millis = (time.nanosecond() / 1_000_000).min(999);
        Ok(Self((time.num_seconds_from_midnight() * 1000 + millis) as i32))
    }
}

serde_as_text!(TimeOfDay);

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Checks a time from outside. The range (1990 to 2199) catches seconds or microseconds sent by mistake.
    #[inline]
    pub fn checked(millis: i64) -> Result<Self, String> {
        if (631_152_000_000..7_258_118_400_000).contains(&millis) {
            Ok(Self(millis))
        } else {
            Err(format!("{millis} is not a time in milliseconds since 1970"))
        }
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    #[inline]
    pub fn day(self) -> Day {
        Day((self.0 + CHINA_OFFSET_MS).div_euclid(DAY_MS) as i32)
    }

    #[inline]
    pub fn time(self) -> TimeOfDay {
        TimeOfDay((self.0 + CHINA_OFFSET_MS).rem_euclid(DAY_MS) as i32)
    }

    #[inline]
    pub fn plus_millis(self, millis: i64) -> Self {
        Self(self.0 + millis)
    }

    pub fn plus_seconds(self, seconds: impl Into<i64>) -> Self {
        self.plus_millis(seconds.into() * 1000)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.day(), self.time())
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}.{:03}", self.0.rem_euclid(1000))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_year_first() {
        let day = Day::from_ymd(2025, 1, 2).unwrap();
        for text in ["2025-01-02", "2025/1/2", "20250102", "2025.01.02", " 2025-01-02 00:00:00"] {
            assert_eq!(text.parse(), Ok(day), "{text}");
        }
        for text in ["01/02/2025", "2025-02-30", "", "25-1-2", "2025-01-02 09:30:00", "二〇二五"] {
            assert!(text.parse::<Day>().is_err(), "{text}");
        }
    }

    #[test]
    fn timestamps_are_shown_in_china_time() {
        assert_eq!(Timestamp::from_millis(1_781_573_100_005).to_string(), "2026-06-16 09:25:00");
        let day = Day::from_ymd(2026, 6, 16).unwrap();
        let midnight = day.at(TimeOfDay::hms(0, 0, 0));
        assert_eq!((midnight.day(), midnight.plus_millis(-1).day()), (day, day.plus(-1)));
        assert!(Timestamp::checked(1_781_573_100).is_err());
    }
}
