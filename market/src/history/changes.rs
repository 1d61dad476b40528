//! What has changed between two readings of a history, so that only that is computed again.

use qlive_contracts::Day;

use super::daily::{Column, History};

/// How a history differs from an earlier one, on the days that the earlier one had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Changes {
    /// For each instrument whose rows are as they were, its index in the earlier history.
    pub unchanged: Vec<Option<usize>>,
    /// The first day on which a value or a membership differs.
    pub first_revised: Option<Day>,
    /// Whether days have been added, and nothing else has changed.
    pub only_adds_days: bool,
}

impl History {
    /// Returns `None` if this history does not go on from the calendar and the fields of `earlier`.
    pub fn changes_since(&self, earlier: &Self) -> Option<Changes> {
        let has_same_fields = self.columns.iter().map(|c| &c.field).eq(earlier.columns.iter().map(|c| &c.field));
        let has_every_instrument = earlier.symbols.iter().all(|&symbol| self.index_of(symbol).is_some());
        if !self.days.starts_with(&earlier.days) || self.first_row != earlier.first_row {
            return None;
        }
        if !has_same_fields || !has_every_instrument {
            return None;
        }
        let end = earlier.days.len();
        let before: Vec<Option<usize>> = self.symbols.iter().map(|&symbol| earlier.index_of(symbol)).collect();
        let rows_of = |history: &Self, index: usize| history.rows[index].start..history.rows[index].end.min(end);
        let mut unchanged = before.clone();
        for (index, old) in unchanged.iter_mut().enumerate() {
            *old = old.filter(|&old| rows_of(earlier, old) == rows_of(self, index));
        }
        let known_until = [self, earlier].map(|history| history.membership_known_until().unwrap_or(Day::MAX));
        let mut first_revised = None;
        for number in self.first_row..end {
            let day = self.days[number];
            let mut is_revised = false;
            for Column { field, .. } in &self.columns {
                let old_values = earlier.row(number).values(field);
                for (index, value) in self.row(number).values(field).iter().enumerate() {
                    let old = before[index].map_or(f32::NAN, |old| old_values[old]);
                    if value.to_bits() != old.to_bits() && !(value.is_nan() && old.is_nan()) {
                        unchanged[index] = None;
                        is_revised = true;
                    }
                }
            }
            for (index, old) in before.iter().enumerate() {
                let was_member = old.is_some_and(|old| earlier.is_member(old, day.min(known_until[1])));
                is_revised |= was_member != self.is_member(index, day.min(known_until[0]));
            }
            first_revised = first_revised.or(is_revised.then_some(day));
        }
        let only_adds_days = first_revised.is_none() && unchanged.iter().all(Option::is_some);
        Some(Changes { unchanged, first_revised, only_adds_days })
    }

    /// The history of these instruments alone. Their indices must ascend.
    pub fn subset(&self, indices: &[usize]) -> Self {
        let narrowed = |column: &Column| {
            let rows = column.values.chunks_exact(self.symbols.len());
            let values = rows.flat_map(|row| indices.iter().map(|&index| row[index])).collect();
            Column { field: column.field.clone(), in_source: column.in_source, values }
        };
        Self {
            origin: self.origin.clone(),
            days: self.days.clone(),
            times: self.times.clone(),
            first_row: self.first_row,
            symbols: indices.iter().map(|&index| self.symbols[index]).collect(),
            rows: indices.iter().map(|&index| self.rows[index].clone()).collect(),
            membership: indices.iter().map(|&index| self.membership[index].clone()).collect(),
            references: self.references.iter().filter_map(|index| indices.binary_search(index).ok()).collect(),
            columns: self.columns.iter().map(narrowed).collect(),
            snapshot: self.snapshot.clone(),
            conventions: self.conventions,
            ex_dates: indices.iter().filter_map(|&index| self.ex_dates.get(index).cloned()).collect(),
        }
    }
}
