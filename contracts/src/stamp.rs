//! The label that Qlib gives a row of bars.

use std::{fmt, str::FromStr};

use crate::{Day, TimeOfDay, text_type::serde_as_text};

/// A day, with a time if its bars are shorter than that. A day alone sorts before all of its bars.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub day: Day,
    pub time: Option<TimeOfDay>,
}

impl Stamp {
    pub fn at(day: Day, time: TimeOfDay) -> Self {
        Self { day, time: Some(time) }
    }

    /// It sorts after the day and all of its bars.
    pub fn end_of(day: Day) -> Self {
        Self::at(day, TimeOfDay::hms(23, 59, 59))
    }
}

impl From<Day> for Stamp {
    fn from(day: Day) -> Self {
        Self { day, time: None }
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time {
            Some(time) => write!(f, "{} {time}", self.day),
            None => self.day.fmt(f),
        }
    }
}

impl FromStr for Stamp {
    type Err = String;

    /// Midnight stands for the day, as pandas writes it.
    fn from_str(text: &str) -> Result<Self, String> {
        let Some((day, time)) = text.trim().split_once([' ', 'T']) else { return text.parse::<Day>().map(Self::from) };
        let time: TimeOfDay = time.parse()?;
        Ok(Self { day: day.parse()?, time: (time.millis() > 0).then_some(time) })
    }
}

serde_as_text!(Stamp);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_comes_before_its_bars_and_midnight_is_the_day() {
        let stamps = ["2025-10-09 00:00:00", "2025-10-09T09:30:00", "2025-10-09 09:45", "2025/10/10"];
        let stamps = stamps.map(|text| text.parse::<Stamp>().unwrap());
        assert!(stamps.is_sorted());
        assert_eq!(
            stamps.map(|stamp| stamp.to_string()),
            ["2025-10-09", "2025-10-09 09:30:00", "2025-10-09 09:45:00", "2025-10-10"]
        );
    }
}
