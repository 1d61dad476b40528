//! Reads the `key=value` lines of a text model, and remembers their line numbers for messages.

use std::{collections::BTreeMap, str::FromStr};

use qlive_contracts::BadInput;

/// The `key=value` lines of the header or of one tree.
pub(super) struct Section<'a> {
    place: &'a str,
    first_line: usize,
    pub(super) entries: BTreeMap<&'a str, (usize, &'a str)>,
}

impl<'a> Section<'a> {
    pub(super) fn new(place: &'a str, first_line: usize) -> Self {
        Self { place, first_line, entries: BTreeMap::new() }
    }

    pub(super) fn insert(&mut self, number: usize, line: &'a str) -> Result<(), BadInput> {
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        match self.entries.insert(key, (number, value)) {
            None => Ok(()),
            Some(_) => Err(self.fault(key, "appears twice in one tree")),
        }
    }

    pub(super) fn fault(&self, key: &str, cause: impl std::fmt::Display) -> BadInput {
        let line = self.entries.get(key).map_or(self.first_line, |&(line, _)| line);
        BadInput::at_line(self.place, line, format!("{key}: {cause}"))
    }

    pub(super) fn list<T: FromStr>(&self, key: &str, count: usize) -> Result<Vec<T>, BadInput> {
        let text = match self.entries.get(key) {
            Some(&(_, text)) => text,
            None if count == 0 => "",
            None => return Err(self.fault(key, "this line is missing")),
        };
        let parse = |word: &str| word.parse().map_err(|_| self.fault(key, format!("{word:?} is not a valid number")));
        let values: Vec<T> = text.split_whitespace().map(parse).collect::<Result<_, _>>()?;
        if values.len() != count {
            return Err(self.fault(key, format!("has {} values where {count} are needed", values.len())));
        }
        Ok(values)
    }

    pub(super) fn one<T: FromStr>(&self, key: &str) -> Result<T, BadInput> {
        Ok(self.list(key, 1)?.remove(0))
    }
}
