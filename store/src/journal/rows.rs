//! The journal's tables and their hash chain. The same statements serve both databases.

use qlive_contracts::{Hash, Record};
use serde::Serialize;
use sqlx::QueryBuilder;

use super::{
    connection::{Access, Connection, on_either},
    error::{Cause, JournalError},
};

const PAGE_ROWS: i64 = 500;
/// Each count up to this is a statement that stays prepared.
pub(super) const FACTS_PER_STATEMENT: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct ChainLink {
    pub(super) number: i64,
    pub(super) hash: String,
}

impl ChainLink {
    fn next(&self, epoch: i64, input: i64, at_ms: i64, body: &str) -> Self {
        let number = self.number + 1;
        Self { number, hash: Hash::of(format!("{}|{number}|{epoch}|{input}|{at_ms}|{body}", self.hash)).to_string() }
    }

    fn checkpoint_hash(&self, body: &str) -> String {
        Hash::of(format!("{}|checkpoint|{body}", self.hash)).to_string()
    }
}

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("facts and states have only text keys")
}

pub(super) struct FactRow {
    pub(super) link: ChainLink,
    pub(super) epoch: i64,
    pub(super) input: i64,
    pub(super) at_ms: i64,
    pub(super) body: String,
}

impl FactRow {
    pub(super) fn of(record: &Record, head: &ChainLink) -> Self {
        let epoch = i64::from(record.epoch);
        let input = record.input as i64;
        let at_ms = record.at.millis();
        let body = json(&record.fact);
        Self { link: head.next(epoch, input, at_ms, &body), epoch, input, at_ms, body }
    }
}

/// Rows whose hashes have been checked, or made.
#[derive(Default)]
pub(super) struct Page {
    pub(super) facts: Vec<FactRow>,
    /// Each checkpoint comes with the link of the fact that it follows.
    pub(super) checkpoints: Vec<(ChainLink, String)>,
}

type Joined = (i64, i64, i64, i64, String, String, Option<String>, Option<String>);

impl Page {
    /// The fact numbered `seen` only gives the chain its start, and its checkpoint.
    fn add(&mut self, row: Joined, before: &ChainLink, seen: i64) -> Result<ChainLink, Cause> {
        let (number, epoch, input, at_ms, body, hash, checkpoint, checkpoint_hash) = row;
        let link = ChainLink { number, hash };
        let damaged = |cause| Err(Cause::Damaged(format!("fact {number}: {cause}")));
        if number > seen {
            if number != before.number + 1 {
                return damaged("the fact before it is missing");
            }
            if link != before.next(epoch, input, at_ms, &body) {
                return damaged("its hash does not match its content");
            }
            self.facts.push(FactRow { link: link.clone(), epoch, input, at_ms, body });
        }
        if let Some(body) = checkpoint {
            if checkpoint_hash != Some(link.checkpoint_hash(&body)) {
                return damaged("its checkpoint's hash does not match");
            }
            self.checkpoints.push((link.clone(), body));
        }
        Ok(link)
    }
}

impl Connection {
    pub(super) fn head(&mut self) -> Result<ChainLink, JournalError> {
        let select = "SELECT number, hash FROM head";
        let (number, hash) = on_either!(self, |database| sqlx::query_as(select).fetch_one(database))?;
        Ok(ChainLink { number, hash })
    }

    /// Whether the chain passes through `link`.
    pub(super) fn holds(&mut self, link: &ChainLink) -> Result<bool, JournalError> {
        let select = "SELECT count(*) FROM facts WHERE number = $1 AND hash = $2";
        let count: i64 = on_either!(self, |database| sqlx::query_scalar(select)
            .bind(link.number)
            .bind(&link.hash)
            .fetch_one(database))?;
        Ok(count > 0 || link.number == 0)
    }

    /// Gives what follows the first `seen` facts, up to the fact `last` or the end, and returns the last link.
    pub(super) fn walk(
        &mut self,
        (seen, last): (i64, i64),
        with_checkpoints: bool,
        mut visit: impl FnMut(Page) -> Result<(), JournalError>,
    ) -> Result<ChainLink, JournalError> {
        let select = "SELECT number, epoch, input, at_ms, facts.body, facts.hash, checkpoints.body, checkpoints.hash \
                      FROM facts LEFT JOIN checkpoints ON $1 AND fact = number \
                      WHERE number BETWEEN $2 AND $3 ORDER BY number LIMIT $4";
        self.transaction(Access::Read, |this| {
            let head = this.head()?;
            let mut link = ChainLink::default();
            let mut next = seen;
            loop {
                let rows: Vec<Joined> = on_either!(this, |database| sqlx::query_as(select)
                    .bind(with_checkpoints)
                    .bind(next)
                    .bind(last)
                    .bind(PAGE_ROWS)
                    .fetch_all(database))?;
                if rows.is_empty() {
                    break;
                }
                let mut page = Page::default();
                for row in rows {
                    link = page.add(row, &link, seen).map_err(|cause| this.error(cause))?;
                }
                visit(page)?;
                next = link.number + 1;
            }
            if link == head || (link.number == last && last < head.number) {
                return Ok(link);
            }
            Err(this
                .error(Cause::Damaged(format!("it should end at fact {}, but ends at {}", head.number, link.number))))
        })
    }

    /// The database refuses a number that does not follow its head.
    pub(super) fn insert(&mut self, page: &Page) -> Result<(), JournalError> {
        for facts in page.facts.chunks(FACTS_PER_STATEMENT) {
            on_either!(self, |database| async {
                let mut insert = QueryBuilder::new("INSERT INTO facts (number, epoch, input, at_ms, body, hash) ");
                insert.push_values(facts, |mut row, FactRow { link, epoch, input, at_ms, body }| {
                    row.push_bind(link.number).push_bind(epoch).push_bind(input).push_bind(at_ms);
                    row.push_bind(body).push_bind(&link.hash);
                });
                insert.build().execute(database).await.map(drop)
            })?;
        }
        for (link, body) in &page.checkpoints {
            on_either!(self, |database| async {
                let insert = sqlx::query("INSERT INTO checkpoints (fact, body, hash) VALUES ($1, $2, $3)");
                insert.bind(link.number).bind(body).bind(link.checkpoint_hash(body)).execute(database).await.map(drop)
            })?;
        }
        Ok(())
    }
}
