//! A bundle's columns: expressions and dated tables, in the model's order.

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Locate, Timestamp,
    bundle::{FilterTest, Manifest, TableId},
};
use qlive_market::{NotAvailable, Row, Tables};
use rayon::prelude::*;

use super::expression::{FactorStream, Factors, LookAhead, table_named_by};

/// A thread takes so many rows at a time.
const ROWS_A_PIECE: usize = 128;

#[derive(Debug)]
pub(crate) struct Features {
    /// `None` if every column is a table.
    pub(crate) factors: Option<Factors>,
    /// The same and the filters' expressions, which together decide what is read from the history.
    pub(crate) with_filters: Option<Factors>,
    /// For each column, its table, or `None` for the next of the expressions.
    pub(crate) columns: Vec<Option<TableId>>,
    pub(crate) has_float64: bool,
    missing_together: Vec<usize>,
}

/// Where the expressions' values of one row are.
#[derive(Clone, Copy)]
pub(crate) enum Computed<'a> {
    /// A stream that has reached the row.
    Stream(&'a FactorStream),
    /// Every instrument's values in turn.
    Table(&'a [f32]),
}

impl Computed<'_> {
    /// Writes a row for each instrument, with each expression's value in its place among `places`.
    fn write(self, instruments: &[usize], places: &[usize], rows: &mut [f64]) {
        let table = match self {
            Self::Stream(stream) => return stream.write_features(instruments, places, rows),
            Self::Table(table) => table,
        };
        let width = rows.len() / instruments.len();
        for (row, &instrument) in rows.chunks_exact_mut(width).zip(instruments) {
            let values = &table[instrument * places.len()..][..places.len()];
            // With no dated table among the columns, this is a plain copy, which is far quicker.
            if places.len() == width {
                row.iter_mut().zip(values).for_each(|(place, &value)| *place = value.into());
            } else {
                places.iter().zip(values).for_each(|(&place, &value)| row[place] = value.into());
            }
        }
    }
}

impl Features {
    pub(crate) fn compile(manifest: &Manifest, place: &str) -> Result<Self, BadInput> {
        let mut expressions = IndexMap::new();
        let mut columns = Vec::new();
        for (name, expression) in &manifest.features {
            let place = format!("{place}, expression {name:?}");
            let table: Option<TableId> = table_named_by(expression).map(|id| id.parse()).transpose().at(&place)?;
            match &table {
                Some(id) if !manifest.tables.contains_key(id) => {
                    return Err(BadInput::new(place, format!("tables.json does not list the table {id}")));
                }
                Some(_) => {}
                None => _ = expressions.insert(name.clone(), expression.clone()),
            }
            columns.push(table);
        }
        let only_tables = expressions.is_empty() && !columns.is_empty();
        let factors = (!only_tables).then(|| Factors::compile(&expressions, place, LookAhead::Refused)).transpose()?;
        let column = |name: &String| {
            manifest.features.get_index_of(name).ok_or(format!("missing_together names {name:?}, which is no feature"))
        };
        let missing_together = manifest.missing_together.iter().map(column).collect::<Result<_, _>>().at(place)?;
        let has_float64 = columns.iter().flatten().any(|id| !manifest.tables[id].is_float32)
            || factors.as_ref().is_some_and(Factors::has_float64);
        if manifest.filters().next().is_some() && factors.as_ref().is_some_and(Factors::has_cross_section) {
            return Err(BadInput::new(place, "an operator across instruments is not supported with filter_pipe"));
        }
        let with_filters = with_filters(manifest, expressions, place)?;
        Ok(Self { factors, with_filters, columns, has_float64, missing_together })
    }

    /// Row after row, for `instruments`. `expressions` is `None` if every column is a table.
    pub(crate) fn values(
        &self,
        expressions: Option<Computed<'_>>,
        (tables, at): (&Tables, Timestamp),
        row: Row<'_>,
        instruments: &[usize],
    ) -> Result<Vec<f64>, NotAvailable> {
        let of_day = |id: &Option<TableId>| id.as_ref().map(|id| tables.day(id, row.day(), at)).transpose();
        let dated = self.columns.iter().map(of_day).collect::<Result<Vec<_>, _>>()?;
        let width = dated.len();
        let computed: Vec<usize> = (0..width).filter(|&column| dated[column].is_none()).collect();
        let mut values = vec![0.0; instruments.len() * width];
        let pieces = instruments.par_chunks(ROWS_A_PIECE).zip(values.par_chunks_mut(ROWS_A_PIECE * width));
        pieces.for_each(|(instruments, rows)| {
            if let Some(expressions) = expressions {
                expressions.write(instruments, &computed, rows);
            }
            for (column, table) in
                dated.iter().enumerate().filter_map(|(column, table)| Some((column, table.as_ref()?)))
            {
                for (values, &index) in rows.chunks_exact_mut(width).zip(instruments) {
                    values[column] = table.value(row.symbols()[index]);
                }
            }
            for values in rows.chunks_exact_mut(width) {
                if self.missing_together.iter().any(|&column| values[column].is_nan()) {
                    for &column in &self.missing_together {
                        values[column] = f64::NAN;
                    }
                }
            }
        });
        Ok(values)
    }
}

fn with_filters(
    manifest: &Manifest,
    features: IndexMap<String, String>,
    place: &str,
) -> Result<Option<Factors>, BadInput> {
    let of_filters = manifest.filters().filter_map(|filter| match &filter.test {
        FilterTest::Expression { expression, .. } => Some(expression.clone()),
        FilterTest::Name { .. } => None,
    });
    let numbered = features.into_values().chain(of_filters).enumerate();
    let all: IndexMap<String, String> = numbered.map(|(number, text)| (number.to_string(), text)).collect();
    (!all.is_empty()).then(|| Factors::compile(&all, place, LookAhead::Refused)).transpose()
}
