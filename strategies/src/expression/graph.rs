//! The compiled form: one list of nodes for all expressions, with equal nodes shared.

use indexmap::IndexSet;

pub(super) type NodeId = usize;

/// An f64 that can be compared and hashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Bits(u64);

impl Bits {
    pub(super) fn of(value: f64) -> Self {
        Self(value.to_bits())
    }

    pub(super) fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Unary {
    Abs,
    Sign,
    Not,
    Log,
    LogSingle,
    /// Rounds to f32.
    Narrow,
    /// Infinity becomes NaN, as pandas' windows see it.
    Finite,
    Sqrt,
    /// The root of a variance, which rounding may have left just under zero.
    Deviation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Power,
    Larger,
    Smaller,
    /// The left value, where the right one is not NaN.
    Paired,
    /// The left value, unless the right one, a deviation, is too small to divide by.
    UnlessFlat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Test {
    Gt,
    Ge,
    Eq,
    Ne,
    And,
    Or,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Window {
    Count,
    Sum,
    Mean,
    Var,
    Max,
    Min,
    IdxMax,
    IdxMin,
    Rank,
    Mad,
    Wma,
    Slope,
    Residual,
    Rsquare,
    /// Keeps the window in order for `Quantile`. Its value is the count of valid values.
    Sorted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Constant(Bits),
    Field(usize),
    Unary(Unary, NodeId),
    /// With `narrow`, the result is rounded to f32.
    Binary {
        op: Binary,
        left: NodeId,
        right: NodeId,
        narrow: bool,
    },
    Test(Test, NodeId, NodeId),
    If {
        condition: NodeId,
        then: NodeId,
        otherwise: NodeId,
    },
    Lag(NodeId, usize),
    Window(Window, NodeId, usize),
    Quantile {
        sorted: NodeId,
        share: Bits,
    },
    Median {
        sorted: NodeId,
    },
    Ema {
        input: NodeId,
        decay: Bits,
    },
}

impl Op {
    /// How many numbers it carries from bar to bar, besides its past values.
    pub(super) fn state_size(self) -> usize {
        match self {
            Self::Window(Window::Count, ..) | Self::Ema { .. } => 1,
            Self::Window(Window::Sum | Window::Mean | Window::Var, ..) => super::rolling::SUMS,
            Self::Window(Window::Slope | Window::Residual | Window::Rsquare, ..) => super::rolling::SUMS,
            Self::Window(Window::Sorted, _, length) => length + 1,
            _ => 0,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub(super) op: Op,
    /// How many rows before the query's start it begins. Qlib loads each expression from its own start, and
    /// running sums depend on it, so nodes are shared only between expressions with the same lead.
    pub(super) lead: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Graph {
    /// Inputs come before their readers.
    pub(super) nodes: IndexSet<Node>,
    pub(super) outputs: Vec<NodeId>,
    pub(super) fields: Vec<String>,
}

impl Graph {
    pub(super) fn lead(&self) -> usize {
        self.nodes.iter().map(|node| node.lead).max().unwrap_or(0)
    }

    /// For each node, how many of its values are kept: today's and those that its readers look back to.
    pub(super) fn depths(&self) -> Vec<usize> {
        let mut depths = vec![1; self.nodes.len()];
        for node in &self.nodes {
            if let Op::Lag(input, back) | Op::Window(_, input, back) = node.op {
                depths[input] = depths[input].max(back + 1);
            }
        }
        depths
    }

    pub(super) fn state_size(&self) -> usize {
        self.depths().iter().zip(&self.nodes).map(|(depth, node)| depth + node.op.state_size()).sum()
    }
}
