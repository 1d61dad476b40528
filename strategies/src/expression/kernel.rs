//! Evaluates a run of nodes for one block of instruments and one bar.

use std::ops::Range;

use super::{
    graph::{Binary, EXPANDING, NodeId, Op, Test, Unary, Window},
    lanes::{LANES, Lanes, Past, flag, pick},
    log::log_single,
    rolling,
};
use crate::vector::vectorised;

/// Qlib gives no correlation or R² where a deviation is this small.
const FLAT: f64 = 2e-5;

/// A node with its place in a block's memory: a ring of its values, then its state.
#[derive(Debug, Clone)]
pub(super) struct Placed {
    pub(super) op: Op,
    pub(super) dates: usize,
    pub(super) start: usize,
    pub(super) depth: usize,
    pub(super) state: usize,
    /// Today's slot in the ring.
    pub(super) today: usize,
    /// How many rows the node has been loaded for, today included.
    pub(super) rows: f64,
}

/// All that is kept for one block of instruments.
#[derive(Debug, Clone)]
pub(super) struct Block {
    pub(super) memory: Vec<Lanes>,
    /// By node. Only an expanding window has anything here, and it grows by a row at each bar.
    pub(super) growing: Vec<Vec<Lanes>>,
    /// Today's value of each of the graph's columns.
    pub(super) columns: Vec<Lanes>,
    /// For each of the graph's sets of dates, how many rows there have been; 0 where there is none today.
    pub(super) ages: Vec<Lanes>,
}

pub(super) fn evaluate(use_avx2: bool, nodes: &[Placed], run: Range<NodeId>, block: &mut Block) {
    vectorised(
        use_avx2,
        #[inline(always)]
        || evaluate_run(nodes, run, block),
    );
}

#[inline(always)]
fn evaluate_run(nodes: &[Placed], run: Range<NodeId>, block: &mut Block) {
    for id in run {
        let node = &nodes[id];
        let (memory, own) = block.memory.split_at_mut(node.start);
        let (growing, own_growing) = block.growing.split_at_mut(id);
        let (ring, state) = own[..node.depth + node.state].split_at_mut(node.depth);
        let own = Own {
            previous: &ring[node.today.checked_sub(1).unwrap_or(node.depth - 1)],
            state,
            growing: &mut own_growing[0],
            ages: &block.ages[node.dates],
            rows: node.rows,
        };
        let value = evaluate_node(node.op, Inputs { nodes, memory, growing, columns: &block.columns }, own);
        ring[node.today] = value;
    }
}

/// What earlier nodes hold.
#[derive(Clone, Copy)]
struct Inputs<'a> {
    nodes: &'a [Placed],
    memory: &'a [Lanes],
    growing: &'a [Vec<Lanes>],
    columns: &'a [Lanes],
}

impl<'a> Inputs<'a> {
    #[inline(always)]
    fn today(self, id: NodeId) -> &'a Lanes {
        &self.memory[self.nodes[id].start + self.nodes[id].today]
    }

    #[inline(always)]
    fn past(self, id: NodeId) -> Past<'a> {
        let node = &self.nodes[id];
        Past { ring: &self.memory[node.start..][..node.depth], today: node.today }
    }

    #[inline(always)]
    fn sorted(self, id: NodeId) -> &'a [Lanes] {
        let node = &self.nodes[id];
        if node.state == 0 { &self.growing[id] } else { &self.memory[node.start + node.depth..][..node.state] }
    }
}

/// What the node being evaluated holds.
struct Own<'a> {
    previous: &'a Lanes,
    state: &'a mut [Lanes],
    growing: &'a mut Vec<Lanes>,
    ages: &'a Lanes,
    rows: f64,
}

impl Own<'_> {
    /// How many rows the node's series has had.
    #[inline(always)]
    fn age(&self) -> Lanes {
        self.ages.map(|age| pick(age < self.rows, age, self.rows))
    }

    /// Where a series has no row, even a comparison or a count has no value.
    #[inline(always)]
    fn aligned(&self, values: &Lanes) -> Lanes {
        values.zip(self.ages, |value, age| pick((age > 0.0) & (self.rows > 0.0), value, f64::NAN))
    }
}

#[inline(always)]
fn evaluate_node(op: Op, inputs: Inputs<'_>, own: Own<'_>) -> Lanes {
    match op {
        Op::Constant(value) => Lanes::splat(value.get()),
        Op::Column(column) => own.aligned(&inputs.columns[column]),
        // The stream works a cross-section out afterwards, from what every block holds here.
        Op::Aligned(input) | Op::Across(_, input) => own.aligned(inputs.today(input)),
        Op::First(input) => {
            let (age, today) = (own.age(), inputs.today(input));
            Lanes::from_fn(|i| pick(age.0[i] == 1.0, today.0[i], own.previous.0[i]))
        }
        Op::Unary(op, input) => unary(op, inputs.today(input)),
        Op::Binary { op, left, right, narrow } => {
            let result = binary(op, inputs.today(left), inputs.today(right));
            // For arithmetic on two f32, rounding the f64 result gives what f32 arithmetic gives.
            if narrow { unary(Unary::Narrow, &result) } else { result }
        }
        Op::Test(op, left, right) => own.aligned(&test(op, inputs.today(left), inputs.today(right))),
        Op::If { condition, then, otherwise } => {
            let (condition, then, otherwise) = (inputs.today(condition), inputs.today(then), inputs.today(otherwise));
            own.aligned(&Lanes::from_fn(|i| pick(condition.0[i] != 0.0, then.0[i], otherwise.0[i])))
        }
        Op::Lag(input, rows) => *inputs.past(input).ago(rows),
        Op::Window(kind, input, length) => window(kind, inputs.past(input), length, own),
        Op::Quantile { sorted, share } => {
            let between = |low: f64, high: f64, fraction: f64| low + (high - low) * fraction;
            rolling::quantile(inputs.sorted(sorted), inputs.today(sorted), share.get(), between)
        }
        Op::Median { sorted } => {
            rolling::quantile(inputs.sorted(sorted), inputs.today(sorted), 0.5, |low, high, _| (low + high) / 2.0)
        }
        Op::Ema { input, decay } => {
            rolling::exponential_mean(own.state, own.previous, inputs.today(input), decay.get())
        }
    }
}

#[inline(always)]
fn window(kind: Window, past: Past<'_>, length: usize, own: Own<'_>) -> Lanes {
    const NOTHING: Lanes = Lanes([f64::NAN; LANES]);
    let (is_expanding, age) = (length == EXPANDING, own.age());
    let (new, old) = (past.ago(0), if is_expanding { &NOTHING } else { past.ago(length) });
    let slots = (&if is_expanding { age } else { Lanes::splat(length as f64) }, is_expanding);
    let (past, length) = if is_expanding && kind.scans() {
        own.growing.push(*new);
        (Past { ring: own.growing, today: own.growing.len() - 1 }, own.growing.len())
    } else {
        (past, length)
    };
    match kind {
        Window::Count => rolling::count(own.state, new, old).zip(&age, |count, age| pick(age > 0.0, count, f64::NAN)),
        Window::Sum => rolling::sum::<false>(own.state, new, old),
        Window::Mean => rolling::sum::<true>(own.state, new, old),
        Window::Var => rolling::variance(own.state, new, old),
        Window::Slope => rolling::regress(own.state, new, old, slots, |fit, _, _| fit.slope()),
        Window::Rsquare => rolling::regress(own.state, new, old, slots, |fit, _, _| fit.r_squared()),
        Window::Residual => rolling::regress(own.state, new, old, slots, |fit, slot, today| today - fit.value_at(slot)),
        Window::Max => rolling::extreme(past, length, 1.0),
        Window::Min => rolling::extreme(past, length, -1.0),
        Window::IdxMax => rolling::extreme_position(past, length, &age, 1.0),
        Window::IdxMin => rolling::extreme_position(past, length, &age, -1.0),
        Window::Rank => rolling::rank(past, length),
        Window::Mad => rolling::mean_deviation(past, length),
        Window::Wma => rolling::weighted_mean(past, length, &age),
        Window::Skew => rolling::shape::<false>(past, length),
        Window::Kurt => rolling::shape::<true>(past, length),
        Window::WholeEma => rolling::whole_exponential_mean(past, length, &age),
        Window::Sorted if is_expanding => {
            own.growing.resize(own.growing.len().max(1) + 1, Lanes::splat(f64::INFINITY));
            rolling::keep_sorted(own.growing, own.previous, new, old)
        }
        Window::Sorted => rolling::keep_sorted(own.state, own.previous, new, old),
    }
}

#[inline(always)]
fn unary(op: Unary, x: &Lanes) -> Lanes {
    match op {
        Unary::Abs => x.map(f64::abs),
        Unary::Sign => x.map(|x| pick(x.is_nan(), x, flag(x > 0.0) - flag(x < 0.0))),
        Unary::Not => x.map(|x| 1.0 - x),
        Unary::Log => x.map(libm::log),
        Unary::LogSingle => x.map(
            #[inline(always)]
            #[expect(clippy::redundant_closure, reason = "only an inlined call is compiled for AVX2")]
            |x| log_single(x),
        ),
        Unary::Narrow => x.map(|x| f64::from(x as f32)),
        Unary::Finite => x.map(|x| pick(x.abs() < f64::INFINITY, x, f64::NAN)),
        Unary::Sqrt => x.map(f64::sqrt),
        Unary::Deviation => x.map(|x| pick(x < 0.0, 0.0, x.sqrt())),
    }
}

#[inline(always)]
fn binary(op: Binary, a: &Lanes, b: &Lanes) -> Lanes {
    match op {
        Binary::Add => a.zip(b, |a, b| a + b),
        Binary::Sub => a.zip(b, |a, b| a - b),
        Binary::Mul => a.zip(b, |a, b| a * b),
        Binary::Div => a.zip(b, |a, b| a / b),
        Binary::Power => a.zip(b, libm::pow),
        Binary::Larger => a.zip(b, |a, b| pick((a > b) | a.is_nan(), a, b)),
        Binary::Smaller => a.zip(b, |a, b| pick((a < b) | a.is_nan(), a, b)),
        Binary::Paired => a.zip(b, |a, b| a + 0.0 * b),
        Binary::UnlessFlat => a.zip(b, |value, deviation| pick(deviation <= FLAT, f64::NAN, value)),
    }
}

#[inline(always)]
fn test(op: Test, a: &Lanes, b: &Lanes) -> Lanes {
    match op {
        Test::Gt => a.zip(b, |a, b| flag(a > b)),
        Test::Ge => a.zip(b, |a, b| flag(a >= b)),
        Test::Eq => a.zip(b, |a, b| flag(a == b)),
        Test::Ne => a.zip(b, |a, b| flag(a != b)),
        Test::And => a.zip(b, |a, b| a * b),
        Test::Or => a.zip(b, |a, b| flag(a + b > 0.0)),
    }
}
