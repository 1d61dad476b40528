//! The loaded bars, and the views through which they are read.

use std::{collections::BTreeMap, ops::Range, path::Path, sync::Arc};

use qlive_contracts::{BarEnd, Day, Hash, Price, Shares, Stamp, Symbol, Timestamp};
use qlive_policies::AsOfPolicy;

use super::{
    bar_times::BarTimes,
    exact_bar::{ExactBar, TimedBars},
};
use crate::conventions::{Conventions, ExDates};

/// Rows are numbered as the source's calendar is, and those from `first_row` on are held.
#[derive(Debug, Clone)]
pub struct History {
    pub(crate) origin: String,
    /// The day of each row.
    pub(crate) days: Vec<Day>,
    /// `None` for daily bars.
    pub(crate) times: Option<BarTimes>,
    pub(crate) first_row: usize,
    /// The instruments are sorted, and an instrument's position here is its index everywhere else.
    pub(crate) symbols: Vec<Symbol>,
    /// Each instrument's rows run from its first bar to its last. Suspended days inside are rows of NaN.
    pub(crate) rows: Vec<Range<usize>>,
    pub(crate) membership: Vec<Vec<(Day, Day)>>,
    /// Instruments that expressions read by name, such as an index. They need not be members.
    pub(crate) references: Vec<usize>,
    pub(crate) columns: Vec<Column>,
    /// A source that has more digits than the columns, and times of arrival.
    pub(crate) snapshot: Option<Arc<TimedBars>>,
    pub(crate) conventions: Conventions,
    /// For each instrument, if they were loaded as bars and the folder's `change` does not give them.
    pub(crate) ex_dates: Vec<ExDates>,
}

/// An instrument's folder name, as the source spells it, and its membership spans.
pub(crate) type Listed = BTreeMap<Symbol, (String, Vec<(Day, Day)>)>;

#[derive(Debug, Clone)]
pub(crate) struct Column {
    pub(crate) field: String,
    /// Whether any instrument has a file for the field.
    pub(crate) in_source: bool,
    /// A day's values for all instruments lie together, as the expression engine reads them.
    pub(crate) values: Vec<f32>,
}

/// Why a day's data, or its scores, cannot be had.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NotAvailable {
    #[error("the bars of {0} were not final yet")]
    NotYet(Day),
    #[error("the history source has no bars for {0}")]
    NoSuchDay(Day),
    #[error("{0} is before the day on which the bundle's features start")]
    BeforeStream(Day),
    #[error("index membership ends on {known_until}, more than {carry_days} trading days before {day}")]
    Membership { day: Day, known_until: Day, carry_days: u32 },
    #[error("{0}")]
    Table(String),
    #[error("{0}")]
    Model(String),
}

impl History {
    pub(crate) fn new(
        origin: &Path,
        days: Vec<Day>,
        first_row: usize,
        (listed, references): (Listed, &[Symbol]),
        rows: Vec<Range<usize>>,
        columns: Vec<Column>,
        conventions: Conventions,
    ) -> Self {
        let symbols: Vec<Symbol> = listed.keys().copied().collect();
        Self {
            origin: origin.display().to_string(),
            days,
            times: None,
            first_row,
            references: (0..symbols.len()).filter(|&index| references.contains(&symbols[index])).collect(),
            symbols,
            rows,
            membership: listed.into_values().map(|(_, spans)| spans).collect(),
            columns,
            snapshot: None,
            conventions,
            ex_dates: Vec::new(),
        }
    }

    /// The as-of guard: a view that holds only what was available at `at`. A minute bar is available from its end.
    pub fn as_of(&self, at: Timestamp, policy: &AsOfPolicy) -> Visible<'_> {
        let end = match &self.times {
            Some(times) => times.rows_ended(&self.days, at),
            None => self.days.partition_point(|&day| policy.bar_available_at(day) <= at),
        };
        Visible { history: self, end }
    }

    /// A row as it was seen when its day's bars became final.
    pub fn at_close(&self, stamp: impl Into<Stamp>, policy: &AsOfPolicy) -> Result<Row<'_>, NotAvailable> {
        let stamp = stamp.into();
        self.as_of(policy.bar_available_at(stamp.day), policy).row(stamp)
    }

    /// The number of the first row at or after `stamp`.
    fn row_from(&self, stamp: Stamp) -> usize {
        match &self.times {
            Some(times) => times.row_from(&self.days, stamp),
            None => self.days.partition_point(|&day| Stamp::from(day) < stamp),
        }
    }

    fn stamp(&self, number: usize) -> Stamp {
        Stamp { day: self.days[number], time: self.times.as_ref().map(|times| times.time(number)) }
    }

    /// The stamp of the row that ends then. For daily bars that is the day.
    pub fn stamp_of(&self, bar: BarEnd) -> Stamp {
        Stamp { day: bar.day, time: self.times.as_ref().map(|times| times.time_of(bar.minutes)) }
    }

    pub(crate) fn rows_a_day(&self) -> usize {
        self.times.as_ref().map_or(1, |times| times.length.bars_a_day())
    }

    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    pub(crate) fn index_of(&self, symbol: Symbol) -> Option<usize> {
        self.symbols.binary_search(&symbol).ok()
    }

    pub fn days(&self) -> &[Day] {
        &self.days
    }

    /// The last day that the membership list covers.
    pub(crate) fn membership_known_until(&self) -> Option<Day> {
        self.membership.iter().flatten().map(|&(_, last)| last).max()
    }

    pub(crate) fn is_member(&self, index: usize, on: Day) -> bool {
        self.membership[index].iter().any(|&(first, last)| first <= on && on <= last)
    }

    pub(crate) fn row(&self, number: usize) -> Row<'_> {
        assert!((self.first_row..self.days.len()).contains(&number), "row {number} was not loaded");
        Row { history: self, number }
    }

    /// Drops a last day that an update of the source has not finished writing: one on which over a tenth of
    /// the instruments that traded the day before have no row.
    pub fn drop_unfinished_day(&mut self) {
        let Some(last) = self.days.len().checked_sub(1).filter(|&last| last > self.first_row) else { return };
        let before = self.row(last - 1);
        let after = self.row(last);
        let active: Vec<usize> = (0..self.symbols.len()).filter(|&i| !before.value("close", i).is_nan()).collect();
        if active.iter().filter(|&&i| !after.has_row(i)).count() * 10 > active.len() {
            self.days.pop();
            for rows in &mut self.rows {
                rows.end = rows.end.min(last);
            }
            let kept = (last - self.first_row) * self.symbols.len();
            for column in &mut self.columns {
                column.values.truncate(kept);
            }
        }
    }
}

/// The days of a history that were final at some time.
#[derive(Debug, Clone, Copy)]
pub struct Visible<'a> {
    history: &'a History,
    end: usize,
}

impl<'a> Visible<'a> {
    pub fn has(self, symbol: Symbol) -> bool {
        self.history.index_of(symbol).is_some()
    }

    /// Names the loaded bars and their members, day by day, so that data added later does not change it.
    pub fn content_hash(self) -> Hash {
        let day = |row: Row<'_>| {
            let members = row.members(u32::MAX).map(|members| members.indices).unwrap_or_default();
            let columns: Vec<&[f32]> = self.history.columns.iter().map(|column| row.values(&column.field)).collect();
            let mut members = members.into_iter().peekable();
            let mut bytes = row.stamp().to_string().into_bytes();
            for (index, symbol) in row.symbols().iter().enumerate().filter(|&(index, _)| row.has_row(index)) {
                while members.next_if(|&member| member < index).is_some() {}
                bytes.extend([symbol.exchange() as u8, (members.peek() == Some(&index)).into()]);
                bytes.extend(symbol.code().to_le_bytes());
                for values in &columns {
                    bytes.extend(values[index].to_le_bytes());
                }
            }
            bytes
        };
        Hash::of_parts((self.history.first_row..self.end).map(|number| day(self.history.row(number))))
    }

    /// The row that is `count` after the one with `stamp`, if it is visible.
    pub fn rows_after(self, stamp: impl Into<Stamp>, count: usize) -> Option<Row<'a>> {
        let number = self.row(stamp).ok()?.number + count;
        (number < self.end).then(|| self.history.row(number))
    }

    pub fn row(self, stamp: impl Into<Stamp>) -> Result<Row<'a>, NotAvailable> {
        let (history, stamp) = (self.history, stamp.into());
        let number = history.row_from(stamp);
        if !(history.first_row..history.days.len()).contains(&number) || history.stamp(number) != stamp {
            return Err(NotAvailable::NoSuchDay(stamp.day));
        }
        if number < self.end { Ok(history.row(number)) } else { Err(NotAvailable::NotYet(stamp.day)) }
    }

    pub fn day(self, day: Day) -> Result<Row<'a>, NotAvailable> {
        self.row(day)
    }
}

/// One visible day, or one bar of a day. It leads to earlier rows, never to later ones.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    history: &'a History,
    number: usize,
}

/// The instruments that are in the universe on one day.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Members {
    /// Indices into [`History::symbols`].
    pub indices: Vec<usize>,
    /// The last day that the source lists, when membership was carried past it.
    pub carried_from: Option<Day>,
}

impl<'a> Row<'a> {
    pub fn number(self) -> usize {
        self.number
    }

    pub fn day(self) -> Day {
        self.history.days[self.number]
    }

    pub fn stamp(self) -> Stamp {
        self.history.stamp(self.number)
    }

    /// When its bar ends.
    pub fn end(self) -> BarEnd {
        match &self.history.times {
            Some(times) => BarEnd { day: self.day(), minutes: times.minutes_by(self.number) },
            None => BarEnd::close_of(self.day()),
        }
    }

    pub fn symbols(self) -> &'a [Symbol] {
        &self.history.symbols
    }

    /// The row with that number, if it is loaded and no later than this one.
    pub fn back_to(self, number: usize) -> Option<Self> {
        (self.history.first_row..=self.number).contains(&number).then_some(Self { number, ..self })
    }

    /// One value for each instrument. The field must be one that was loaded.
    #[inline]
    pub fn values(self, field: &str) -> &'a [f32] {
        let column = self.history.columns.iter().find(|column| column.field == field);
        let width = self.history.symbols.len();
        &column.expect("the field was loaded").values[(self.number - self.history.first_row) * width..][..width]
    }

    #[inline]
    pub fn value(self, field: &str, index: usize) -> f32 {
        self.values(field)[index]
    }

    fn in_snapshot(self, index: usize) -> Option<&'a (ExactBar, Option<Timestamp>)> {
        let bars = self.history.snapshot.as_ref()?.get(&self.symbols()[index])?;
        bars.get(bars.binary_search_by_key(&self.day(), |(bar, _)| bar.day).ok()?)
    }

    /// A field's value with all the digits that the source has.
    pub(crate) fn exact(self, field: &str, index: usize) -> f64 {
        let exact = self.in_snapshot(index).and_then(|(bar, _)| bar.field(field));
        exact.unwrap_or_else(|| self.value(field, index).into())
    }

    /// False only if the source says that the instrument's bar came later.
    #[inline]
    pub fn had_arrived(self, index: usize, at: Timestamp) -> bool {
        self.in_snapshot(index).is_none_or(|&(_, arrived)| arrived <= Some(at))
    }

    /// `None` if the instrument did not trade. All five fields must have been loaded.
    pub fn bar(self, index: usize) -> Option<ExactBar> {
        self.in_snapshot(index).map(|&(bar, _)| bar).or_else(|| {
            let [open, high, low, close, volume] = ExactBar::FIELDS.map(|field| f64::from(self.value(field, index)));
            (!close.is_nan()).then_some(ExactBar { day: self.day(), open, high, low, close, volume })
        })
    }

    /// The instrument's loaded bars up to this day, as far as they had arrived `at`.
    pub fn bars_so_far(self, index: usize, at: Timestamp) -> Vec<ExactBar> {
        let rows = (self.history.first_row..=self.number).map(|number| Self { number, ..self });
        rows.filter(|row| row.had_arrived(index, at)).filter_map(|row| row.bar(index)).collect()
    }

    #[inline]
    pub(crate) fn has_row(self, index: usize) -> bool {
        self.history.rows[index].contains(&self.number)
    }

    /// How many rows the instrument has had, this one included; 0 if it has none today.
    #[inline]
    pub fn age(self, index: usize) -> usize {
        if self.has_row(index) { self.number - self.history.rows[index].start + 1 } else { 0 }
    }

    /// The members that have a row today, suspended ones included. As in Qlib, a reference's row counts too.
    pub fn members(self, carry_days: u32) -> Result<Members, NotAvailable> {
        let has_reference = self.history.references.iter().any(|&index| self.has_row(index));
        let with_rows = (0..self.history.symbols.len()).filter(|&index| has_reference || self.has_row(index));
        let day = self.day();
        let known_until = self.history.membership_known_until().unwrap_or(day);
        let rows_past = (self.number + 1).saturating_sub(self.history.days.partition_point(|&d| d <= known_until));
        if rows_past.div_ceil(self.history.rows_a_day()) > carry_days as usize {
            return Err(NotAvailable::Membership { day, known_until, carry_days });
        }
        let on = day.min(known_until);
        let is_member = |&index: &usize| self.history.is_member(index, on);
        Ok(Members { indices: with_rows.filter(is_member).collect(), carried_from: (on < day).then_some(on) })
    }

    /// The latest row up to this one on which the instrument traded.
    #[inline]
    pub fn last_traded(self, index: usize) -> Option<Self> {
        let first = self.history.rows[index].start.max(self.history.first_row);
        (first..=self.number)
            .rev()
            .map(|number| Self { number, ..self })
            .find(|row| !row.value("close", index).is_nan())
    }

    /// An adjusted price field as the exchange quoted it, to the nearest `tick`.
    #[inline]
    pub fn raw_price(self, field: &str, index: usize, tick: Price) -> Option<Price> {
        nearest_tick(f64::from(self.value(field, index)) / f64::from(self.value("factor", index)), tick)
    }

    /// The day's volume as the exchange counted it.
    pub fn shares_traded(self, index: usize) -> Shares {
        let per_unit = self.conventions().shares_per_volume(self.value("factor", index).into());
        Shares((f64::from(self.value("volume", index)) * per_unit).round() as i64).min(Shares::MAX)
    }

    pub(crate) fn history(self) -> &'a History {
        self.history
    }

    pub(crate) fn conventions(self) -> &'a Conventions {
        &self.history.conventions
    }

    /// The reference price over the previous close, as the factor shows it. It is 1 except on an ex-date.
    pub(crate) fn ex_date_ratio(self, index: usize) -> f64 {
        self.history.ex_dates[index].get(&self.number).copied().unwrap_or(1.0)
    }
}

pub(crate) fn nearest_tick(yuan: f64, tick: Price) -> Option<Price> {
    Price::from_yuan((yuan / tick.as_f64()).round() * tick.as_f64()).filter(|price| price.is_positive())
}
