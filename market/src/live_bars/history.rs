//! Continues a minute folder with the feed's bars, in that folder's conventions. Only the latest rows stay in memory.

use std::ops::Range;

use qlive_contracts::{BadInput, Bar, BarEnd, Day, Price, Symbol, bundle::Universe};

use super::day::FeedBars;
use crate::{
    conventions::{ChainedBar, LastTrade, can_build},
    history::{History, Row},
    provider::{MinuteFolder, Provider},
};

/// The folder is read this many values at a time, which is 256 MB.
const VALUES_AT_A_TIME: usize = 1 << 26;

#[derive(Debug)]
pub struct LiveHistory {
    window: History,
    rows_kept: usize,
    /// Each instrument's latest trade.
    last_trades: Vec<LastTrade>,
    /// The day whose factors `last_trades` has, for each instrument.
    factor_days: Vec<Day>,
    quiet: QuietBars,
    folder: MinuteFolder,
    daily: Provider,
    universe: Universe,
    references: Vec<Symbol>,
    /// What history knows of the day that is being added. See [`LiveHistory::open_day`].
    opening: Option<Opening>,
}

#[derive(Debug)]
struct Opening {
    day: Day,
    /// Each is NaN where history does not have it.
    factors: Vec<f32>,
    previous_closes: Vec<f64>,
}

/// How a folder writes a bar in which nothing traded.
#[derive(Debug, Clone, Copy)]
struct QuietBars {
    are_missing: bool,
    have_vwap: bool,
}

impl LiveHistory {
    /// Reads the folder's `rows` a stretch at a time, and shows `take_in` the last row of each stretch. From there at
    /// least `rows_kept` earlier rows can be reached, and every row since the previous stretch.
    pub fn read(
        (folder, daily): (MinuteFolder, &Provider),
        (universe, references): (&Universe, &[Symbol]),
        fields: &[&str],
        (rows, rows_kept): (Range<usize>, usize),
        mut take_in: impl FnMut(Row<'_>),
    ) -> Result<Self, BadInput> {
        folder.check_grid()?;
        if rows.is_empty() {
            return Err(BadInput::new(
                folder.root().display(),
                "it has no earlier bars for the features to start from",
            ));
        }
        let at_a_time = (VALUES_AT_A_TIME / (folder.count_instruments(universe)? * fields.len()).max(1)).max(1);
        let mut last_trades = Vec::new();
        let mut start = rows.start;
        let mut window = loop {
            let end = rows.end.min(start + at_a_time);
            let window =
                folder.load(universe, references, fields, start.saturating_sub(rows_kept).max(rows.start)..end)?;
            let last = window.row(end - 1);
            last_trades.resize(window.symbols.len(), LastTrade::UNKNOWN);
            for (index, known) in last_trades.iter_mut().enumerate() {
                *known = last.last_traded(index).map_or(*known, |row| LastTrade::of(row, index));
            }
            take_in(last);
            if end == rows.end {
                break window;
            }
            start = end;
        };
        if let Some(column) =
            window.columns.iter().find(|it| it.in_source && !can_build(&it.field, &window.conventions))
        {
            let cause =
                format!("the strategy reads ${}, which bars that are built from quotes do not have", column.field);
            return Err(BadInput::new(folder.root().display(), cause));
        }
        let quiet = QuietBars::of(&window);
        window.keep_latest(rows_kept + 1);
        Ok(Self {
            factor_days: vec![Day::MIN; last_trades.len()],
            window,
            rows_kept,
            last_trades,
            quiet,
            folder,
            daily: daily.clone(),
            universe: universe.clone(),
            references: references.to_vec(),
            opening: None,
        })
    }

    pub fn latest(&self) -> Row<'_> {
        self.window.row(self.window.days.len() - 1)
    }

    pub fn end(&self) -> BarEnd {
        self.latest().end()
    }

    /// Looks up what adjusts a day's prices, so that its first bar need not wait for the disk.
    ///
    /// A day's factor is known before its open, so the folder's counts if it has one. Otherwise an ex-date shows as a
    /// reference price below the previous close, and the daily bars know that close better than a vendor's last minute.
    pub fn open_day(&mut self, day: Day) -> Result<(), BadInput> {
        if self.opening.as_ref().is_some_and(|opening| opening.day == day) {
            return Ok(());
        }
        let symbols = &self.window.symbols;
        let mut factors = vec![f32::NAN; symbols.len()];
        let rows = self.folder.row_from(day)..self.folder.row_from(day.plus(1));
        if !rows.is_empty() {
            let of_day = self.folder.load(&self.universe, &self.references, &["factor"], rows.clone())?;
            for (index, factor) in factors.iter_mut().enumerate() {
                let mut known = rows.clone().map(|row| of_day.row(row).value("factor", index));
                *factor = known.find(|factor| factor.is_normal()).unwrap_or(f32::NAN);
            }
        }
        let mut previous_closes = vec![f64::NAN; symbols.len()];
        let previous_day = *self.window.days.iter().rfind(|&&earlier| earlier < day).unwrap_or(&Day::MIN);
        if let Ok(number) = self.daily.days().binary_search(&previous_day)
            && !self.daily.is_merged_from_minutes()
        {
            let known = Universe::Instruments(self.daily.known(symbols)?);
            let daily = self.daily.through(previous_day).load(&known, &["factor"], number)?;
            for (own, index) in (0..).zip(symbols).filter_map(|(own, &it)| Some((own, daily.index_of(it)?))) {
                previous_closes[own] =
                    daily.row(number).raw_price("close", index, Price(1)).map_or(f64::NAN, Price::as_f64);
            }
        }
        self.opening = Some(Opening { day, factors, previous_closes });
        Ok(())
    }

    /// Adds the bar after the latest. An instrument that the feed says nothing of gets no row, and so counts as missing.
    pub fn append(&mut self, feed: &FeedBars) -> Result<(), BadInput> {
        self.open_day(feed.end.day)?;
        if self.window.days.len() - self.window.first_row > 2 * self.rows_kept + 1 {
            self.window.keep_latest(self.rows_kept);
        }
        let number = self.window.push_row(feed.end);
        let width = self.window.symbols.len();
        let mut present: Vec<usize> = feed.suspended.iter().filter_map(|&it| self.window.index_of(it)).collect();
        let mut chained = Vec::with_capacity(feed.bars.len());
        for bar in &feed.bars {
            let Some(index) = self.window.index_of(bar.symbol) else { continue };
            let Some(factor) = self.factor(bar, index, feed.end.day) else { continue };
            present.push(index);
            if bar.volume.is_positive() || !self.quiet.are_missing {
                self.last_trades[index].adjusted_close = bar.close.as_f64() * factor;
                chained.push((index, ChainedBar::with_factor(*bar, factor)));
            }
        }
        let conventions = self.window.conventions;
        let first = (number - self.window.first_row) * width;
        // A field that the research data lacks must stay missing, or the model would see something new.
        for column in self.window.columns.iter_mut().filter(|column| column.in_source) {
            let stands_in = column.field == "vwap" && self.quiet.have_vwap;
            for (index, bar) in &chained {
                let field = if stands_in && !bar.bar.volume.is_positive() { "close" } else { &column.field };
                column.values[first + index] = bar.value(field, &conventions) as f32;
            }
        }
        self.window.extend_all_rows(&present, number);
        Ok(())
    }

    /// The factor is settled at an instrument's first bar of the day. `None` if there is none to continue.
    fn factor(&mut self, bar: &Bar, index: usize, day: Day) -> Option<f64> {
        let last = &mut self.last_trades[index];
        if self.factor_days[index] != day {
            let opening = self.opening.as_ref()?;
            if opening.previous_closes[index].is_normal() {
                last.adjusted_close = opening.previous_closes[index] * last.factor;
            }
            // A folder stores its factor in float32, and the bars of a day must not change when it gets that day.
            let continued = ChainedBar::new(*bar, *last).factor as f32;
            let known = opening.factors[index];
            last.factor = if known.is_normal() { known } else { continued }.into();
            self.factor_days[index] = day;
        }
        Some(last.factor).filter(|factor| factor.is_normal())
    }
}

impl QuietBars {
    /// Looks at the days on which an instrument traded.
    fn of(history: &History) -> Self {
        let has_vwap = history.columns.iter().any(|column| column.field == "vwap");
        let (mut missing, mut flat, mut with_vwap) = (0, 0, 0);
        let rows: Vec<Row<'_>> = (history.first_row..history.days.len()).map(|number| history.row(number)).collect();
        for day in rows.chunk_by(|one, next| one.day() == next.day()) {
            let mut gaps = vec![0; history.symbols.len()];
            for row in day {
                for (index, (close, &volume)) in row.values("close").iter().zip(row.values("volume")).enumerate() {
                    if close.is_nan() {
                        gaps[index] += 1;
                    } else if volume == 0.0 {
                        flat += 1;
                        with_vwap += usize::from(has_vwap && row.value("vwap", index).is_normal());
                    }
                }
            }
            missing += gaps.into_iter().filter(|&count| count < day.len()).sum::<usize>();
        }
        Self { are_missing: missing > flat, have_vwap: with_vwap * 2 > flat }
    }
}
