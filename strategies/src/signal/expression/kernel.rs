//! Evaluates a run of nodes for one block of instruments and one bar.

use std::ops::Range;

use super::{
    graph::{Binary, EXPANDING, NodeId, Op, Test, Unary, Window},
    lanes::{LANES, Lanes, Part, Past, by_parts},
    layout::{Placed, Ring},
    log::log_single,
    rolling, running,
};
use crate::signal::vector::{Kernel, Vector, flag, pick};

/// Qlib gives no correlation or R² where a deviation is this small.
const FLAT: f64 = 2e-5;

/// All that is kept for one block of instruments.
#[derive(Debug, Clone)]
pub(super) struct Block {
    /// How many bars it has taken in.
    pub(super) bars: usize,
    pub(super) values: Vec<Lanes>,
    pub(super) state: Vec<Lanes>,
    /// Each node has an entry. Only an expanding window has anything here, and it grows by a row at each bar.
    pub(super) growing: Vec<Vec<Lanes>>,
    /// Today's value of each of the graph's columns.
    pub(super) columns: Vec<Lanes>,
    /// For each of the graph's sets of dates, how many rows there have been; 0 where there is none today.
    pub(super) ages: Vec<Lanes>,
}

impl Block {
    /// Takes over all that `other` keeps for one of its instruments.
    pub(super) fn copy_lane(&mut self, lane: usize, other: &Self, others_lane: usize) {
        let own = self.values.iter_mut().chain(&mut self.state).chain(self.growing.iter_mut().flatten());
        let others = other.values.iter().chain(&other.state).chain(other.growing.iter().flatten());
        for (own, others) in own.zip(others) {
            own.0[lane] = others.0[others_lane];
        }
    }
}

pub(super) struct Evaluation<'a> {
    pub(super) nodes: &'a [Placed],
    pub(super) run: Range<NodeId>,
    pub(super) block: &'a mut Block,
    /// How many more bars follow before anyone reads the outputs.
    pub(super) bars_left: usize,
}

impl Kernel for Evaluation<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        evaluate_run::<V>(self.nodes, self.run, self.block, self.bars_left);
    }
}

#[inline(always)]
fn evaluate_run<V: Vector>(nodes: &[Placed], run: Range<NodeId>, block: &mut Block, bars_left: usize) {
    let Block { bars, values, state, growing, columns, ages } = block;
    let bar = *bars;
    let values = &mut values[..];
    let state = &mut state[..];
    let growing = &mut growing[..];
    for (id, node) in run.clone().zip(&nodes[run]) {
        let is_read = bars_left <= node.horizon;
        if !is_read && !node.op.needs_every_bar() {
            continue;
        }
        if let Some((ring, rows)) = node.soon {
            values[ring.slot(bar.wrapping_sub(rows))].prefetch::<V>();
        }
        let inputs = Inputs { nodes, values, columns, bar };
        let value = match node.op {
            Op::Constant(_) => continue,
            Op::Unary(op, input) => unary::<V>(op, inputs.today(input)),
            Op::Binary { op, left, right, narrow } => {
                let result = binary::<V>(op, inputs.today(left), inputs.today(right));
                // For arithmetic on two f32, rounding the f64 result gives what f32 arithmetic gives.
                if narrow { unary::<V>(Unary::Narrow, &result) } else { result }
            }
            Op::Lag(input, rows) => *inputs.past(input).ago(rows),
            Op::Quantile { sorted, .. } | Op::Median { sorted } => {
                let kept = &state[nodes[sorted].state_start..nodes[sorted].state_end];
                let window = if kept.is_empty() { &growing[sorted][..] } else { kept };
                let count = inputs.today(sorted);
                match node.op {
                    Op::Quantile { share, .. } => {
                        rolling::quantile(window, count, share.get(), |low, high, part| low + (high - low) * part)
                    }
                    _ => rolling::quantile(window, count, 0.5, |low, high, _| (low + high) / 2.0),
                }
            }
            op => {
                let own = Own {
                    previous: &values[node.ring.slot(bar.wrapping_sub(1))],
                    state: &mut state[node.state_start..node.state_end],
                    growing: &mut growing[id],
                    ages: &ages[node.dates],
                    rows: (bar + 1).saturating_sub(node.delay),
                    is_read,
                };
                evaluate_dated::<V>(op, inputs, own)
            }
        };
        values[node.ring.slot(bar)] = value;
    }
}

/// What earlier nodes hold.
#[derive(Clone, Copy)]
struct Inputs<'a> {
    nodes: &'a [Placed],
    values: &'a [Lanes],
    columns: &'a [Lanes],
    bar: usize,
}

impl<'a> Inputs<'a> {
    #[inline(always)]
    fn today(self, id: NodeId) -> &'a Lanes {
        &self.values[self.nodes[id].ring.slot(self.bar)]
    }

    #[inline(always)]
    fn past(self, id: NodeId) -> Past<'a> {
        let Ring { start, mask } = self.nodes[id].ring;
        Past { ring: &self.values[start..][..mask + 1], today: self.bar & mask }
    }
}

/// What the node being evaluated holds.
struct Own<'a> {
    previous: &'a Lanes,
    state: &'a mut [Lanes],
    growing: &'a mut Vec<Lanes>,
    ages: &'a Lanes,
    /// How many rows the node has been loaded for, today included.
    rows: usize,
    /// If nothing reads this bar's value, only the running sums are needed.
    is_read: bool,
}

impl Own<'_> {
    /// How many rows the node's series has had.
    #[inline(always)]
    fn age<V: Vector>(&self) -> Lanes {
        by_parts!(|part| part.of(self.ages).smaller(V::splat(self.rows as i64 as f64)))
    }

    /// Where a series has no row, even a comparison or a count has no value.
    #[inline(always)]
    fn aligned<V: Vector>(&self, values: &Lanes) -> Lanes {
        let age = &self.age::<V>();
        by_parts!(|part, values, age| pick(V::splat(0.0).below(age), values, V::splat(f64::NAN)))
    }
}

#[inline(always)]
fn evaluate_dated<V: Vector>(op: Op, inputs: Inputs<'_>, own: Own<'_>) -> Lanes {
    match op {
        Op::Column(column) => own.aligned::<V>(&inputs.columns[column]),
        // The stream works a cross-section out afterwards, from what every block holds here.
        Op::Aligned(input) | Op::CrossSection(_, input) => own.aligned::<V>(inputs.today(input)),
        Op::First(input) => {
            let age = &own.age::<V>();
            let today = inputs.today(input);
            let previous = own.previous;
            by_parts!(|part, age, today, previous| pick(age.equals(V::splat(1.0)), today, previous))
        }
        Op::Test(op, left, right) => own.aligned::<V>(&test::<V>(op, inputs.today(left), inputs.today(right))),
        Op::If { condition, then, otherwise } => {
            let condition = inputs.today(condition);
            let then = inputs.today(then);
            let otherwise = inputs.today(otherwise);
            let zero = V::splat(0.0);
            own.aligned::<V>(&by_parts!(|part, condition, then, otherwise| pick(
                condition.equals(zero),
                otherwise,
                then
            )))
        }
        Op::Window(kind, input, length) => window::<V>(kind, inputs.past(input), length, own),
        Op::Ema { input, decay } => {
            rolling::exponential_mean(own.state, own.previous, inputs.today(input), decay.get())
        }
        _ => unreachable!("the others need only their inputs"),
    }
}

#[inline(always)]
fn window<V: Vector>(kind: Window, past: Past<'_>, length: usize, own: Own<'_>) -> Lanes {
    const NOTHING: Lanes = Lanes([f64::NAN; LANES]);
    let is_expanding = length == EXPANDING;
    let new = past.ago(0);
    let old = if is_expanding { &NOTHING } else { past.ago(length) };
    let (past, length) = if is_expanding && kind.scans() {
        own.growing.push(*new);
        (Past { ring: own.growing, today: own.growing.len() - 1 }, own.growing.len())
    } else {
        (past, length)
    };
    match kind {
        Window::Count => {
            let age = &own.age::<V>();
            let count = &running::count::<V>(own.state, new, old);
            by_parts!(|part, count, age| pick(V::splat(0.0).below(age), count, V::splat(f64::NAN)))
        }
        Window::Sum => running::sum::<V>(own.state, new, old),
        Window::Mean => running::mean::<V>(own.state, (new, old), own.is_read),
        Window::Var => running::variance::<V>(own.state, (new, old), own.is_read),
        Window::Slope | Window::Rsquare | Window::Residual => {
            let newest = if is_expanding { own.age::<V>() } else { Lanes::splat(length as f64) };
            running::regress::<V>(own.is_read.then_some(kind), own.state, (new, old), (&newest, is_expanding))
        }
        Window::Max => rolling::extreme::<V>(past, length, 1.0),
        Window::Min => rolling::extreme::<V>(past, length, -1.0),
        Window::IdxMax => rolling::extreme_position::<V>(past, length, &own.age::<V>(), 1.0),
        Window::IdxMin => rolling::extreme_position::<V>(past, length, &own.age::<V>(), -1.0),
        Window::Rank => rolling::rank::<V>(past, length),
        Window::Mad => rolling::mean_deviation(past, length),
        Window::Wma => rolling::weighted_mean(past, length, &own.age::<V>()),
        Window::Skew => rolling::shape::<false>(past, length),
        Window::Kurt => rolling::shape::<true>(past, length),
        Window::WholeEma => rolling::whole_exponential_mean(past, length, &own.age::<V>()),
        Window::Sorted if is_expanding => {
            own.growing.resize(own.growing.len().max(1) + 1, Lanes::splat(f64::INFINITY));
            rolling::keep_sorted::<V>(own.growing, own.previous, new, old)
        }
        Window::Sorted => rolling::keep_sorted::<V>(own.state, own.previous, new, old),
    }
}

#[inline(always)]
fn unary<V: Vector>(op: Unary, x: &Lanes) -> Lanes {
    let zero = V::splat(0.0);
    match op {
        Unary::Abs => by_parts!(|part, x| x.magnitude()),
        Unary::Sign => by_parts!(|part, x| pick(x.is_present(), flag(zero.below(x)) - flag(x.below(zero)), x)),
        Unary::Not => by_parts!(|part, x| V::splat(1.0) - x),
        Unary::Log => x.map(libm::log),
        Unary::LogSingle => x.map(
            #[inline(always)]
            #[expect(clippy::redundant_closure, reason = "only an inlined call is compiled for AVX2")]
            |x| log_single(x),
        ),
        Unary::Narrow => by_parts!(|part, x| x.narrow()),
        Unary::Finite => by_parts!(|part, x| pick(x.magnitude().below(V::splat(f64::INFINITY)), x, V::splat(f64::NAN))),
        Unary::Sqrt => by_parts!(|part, x| x.root()),
        Unary::Deviation => by_parts!(|part, x| pick(x.below(zero), zero, x.root())),
    }
}

#[inline(always)]
fn binary<V: Vector>(op: Binary, a: &Lanes, b: &Lanes) -> Lanes {
    match op {
        Binary::Add => by_parts!(|part, a, b| a + b),
        Binary::Sub => by_parts!(|part, a, b| a - b),
        Binary::Mul => by_parts!(|part, a, b| a * b),
        Binary::Div => by_parts!(|part, a, b| a / b),
        Binary::Power => a.zip(b, libm::pow),
        Binary::Larger => by_parts!(|part, a, b| pick(a.is_present(), a.larger(b), a)),
        Binary::Smaller => by_parts!(|part, a, b| pick(a.is_present(), a.smaller(b), a)),
        Binary::Paired => by_parts!(|part, a, b| a + V::splat(0.0) * b),
        Binary::UnlessFlat => by_parts!(|part, a, b| pick(b.at_most(V::splat(FLAT)), V::splat(f64::NAN), a)),
    }
}

#[inline(always)]
fn test<V: Vector>(op: Test, a: &Lanes, b: &Lanes) -> Lanes {
    match op {
        Test::Gt => by_parts!(|part, a, b| flag(b.below(a))),
        Test::Ge => by_parts!(|part, a, b| flag(b.at_most(a))),
        Test::Eq => by_parts!(|part, a, b| flag(a.equals(b))),
        Test::Ne => by_parts!(|part, a, b| flag(!a.equals(b))),
        Test::And => by_parts!(|part, a, b| a * b),
        Test::Or => by_parts!(|part, a, b| flag(V::splat(0.0).below(a + b))),
    }
}
