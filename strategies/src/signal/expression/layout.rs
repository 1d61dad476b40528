//! Where in a block's memory each node keeps its values. A whole market's blocks outgrow the caches, so a bar should
//! touch little, and in order.

use super::{
    graph::{Graph, Op, Window},
    lanes::Lanes,
};

/// Working out this many nodes takes longer than a read from main memory.
const NODES_AHEAD: usize = 24;

/// A stretch of a block's values that holds a node's latest ones. Its length is a power of two.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ring {
    pub(super) start: usize,
    pub(super) mask: usize,
}

impl Ring {
    #[inline(always)]
    pub(super) fn slot(self, bar: usize) -> usize {
        self.start + (bar & self.mask)
    }
}

/// A node with its places: a ring among a block's values, and a stretch of its state.
#[derive(Debug, Clone)]
pub(super) struct Placed {
    pub(super) op: Op,
    pub(super) dates: usize,
    pub(super) ring: Ring,
    /// An old value that a later node is about to read, and which has left the cache since it was written. It is so many
    /// bars back in that ring.
    pub(super) soon: Option<(Ring, usize)>,
    pub(super) state_start: usize,
    pub(super) state_end: usize,
    /// How many bars after the stream's first one it is loaded from.
    pub(super) delay: usize,
    /// Its values matter only for so many bars before the one that is asked for.
    pub(super) horizon: usize,
}

/// Places the nodes, and returns with them a block's values and state before the first bar. Single values come first
/// and rings after them. A value that nothing reads after its bar gives its place up to a later one.
pub(super) fn place(graph: &Graph) -> (Vec<Placed>, Vec<Lanes>, Vec<Lanes>) {
    let depths = graph.depths();
    let horizons = graph.horizons();
    let lead = graph.lead();
    let mut last_readers: Vec<Option<usize>> = vec![None; depths.len()];
    for (reader, node) in graph.nodes.iter().enumerate() {
        for input in node.op.inputs() {
            last_readers[input] = Some(reader);
        }
    }
    for &output in &graph.outputs {
        last_readers[output] = None;
    }
    let is_passing = |id: usize| depths[id] == 1 && !graph.nodes[id].op.needs_its_last_value();

    let mut values = Vec::new();
    let mut state = Vec::new();
    let mut nodes = Vec::<Placed>::new();
    let mut vacant = Vec::new();
    for (id, (node, &depth)) in graph.nodes.iter().zip(&depths).enumerate() {
        let reused = if is_passing(id) && last_readers[id].is_some() { vacant.pop() } else { None };
        let start = reused.unwrap_or(values.len());
        if reused.is_none() && depth == 1 {
            values.push(Lanes::splat(if let Op::Constant(value) = node.op { value.get() } else { f64::NAN }));
        }
        for input in node.op.inputs().filter(|&input| is_passing(input)) {
            vacant.extend(last_readers[input].take_if(|reader| *reader == id).map(|_| nodes[input].ring.start));
        }
        let state_start = state.len();
        let state_end = state.len() + node.op.state_size();
        let empty = if matches!(node.op, Op::Window(Window::Sorted, ..)) { f64::INFINITY } else { 0.0 };
        state.resize(state_end, Lanes::splat(empty));
        nodes.push(Placed {
            op: node.op,
            dates: node.dates,
            ring: Ring { start, mask: depth.next_power_of_two() - 1 },
            soon: None,
            state_start,
            state_end,
            delay: lead - node.lead,
            horizon: horizons[id],
        });
    }
    for node in nodes.iter_mut().filter(|node| node.ring.mask > 0) {
        node.ring.start = values.len();
        values.resize(values.len() + node.ring.mask + 1, Lanes::splat(f64::NAN));
    }
    for id in NODES_AHEAD..nodes.len() {
        if let Op::Lag(input, rows) | Op::Window(_, input, rows) = nodes[id].op {
            nodes[id - NODES_AHEAD].soon = Some((nodes[input].ring, rows));
        }
    }
    (nodes, values, state)
}
