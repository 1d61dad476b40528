//! The form that Tencent's and Sina's quotes share: one script statement for each instrument, as in `v_sh600519="...";`.

use qlive_contracts::{Day, Price, Symbol, TimeOfDay, Timestamp};

use super::{
    error::{SourceError, excerpt},
    snapshot::{Snapshot, Snapshots},
    units,
};

/// Reads each statement that starts with `prefix` and an instrument. `read` is given its text, split into fields.
pub(super) fn read_statements(
    text: &str,
    (prefix, separator): (&str, char),
    read: impl Fn(Symbol, &Fields<'_>) -> Result<Snapshot, String>,
) -> Result<Snapshots, SourceError> {
    let mut snapshots = Snapshots::default();
    let mut fields = Fields(Vec::new());
    let mut has_statement = false;
    for statement in text.split(';').map(str::trim) {
        let Some((key, value)) = statement.strip_prefix(prefix).and_then(|rest| rest.split_once("=\"")) else {
            continue;
        };
        has_statement = true;
        // Other keys are those of other markets, or the mark of an unknown code.
        let Ok(symbol) = key.parse::<Symbol>() else { continue };
        match value.strip_suffix('"') {
            Some("") => {}
            Some(value) if !value.contains([char::REPLACEMENT_CHARACTER, '"']) => {
                fields.0.clear();
                fields.0.extend(value.split(separator).take(MOST_FIELDS));
                snapshots.add(symbol, read(symbol, &fields));
            }
            _ => snapshots.add(symbol, Err("its line is cut short or damaged".to_owned())),
        }
    }
    if !has_statement {
        let said = if text.trim().is_empty() { "nothing".to_owned() } else { format!("{:?}", excerpt(text)) };
        return Err(SourceError::Refused(format!("it said {said}")));
    }
    Ok(snapshots)
}

/// No later field is read.
const MOST_FIELDS: usize = 50;

/// Fields are found by position, since sources keep adding more at the end.
pub(super) struct Fields<'a>(Vec<&'a str>);

impl<'a> Fields<'a> {
    pub(super) fn text(&self, position: usize) -> Result<&'a str, String> {
        self.0.get(position).copied().ok_or_else(|| format!("its line has only {} fields", self.0.len()))
    }

    pub(super) fn number(&self, position: usize) -> Result<f64, String> {
        let text = self.text(position)?;
        text.parse().map_err(|_| format!("field {position}, {:?}, is not a number", excerpt(text)))
    }

    pub(super) fn price(&self, position: usize) -> Result<Price, String> {
        units::price(self.number(position)?)
    }
}

/// Reads a time from the digits of `YYYYMMDDhhmmss`, whatever stands between them.
pub(super) fn timestamp(parts: &[&str]) -> Result<Timestamp, String> {
    let mut digits = parts.iter().flat_map(|part| part.chars()).filter_map(|c| c.to_digit(10));
    let mut next = |count: usize| (0..count).try_fold(0, |number, _| Some(number * 10 + digits.next()?));
    let mut read = || {
        let day = Day::from_ymd(next(4)? as i32, next(2)?, next(2)?)?;
        let (hour, minute, second) = (next(2)? as i32, next(2)? as i32, next(2)? as i32);
        (hour < 24 && minute < 60 && second < 60).then(|| day.at(TimeOfDay::hms(hour, minute, second)))
    };
    read().ok_or_else(|| format!("{:?} is not a time", excerpt(&parts.join(" "))))
}

/// The key by which both sources know an instrument, such as `sh600519`.
pub(super) fn key_of(symbol: Symbol) -> String {
    symbol.to_string().to_lowercase()
}
