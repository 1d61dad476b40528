//! A history's latest rows alone, for bars that are added during the day.

use qlive_contracts::{BadInput, BarEnd, Day, DayBars};

use super::daily::{Column, History, Row};

/// The latest days of a history, of which the last has only traded so far.
#[derive(Debug)]
pub struct DaySoFar(History);

impl DaySoFar {
    pub fn row(&self) -> Row<'_> {
        self.0.row(self.0.days.len() - 1)
    }
}

impl Row<'_> {
    /// Copies this day and `earlier_rows` before it, and adds the feed's bars of the next day as far as they go.
    pub fn with_day_so_far(self, earlier_rows: usize, feed: &DayBars) -> Result<DaySoFar, BadInput> {
        let whole = self.history();
        let first_row = self.number().saturating_sub(earlier_rows).max(whole.first_row);
        let end = self.number() + 1;
        let width = whole.symbols.len();
        let copy = |column: &Column| Column {
            field: column.field.clone(),
            in_source: column.in_source,
            values: column.values[(first_row - whole.first_row) * width..(end - whole.first_row) * width].to_vec(),
        };
        let mut window = History {
            origin: whole.origin.clone(),
            days: whole.days[..end].to_vec(),
            times: None,
            first_row,
            symbols: whole.symbols.clone(),
            rows: whole.rows.iter().map(|rows| rows.start.min(end)..rows.end.min(end)).collect(),
            membership: whole.membership.clone(),
            references: whole.references.clone(),
            columns: whole.columns.iter().map(copy).collect(),
            snapshot: None,
            conventions: whole.conventions,
            ex_dates: Vec::new(),
        };
        window.append_day(feed, false)?;
        Ok(DaySoFar(window))
    }
}

impl History {
    pub(crate) fn keep_latest(&mut self, rows: usize) {
        let first_row = self.days.len().saturating_sub(rows).max(self.first_row);
        for column in &mut self.columns {
            column.values = column.values[(first_row - self.first_row) * self.symbols.len()..].to_vec();
        }
        self.first_row = first_row;
    }

    /// Adds a row with no values, and returns its number.
    pub(crate) fn push_row(&mut self, end: BarEnd) -> usize {
        self.days.push(end.day);
        if let Some(times) = &mut self.times {
            times.push(end.minutes);
        }
        for column in &mut self.columns {
            column.values.resize(column.values.len() + self.symbols.len(), f32::NAN);
        }
        self.days.len() - 1
    }

    /// Gives the instruments rows up to `number`, and keeps each a member if only its lack of rows had ended that.
    pub(crate) fn extend_all_rows(&mut self, indices: &[usize], number: usize) {
        let member_until = self.days[number].min(self.membership_known_until().unwrap_or(Day::MAX));
        for &index in indices {
            if self.rows[index].end > number {
                continue;
            }
            if let Some(span) = self.span_ending_with_rows(index) {
                self.membership[index][span].1 = member_until;
            }
            self.rows[index].end = number + 1;
        }
    }
}
