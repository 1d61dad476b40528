//! A data folder's bars of a few minutes each, for intraday strategies.

use std::{
    ops::{Range, RangeInclusive},
    path::{Path, PathBuf},
};

use qlive_contracts::{
    BadInput, BarEnd, BarLength, Day, Stamp, Symbol,
    bundle::{Research, Universe},
};

use super::{
    load::{Provider, empty_columns},
    membership::MembershipList,
    minute_files::{MinuteFiles, Stretch},
    qlib_folder::QlibFolder,
    series::Listed,
    source::Source,
};
use crate::history::{BarTimes, History};

/// The minute bars of one length. It holds their calendar, and reads bars only when they are loaded.
#[derive(Debug, Clone)]
pub struct MinuteFolder {
    root: PathBuf,
    files: MinuteFiles,
    /// The day of each row.
    days: Vec<Day>,
    times: BarTimes,
    /// The daily bars that its own add up to.
    daily: Provider,
    /// The folders whose membership lists count, the first that has a list being the one.
    lists: Vec<Provider>,
    /// Qlib takes a membership that ends on a bare date to end at that day's midnight, before its bars. A research run
    /// must be read in the same way.
    follows_qlib: bool,
}

impl Provider {
    /// Intraday strategies then read their bars from this folder, and not from the data folder itself.
    pub fn with_minute_folder(self, folder: &Path) -> Self {
        Self { minute_root: folder.to_owned(), ..self }
    }

    /// The lengths of the minute bars that it has, shortest first.
    pub fn bar_lengths(&self) -> Vec<BarLength> {
        MinuteFiles::lengths(&self.minute_root)
    }

    /// Bars of another length are merged from the longest that divide it.
    pub fn minute_folder(&self, length: BarLength) -> Result<MinuteFolder, BadInput> {
        let root = &self.minute_root;
        let Some(in_files) = self.bar_lengths().into_iter().rfind(|shorter| shorter.divides(length)) else {
            let cause = format!(
                "it has no calendars/{length}.txt, and the strategy reads {length} bars; \
                 `qlive data import --freq {length}` makes them"
            );
            return Err(BadInput::new(root.display(), cause));
        };
        let (mut files, stamps) = MinuteFiles::open(root, in_files)?;
        let is_merged_already = self.is_merged_from_minutes() && self.root == *root;
        let daily = if is_merged_already { self.clone() } else { Self::of_minute_files(root, files.clone(), &stamps) };
        let lists = if self.root == *root { vec![self.clone()] } else { vec![daily.clone(), self.clone()] };

        let mut days: Vec<Day> = stamps.iter().map(|stamp| stamp.day).collect();
        let mut times = BarTimes::of(in_files, &stamps);
        if in_files != length {
            times.check_grid(&days).map_err(|cause| BadInput::new(root.display(), cause))?;
            let key = |(row, &day): (usize, &Day)| (day, (times.minutes_by(row) - 1) / length.minutes());
            let merged = files.merge_by(&days.iter().enumerate().map(key).collect::<Vec<_>>());
            days = merged.iter().map(|&(day, _)| day).collect();
            times = BarTimes::on_grid(length, merged.iter().map(|&(_, number)| (number + 1) * length.minutes()));
        }
        days.truncate(days.partition_point(|&day| self.cut_after.is_none_or(|last| day <= last)).max(1));
        times.truncate(days.len());
        Ok(MinuteFolder { root: root.clone(), files, days, times, daily, lists, follows_qlib: false })
    }

    /// `None` for a strategy that reads daily bars.
    pub fn minute_folder_for(&self, research: &Research) -> Result<Option<MinuteFolder>, BadInput> {
        let open = |length| Ok(MinuteFolder { follows_qlib: research.has_run(), ..self.minute_folder(length)? });
        research.bar_length().map(open).transpose()
    }

    /// The stamp of each row of the bars that a strategy reads.
    pub fn stamps_for(&self, research: &Research) -> Result<Vec<Stamp>, BadInput> {
        Ok(match self.minute_folder_for(research)? {
            Some(folder) => (0..).zip(&folder.days).map(|(row, &day)| Stamp::at(day, folder.times.time(row))).collect(),
            None => self.days.iter().map(|&day| day.into()).collect(),
        })
    }

    /// Loads the bars that a strategy reads, from `lead` rows before `first`. Returns with the row of `first`.
    pub fn load_for(
        &self,
        research: &Research,
        (universe, references): (&Universe, &[Symbol]),
        fields: &[&str],
        (first, lead): (Stamp, usize),
    ) -> Result<(History, usize), BadInput> {
        let Some(folder) = self.minute_folder_for(research)? else {
            let row = self.row_from(first.day);
            return Ok((self.load_with(universe, references, fields, row.saturating_sub(lead))?, row));
        };
        let row = folder.row_from(first);
        Ok((folder.load(universe, references, fields, row.saturating_sub(lead)..folder.rows())?, row))
    }

    /// The daily bars that the minute bars add up to.
    pub(super) fn of_minute_files(root: &Path, mut files: MinuteFiles, stamps: &[Stamp]) -> Self {
        let days = files.merge_by(&stamps.iter().map(|stamp| stamp.day).collect::<Vec<_>>());
        Self::new(root, Source::Qlib(QlibFolder::merged_from(root, files, days.len())), days)
    }
}

impl MinuteFolder {
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn length(&self) -> BarLength {
        self.times.length
    }

    pub fn rows(&self) -> usize {
        self.days.len()
    }

    pub fn days(&self) -> RangeInclusive<Day> {
        self.days[0]..=self.days[self.rows() - 1]
    }

    /// The number of the first row at or after `stamp`.
    pub fn row_from(&self, stamp: impl Into<Stamp>) -> usize {
        self.times.row_from(&self.days, stamp.into())
    }

    /// The stamp of the bar that ends then.
    pub fn stamp_of(&self, bar: BarEnd) -> Stamp {
        Stamp::at(bar.day, self.times.time_of(bar.minutes))
    }

    pub fn has_bar(&self, bar: BarEnd) -> bool {
        let stamp = self.stamp_of(bar);
        let row = self.row_from(stamp);
        row < self.rows() && Stamp::at(self.days[row], self.times.time(row)) == stamp
    }

    pub(crate) fn daily(&self) -> &Provider {
        &self.daily
    }

    /// Live bars lie on the exchange's grid, so only a folder that has the same can be traded or continued.
    pub fn check_grid(&self) -> Result<(), BadInput> {
        self.times.check_grid(&self.days).map_err(|cause| BadInput::new(self.root.display(), cause))
    }

    pub fn has(&self, symbol: Symbol) -> bool {
        self.files.has_field(&symbol.to_string().to_lowercase(), "close")
    }

    /// Reads `fields` on `rows`, for the universe and for the `references` that expressions name.
    pub fn load(
        &self,
        universe: &Universe,
        references: &[Symbol],
        fields: &[&str],
        rows: Range<usize>,
    ) -> Result<History, BadInput> {
        let end = rows.end.min(self.rows());
        let first_row = rows.start.min(end);
        let listed = self.listed(universe, references)?;
        let width = listed.len();
        let mut columns = empty_columns(&self.root, fields, width, end - first_row)?;
        let mut spans = vec![0..0; width];
        for (index, (folder, _)) in listed.values().enumerate() {
            for column in &mut columns {
                let Some(Stretch { span, series: (start, values) }) =
                    self.files.stretch(folder, &column.field, first_row..end)?
                else {
                    continue;
                };
                column.in_source = true;
                if column.field == "close" {
                    spans[index] = span.start.min(end)..span.end.min(end);
                }
                for (row, value) in (start..).zip(values) {
                    column.values[(row - first_row) * width + index] = value;
                }
            }
        }
        if !columns[0].in_source {
            let cause = format!("has no {} bars for these instruments", self.length());
            return Err(BadInput::new(self.root.join("features").display(), cause));
        }
        let mut times = self.times.clone();
        times.truncate(end);
        let days = self.days[..end].to_vec();
        let history =
            History::new(&self.root, days, first_row, (listed, references), spans, columns, self.daily.conventions());
        Ok(History { times: Some(times), ..history })
    }

    pub(super) fn missing_field_warnings(&self, universe: &Universe, fields: &[&str]) -> Result<Vec<String>, BadInput> {
        let listed = self.listed(universe, &[])?;
        let is_missing = |field: &&&str| !listed.values().any(|(folder, _)| self.files.has_field(folder, field));
        let warning =
            |field| format!("{} has no ${field} in {} bars, so it reads as NaN", self.root.display(), self.length());
        Ok(fields.iter().filter(is_missing).map(warning).collect())
    }

    pub(crate) fn count_instruments(&self, universe: &Universe) -> Result<usize, BadInput> {
        Ok(self.listed(universe, &[])?.len())
    }

    fn listed(&self, universe: &Universe, references: &[Symbol]) -> Result<Listed, BadInput> {
        let has_list = |provider: &&Provider| provider.listed(universe).is_ok();
        let lists = self.lists.iter().find(has_list).unwrap_or(&self.lists[0]);
        let mut listed = lists.listed_with(universe, references)?;
        if let (true, Universe::Market(name), Some(folder)) = (self.follows_qlib, universe, lists.qlib_folder())
            && let MembershipList { has_times: false, .. } = folder.market(name)?
        {
            for (_, last) in listed.values_mut().flat_map(|(_, spans)| spans) {
                *last = last.plus(-1);
            }
        }
        Ok(listed)
    }
}
