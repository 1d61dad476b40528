//! Gathers sources of minute bars for one folder and one frequency.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, BarLength, Day, Locate, Symbol, files};
use qlive_policies::{Library, Sessions, ids};

use super::{
    daily,
    manifest::{Factors, MinuteManifest},
    request::Request,
    spill::{Piece, Spill},
    units,
    writer::Writer,
};
use crate::{
    provider::Provider,
    user_files::{
        bar_table::with_date_order_hint,
        folder::Replacement,
        minutes::{QlibMinutes, Source, StampedAt, StampedBar, Stamps, calendar_name},
        options::{Options, Prices},
        warnings::Warnings,
    },
};

/// A folder with so many instruments is meant to be the whole market, and gets new listings too.
pub const WHOLE_MARKET: usize = 3000;
/// A history source is first asked for this many days, unless a start is given.
const DEFAULT_DAYS: i32 = 90;

/// An import of minute bars in progress. Sources are added one by one, and nothing is written until it is finished.
pub struct MinuteImport {
    out: PathBuf,
    frequency: BarLength,
    options: Options,
    sessions: Sessions,
    replacement: Replacement,
    daily: Option<Provider>,
    /// The folder's bars of this frequency, in an update.
    stored: Option<MinuteManifest>,
    asked_from: BTreeMap<String, Day>,
    request: Request,
    spill: Spill,
    conventions: BTreeSet<Stamps>,
    warnings: Warnings,
}

/// What an import has done.
#[derive(Debug)]
pub struct MinuteReport {
    /// What the stamps of the imported files were taken to mean.
    pub conventions: BTreeSet<Stamps>,
    /// The name of the membership list that has the instruments with minute bars.
    pub market: &'static str,
    pub warnings: Vec<String>,
}

impl MinuteImport {
    /// Checks `out` before any source is read. The factors and the calendar come from `daily`, or else from the daily
    /// files in `out`.
    pub fn new(out: &Path, frequency: BarLength, daily: Option<&Path>, options: Options) -> Result<Self, BadInput> {
        let replacement = Replacement::begin(out)?;
        let refuse = |cause: String| Err(BadInput::new(out.display(), cause));
        if !out.join("calendars").is_dir() {
            files::require_new_folder(out)?;
        }
        let has_bars = out.join(calendar_name(frequency)).exists();
        let stored = MinuteManifest::read(out, frequency)?;
        match &stored {
            None if has_bars => {
                return refuse(format!(
                    "no import wrote its {frequency} bars; import it, with the new files, into a new folder"
                ));
            }
            Some(_) if !options.update => {
                return refuse(format!(
                    "already has {frequency} bars; pass --update to add to them, or choose a new folder"
                ));
            }
            _ => {}
        }
        let own_daily = out.join("calendars/day.txt").is_file().then_some(out);
        let daily = daily.or(own_daily).map(Provider::open).transpose()?;
        if daily.is_none() && stored.as_ref().is_some_and(|stored| stored.factors != Factors::AllOne) {
            return refuse("its prices are adjusted, so new days need their factors too; pass --daily".to_owned());
        }
        Ok(Self {
            out: out.to_owned(),
            frequency,
            options,
            sessions: Library::built_in().market(ids::MARKET).at(ids::MARKET)?.sessions,
            daily,
            asked_from: stored.as_ref().map(|stored| stored.asked_from.clone()).unwrap_or_default(),
            stored,
            request: Request::default(),
            spill: Spill::in_folder(replacement.parent()).at(out.display())?,
            replacement,
            conventions: BTreeSet::new(),
            warnings: Warnings::default(),
        })
    }

    /// Adds files, folders of files, and Qlib folders. Their days replace those that the folder has.
    pub fn add_paths(&mut self, paths: &[PathBuf], stamped_at: Option<StampedAt>) -> Result<(), BadInput> {
        self.check_adjustment()?;
        let mut sources = Vec::new();
        for path in paths {
            let mut found = Source::under(path)?;
            // A Qlib folder's other frequencies are passed over, unless it has none that fits.
            let fits = |source: &Source| !matches!(source, Source::Qlib(_, own) if !own.divides(self.frequency));
            if found.iter().any(fits) {
                found.retain(fits);
            }
            sources.extend(found);
        }
        for source in &sources {
            let place = source.to_string();
            let naming = (&self.options, sources.len() == 1);
            let read = source.read(Day::MIN..=Day::MAX, naming, &self.sessions, &mut self.warnings);
            let Some((mut stamps, mut rows)) = read.map_err(with_date_order_hint)? else {
                self.warnings.add(place, "has no bar with trading");
                continue;
            };
            stamps.stamped_at = stamped_at.unwrap_or(stamps.stamped_at);
            self.conventions.insert(stamps);
            units::convert(&mut rows, &place, self.options, self.daily.as_ref(), &mut self.warnings)?;
            for (symbol, bars) in rows.bars {
                self.add(symbol, (stamps, bars), &place, true)?;
            }
        }
        if let Some(symbol) =
            self.options.instrument.filter(|&symbol| !self.spill.symbols().any(|known| known == symbol))
        {
            return Err(BadInput::new("--instrument", format!("no source has bars of {symbol}, so leave it out")));
        }
        Ok(())
    }

    /// Bars with no factors show each dividend as a loss, so a person must ask for them.
    fn check_adjustment(&self) -> Result<(), BadInput> {
        match self.options.prices {
            Some(Prices::Forward | Prices::Backward) => {
                Err(BadInput::new("--prices", "minute bars must be unadjusted, and get their factors from --daily"))
            }
            None if self.daily.is_none() && self.stored.is_none() => {
                let cause = "has no daily bars to take the factors from, so each dividend would look like a loss; pass \
                             --daily, or --prices unadjusted to do without factors";
                Err(BadInput::new(self.out.display(), cause))
            }
            _ => Ok(()),
        }
    }

    /// Adds what a history source or a gateway has sent, in CNY and shares. It only fills in what the folder lacks,
    /// since another source may have given better bars before. Errors call it `place`.
    pub fn add_bars(
        &mut self,
        symbol: Symbol,
        stamps: Stamps,
        bars: Vec<StampedBar>,
        place: &str,
    ) -> Result<(), BadInput> {
        if let Some(last) = bars.iter().map(|bar| bar.stamp.day()).max() {
            let reached = self.request.reached.entry(symbol).or_insert(last);
            *reached = last.max(*reached);
        }
        self.add(symbol, (stamps, bars), place, false)
    }

    fn add(
        &mut self,
        symbol: Symbol,
        (stamps, bars): (Stamps, Vec<StampedBar>),
        place: &str,
        revises: bool,
    ) -> Result<(), BadInput> {
        if !stamps.frequency.divides(self.frequency) {
            let (own, wanted) = (stamps.frequency, self.frequency);
            let cause =
                format!("its {own} bars do not add up to {wanted} bars; give --freq {own}, or a multiple of it");
            return Err(BadInput::new(place, cause));
        }
        let days = stamps.place(bars, &self.sessions).at(format_args!("{place}, {symbol}"))?;
        self.spill.add(symbol, &Piece { place: place.to_owned(), revises, days }).at(self.out.display())
    }

    /// The last day of the folder's bars, if it has any of this frequency.
    pub fn last_day(&self) -> Option<Day> {
        Some(self.stored.as_ref()?.period()?.1)
    }

    /// The first day of the bars that have been added.
    pub fn first_new_day(&self) -> Option<Day> {
        self.spill.days.first().copied()
    }

    /// Returns the first and the last day to ask `source` for, for each instrument whose daily bars go further than its
    /// minute bars. The instruments are the folder's and the `chosen`, or else all that have daily bars.
    pub fn days_to_fetch(
        &mut self,
        source: &str,
        chosen: &[Symbol],
        start: Option<Day>,
        end: Day,
    ) -> Result<BTreeMap<Symbol, (Day, Day)>, BadInput> {
        let daily = self.daily.as_ref().ok_or("has no daily bars, which the factors need").at(self.out.display())?;
        let no_spans = BTreeMap::new();
        let spans = self.stored.as_ref().map_or(&no_spans, |stored| &stored.spans);
        let period = self.stored.as_ref().and_then(MinuteManifest::period);
        let takes_all = chosen.is_empty() && !(1..WHOLE_MARKET).contains(&spans.len());
        let reaching_back = start.filter(|start| self.asked_from.get(source).is_none_or(|asked| start < asked));
        let first_of_new = start.or(period.map(|(first, _)| first)).unwrap_or(end.plus(-DEFAULT_DAYS));

        let mut wanted = BTreeMap::new();
        for (symbol, last) in daily::last_days(daily, end)? {
            let first = match (spans.get(&symbol), reaching_back) {
                (Some(&(_, known)), Some(start)) => start.min(known),
                // The last known day is asked for again, which completes it and shows that the source answers.
                (Some(&(_, known)), None) if known < last => known,
                (None, _) if takes_all || chosen.contains(&symbol) => first_of_new,
                _ => continue,
            };
            let first = first.max(daily.days()[0]);
            if first <= last {
                wanted.insert(symbol, (first, last));
            }
        }
        if let Some(start) = reaching_back.filter(|_| period.is_none_or(|(_, last)| last <= end)) {
            self.asked_from.insert(source.to_owned(), start);
        }
        let reached = spans.iter().map(|(&symbol, &(_, last))| (symbol, last)).collect();
        self.request = Request { source: source.to_owned(), wanted: wanted.clone(), reached };
        Ok(wanted)
    }

    /// Writes the folder whole, or changes nothing.
    pub fn finish(mut self) -> Result<MinuteReport, BadInput> {
        if !self.request.wanted.is_empty() {
            self.spill.days = self.request.complete_days(&self.spill.days, self.last_day(), &mut self.warnings);
        }
        if self.spill.days.is_empty() {
            return Err(BadInput::new(
                self.out.display(),
                "nothing was written, since no source has a day with trading",
            ));
        }
        let stored = self.stored.as_ref().map(|_| QlibMinutes::open(&self.out, self.frequency)).transpose()?;
        let writer = Writer {
            out: &self.out,
            frequency: self.frequency,
            sessions: &self.sessions,
            daily: self.daily.as_ref(),
            stored: stored.as_ref(),
            spill: &self.spill,
        };
        let factors = match &self.daily {
            None => Factors::AllOne,
            Some(daily) if daily.root().canonicalize().ok() == self.out.canonicalize().ok() => Factors::OwnDaily,
            Some(_) => Factors::OtherDaily,
        };
        let manifest = MinuteManifest::new(factors, self.asked_from);
        let mut market = "";
        let fill = |staged: &Path| writer.write(staged, manifest, &mut self.warnings).map(|name| market = name);
        if self.out.exists() {
            self.replacement.replace(|path| !writer.writes(path), fill)?;
        } else {
            files::create_folder(&self.out, fill)?;
        }
        Ok(MinuteReport { conventions: self.conventions, market, warnings: self.warnings.lines() })
    }
}
