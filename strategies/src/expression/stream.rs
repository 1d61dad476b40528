//! Feeds bars through the graph. A batch is the same stream fed faster.

use qlive_market::Row;

use super::{
    graph::{Graph, Op, Window},
    kernel::{self, Bar, Placed},
    lanes::{LANES, Lanes},
};

#[derive(Debug, Clone)]
pub struct FactorStream {
    graph: Graph,
    nodes: Vec<Placed>,
    /// The memory of each block of [`LANES`] instruments.
    blocks: Vec<Vec<Lanes>>,
    start_row: usize,
    next_row: usize,
    pub(super) use_avx2: bool,
}

impl FactorStream {
    pub(super) fn new(graph: Graph, start_row: usize, instruments: usize) -> Self {
        let mut memory = Vec::new();
        let mut nodes = Vec::new();
        for (node, depth) in graph.nodes.iter().zip(graph.depths()) {
            let (start, state) = (memory.len(), node.op.state_size());
            let empty = if matches!(node.op, Op::Window(Window::Sorted, ..)) { f64::INFINITY } else { 0.0 };
            memory.resize(start + depth, Lanes::splat(f64::NAN));
            memory.resize(start + depth + state, Lanes::splat(empty));
            nodes.push(Placed { op: node.op, start, depth, state, today: 0, rows: 0.0 });
        }
        let (blocks, next_row) = (vec![memory; instruments.div_ceil(LANES)], start_row - graph.lead());
        Self { graph, nodes, blocks, start_row, next_row, use_avx2: true }
    }

    /// Whether [`FactorStream::advance_to`] can reach the row: a stream only moves forward.
    pub fn can_reach(&self, row: Row<'_>) -> bool {
        row.number() >= self.start_row && row.number() + 1 >= self.next_row
    }

    /// Takes in every bar up to `row`. Its history must be loaded from [`super::Factors::first_row`].
    pub fn advance_to(&mut self, row: Row<'_>) {
        assert!(self.can_reach(row), "a stream cannot go back");
        while self.next_row <= row.number() {
            self.take_in(row.back_to(self.next_row).expect("history is loaded from the stream's first row"));
            self.next_row += 1;
        }
    }

    fn take_in(&mut self, row: Row<'_>) {
        for (placed, node) in self.nodes.iter_mut().zip(&self.graph.nodes) {
            placed.today = if placed.today + 1 == placed.depth { 0 } else { placed.today + 1 };
            placed.rows = (row.number() + 1 + node.lead).saturating_sub(self.start_row) as f64;
        }
        let columns: Vec<&[f32]> = self.graph.fields.iter().map(|field| row.values(field)).collect();
        let mut fields = vec![Lanes::splat(0.0); columns.len()];
        let instruments = row.symbols().len();
        for (memory, first) in self.blocks.iter_mut().zip((0..).step_by(LANES)) {
            for (lanes, column) in fields.iter_mut().zip(&columns) {
                *lanes = Lanes::from_fn(|lane| column.get(first + lane).map_or(f64::NAN, |&value| value.into()));
            }
            let ages =
                Lanes::from_fn(|lane| if first + lane < instruments { row.age(first + lane) as f64 } else { 0.0 });
            kernel::evaluate(self.use_avx2, &self.nodes, memory, &Bar { fields: &fields, ages });
        }
    }

    /// An instrument's value of every expression, in order, at the row last advanced to.
    pub fn values(&self, instrument: usize) -> impl Iterator<Item = f32> {
        let (memory, lane) = (&self.blocks[instrument / LANES], instrument % LANES);
        let nodes = self.graph.outputs.iter().map(|&output| &self.nodes[output]);
        nodes.map(move |node| memory[node.start + node.today].0[lane] as f32)
    }
}
