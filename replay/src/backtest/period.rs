//! Works out which days a backtest trades and scores.

use std::ops::RangeInclusive;

use qlive_contracts::{BadInput, Day, Stamp, TimeOfDay, bundle::Research};
use qlive_market::{MinuteFolder, Provider};
use qlive_strategies::{Strategy, targets::TargetRule};

use super::market::minute_folder;

/// The days that a replay trades, and those that it scores.
#[derive(Debug, Clone)]
pub struct Period {
    /// There is at least one day.
    pub days: Vec<Day>,
    pub first_signal_day: Day,
    pub last_signal_day: Day,
    /// The days that were asked for, if the data does not reach that far.
    pub cut_from: Option<(Day, Day)>,
}

/// The longest that the exchanges stay closed.
const LONGEST_HOLIDAY_DAYS: i32 = 11;

impl Period {
    /// By default this is the research run's period, scored only where the run predicted: its first day is idle unless
    /// it had predictions for the day before. Days asked for beyond it are scored too.
    pub fn new(
        research: &Research,
        provider: &Provider,
        start: Option<Day>,
        end: Option<Day>,
    ) -> Result<Self, BadInput> {
        let known = provider.days();
        let after_predictions = provider.day_after(research.last_signal_day);
        let research_end = research.end.or(after_predictions).unwrap_or(research.last_signal_day);
        let from = start.unwrap_or(research.start);
        let to = end.unwrap_or(if from > research_end { provider.last_day() } else { research_end });
        let mut days = provider.days_between(from, to)?.to_vec();
        let step = research.time_step();
        // Qlib leaves out a step that began before its backtest did.
        if start.is_none() && provider.row_from(from) > 0 {
            let begins_a_step = |&day: &Day| step.separates(known[provider.row_from(day) - 1], day);
            let Some(skipped) = days.iter().position(begins_a_step) else {
                return Err(BadInput::new("the period", format!("no {step} begins from {from} to {to}")));
            };
            days.drain(..skipped);
        }
        let first = days[0];
        let last = days[days.len() - 1];

        let first_traded = step.signal_days(known, first).first().copied().unwrap_or(known[0]);
        let first_signal_day = match start {
            None => research.first_signal_day,
            Some(_) if first < research.start => first.min(research.first_signal_day),
            Some(_) => first_traded.max(research.first_signal_day),
        };
        let last_signal_day = match end {
            _ if last > research_end => last,
            Some(_) => last.min(research.last_signal_day),
            None => research.last_signal_day,
        };
        let is_cut = from.plus(LONGEST_HOLIDAY_DAYS) < known[0] || to > provider.last_day();
        Ok(Self { days, first_signal_day, last_signal_day, cut_from: is_cut.then_some((from, to)) })
    }

    /// A strategy with no research run starts with its table's first date, or as soon as its features have their history.
    /// It ends with the data.
    pub fn of(
        strategy: &Strategy,
        provider: &Provider,
        start: Option<Day>,
        end: Option<Day>,
    ) -> Result<Self, BadInput> {
        let research = &strategy.manifest().research;
        let minutes = minute_folder(strategy, provider)?;
        let period = if research.has_run() {
            Self::new(research, provider, start, end)?
        } else {
            let covered = minutes.as_ref().map_or(Day::MIN..=Day::MAX, MinuteFolder::days);
            Self::of_own(strategy, provider, covered, (start, end))?
        };
        let Some(minutes) = minutes else { return Ok(period) };
        let (first, last) = (period.first_day(), period.last_day());
        let (from, to) = minutes.days().into_inner();
        if first < from || last > to {
            let cause = format!("its minute bars cover {from} to {to}, and not all of {first} to {last}");
            return Err(BadInput::new(minutes.root().display(), cause));
        }
        Ok(period)
    }

    /// `covered` has the days on which there are minute bars, if it needs any.
    fn of_own(
        strategy: &Strategy,
        provider: &Provider,
        covered: RangeInclusive<Day>,
        (start, end): (Option<Day>, Option<Day>),
    ) -> Result<Self, BadInput> {
        let known = provider.days();
        let first_covered = provider.row_from(*covered.start());
        let table = strategy.target_rule().and_then(TargetRule::table);
        let first_row = match table.and_then(|table| table.0.keys().next()) {
            Some(date) => provider.row_from(date.plus(1)),
            None => match strategy.manifest().research.bar_length() {
                Some(length) => first_covered + strategy.lookback_rows().div_ceil(length.bars_a_day()).max(1),
                None => first_covered.max(strategy.lookback_rows() + 1),
            },
        };
        let to = end.unwrap_or(provider.last_day().min(*covered.end()));
        let from = start.unwrap_or(known[first_row.min(known.len() - 1)].min(to));
        let days = provider.days_between(from, to)?.to_vec();
        let first_signal_day = known[provider.row_from(days[0]).saturating_sub(1)];
        let is_cut = from.plus(LONGEST_HOLIDAY_DAYS) < known[0] || to > provider.last_day();
        Ok(Self {
            first_signal_day,
            last_signal_day: days[days.len() - 1],
            days,
            cut_from: is_cut.then_some((from, to)),
        })
    }

    /// The bars that it trades. An intraday run may begin and end inside a day.
    pub(crate) fn traded(&self, research: &Research) -> RangeInclusive<Stamp> {
        let from = research.intraday.and_then(|run| run.trades_from).filter(|_| self.first_day() == research.start);
        let until =
            research.intraday.and_then(|run| run.trades_until).filter(|_| Some(self.last_day()) == research.end);
        stamps((self.first_day(), from), (self.last_day(), until))
    }

    /// The bars that it scores.
    pub(crate) fn scored(&self, research: &Research) -> RangeInclusive<Stamp> {
        let (first, last) = (self.first_signal_day, self.last_signal_day);
        let from = research.intraday.and_then(|run| run.signals_from).filter(|_| first == research.first_signal_day);
        let until = research.intraday.and_then(|run| run.signals_until).filter(|_| last == research.last_signal_day);
        stamps((first, from), (last, until))
    }

    pub fn first_day(&self) -> Day {
        self.days[0]
    }

    pub fn last_day(&self) -> Day {
        self.days[self.days.len() - 1]
    }
}

fn stamps((first, from): (Day, Option<TimeOfDay>), (last, until): (Day, Option<TimeOfDay>)) -> RangeInclusive<Stamp> {
    Stamp { day: first, time: from }..=until.map_or(Stamp::end_of(last), |time| Stamp::at(last, time))
}
