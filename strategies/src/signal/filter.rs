//! Qlib's `filter_pipe`: which of the universe's members are scored on a day.

use std::ops::RangeInclusive;

use fancy_regex::Regex;
use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Day,
    bundle::{Filter, FilterTest},
};
use qlive_market::{NotAvailable, Row};

use super::expression::{FactorStream, Factors, LookAhead};

const MAX_PATTERN_BYTES: usize = 100_000;

#[derive(Debug)]
pub struct CompiledFilter {
    days: RangeInclusive<Day>,
    test: Test,
}

#[derive(Debug)]
enum Test {
    Name(Regex),
    Expression { factors: Factors, keeps_without_data: bool },
}

impl CompiledFilter {
    /// `place` names the filter in messages.
    pub fn compile(filter: &Filter, place: &str) -> Result<Self, BadInput> {
        let test = match &filter.test {
            FilterTest::Name { pattern } if pattern.len() > MAX_PATTERN_BYTES => {
                return Err(BadInput::new(
                    place,
                    format!("its pattern is over the limit of {MAX_PATTERN_BYTES} bytes"),
                ));
            }
            FilterTest::Name { pattern } => {
                let unreadable = |cause| BadInput::new(place, format!("cannot read the pattern {pattern:?}: {cause}"));
                Test::Name(Regex::new(pattern).map_err(unreadable)?)
            }
            FilterTest::Expression { expression, keeps_without_data } => {
                let named = IndexMap::from([("rule_expression".to_owned(), expression.clone())]);
                let factors = Factors::compile(&named, place, LookAhead::Refused)?;
                // Either would need rows and members of its own, apart from the features'.
                if !factors.references().is_empty() || factors.has_cross_section() {
                    return Err(BadInput::new(place, "a filter that reads other instruments is not supported"));
                }
                Test::Expression { factors, keeps_without_data: *keeps_without_data }
            }
        };
        Ok(Self { days: filter.first_day.unwrap_or(Day::MIN)..=filter.last_day.unwrap_or(Day::MAX), test })
    }

    /// The members that pass. `stream` is this filter's own, and `start_row` is where the features' query began.
    pub(crate) fn apply(
        &self,
        mut members: Vec<usize>,
        row: Row<'_>,
        stream: &mut Option<FactorStream>,
        start_row: usize,
    ) -> Result<Vec<usize>, NotAvailable> {
        if !self.days.contains(&row.day()) {
            return Ok(members);
        }
        match &self.test {
            Test::Name(pattern) => named(pattern, members, row),
            Test::Expression { factors, keeps_without_data } => {
                // Qlib queries the expression from the filter's first day, and its averages depend on that.
                let start = || {
                    let is_inside =
                        |&number: &usize| row.back_to(number).is_some_and(|on| self.days.contains(&on.day()));
                    factors
                        .stream((start_row..row.number()).find(is_inside).unwrap_or(row.number()), row.symbols().len())
                };
                let reusable = stream.take().filter(|stream| stream.can_reach(row));
                let stream = stream.insert(reusable.unwrap_or_else(start));
                stream.advance_to(row, row);
                members.retain(|&index| {
                    if row.age(index) > 0 {
                        // NaN is true to NumPy.
                        return stream.values(index).all(|value| value != 0.0);
                    }
                    // Qlib does not filter the days that follow an instrument's last row.
                    let had_data = row
                        .last_traded(index)
                        .is_some_and(|last| last.number() >= start_row && self.days.contains(&last.day()));
                    *keeps_without_data || had_data
                });
                Ok(members)
            }
        }
    }
}

/// Python's `re.match` looks only at the start of a name.
fn named(pattern: &Regex, members: Vec<usize>, row: Row<'_>) -> Result<Vec<usize>, NotAvailable> {
    let mut kept = Vec::new();
    for index in members {
        let name = row.symbols()[index].to_string();
        let failed = |cause| NotAvailable::Model(format!("the filter of names failed on {name}: {cause}"));
        if pattern.find(name.as_str()).map_err(failed)?.is_some_and(|found| found.start() == 0) {
            kept.push(index);
        }
    }
    Ok(kept)
}
