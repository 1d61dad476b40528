//! Adds one instrument's new days to its stored ones, once its daily bars bear them out.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, BarLength, Day, Symbol};

use super::{daily::DailyFacts, spill::Piece};
use crate::{
    provider::Provider,
    user_files::{
        minutes::{PlacedBar, PlacedDays, disagree, join_day, join_finer, push_bar},
        warnings::Warnings,
    },
};

/// Minute bars seldom add up to the daily volume, but a whole day's do not miss it by more than this share.
const VOLUME_TOLERANCE: f64 = 0.25;

/// How the new days have stood up to their daily bars.
#[derive(Default)]
pub(super) struct Checked {
    kept: usize,
    contradicted: usize,
    first_contradicted: Option<String>,
}

impl Checked {
    /// Refuses the sources if too little is left of them.
    pub(super) fn conclude(self, daily: Option<&Provider>) -> Result<(), BadInput> {
        if let Some(place) = self.first_contradicted.filter(|_| self.contradicted > self.kept) {
            let cause = "like most days, it has prices outside its daily bar's range; give unadjusted minute bars, and \
                         daily data with factors";
            return Err(BadInput::new(place, cause));
        }
        match daily {
            Some(daily) if self.kept == 0 => {
                Err(BadInput::new(daily.root().display(), "it has no bar with a factor for any day of the minute bars"))
            }
            _ => Ok(()),
        }
    }
}

struct NewDay {
    place: String,
    revises: bool,
    bars: Vec<PlacedBar>,
}

pub(super) fn add_pieces(
    days: &mut PlacedDays,
    (symbol, pieces): (Symbol, Vec<Piece>),
    frequency: BarLength,
    daily: Option<&DailyFacts>,
    checked: &mut Checked,
    warnings: &mut Warnings,
) -> Result<(), BadInput> {
    let known_until = days.keys().next_back().copied();
    let mut first_new = Day::MAX;
    for (day, NewDay { place, revises, bars }) in join_pieces(symbol, pieces)? {
        let place = format!("{place}, {symbol} on {day}");
        let facts = daily.map(|daily| daily.get(&day));
        match facts {
            Some(None) => {
                warnings.add(place, "the day was left out, since the daily data has no bar and no factor for it");
                continue;
            }
            Some(Some(facts)) if facts.contradicts(&bars) => {
                warnings.add(&place, "the day was left out, since it has prices outside its daily bar's range");
                checked.contradicted += 1;
                checked.first_contradicted.get_or_insert(place);
                continue;
            }
            _ => checked.kept += 1,
        }
        let is_odd = |bar: &PlacedBar| bar.prices.iter().any(|&price| price > bar.prices[1] || price < bar.prices[2]);
        if bars.iter().any(is_odd) {
            warnings.add(&place, "a bar's open or close lies outside its high and low");
        }
        let new = coarsen(&bars, frequency);
        let stored = days.entry(day).or_default();
        // Part of a day never replaces more of it.
        let replaces =
            if revises { seconds_of(&new) >= seconds_of(stored) } else { seconds_of(&new) > seconds_of(stored) };
        if revises && disagree(&new, stored) {
            let outcome = if replaces { "replace them" } else { "cover less of the day, so the old ones stay" };
            warnings.add(&place, format_args!("the new bars differ from the folder's, and {outcome}"));
        }
        *stored = if replaces { join_day(&new, stored) } else { join_day(stored, &new) };
        let volume: f64 = stored.iter().map(|bar| bar.volume).sum();
        if facts.flatten().is_some_and(|facts| (volume / facts.shares - 1.0).abs() > VOLUME_TOLERANCE) {
            warnings
                .add(&place, "the bars' volume is far from the daily bar's, so some are missing, or a unit is wrong");
        }
        first_new = first_new.min(day);
    }
    let since = known_until.map_or(first_new, |known| known.min(first_new));
    if let Some((daily, &last)) = daily.zip(days.keys().next_back()).filter(|_| first_new != Day::MAX) {
        for (day, _) in daily.range(since..last).filter(|(day, _)| !days.contains_key(day)) {
            warnings.add(format_args!("{symbol} on {day}"), "it traded, but has no minute bars, so it looks suspended");
        }
    }
    Ok(())
}

/// Where sources overlap, the finer bars count. Two that have as many bars must agree.
fn join_pieces(symbol: Symbol, pieces: Vec<Piece>) -> Result<BTreeMap<Day, NewDay>, BadInput> {
    let mut joined: BTreeMap<Day, NewDay> = BTreeMap::new();
    for Piece { place, revises, days } in pieces {
        for (day, bars) in days {
            let known = joined.entry(day).or_insert_with(|| NewDay { place: place.clone(), revises, bars: Vec::new() });
            if known.bars.len() == bars.len() && disagree(&known.bars, &bars) {
                let cause =
                    format!("its bars of {symbol} on {day} differ from those in {}; remove one of them", known.place);
                return Err(BadInput::new(place, cause));
            }
            known.bars = join_finer(&known.bars, &bars);
        }
    }
    Ok(joined)
}

fn coarsen(bars: &[PlacedBar], frequency: BarLength) -> Vec<PlacedBar> {
    let mut coarse = Vec::new();
    for bar in bars {
        let from_second = bar.from_second - bar.from_second % frequency.seconds();
        push_bar(&mut coarse, PlacedBar { from_second, to_second: from_second + frequency.seconds(), ..*bar });
    }
    coarse
}

/// The trading time from the first bar's start to the last one's end.
fn seconds_of(bars: &[PlacedBar]) -> i32 {
    bars.first().zip(bars.last()).map_or(0, |(first, last)| last.to_second - first.from_second)
}
