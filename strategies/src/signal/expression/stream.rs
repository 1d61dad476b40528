//! Feeds bars through the graph. A batch is the same stream fed faster.

use std::{collections::BTreeSet, ops::Range};

use qlive_market::Row;
use rayon::prelude::*;

use super::{
    bars::Bar,
    graph::{CrossSection, Graph, Op},
    kernel::{Block, Evaluation},
    lanes::{LANES, Lanes},
    layout::{self, Placed, Ring},
};
use crate::{cross_section, signal::vector};

/// A longer batch would be no quicker.
const MAX_BATCH_ROWS: usize = 32;
/// A batch holds at most 64 MiB, unless one row alone is larger.
const MAX_BATCH_VALUES: usize = 1 << 24;

/// The running state of every expression for every instrument.
#[derive(Debug, Clone)]
pub struct FactorStream {
    graph: Graph,
    nodes: Vec<Placed>,
    blocks: Vec<Block>,
    outputs: Vec<Ring>,
    start_row: usize,
    /// The row of the first bar. It is below zero only for an expression that looks ahead.
    first_row: isize,
    /// How many bars the furthest block has taken in.
    bars: usize,
    has_cross_section: bool,
    pub(super) use_avx2: bool,
}

impl FactorStream {
    pub(super) fn new(graph: Graph, start_row: usize, instruments: usize) -> Self {
        let (nodes, values, state) = layout::place(&graph);
        let [columns, ages] = [graph.columns.len(), graph.dates.len()].map(|count| vec![Lanes::splat(0.0); count]);
        let block = Block { bars: 0, values, state, growing: vec![Vec::new(); nodes.len()], columns, ages };
        Self {
            blocks: (0..instruments.div_ceil(LANES)).into_par_iter().map(|_| block.clone()).collect(),
            outputs: graph.outputs.iter().map(|&output| nodes[output].ring).collect(),
            first_row: start_row as isize - graph.lead() as isize,
            has_cross_section: nodes.iter().any(|node| matches!(node.op, Op::CrossSection(..))),
            graph,
            nodes,
            start_row,
            bars: 0,
            use_avx2: true,
        }
    }

    /// Whether [`FactorStream::advance_to`] can reach the row: a stream only moves forward.
    pub(crate) fn can_reach(&self, row: Row<'_>) -> bool {
        row.number() >= self.start_row && self.bars_through(row) >= self.bars
    }

    fn bars_through(&self, row: Row<'_>) -> usize {
        (row.number() as isize + 1 - self.first_row) as usize
    }

    /// Takes in every bar up to `row`, from the history that [`super::Factors::load`] read. What looks
    /// ahead sees as far as `latest`.
    pub fn advance_to(&mut self, row: Row<'_>, latest: Row<'_>) {
        self.advance_blocks(row, latest, |_| true);
    }

    /// The same for a few instruments. The others may stay behind, so the history must keep its earlier rows.
    pub(crate) fn advance_some(&mut self, row: Row<'_>, instruments: &[usize]) {
        let wanted: BTreeSet<usize> = instruments.iter().map(|index| index / LANES).collect();
        self.advance_blocks(row, row, |number| wanted.contains(&number));
    }

    /// Each block takes all its bars in turn, while its sums are in the cache.
    fn advance_blocks(&mut self, row: Row<'_>, latest: Row<'_>, is_wanted: impl Fn(usize) -> bool) {
        assert!(self.can_reach(row), "a stream cannot go back");
        let end = self.bars_through(row);
        if self.has_cross_section {
            while self.bars < end {
                self.take_bar_together(latest, end - self.bars - 1);
            }
            return;
        }
        let is_behind = |number: usize, block: &Block| block.bars < end && is_wanted(number);
        let behind = self.blocks.iter().enumerate().filter(|(number, block)| is_behind(*number, block));
        let first = behind.map(|(_, block)| block.bars).min().unwrap_or(end);
        let bars = self.bars_of(first..end, latest);
        let mut behind: Vec<(usize, &mut Block)> = self.blocks.iter_mut().enumerate().collect();
        behind.retain(|(number, block)| is_behind(*number, block));
        let nodes = &self.nodes;
        behind.into_par_iter().for_each(|(number, block)| {
            for bar in &bars[block.bars - first..] {
                let bars_left = end - block.bars - 1;
                bar.read_into(number, block);
                take_bar(self.use_avx2, nodes, block, bars_left);
            }
        });
        self.bars = end;
    }

    fn bars_of<'a>(&self, bars: Range<usize>, latest: Row<'a>) -> Vec<Bar<'a>> {
        bars.map(|bar| Bar::at(&self.graph, self.first_row + bar as isize, latest)).collect()
    }

    /// How many rows [`FactorStream::write_batch`] should be given at a time.
    pub fn batch_rows(&self) -> usize {
        (MAX_BATCH_VALUES / (self.blocks.len() * LANES * self.outputs.len()).max(1)).clamp(1, MAX_BATCH_ROWS)
    }

    /// Advances through `rows`, which follow one another, and writes what [`FactorStream::write_values`] would after
    /// each. That is quicker, because a block takes all the rows while its sums are in the cache. No expression may
    /// look ahead.
    pub fn write_batch(&mut self, rows: &[Row<'_>], out: &mut [f32]) {
        let (&first, later) = rows.split_first().expect("a batch has a row");
        let latest = later.last().copied().unwrap_or(first);
        assert_eq!(latest.number(), first.number() + later.len(), "a batch has no gap");
        let tables = out.chunks_exact_mut(out.len() / rows.len());
        if self.has_cross_section {
            for (&row, table) in rows.iter().zip(tables) {
                self.advance_to(row, row);
                self.write_values(table);
            }
            return;
        }
        // After the first row, every block stands at the same bar.
        self.advance_to(first, first);
        let block_values = LANES * self.outputs.len();
        let mut pieces: Vec<Vec<&mut [f32]>> = self.blocks.iter().map(|_| Vec::with_capacity(rows.len())).collect();
        for table in tables {
            for (own, piece) in pieces.iter_mut().zip(table.chunks_mut(block_values)) {
                own.push(piece);
            }
        }
        let end = self.bars_through(latest);
        let bars = self.bars_of(self.bars..end, latest);
        let Self { nodes, outputs, blocks, use_avx2, .. } = self;
        blocks.par_iter_mut().zip(pieces).enumerate().for_each(|(number, (block, mut pieces))| {
            let mut narrowed = vec![[0.0; LANES]; outputs.len()];
            write_block(block, outputs, &mut narrowed, pieces[0]);
            for (bar, piece) in bars.iter().zip(&mut pieces[1..]) {
                bar.read_into(number, block);
                take_bar(*use_avx2, nodes, block, 0);
                write_block(block, outputs, &mut narrowed, piece);
            }
        });
        self.bars = end;
    }

    /// The last row that every instrument has taken in, if they are all at the same one.
    pub(crate) fn last_row(&self) -> Option<usize> {
        let row = usize::try_from(self.first_row + self.bars as isize - 1).ok()?;
        (row >= self.start_row && self.blocks.iter().all(|block| block.bars == self.bars)).then_some(row)
    }

    /// Whether one instrument's values depend on the rest of the universe.
    pub(crate) fn has_cross_section(&self) -> bool {
        self.has_cross_section
    }

    /// Makes a stream of instruments that are each taken from one of several streams, by their index in it. All of the
    /// streams have the same expressions, and have reached the same row.
    pub(crate) fn assembled(instruments: &[(&Self, usize)]) -> Self {
        let (model, _) = instruments[0];
        let assemble = |group: &[(&Self, usize)]| {
            let mut block = model.blocks[0].clone();
            for lane in 0..LANES {
                let (stream, index) = group[lane.min(group.len() - 1)];
                block.copy_lane(lane, &stream.blocks[index / LANES], index % LANES);
            }
            block
        };
        Self {
            graph: model.graph.clone(),
            nodes: model.nodes.clone(),
            blocks: instruments.chunks(LANES).map(assemble).collect(),
            outputs: model.outputs.clone(),
            ..*model
        }
    }

    /// Each cross-section needs all the blocks to have got that far.
    fn take_bar_together(&mut self, latest: Row<'_>, bars_left: usize) {
        let row = self.first_row + self.bars as isize;
        let bar = Bar::at(&self.graph, row, latest);
        for (number, block) in self.blocks.iter_mut().enumerate() {
            bar.read_into(number, block);
        }
        let mut first = 0;
        while first < self.nodes.len() {
            let nodes = &self.nodes;
            let is_cross_section = |id: &usize| matches!(nodes[*id].op, Op::CrossSection(..));
            let last = (first..nodes.len()).find(is_cross_section).unwrap_or(nodes.len() - 1);
            for block in &mut self.blocks {
                vector::run(self.use_avx2, Evaluation { nodes, run: first..last + 1, block, bars_left });
            }
            if let Placed { op: Op::CrossSection(kind, _), ring, horizon, .. } = nodes[last]
                && bars_left <= horizon
            {
                let row = usize::try_from(row).ok().and_then(|row| latest.back_to(row));
                self.cross_section(kind, ring.slot(self.bars), row);
            }
            first = last + 1;
        }
        self.bars += 1;
        for block in &mut self.blocks {
            block.bars = self.bars;
        }
    }

    fn cross_section(&mut self, kind: CrossSection, slot: usize, row: Option<Row<'_>>) {
        // How far membership may be carried is for whoever uses the values to judge.
        let members = row.and_then(|row| row.members(u32::MAX).ok());
        let members = members.map(|members| members.indices).unwrap_or_default();
        let mut values: Vec<f64> =
            members.iter().map(|&index| self.blocks[index / LANES].values[slot].0[index % LANES]).collect();
        let mean = cross_section::mean(&values);
        let deviation = cross_section::variance(&values).sqrt();
        match kind {
            CrossSection::Rank => cross_section::rank(&mut values),
            CrossSection::ZScore => {
                for value in &mut values {
                    *value = (*value - mean) / deviation;
                }
            }
            CrossSection::Demean => {
                for value in &mut values {
                    *value -= mean;
                }
            }
        }
        for block in &mut self.blocks {
            block.values[slot] = Lanes::splat(f64::NAN);
        }
        for (index, value) in members.into_iter().zip(values) {
            self.blocks[index / LANES].values[slot].0[index % LANES] = value;
        }
    }

    /// An instrument's value of every expression, in order, at the row last advanced to.
    pub fn values(&self, instrument: usize) -> impl Iterator<Item = f32> {
        self.unrounded(instrument).map(|value| value as f32)
    }

    /// [`FactorStream::values`] of every instrument, one after another.
    pub fn write_values(&self, out: &mut [f32]) {
        let width = self.outputs.len();
        let mut narrowed = vec![[0.0; LANES]; width];
        for (block, rows) in self.blocks.iter().zip(out.chunks_mut(LANES * width)) {
            write_block(block, &self.outputs, &mut narrowed, rows);
        }
    }

    /// Writes a row for each instrument, with each expression's value in its place among `places`. Those of a
    /// `Float64` expression keep all their digits.
    pub(crate) fn write_features(&self, instruments: &[usize], places: &[usize], rows: &mut [f64]) {
        let width = rows.len() / instruments.len();
        let mut rows = rows;
        for neighbours in instruments.chunk_by(|one, next| one / LANES == next / LANES) {
            let values = &self.blocks[neighbours[0] / LANES].values;
            let own = rows.split_off_mut(..neighbours.len() * width).expect("there is a row for each");
            for ((ring, &is_wide), &place) in self.outputs.iter().zip(&self.graph.wide_outputs).zip(places) {
                let exact = &values[ring.slot(self.bars - 1)];
                let lanes = if is_wide { *exact } else { exact.map(cross_section::single) };
                for (at, instrument) in neighbours.iter().enumerate() {
                    own[at * width + place] = lanes.0[instrument % LANES];
                }
            }
        }
    }

    fn unrounded(&self, instrument: usize) -> impl Iterator<Item = f64> {
        let values = &self.blocks[instrument / LANES].values;
        self.outputs.iter().map(move |ring| values[ring.slot(self.bars - 1)].0[instrument % LANES])
    }
}

/// Works out the bar that has been read into the block.
fn take_bar(use_avx2: bool, nodes: &[Placed], block: &mut Block, bars_left: usize) {
    vector::run(use_avx2, Evaluation { nodes, run: 0..nodes.len(), block, bars_left });
    block.bars += 1;
}

/// Writes a row of `outputs` for each of the block's instruments. `narrowed` is room for a value of each.
fn write_block(block: &Block, outputs: &[Ring], narrowed: &mut [[f32; LANES]], rows: &mut [f32]) {
    for (column, ring) in narrowed.iter_mut().zip(outputs) {
        *column = block.values[ring.slot(block.bars - 1)].0.map(|value| value as f32);
    }
    for (lane, row) in (0..LANES).zip(rows.chunks_exact_mut(outputs.len())) {
        for (value, column) in row.iter_mut().zip(&*narrowed) {
            *value = column[lane];
        }
    }
}
