//! Members whose bars end before a day.
//!
//! A data folder ends each series at its last trade. So a member with no row may be suspended, or its bar may not have
//! been written yet. Only the feed can tell which, and until it does the row counts as missing.

use qlive_contracts::{Day, Symbol};

use super::daily::{History, Row};

/// After so many trading days with no bar, an instrument has been delisted, or is suspended beyond doubt.
const LONGEST_ABSENCE: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MissingRow {
    pub symbol: Symbol,
    /// Whether it had a row on the day before, so that this one may still come.
    pub is_new: bool,
}

impl Row<'_> {
    /// The members that have no row on this day, in symbol order.
    pub fn missing_rows(self) -> Vec<MissingRow> {
        let history = self.history();
        let listed_on = self.day().min(history.membership_known_until().unwrap_or(Day::MAX));
        let missing = |(index, &symbol): (usize, &Symbol)| {
            let rows = &history.rows[index];
            if rows.is_empty() {
                return history.is_member(index, listed_on).then_some(MissingRow { symbol, is_new: false });
            }
            let days_absent = self.number().checked_sub(rows.end)? / history.rows_a_day() + 1;
            let is_member = history.is_member(index, listed_on) || history.span_ending_with_rows(index).is_some();
            (is_member && days_absent <= LONGEST_ABSENCE).then_some(MissingRow { symbol, is_new: days_absent == 1 })
        };
        self.symbols().iter().enumerate().filter_map(missing).collect()
    }
}

impl History {
    /// A list such as `all.txt` ends each span at the instrument's last bar, so the end of that span means nothing.
    pub(super) fn span_ending_with_rows(&self, index: usize) -> Option<usize> {
        let last_day = self.days[self.rows[index].clone().last()?];
        self.membership[index].iter().position(|&(_, last)| last == last_day)
    }
}
