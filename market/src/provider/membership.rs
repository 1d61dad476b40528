//! Reads a membership list, such as `instruments/csi300.txt`.

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{BadInput, Day, Symbol, TimeOfDay, files};

use super::series::Listed;

const SEPARATORS: [char; 5] = ['\t', ' ', ',', ';', '"'];

pub(super) struct MembershipList {
    pub(super) listed: Listed,
    /// The names that are no instrument of China's exchanges. Real lists have some, such as `SHT00018`.
    pub(super) unknown: BTreeMap<String, UnknownMember>,
    /// Whether its spans end with a time, as those of minute data should.
    pub(super) has_times: bool,
}

pub(super) struct UnknownMember {
    /// The last day on which it is a member.
    pub(super) until: Day,
    /// Names its first line, and why the name is no instrument.
    pub(super) refusal: BadInput,
}

impl MembershipList {
    pub(super) fn read(path: &Path) -> Result<Self, BadInput> {
        let mut list = Self { listed: Listed::new(), unknown: BTreeMap::new(), has_times: false };
        for (number, line) in lines(&files::read_text(path)?) {
            let at_line = |cause: String| BadInput::at_line(path.display(), number, cause);
            let (name, first, last) = parse_span(line).map_err(at_line)?;
            list.has_times |= line.split(SEPARATORS).any(|part| is_time(part) && part != "00:00:00");
            match name.parse::<Symbol>() {
                Ok(symbol) => {
                    let (_, spans) = list.listed.entry(symbol).or_insert_with(|| (name.to_lowercase(), Vec::new()));
                    spans.push((first, last));
                }
                Err(cause) => {
                    let new = UnknownMember { until: last, refusal: at_line(cause) };
                    let member = list.unknown.entry(name.to_owned()).or_insert(new);
                    member.until = member.until.max(last);
                }
            }
        }
        if list.listed.is_empty() {
            let first = list.unknown.into_values().next().map(|member| member.refusal);
            return Err(first.unwrap_or_else(|| BadInput::new(path.display(), "lists no instruments")));
        }
        Ok(list)
    }
}

fn is_time(part: &str) -> bool {
    part.parse::<TimeOfDay>().is_ok()
}

fn parse_span(line: &str) -> Result<(&str, Day, Day), String> {
    let parts: Vec<&str> = line.split(SEPARATORS).filter(|part| !part.is_empty() && !is_time(part)).collect();
    let [name, first, last] = parts[..] else {
        return Err("expected an instrument, a first day and a last day, separated by tabs".to_owned());
    };
    let first: Day = first.parse()?;
    let last: Day = last.parse()?;
    if first > last {
        return Err(format!("the first day, {first}, is after the last, {last}"));
    }
    Ok((name, first, last))
}

/// The lines that are not blank, with their numbers.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty())
}
