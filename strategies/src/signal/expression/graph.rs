//! The compiled form: one list of nodes for all expressions, with equal nodes shared.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use qlive_contracts::Symbol;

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
    Skew,
    Kurt,
    /// Qlib's `EMA(x,0)`, whose weights change with the length of the series.
    WholeEma,
    Slope,
    Residual,
    Rsquare,
    /// Keeps the window in order for `Quantile`. Its value is the count of valid values.
    Sorted,
}

impl Window {
    /// Whether it reads every value of its window at each bar, and not just running sums.
    pub(super) fn scans(self) -> bool {
        use Window::*;
        matches!(self, Max | Min | IdxMax | IdxMin | Rank | Mad | Wma | Skew | Kurt | WholeEma)
    }
}

/// A statistic over the day's members.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum CrossSection {
    Rank,
    ZScore,
    Demean,
}

/// A length that takes in every row so far.
pub(super) const EXPANDING: usize = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Constant(Bits),
    Column(usize),
    /// The input on the node's own dates, and NaN on others.
    Aligned(NodeId),
    First(NodeId),
    CrossSection(CrossSection, NodeId),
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
    /// The inputs whose dates it has.
    pub(super) fn dated_by(self) -> [Option<NodeId>; 2] {
        match self {
            Self::Constant(_) | Self::Column(_) => [None, None],
            Self::Binary { left, right, .. } | Self::Test(_, left, right) => [Some(left), Some(right)],
            Self::Aligned(input)
            | Self::First(input)
            | Self::CrossSection(_, input)
            | Self::Unary(_, input)
            | Self::If { condition: input, .. }
            | Self::Lag(input, _)
            | Self::Window(_, input, _)
            | Self::Quantile { sorted: input, .. }
            | Self::Median { sorted: input }
            | Self::Ema { input, .. } => [Some(input), None],
        }
    }

    pub(super) fn inputs(self) -> impl Iterator<Item = NodeId> {
        let branches = if let Self::If { then, otherwise, .. } = self { Some([then, otherwise]) } else { None };
        self.dated_by().into_iter().flatten().chain(branches.into_iter().flatten())
    }

    /// A constant is written only once.
    pub(super) fn needs_its_last_value(self) -> bool {
        matches!(self, Self::Constant(_) | Self::First(_) | Self::Ema { .. } | Self::Window(Window::Sorted, ..))
    }

    /// Whether it carries something from bar to bar that the last few values of its input do not give.
    #[inline(always)]
    pub(super) fn needs_every_bar(self) -> bool {
        match self {
            Self::Window(kind, _, length) => length == EXPANDING || !kind.scans(),
            Self::First(_) | Self::Ema { .. } => true,
            _ => false,
        }
    }

    /// How many numbers it carries from bar to bar, besides its past values.
    pub(super) fn state_size(self) -> usize {
        match self {
            Self::Window(Window::Count, ..) | Self::Ema { .. } => 1,
            Self::Window(Window::Mean | Window::Var, ..) => SUMS,
            Self::Window(Window::Sum | Window::Slope | Window::Residual | Window::Rsquare, ..) => 6,
            Self::Window(Window::Sorted, _, length) if length != EXPANDING => length + 1,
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
    /// An index into [`Graph::dates`].
    pub(super) dates: usize,
}

/// Whose bars a part of an expression reads, and how far ahead of the bar being evaluated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct View {
    /// `None` for each instrument's own.
    pub(super) instrument: Option<Symbol>,
    pub(super) ahead: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Graph {
    /// Inputs come before their readers.
    pub(super) nodes: IndexSet<Node>,
    pub(super) outputs: Vec<NodeId>,
    /// For each output, whether it stays in f64.
    pub(super) wide_outputs: Vec<bool>,
    pub(super) columns: IndexSet<(String, View)>,
    /// A series has a row wherever any of these views has one.
    pub(super) dates: IndexSet<BTreeSet<View>>,
}

impl Graph {
    pub(super) fn add(&mut self, op: Op, lead: usize, dates: BTreeSet<View>) -> NodeId {
        let dates = self.dates.insert_full(dates).0;
        let lead = if matches!(op, Op::Constant(_)) { 0 } else { lead };
        self.nodes.insert_full(Node { op, lead, dates }).0
    }

    pub(super) fn dates_of(&self, node: NodeId) -> &BTreeSet<View> {
        &self.dates[self.nodes[node].dates]
    }

    pub(super) fn references(&self) -> BTreeSet<Symbol> {
        self.columns.iter().filter_map(|(_, view)| view.instrument).collect()
    }

    /// A reference gives an instrument rows outside its own, on which its own series must have no value.
    pub(super) fn align_outputs(&mut self) {
        if !self.references().is_empty() {
            for output in &mut self.outputs {
                *output = self.nodes.insert_full(Node { op: Op::Aligned(*output), ..self.nodes[*output] }).0;
            }
        }
    }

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

    /// For each node, how many bars before an output's bar its values can still reach that output.
    pub(super) fn horizons(&self) -> Vec<usize> {
        let mut horizons = vec![0_usize; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let reach = match node.op {
                op if op.needs_every_bar() => usize::MAX,
                Op::Lag(_, back) | Op::Window(_, _, back) => horizons[id].saturating_add(back),
                _ => horizons[id],
            };
            for input in node.op.inputs() {
                horizons[input] = horizons[input].max(reach);
            }
        }
        horizons
    }

    pub(super) fn state_size(&self) -> usize {
        self.depths().iter().zip(&self.nodes).map(|(depth, node)| depth + node.op.state_size()).sum()
    }
}

/// The most running sums that one kernel keeps.
pub(super) const SUMS: usize = 7;
