//! An index's members, as a source lists them from time to time.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{Day, Symbol};
use serde::{Deserialize, Serialize};

/// Sources list an index once a month, so the latest list holds for this many days.
const DAYS_CURRENT: i32 = 45;

/// Each list that a source has published for one index, by its date.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberLists(pub BTreeMap<Day, BTreeSet<Symbol>>);

impl MemberLists {
    /// Each member's spans from `first` to `last`, or for as long as the lists are current. `members` are those that it
    /// had before `first`.
    pub fn spans(&self, mut members: BTreeSet<Symbol>, first: Day, last: Day) -> BTreeMap<Symbol, Vec<(Day, Day)>> {
        let mut spans: BTreeMap<Symbol, Vec<(Day, Day)>> = BTreeMap::new();
        let mut add = |members: &BTreeSet<Symbol>, from: Day, to: Day| {
            for &symbol in members.iter().filter(|_| from <= to) {
                let own = spans.entry(symbol).or_default();
                match own.last_mut() {
                    Some((_, end)) if end.plus(1) == from => *end = to,
                    _ => own.push((from, to)),
                }
            }
        };
        let mut from = first;
        let mut current_until = Day::MIN;
        for (&day, listed) in self.0.range(..=last) {
            // An index keeps its size, so a list that is much shorter has been cut.
            if listed.len() * 10 < members.len() * 8 {
                continue;
            }
            current_until = day.plus(DAYS_CURRENT);
            if day >= first {
                add(&members, from, day.plus(-1));
                members.clone_from(listed);
                from = day;
            }
        }
        add(&members, from, last.min(current_until));
        spans
    }
}

#[cfg(test)]
mod tests {
    use qlive_testkit::{day, symbol};

    use super::*;

    #[test]
    fn members_change_on_a_lists_date_and_a_cut_list_changes_nothing() {
        let [a, b, c] = ["SH600001", "SH600002", "SH600003"].map(symbol);
        let lists = [("2025-06-30", vec![a, c]), ("2025-07-31", vec![a])];
        let lists = MemberLists(lists.map(|(date, members)| (day(date), members.into_iter().collect())).into());
        let spans = lists.spans([a, b].into(), day("2025-06-10"), day("2025-12-31"));
        assert_eq!(spans[&a], [(day("2025-06-10"), day("2025-08-14"))]);
        assert_eq!(spans[&b], [(day("2025-06-10"), day("2025-06-29"))]);
        assert_eq!(spans[&c], [(day("2025-06-30"), day("2025-08-14"))]);
    }
}
