//! What a history source has been asked for, and how much of it has come.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{Day, Symbol};

use crate::{source_bars::complete_days, user_files::warnings::Warnings};

#[derive(Default)]
pub(super) struct Request {
    pub(super) source: String,
    /// Each instrument's first and last day. The daily data has a bar on the last.
    pub(super) wanted: BTreeMap<Symbol, (Day, Day)>,
    /// Each instrument's last day with bars, in the folder or from the source.
    pub(super) reached: BTreeMap<Symbol, Day>,
}

impl Request {
    /// Those of the new `days` that the source has finished. On any other, many instruments would look suspended.
    pub(super) fn complete_days(
        &self,
        days: &BTreeSet<Day>,
        known_until: Option<Day>,
        warnings: &mut Warnings,
    ) -> BTreeSet<Day> {
        let mut last_days = Vec::new();
        for (symbol, &(_, last)) in &self.wanted {
            let reached = self.reached.get(symbol).copied();
            if reached < Some(last) {
                let warning = format!("{} has no minute bars of its latest day; the next run asks again", self.source);
                warnings.add(symbol, warning);
            }
            // An instrument whose daily bars have stopped too is not late.
            last_days.extend(reached.map(|reached| if reached < last { reached } else { Day::MAX }));
        }
        let complete = complete_days(days, last_days, known_until.unwrap_or(Day::MIN));
        if let Some(day) = days.difference(&complete).next() {
            warnings.add(day, "it is not complete yet, since many instruments have no bars, so it was left out");
        }
        complete
    }
}
