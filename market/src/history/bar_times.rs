//! The times of a history's rows, where those are shorter than a day.

use qlive_contracts::{BarLength, Day, Stamp, TimeOfDay, Timestamp, minute_end, minute_of, minute_start};

#[derive(Debug, Clone)]
pub(crate) struct BarTimes {
    pub(crate) length: BarLength,
    /// Qlib expects a bar to be stamped with its start, but it takes whatever a folder has.
    stamps_ends: bool,
    times: Vec<TimeOfDay>,
}

impl BarTimes {
    /// Only a calendar of starts has 13:00.
    pub(crate) fn of(length: BarLength, stamps: &[Stamp]) -> Self {
        let times: Vec<TimeOfDay> = stamps.iter().filter_map(|stamp| stamp.time).collect();
        let has = |hour: i32, minute: i32| times.contains(&TimeOfDay::hms(hour, minute, 0));
        Self { length, stamps_ends: !has(13, 0) && (has(11, 30) || has(15, 0)), times }
    }

    /// Each bar is given by the minutes that have been traded at its end.
    pub(crate) fn on_grid(length: BarLength, ends: impl Iterator<Item = u32>) -> Self {
        let mut times = Self { length, stamps_ends: false, times: Vec::new() };
        ends.for_each(|minutes| times.push(minutes));
        times
    }

    /// The time in the stamp of the bar that ends after so many minutes.
    pub(crate) fn time_of(&self, minutes: u32) -> TimeOfDay {
        if self.stamps_ends { minute_end(minutes) } else { minute_start(minutes - self.length.minutes()) }
    }

    pub(crate) fn push(&mut self, minutes: u32) {
        self.times.push(self.time_of(minutes));
    }

    pub(crate) fn truncate(&mut self, rows: usize) {
        self.times.truncate(rows);
    }

    pub(crate) fn time(&self, row: usize) -> TimeOfDay {
        self.times[row]
    }

    fn end(&self, row: usize) -> TimeOfDay {
        self.times[row].plus_seconds(if self.stamps_ends { 0 } else { 60 * self.length.minutes() as i32 })
    }

    /// The minutes that have been traded at the row's end.
    pub(crate) fn minutes_by(&self, row: usize) -> u32 {
        minute_of(self.end(row)) + 1
    }

    /// The number of the first row at or after `stamp`. `days` has each row's day.
    pub(crate) fn row_from(&self, days: &[Day], stamp: Stamp) -> usize {
        let first = days.partition_point(|&day| day < stamp.day);
        let of_day = &self.times[first..days.partition_point(|&day| day <= stamp.day)];
        first + of_day.partition_point(|&time| Some(time) < stamp.time)
    }

    /// How many rows have ended by then.
    pub(crate) fn rows_ended(&self, days: &[Day], at: Timestamp) -> usize {
        let mut row = days.partition_point(|&day| day < at.day());
        while days.get(row) == Some(&at.day()) && self.end(row) <= at.time() {
            row += 1;
        }
        row
    }

    /// Every day must have each of the exchange's bars, and no other. The first and the last day may be cut short.
    pub(crate) fn check_grid(&self, days: &[Day]) -> Result<(), String> {
        let grid: Vec<TimeOfDay> = self.length.bars().map(|minutes| self.time_of(minutes.end)).collect();
        let mut row = 0;
        for of_day in days.chunk_by(|one, next| one == next) {
            let times = &self.times[row..row + of_day.len()];
            let is_first = row == 0;
            row += of_day.len();
            if times != grid && !(is_first && grid.ends_with(times)) && !(row == days.len() && grid.starts_with(times))
            {
                let (day, length) = (of_day[0], self.length);
                return Err(format!(
                    "the {} bars of {day} are not the exchange's {} of {length}, so live bars could not continue them; \
                     `qlive data import --freq {length}` writes a folder that has those",
                    times.len(),
                    grid.len()
                ));
            }
        }
        Ok(())
    }
}
