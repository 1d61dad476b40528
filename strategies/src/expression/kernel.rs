//! Evaluates every node for one block of instruments and one bar.

use super::{
    graph::{Binary, Op, Test, Unary, Window},
    lanes::{Lanes, Past, flag, pick},
    log::log_single,
    rolling,
};

/// Qlib gives no correlation or R² where a deviation is this small.
const FLAT: f64 = 2e-5;

/// A node with its place in a block's memory: a ring of its values, then its state.
#[derive(Debug, Clone)]
pub(super) struct Placed {
    pub(super) op: Op,
    pub(super) start: usize,
    pub(super) depth: usize,
    pub(super) state: usize,
    /// Today's slot in the ring.
    pub(super) today: usize,
    /// How many rows the node has been loaded for, today included.
    pub(super) rows: f64,
}

/// One bar of one block.
pub(super) struct Bar<'a> {
    pub(super) fields: &'a [Lanes],
    /// How many rows each instrument has had.
    pub(super) ages: Lanes,
}

/// With `use_avx2` false, or on other processors, the same code runs as compiled for the baseline.
pub(super) fn evaluate(use_avx2: bool, nodes: &[Placed], memory: &mut [Lanes], bar: &Bar<'_>) {
    #[cfg(target_arch = "x86_64")]
    if use_avx2 && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(nodes: &[Placed], memory: &mut [Lanes], bar: &Bar<'_>) {
            evaluate_all(nodes, memory, bar);
        }
        #[expect(unsafe_code, reason = "the instruction set is chosen at run time")]
        // SAFETY: the processor has just been found to support both features.
        return unsafe { with_avx2(nodes, memory, bar) };
    }
    _ = use_avx2;
    evaluate_all(nodes, memory, bar);
}

#[inline(always)]
fn evaluate_all(nodes: &[Placed], memory: &mut [Lanes], bar: &Bar<'_>) {
    for node in nodes {
        let (inputs, own) = memory.split_at_mut(node.start);
        let (ring, state) = own[..node.depth + node.state].split_at_mut(node.depth);
        let previous = &ring[node.today.checked_sub(1).unwrap_or(node.depth - 1)];
        let value = evaluate_node(node, Inputs { nodes, memory: inputs }, previous, state, bar);
        ring[node.today] = value;
    }
}

#[derive(Clone, Copy)]
struct Inputs<'a> {
    nodes: &'a [Placed],
    memory: &'a [Lanes],
}

impl<'a> Inputs<'a> {
    #[inline(always)]
    fn today(self, id: usize) -> &'a Lanes {
        &self.memory[self.nodes[id].start + self.nodes[id].today]
    }

    #[inline(always)]
    fn past(self, id: usize) -> Past<'a> {
        let node = &self.nodes[id];
        Past { ring: &self.memory[node.start..][..node.depth], today: node.today }
    }

    #[inline(always)]
    fn state(self, id: usize) -> &'a [Lanes] {
        let node = &self.nodes[id];
        &self.memory[node.start + node.depth..][..node.state]
    }
}

/// Where an instrument has no row, even a comparison or a count has no value.
#[inline(always)]
fn where_present(values: &Lanes, node: &Placed, bar: &Bar<'_>) -> Lanes {
    values.zip(&bar.ages, |value, age| pick((age > 0.0) & (node.rows > 0.0), value, f64::NAN))
}

#[inline(always)]
fn evaluate_node(node: &Placed, inputs: Inputs<'_>, previous: &Lanes, state: &mut [Lanes], bar: &Bar<'_>) -> Lanes {
    match node.op {
        Op::Constant(value) => where_present(&Lanes::splat(value.get()), node, bar),
        Op::Field(field) => where_present(&bar.fields[field], node, bar),
        Op::Unary(op, input) => unary(op, inputs.today(input)),
        Op::Binary { op, left, right, narrow } => {
            let result = binary(op, inputs.today(left), inputs.today(right));
            // For arithmetic on two f32, rounding the f64 result gives what f32 arithmetic gives.
            if narrow { unary(Unary::Narrow, &result) } else { result }
        }
        Op::Test(op, left, right) => where_present(&test(op, inputs.today(left), inputs.today(right)), node, bar),
        Op::If { condition, then, otherwise } => {
            let (condition, then, otherwise) = (inputs.today(condition), inputs.today(then), inputs.today(otherwise));
            Lanes::from_fn(|i| pick(condition.0[i] != 0.0, then.0[i], otherwise.0[i]))
        }
        Op::Lag(input, rows) => *inputs.past(input).ago(rows),
        Op::Window(kind, input, length) => {
            let past = inputs.past(input);
            let (new, old) = (past.ago(0), past.ago(length));
            let age = bar.ages.map(|age| pick(age < node.rows, age, node.rows));
            match kind {
                Window::Count => where_present(&rolling::count(state, new, old), node, bar),
                Window::Sum => rolling::sum::<false>(state, new, old),
                Window::Mean => rolling::sum::<true>(state, new, old),
                Window::Var => rolling::variance(state, new, old),
                Window::Max => rolling::extreme(past, length, 1.0),
                Window::Min => rolling::extreme(past, length, -1.0),
                Window::IdxMax => rolling::extreme_position(past, length, &age, 1.0),
                Window::IdxMin => rolling::extreme_position(past, length, &age, -1.0),
                Window::Rank => rolling::rank(past, length),
                Window::Mad => rolling::mean_deviation(past, length),
                Window::Wma => rolling::weighted_mean(past, length, &age),
                Window::Slope => rolling::regress(state, new, old, length, |fit, _| fit.slope()),
                Window::Rsquare => rolling::regress(state, new, old, length, |fit, _| fit.r_squared()),
                Window::Residual => {
                    rolling::regress(state, new, old, length, |fit, today| today - fit.value_at(length as f64))
                }
                Window::Sorted => rolling::keep_sorted(state, previous, new, old),
            }
        }
        Op::Quantile { sorted, share } => {
            let between = |low: f64, high: f64, fraction: f64| low + (high - low) * fraction;
            rolling::quantile(inputs.state(sorted), inputs.today(sorted), share.get(), between)
        }
        Op::Median { sorted } => {
            rolling::quantile(inputs.state(sorted), inputs.today(sorted), 0.5, |low, high, _| (low + high) / 2.0)
        }
        Op::Ema { input, decay } => rolling::exponential_mean(state, previous, inputs.today(input), decay.get()),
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
