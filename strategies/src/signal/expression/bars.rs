//! Reads a bar of the history into a block.

use qlive_market::Row;

use super::{
    graph::{Graph, View},
    kernel::Block,
    lanes::{LANES, Lanes},
};

/// Where each of the graph's inputs is on one bar. It is looked up once, for all blocks.
pub(super) struct Bar<'a> {
    /// `None` for a row that the history does not have.
    columns: Vec<Option<(Seen, &'a [f32])>>,
    dates: Vec<Vec<(Seen, Row<'a>)>>,
}

/// Whose values the lanes see through a view.
#[derive(Clone, Copy)]
enum Seen {
    /// Spare lanes repeat the last instrument.
    Own {
        last: usize,
    },
    Named(usize),
}

impl Seen {
    fn through(view: &View, row: Row<'_>) -> Self {
        match view.instrument {
            Some(symbol) => Self::Named(row.symbols().binary_search(&symbol).expect("references are loaded")),
            None => Self::Own { last: row.symbols().len().saturating_sub(1) },
        }
    }

    #[inline]
    fn lanes(self, block: usize, read: impl Fn(usize) -> f64) -> Lanes {
        match self {
            Self::Own { last } => Lanes::from_fn(|lane| read(last.min(block * LANES + lane))),
            Self::Named(index) => Lanes::splat(read(index)),
        }
    }
}

impl<'a> Bar<'a> {
    /// The row is below zero only while an expression that looks ahead takes in the calendar's first rows.
    pub(super) fn at(graph: &Graph, row: isize, latest: Row<'a>) -> Self {
        let find = |view: &View| {
            let row = latest.back_to(usize::try_from(row + view.ahead as isize).ok()?)?;
            Some((Seen::through(view, row), row))
        };
        let column = |(field, view): &(String, View)| find(view).map(|(seen, row)| (seen, row.values(field)));
        Self {
            columns: graph.columns.iter().map(column).collect(),
            dates: graph.dates.iter().map(|views| views.iter().filter_map(find).collect()).collect(),
        }
    }

    /// `number` is the block's place among the stream's.
    pub(super) fn read_into(&self, number: usize, block: &mut Block) {
        for (lanes, column) in block.columns.iter_mut().zip(&self.columns) {
            *lanes = match column {
                Some((seen, values)) => seen.lanes(number, |index| values[index].into()),
                None => Lanes::splat(f64::NAN),
            };
        }
        for (ages, views) in block.ages.iter_mut().zip(&self.dates) {
            *ages = Lanes::splat(0.0);
            for (seen, row) in views {
                *ages = ages.zip(&seen.lanes(number, |index| f64::from(row.age(index) as u32)), f64::max);
            }
        }
    }
}
