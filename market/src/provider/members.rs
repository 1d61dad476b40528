//! Who is in a universe now, and how long that is known for.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{BadInput, Day, Symbol, bundle::Universe};

use super::{continued::latest_members, load::Provider};

/// A list such as `all.txt` ends a span at the last bar, so a stock that left it this lately may only be suspended.
const DAYS_SUSPENDED: i32 = 90;

impl Provider {
    /// The last day that the universe's list covers. It is `Day::MAX` for a list of instruments.
    pub fn members_known_until(&self, universe: &Universe) -> Result<Day, BadInput> {
        Ok(latest_members(&self.listed(universe)?).1)
    }

    /// The last day on which each instrument is in the universe. In `all`, that is the day of its last bar.
    pub fn last_days(&self, universe: &Universe) -> Result<BTreeMap<Symbol, Day>, BadInput> {
        let last_day = |spans: &[(Day, Day)]| spans.iter().map(|&(_, last)| last).max();
        Ok(self
            .listed(universe)?
            .into_iter()
            .filter_map(|(symbol, (_, spans))| Some((symbol, last_day(&spans)?)))
            .collect())
    }

    /// Those of the instruments that it has bars of.
    pub fn known(&self, symbols: &[Symbol]) -> Result<Vec<Symbol>, BadInput> {
        let mut all: BTreeSet<Symbol> = self.source.instruments().map(|(symbol, _)| symbol).collect();
        if let Some(continued) = self.continuation() {
            all.extend(continued.new_listings()?);
        }
        Ok(symbols.iter().copied().filter(|symbol| all.contains(symbol)).collect())
    }

    /// The instruments whose next bars the universe may need.
    pub fn recent_members(&self, universe: &Universe) -> Result<BTreeSet<Symbol>, BadInput> {
        let last_days = self.last_days(universe)?;
        let since = last_days.values().max().map_or(Day::MIN, |&last| last.min(self.last_day()).plus(-DAYS_SUSPENDED));
        Ok(last_days.into_iter().filter(|&(_, last)| last >= since).map(|(symbol, _)| symbol).collect())
    }

    /// A member that the history source has not been asked about yet, though the data goes on past the folder's end.
    pub fn unfetched_member(&self, universe: &Universe) -> Result<Option<Symbol>, BadInput> {
        let Some(continued) = self.continuation() else { return Ok(None) };
        Ok(self.recent_members(universe)?.into_iter().find(|&symbol| !continued.continuation.covers(symbol)))
    }
}
