//! Continues history with bars built from the feed, where its source has not been updated.

use qlive_contracts::{BadInput, Bar, BarEnd, DayBars};

use super::daily::{History, Row};
use crate::conventions::{ChainedBar, Conventions, LastTrade, can_build, checked_units};

impl History {
    /// Appends the trading day after the last. `factor` and `volume` must have been loaded.
    pub fn append(&mut self, feed: &DayBars) -> Result<(), BadInput> {
        self.append_day(feed, true)
    }

    pub(super) fn append_day(&mut self, feed: &DayBars, is_whole_day: bool) -> Result<(), BadInput> {
        let refuse = |cause: String| {
            if is_whole_day {
                BadInput::new(&self.origin, format!("lacks {}, and the feed's bars cannot stand in: {cause}", feed.day))
            } else {
                BadInput::new(format_args!("the bars of {} so far", feed.day), cause)
            }
        };
        if let Some(symbol) = feed.unfinished.iter().find(|&&symbol| self.index_of(symbol).is_some()) {
            return Err(refuse(format!("the quotes of {symbol} stopped before the close")));
        }
        let number = self.days.len();
        let joined = self.join(feed, number, is_whole_day).map_err(refuse)?;
        let previous = self.row(number - 1);
        let is_expected =
            |&index: &usize| !previous.value("close", index).is_nan() && !feed.suspended.contains(&self.symbols[index]);
        let expected = (0..self.symbols.len()).filter(is_expected).count();
        let covered = joined.bars.len();
        if covered == 0 || covered * 10 < expected * 9 {
            return Err(refuse(format!("they cover {covered} of {expected} instruments")));
        }
        let has_bar = |index: usize| joined.bars.iter().any(|&(own, _)| own == index);
        if let Some(&index) = self.references.iter().find(|&&index| !has_bar(index)) {
            return Err(refuse(format!("they have none for {}, which the features read", self.symbols[index])));
        }

        self.push_row(BarEnd::close_of(feed.day));
        self.mark_suspensions(feed);
        self.write_bars(number, &joined);
        Ok(())
    }

    /// Takes the feed's word on the instruments whose bars end before its day. One that was suspended gets an empty row,
    /// as it will have in the source once it trades again. One that traded loses the empty row that says otherwise.
    pub fn mark_suspensions(&mut self, feed: &DayBars) {
        let Some(number) = self.loaded_row_of(feed) else { return };
        let known = feed.suspended.iter().filter_map(|&symbol| self.index_of(symbol));
        let with_rows: Vec<usize> = known.filter(|&index| !self.rows[index].is_empty()).collect();
        self.extend_all_rows(&with_rows, number);
        for symbol in feed.bars.iter().map(|bar| bar.symbol).chain(feed.unfinished.iter().copied()) {
            if let Some(index) = self.index_of(symbol).filter(|&index| self.ends_before(index, number)) {
                self.rows[index].end = self.rows[index].end.min(number);
            }
        }
    }

    /// Gives the feed's bar to each instrument whose bars end before that day, if the feed has every field that is
    /// needed. Returns whether any was given one.
    pub fn fill_missing_bars(&mut self, feed: &DayBars) -> bool {
        let Some(number) = self.loaded_row_of(feed) else { return false };
        let Ok(mut joined) = self.join(feed, number, true) else { return false };
        // After a day that is still unknown, a lower reference price would pass for a dividend.
        joined.bars.retain(|&(index, _)| self.rows[index].end >= number && self.ends_before(index, number));
        self.write_bars(number, &joined);
        !joined.bars.is_empty()
    }

    fn loaded_row_of(&self, feed: &DayBars) -> Option<usize> {
        self.days.binary_search(&feed.day).ok().filter(|&number| number >= self.first_row)
    }

    /// Whether the instrument has no trade on row `number` or after it.
    fn ends_before(&self, index: usize, number: usize) -> bool {
        (number..self.days.len()).all(|later| self.row(later).value("close", index).is_nan())
    }

    /// The feed's bars, each joined to its instrument's last trade before row `number`.
    fn join(&self, feed: &DayBars, number: usize, is_whole_day: bool) -> Result<JoinedDay, String> {
        if let Some(column) = self.columns.iter().find(|c| c.in_source && !can_build(&c.field, &self.conventions)) {
            return Err(format!("they have no ${}", column.field));
        }
        if number <= self.first_row {
            return Err("there is no earlier bar to continue from".to_owned());
        }
        let previous = self.row(number - 1);
        let chain = |bar: &Bar| {
            let index = self.index_of(bar.symbol)?;
            Some((index, ChainedBar::new(*bar, LastTrade::of(previous.last_traded(index)?, index))))
        };
        let bars: Vec<(usize, ChainedBar)> = feed.bars.iter().filter_map(chain).collect();
        if let Some((_, chained)) = bars.iter().find(|(_, chained)| !chained.factor.is_normal()) {
            return Err(format!("{} has no adjustment factor to continue", chained.bar.symbol));
        }
        // Part of a day has less volume than the day before, in any unit.
        let compared = bars.iter().map(|(_, chained)| chained).filter(|_| is_whole_day);
        let conventions = checked_units(compared, self.conventions)?;
        Ok(JoinedDay { bars, conventions })
    }

    fn write_bars(&mut self, number: usize, joined: &JoinedDay) {
        let first = (number - self.first_row) * self.symbols.len();
        // A field that the research data lacks must stay missing, or the model would see something new.
        for column in self.columns.iter_mut().filter(|column| column.in_source) {
            for (index, chained) in &joined.bars {
                column.values[first + index] = chained.value(&column.field, &joined.conventions) as f32;
            }
        }
        self.extend_all_rows(&joined.bars.iter().map(|&(index, _)| index).collect::<Vec<_>>(), number);
    }
}

struct JoinedDay {
    /// Each bar is beside its instrument's index.
    bars: Vec<(usize, ChainedBar)>,
    /// The source's, with the unit of volume that the feed bears out.
    conventions: Conventions,
}

impl LastTrade {
    pub(crate) fn of(row: Row<'_>, index: usize) -> Self {
        let [adjusted_close, factor, volume] = Self::FIELDS.map(|field| row.value(field, index).into());
        Self { adjusted_close, factor, volume }
    }
}
