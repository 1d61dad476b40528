//! Writes all of a folder's files of one frequency, from the new bars and those that it held before.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use qlive_contracts::{BadInput, BarLength, Day, Locate, Symbol, files};
use qlive_policies::Sessions;

use super::{
    daily::{self, DailyFacts, INSTRUMENTS_AT_ONCE},
    fields::{self, FIELDS},
    manifest::{MinuteManifest, widest},
    merge::{self, Checked},
    spill::Spill,
};
use crate::{
    provider::{Provider, field_file},
    user_files::{
        minutes::{PlacedBar, PlacedDays, QlibMinutes, QlibRow, calendar_name, minute_frequencies},
        warnings::Warnings,
    },
};

/// Where `all` belongs to the daily files, or to somebody else, the minute bars' list has this name.
const MINUTE_MARKET: &str = "all_minutes";

pub(super) struct Writer<'a> {
    pub(super) out: &'a Path,
    pub(super) frequency: BarLength,
    pub(super) sessions: &'a Sessions,
    pub(super) daily: Option<&'a Provider>,
    pub(super) stored: Option<&'a QlibMinutes>,
    pub(super) spill: &'a Spill,
}

impl Writer<'_> {
    /// Whether this is a file of values that the writer makes anew.
    pub(super) fn writes(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let field = name.strip_suffix(&format!(".{}.bin", self.frequency));
        path.starts_with("features") && field.is_some_and(|field| FIELDS.contains(&field))
    }

    /// Fills `staged`, which will be renamed to `out`. Returns the name of the membership list.
    pub(super) fn write(
        &self,
        staged: &Path,
        mut manifest: MinuteManifest,
        warnings: &mut Warnings,
    ) -> Result<&'static str, BadInput> {
        let calendar = self.calendar()?;
        let stored_symbols = self.stored.iter().flat_map(|stored| stored.instruments.keys().copied());
        let symbols = Vec::from_iter(self.spill.symbols().chain(stored_symbols).collect::<BTreeSet<Symbol>>());
        let mut checked = Checked::default();
        for batch in symbols.chunks(INSTRUMENTS_AT_ONCE) {
            let mut all_facts = self.daily.map(|daily| daily::load(daily, batch, calendar[0])).transpose()?;
            for &symbol in batch {
                let facts = all_facts.as_mut().map(|all| all.remove(&symbol).unwrap_or_default());
                let mut days = self.stored_days(symbol, facts.as_ref(), &calendar)?;
                let pieces = self.spill.read(symbol).at(self.out.display())?;
                merge::add_pieces(&mut days, (symbol, pieces), self.frequency, facts.as_ref(), &mut checked, warnings)?;
                let Some((&first, &last)) = days.keys().next().zip(days.keys().next_back()) else { continue };
                let own_days =
                    calendar.partition_point(|&day| day < first)..calendar.partition_point(|&day| day <= last);
                let first_row = own_days.start * self.frequency.bars_a_day();
                let values = fields::derive(symbol, &days, facts.as_ref(), &calendar[own_days], self.frequency);
                for (field, values) in FIELDS.into_iter().zip(values) {
                    if field == "change" || values.iter().any(|value| !value.is_nan()) {
                        // These are synced, since a source may no longer have the older days.
                        let (daily_name, bytes) = field_file(symbol, field, first_row, &values);
                        let path = staged.join(daily_name).with_file_name(format!("{field}.{}.bin", self.frequency));
                        files::write_whole(&path, bytes)?;
                    }
                }
                manifest.spans.insert(symbol, (first, last));
            }
        }
        if !self.spill.days.is_empty() {
            checked.conclude(self.daily)?;
        }

        let last_day = manifest.period().map_or(Day::MIN, |(_, last)| last);
        let days = calendar.iter().take_while(|&&day| day <= last_day);
        let stamps = days.flat_map(|&day| self.frequency.starts(day));
        let text: String = stamps.map(|stamp| format!("{stamp}\n")).collect();
        files::write_whole(&staged.join(calendar_name(self.frequency)), text)?;
        manifest.write(staged, self.frequency)?;
        self.write_market(staged)
    }

    /// The daily data's days from the first bar on, or else the days that have bars.
    fn calendar(&self) -> Result<Vec<Day>, BadInput> {
        let mut days: BTreeSet<Day> =
            self.stored.iter().flat_map(|stored| &stored.stamps).map(|stamp| stamp.day()).collect();
        let Some(daily) = self.daily else {
            days.extend(&self.spill.days);
            return Ok(days.into_iter().collect());
        };
        let first_new = self.spill.days.iter().find(|day| daily.days().binary_search(day).is_ok());
        if first_new.is_none() && !self.spill.days.is_empty() {
            let (first, last) = (daily.days()[0], daily.last_day());
            let cause =
                format!("it runs from {first} to {last}, and has none of the minute bars' days; update it first");
            return Err(BadInput::new(daily.root().display(), cause));
        }
        let first = days.first().into_iter().chain(first_new).min().copied().unwrap_or(Day::MAX);
        days.extend(&daily.days()[daily.row_from(first)..]);
        Ok(days.into_iter().collect())
    }

    /// The unadjusted bars that the folder has. They take their factors anew, in case the daily data has been revised.
    fn stored_days(
        &self,
        symbol: Symbol,
        facts: Option<&DailyFacts>,
        calendar: &[Day],
    ) -> Result<PlacedDays, BadInput> {
        let mut days = PlacedDays::new();
        let Some(stored) = self.stored.filter(|stored| stored.instruments.contains_key(&symbol)) else {
            return Ok(days);
        };
        let per_day = self.frequency.bars_a_day();
        let stored_calendar: Vec<Day> = stored.stamps.iter().step_by(per_day).map(|stamp| stamp.day()).collect();
        if let Some(field) = stored.fields(symbol).into_iter().find(|field| !FIELDS.contains(&field.as_str()))
            && !calendar.starts_with(&stored_calendar)
        {
            let cause =
                format!("no import wrote its ${field}, which earlier days would shift; remove those files first");
            return Err(BadInput::new(self.out.display(), cause));
        }
        let seconds = self.frequency.seconds();
        for QlibRow { row, bar, vwap } in stored.rows(symbol)? {
            let day = bar.stamp.day();
            if day != stored_calendar[row / per_day] || stored.stamps.len() % per_day != 0 {
                let path = self.out.join(calendar_name(self.frequency));
                return Err(BadInput::new(path.display(), format!("damaged: not every day has {per_day} lines")));
            }
            if let Some(daily) = self.daily.filter(|_| facts.is_some_and(|facts| !facts.contains_key(&day))) {
                let out = self.out.display();
                let cause =
                    format!("it has no factor of {symbol} on {day}, which {out} has bars of; give daily data that has");
                return Err(BadInput::new(daily.root().display(), cause));
            }
            let from_second = (row % per_day) as i32 * seconds;
            let (prices, volume, amount) = (bar.prices, bar.volume, bar.amount);
            let placed = PlacedBar { from_second, to_second: from_second + seconds, prices, volume, amount, vwap };
            days.entry(day).or_default().push(placed);
        }
        Ok(days)
    }

    /// One list serves all of the folder's frequencies, so each span is as long as any of theirs.
    fn write_market(&self, staged: &Path) -> Result<&'static str, BadInput> {
        let mut owns_all = !staged.join("calendars/day.txt").exists();
        let mut spans: BTreeMap<Symbol, (Day, Day)> = BTreeMap::new();
        let mut finest = self.frequency;
        for frequency in minute_frequencies(staged) {
            let Some(manifest) = MinuteManifest::read(staged, frequency)? else {
                owns_all = false;
                continue;
            };
            finest = finest.min(frequency);
            for (symbol, span) in manifest.spans {
                spans.entry(symbol).and_modify(|known| *known = widest(*known, span)).or_insert(span);
            }
        }
        let line = |(symbol, (first, last)): (Symbol, (Day, Day))| {
            let last_start = finest.starts(last)[finest.bars_a_day() - 1];
            format!("{symbol}\t{}\t{last_start}\n", first.at(self.sessions.morning))
        };
        let name = if owns_all { "all" } else { MINUTE_MARKET };
        files::write_whole(
            &staged.join(format!("instruments/{name}.txt")),
            spans.into_iter().map(line).collect::<String>(),
        )?;
        Ok(name)
    }
}
