//! The expressions' values on a run of rows, for a replay that will ask for each of them.

use std::ops::Range;

use qlive_market::Row;

use super::expression::FactorStream;

#[derive(Debug, Clone, Default)]
pub(super) struct Batch {
    /// The numbers of the rows.
    rows: Range<usize>,
    /// A table for each row, with every instrument's values in turn.
    values: Vec<f32>,
}

impl Batch {
    /// Takes the first of `rows`, and as many as follow it directly. `columns` is the number of expressions.
    pub(super) fn fill(&mut self, stream: &mut FactorStream, rows: &[Row<'_>], columns: usize) {
        let first = rows[0].number();
        let adjoining = rows.iter().zip(first..).take_while(|(row, number)| row.number() == *number);
        let count = adjoining.take(stream.batch_rows()).count();
        self.rows = first..first + count;
        self.values.resize(count * rows[0].symbols().len() * columns, 0.0);
        stream.write_batch(&rows[..count], &mut self.values);
    }

    pub(super) fn table(&self, row: Row<'_>) -> Option<&[f32]> {
        let place = self.rows.contains(&row.number()).then(|| row.number() - self.rows.start)?;
        self.values.chunks_exact(self.values.len() / self.rows.len()).nth(place)
    }
}
