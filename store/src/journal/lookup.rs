//! Finds places in the journal without reading it through. No hash is checked, so a place only says where to read.

use qlive_contracts::{Fact, Timestamp};

use super::{
    connection::on_either,
    error::{Cause, JournalError},
    log::Journal,
    reading::parse,
};

impl Journal {
    /// The number of facts before the latest checkpoint; 0 if there is none.
    pub fn latest_checkpoint(&mut self) -> Result<u64, JournalError> {
        self.checkpoint_before(i64::MAX as u64)
    }

    /// The latest checkpoint that was taken before fact `number`; 0 if there is none.
    pub fn checkpoint_before(&mut self, number: u64) -> Result<u64, JournalError> {
        Ok(self.find("SELECT max(fact) FROM checkpoints WHERE fact < $1", number)?.unwrap_or(0) as u64)
    }

    /// The first checkpoint that was taken after more than so many facts.
    pub fn checkpoint_after(&mut self, facts: u64) -> Result<Option<u64>, JournalError> {
        Ok(self.find("SELECT min(fact) FROM checkpoints WHERE fact > $1", facts)?.map(|fact| fact as u64))
    }

    /// The number that the first fact from that time on has, or will have. `None` if the clock has ever been reset,
    /// since the facts are then not in the order of their times.
    pub fn first_fact_from(&mut self, at: Timestamp) -> Result<Option<u64>, JournalError> {
        let reset = "SELECT min(number) FROM facts WHERE number > $1 AND substr(body, 3, 11) = 'clock_reset'";
        if self.find(reset, 0)?.is_some() {
            return Ok(None);
        }
        let (mut low, mut high) = (1, self.reading()?.head()?.number as u64 + 1);
        while low < high {
            let middle = low.midpoint(high);
            if self.find("SELECT max(at_ms) FROM facts WHERE number = $1", middle)? < Some(at.millis()) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(Some(low))
    }

    /// The trades that were entered, voided or found at the broker after the first so many facts, with their numbers.
    pub fn late_trades_after(&mut self, facts: u64) -> Result<Vec<(u64, Fact)>, JournalError> {
        let select = "SELECT number, body FROM facts WHERE number > $1 \
                      AND substr(body, 3, 11) IN ('fill_entere', 'fill_voided', 'foreign_tra') ORDER BY number";
        let connection = self.reading()?;
        let rows: Vec<(i64, String)> =
            on_either!(connection, |database| sqlx::query_as(select).bind(facts as i64).fetch_all(database))?;
        let fact = |(number, body): (i64, String)| match parse(&body) {
            Ok(fact) => Ok((number as u64, fact)),
            Err(_) => Err(connection.error(Cause::Damaged(format!("fact {number}: it cannot be read")))),
        };
        rows.into_iter().map(fact).collect()
    }

    fn find(&mut self, select: &'static str, number: u64) -> Result<Option<i64>, JournalError> {
        on_either!(self.reading()?, |database| sqlx::query_scalar(select).bind(number as i64).fetch_one(database))
    }
}
