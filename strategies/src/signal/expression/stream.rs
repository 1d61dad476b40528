//! Feeds bars through the graph. A batch is the same stream fed faster.

use qlive_market::Row;

use super::{
    graph::{CrossSection, Graph, Op, View},
    kernel::{Block, Evaluation},
    lanes::{LANES, Lanes},
    layout::{self, Placed},
};
use crate::{cross_section, signal::vector};

/// The running state of every expression for every instrument.
#[derive(Debug, Clone)]
pub struct FactorStream {
    graph: Graph,
    nodes: Vec<Placed>,
    blocks: Vec<Block>,
    /// Where among a block's values each expression's latest value is.
    output_slots: Vec<usize>,
    start_row: usize,
    /// The row is below zero only while an expression that looks ahead takes in the calendar's first rows.
    next_row: isize,
    pub(super) use_avx2: bool,
}

impl FactorStream {
    pub(super) fn new(graph: Graph, start_row: usize, instruments: usize) -> Self {
        let (nodes, values, state) = layout::place(&graph);
        let [columns, ages] = [graph.columns.len(), graph.dates.len()].map(|count| vec![Lanes::splat(0.0); count]);
        let block = Block { values, state, growing: vec![Vec::new(); nodes.len()], columns, ages };
        let blocks = vec![block; instruments.div_ceil(LANES)];
        let next_row = start_row as isize - graph.lead() as isize;
        let output_slots = graph.outputs.iter().map(|&output| nodes[output].start).collect();
        Self { graph, nodes, blocks, output_slots, start_row, next_row, use_avx2: true }
    }

    /// Whether [`FactorStream::advance_to`] can reach the row: a stream only moves forward.
    pub(crate) fn can_reach(&self, row: Row<'_>) -> bool {
        row.number() >= self.start_row && row.number() as isize + 1 >= self.next_row
    }

    /// Takes in every bar up to `row`, from the history that [`super::Factors::load`] read. What looks
    /// ahead sees as far as `latest`.
    pub fn advance_to(&mut self, row: Row<'_>, latest: Row<'_>) {
        assert!(self.can_reach(row), "a stream cannot go back");
        while self.next_row <= row.number() as isize {
            self.read_bar(latest);
            self.evaluate(latest);
            self.next_row += 1;
        }
        for (slot, &output) in self.output_slots.iter_mut().zip(&self.graph.outputs) {
            *slot = self.nodes[output].today;
        }
    }

    /// The last row that it has taken in, if there is one.
    pub(crate) fn last_row(&self) -> Option<usize> {
        usize::try_from(self.next_row - 1).ok().filter(|&row| row >= self.start_row)
    }

    /// Whether one instrument's values depend on the rest of the universe.
    pub(crate) fn has_cross_section(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.op, Op::CrossSection(..)))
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
            output_slots: model.output_slots.clone(),
            ..*model
        }
    }

    fn read_bar(&mut self, latest: Row<'_>) {
        layout::turn_rings(&mut self.nodes);
        for (placed, node) in self.nodes.iter_mut().zip(&self.graph.nodes) {
            placed.rows = (self.next_row + 1 + node.lead as isize - self.start_row as isize).max(0) as f64;
        }
        let row_of = |view: &View| latest.back_to(usize::try_from(self.next_row + view.ahead as isize).ok()?);
        for (column, (field, view)) in self.graph.columns.iter().enumerate() {
            let values = row_of(view).map(|row| row.values(field));
            let read = |index: usize| values.map_or(f64::NAN, |values| values[index].into());
            for (block, lanes) in self.blocks.iter_mut().zip(spread(view, latest, read)) {
                block.columns[column] = lanes;
            }
        }
        for (dates, views) in self.graph.dates.iter().enumerate() {
            for block in &mut self.blocks {
                block.ages[dates] = Lanes::splat(0.0);
            }
            for (view, row) in views.iter().filter_map(|view| Some((view, row_of(view)?))) {
                for (block, ages) in self.blocks.iter_mut().zip(spread(view, latest, |index| row.age(index) as f64)) {
                    block.ages[dates] = block.ages[dates].zip(&ages, f64::max);
                }
            }
        }
    }

    /// Blocks are independent, except that each cross-section needs all of them to have got that far.
    fn evaluate(&mut self, latest: Row<'_>) {
        let mut first = 0;
        while first < self.nodes.len() {
            let is_cross_section = |id: &usize| matches!(self.nodes[*id].op, Op::CrossSection(..));
            let last = (first..self.nodes.len()).find(is_cross_section).unwrap_or(self.nodes.len() - 1);
            for block in &mut self.blocks {
                vector::run(self.use_avx2, Evaluation { nodes: &self.nodes, run: first..last + 1, block });
            }
            if let Placed { op: Op::CrossSection(kind, _), today, .. } = self.nodes[last] {
                self.cross_section(kind, today, latest);
            }
            first = last + 1;
        }
    }

    fn cross_section(&mut self, kind: CrossSection, slot: usize, latest: Row<'_>) {
        // How far membership may be carried is for whoever uses the values to judge.
        let members = usize::try_from(self.next_row).ok().and_then(|row| latest.back_to(row)?.members(u32::MAX).ok());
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
        let width = self.output_slots.len();
        let mut narrowed = vec![[0.0; LANES]; width];
        for (block, rows) in self.blocks.iter().zip(out.chunks_mut(LANES * width)) {
            for (column, &slot) in narrowed.iter_mut().zip(&self.output_slots) {
                *column = block.values[slot].0.map(|value| value as f32);
            }
            for (lane, row) in (0..LANES).zip(rows.chunks_exact_mut(width)) {
                for (value, column) in row.iter_mut().zip(&narrowed) {
                    *value = column[lane];
                }
            }
        }
    }

    /// An instrument's values, of which those of a `Float64` expression keep all their digits.
    pub(crate) fn features(&self, instrument: usize) -> impl Iterator<Item = f64> {
        let values = self.unrounded(instrument).zip(&self.graph.wide_outputs);
        values.map(|(value, &is_wide)| if is_wide { value } else { cross_section::single(value) })
    }

    fn unrounded(&self, instrument: usize) -> impl Iterator<Item = f64> {
        let values = &self.blocks[instrument / LANES].values;
        let lane = instrument % LANES;
        self.output_slots.iter().map(move |&slot| values[slot].0[lane])
    }
}

/// Block by block, `read` of the instrument that each lane sees through `view`. Spare lanes repeat the last.
fn spread(view: &View, row: Row<'_>, read: impl Fn(usize) -> f64) -> impl Iterator<Item = Lanes> {
    let symbols = row.symbols();
    let named = view.instrument.map(|symbol| symbols.binary_search(&symbol).expect("references are loaded"));
    let last = symbols.len() - 1;
    (0..=last).step_by(LANES).map(move |first| Lanes::from_fn(|lane| read(named.unwrap_or(last.min(first + lane)))))
}
