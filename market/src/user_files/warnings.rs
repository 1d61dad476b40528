//! Warnings, said once however many files or instruments they concern.

use std::{collections::BTreeMap, fmt::Display};

/// For each warning, its first place and how many more there are.
#[derive(Default)]
pub(super) struct Warnings(BTreeMap<String, (String, usize)>);

impl Warnings {
    pub(super) fn add(&mut self, place: impl Display, warning: impl Display) {
        self.0.entry(warning.to_string()).and_modify(|(_, more)| *more += 1).or_insert_with(|| (place.to_string(), 0));
    }

    pub(super) fn extend(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    pub(super) fn lines(self) -> Vec<String> {
        let line = |(warning, (place, more))| match more {
            0 => format!("{place}: {warning}"),
            _ => format!("{place} and {more} more: {warning}"),
        };
        self.0.into_iter().map(line).collect()
    }
}
