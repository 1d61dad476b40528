//! Reads facts and checkpoints back, with every hash checked.

use qlive_contracts::{Fact, InstanceName, Record, Timestamp};
use rayon::prelude::*;

use super::{
    error::{Cause, JournalError},
    log::{Entry, Journal},
    rows::{ChainLink, FactRow, Page},
};

/// What to read of a journal. Checkpoints and lists of scores are most of its bytes, and few readers need them.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    /// How many facts are passed over. A checkpoint that was taken just there comes first.
    pub after: u64,
    /// The last fact. `None` reads to the end.
    pub through: Option<u64>,
    pub checkpoints: bool,
    /// Whether an instance's scores at that time are wanted. If not, their list is empty.
    pub scores: &'a dyn Fn(&InstanceName, Timestamp) -> bool,
}

impl Selection<'_> {
    /// The facts after the first so many, with no checkpoint and no list of scores.
    pub fn facts_after(after: u64) -> Self {
        Self { after, through: None, checkpoints: false, scores: &|_, _| false }
    }
}

impl Journal {
    /// Visits the whole of every entry after the first `facts` facts, as [`Journal::read`] does.
    pub fn read_after(
        &mut self,
        facts: u64,
        visit: impl FnMut(Entry) -> Result<(), String>,
    ) -> Result<u64, JournalError> {
        self.read(Selection { checkpoints: true, scores: &|_, _| true, ..Selection::facts_after(facts) }, visit)
    }

    /// Returns the number of the last fact. A visitor's error marks the journal damaged.
    pub fn read(
        &mut self,
        selection: Selection<'_>,
        mut visit: impl FnMut(Entry) -> Result<(), String>,
    ) -> Result<u64, JournalError> {
        self.read_into(selection, &mut visit)
    }

    /// It is not generic, so that it is compiled once, and optimised whichever crate calls it.
    fn read_into(&mut self, selection: Selection<'_>, visit: Visitor<'_>) -> Result<u64, JournalError> {
        let place = self.connection.place.to_string();
        let failed = |cause| JournalError { place: place.clone(), cause };
        let span = (selection.after as i64, selection.through.map_or(i64::MAX, |last| last as i64));
        let each_page = |page| visit_page(page, selection, visit).map_err(failed);
        let head = self.reading()?.walk(span, selection.checkpoints, each_page)?;
        self.read_hash = head.hash;
        Ok(head.number as u64)
    }
}

type Visitor<'a> = &'a mut dyn FnMut(Entry) -> Result<(), String>;

fn visit_page(page: Page, selection: Selection<'_>, visit: Visitor<'_>) -> Result<(), Cause> {
    let facts = parse_facts(&page.facts, selection)?;
    let mut take = |link: &ChainLink, entry: Entry| {
        visit(entry).map_err(|cause| Cause::Damaged(format!("fact {}: {cause}", link.number)))
    };
    let mut checkpoints = page.checkpoints.iter().peekable();
    for fact in page.facts.iter().zip(facts).map(Some).chain([None]) {
        let is_earlier = |link: &ChainLink| fact.as_ref().is_none_or(|(row, _)| link.number < row.link.number);
        while let Some((link, body)) = checkpoints.next_if(|(link, _)| is_earlier(link)) {
            take(link, Entry::Checkpoint(parse(body)?))?;
        }
        if let Some((row, fact)) = fact {
            let at = Timestamp::from_millis(row.at_ms);
            take(&row.link, Entry::Fact(Record { epoch: row.epoch as u32, input: row.input as u64, at, fact }))?;
        }
    }
    Ok(())
}

/// The hash is right, so text that cannot be understood is no damage.
pub(super) fn parse<T: serde::de::DeserializeOwned>(body: &str) -> Result<T, Cause> {
    serde_json::from_str(body).map_err(|_| Cause::Newer)
}

fn parse_facts(rows: &[FactRow], selection: Selection<'_>) -> Result<Vec<Fact>, Cause> {
    let in_short = |row: &FactRow| parse(without_score_list(&row.body).as_deref().unwrap_or(&row.body));
    let mut facts: Vec<Fact> = rows.iter().map(in_short).collect::<Result<_, _>>()?;
    let is_wanted = |(fact, row): &(&mut Fact, &FactRow)| match fact {
        Fact::ScoresUsed { instance, .. } => (selection.scores)(instance, Timestamp::from_millis(row.at_ms)),
        _ => false,
    };
    let wanted: Vec<(&mut Fact, &FactRow)> = facts.iter_mut().zip(rows).filter(is_wanted).collect();
    wanted.into_par_iter().try_for_each(|(fact, row)| parse(&row.body).map(|whole| *fact = whole))?;
    Ok(facts)
}

/// A score holds no list and no free text, so the first closing bracket ends their list.
fn without_score_list(body: &str) -> Option<String> {
    const LIST: &str = r#""scores":["#;
    if !body.starts_with(r#"{"scores_used""#) {
        return None;
    }
    let (before, list) = body.split_at(body.find(LIST)? + LIST.len());
    Some([before, &list[list.find(']')?..]].concat())
}
