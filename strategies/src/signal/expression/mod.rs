//! Qlib's expression language, evaluated one bar at a time across all instruments.
//!
//! The kernels keep the same running sums as pandas and Qlib, in the same order, and round where they
//! round. One f32 step in a feature is enough to change orders, so being close would not do.

mod bars;
mod compile;
mod graph;
mod kernel;
mod lanes;
mod layout;
mod log;
mod parse;
mod portable;
mod rolling;
mod running;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use qlive_contracts::{BadInput, Symbol, bundle::Universe};
use qlive_market::{History, Provider};

pub(crate) use self::running::whole_window_means;
pub use self::{
    compile::LookAhead,
    portable::{NotForQlib, QlibExpression},
    stream::FactorStream,
};
use self::{
    graph::Graph,
    parse::{Expr, ExpressionError, Kind},
};

const MAX_EXPRESSIONS: usize = 10_000;
/// Each instrument keeps this many numbers at most: over a hundred times what Alpha158 needs.
const MAX_STATE: usize = 500_000;

/// The text inside `Table('…')`, if that is the whole expression.
pub fn table_named_by(expression: &str) -> Option<String> {
    match parse::parse(expression).ok()?.kind {
        Kind::Call(name, arguments) if name == "Table" => match &arguments[..] {
            [Expr { kind: Kind::Text(id), .. }] => Some(id.clone()),
            _ => None,
        },
        _ => None,
    }
}

/// Named expressions that are known to compile.
#[derive(Debug, Clone)]
pub struct Factors {
    expressions: Vec<Expr>,
    fields: BTreeSet<String>,
    references: Vec<Symbol>,
    lead: usize,
    looks_ahead: bool,
    has_float64: bool,
}

impl Factors {
    /// `place` names the source of the expressions in messages.
    pub fn compile(named: &IndexMap<String, String>, place: &str, look_ahead: LookAhead) -> Result<Self, BadInput> {
        if named.is_empty() || named.len() > MAX_EXPRESSIONS {
            let cause = format!("holds {} expressions; it must hold 1 to {MAX_EXPRESSIONS}", named.len());
            return Err(BadInput::new(place, cause));
        }
        let mut graph = Graph::default();
        let mut expressions = Vec::new();
        for (name, text) in named {
            let located = |error: ExpressionError| {
                BadInput::new(format_args!("{place}, expression {name:?}, column {}", error.column), error.cause)
            };
            let expression = parse::parse(text).map_err(located)?;
            compile::add_output(&mut graph, &expression, usize::MAX, look_ahead).map_err(located)?;
            expressions.push(expression);
            if graph.nodes.len() > MAX_STATE {
                break;
            }
        }
        if graph.state_size() > MAX_STATE {
            let cause = format!("these expressions keep over {MAX_STATE} values for each instrument");
            return Err(BadInput::new(place, cause));
        }
        Ok(Self {
            expressions,
            fields: graph.columns.iter().map(|(field, _)| field.clone()).collect(),
            references: graph.references().into_iter().collect(),
            lead: graph.lead(),
            looks_ahead: graph.columns.iter().any(|(_, view)| view.ahead > 0),
            has_float64: graph.wide_outputs.contains(&true),
        })
    }

    /// The columns that the expressions read.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(String::as_str)
    }

    /// The instruments that the expressions name.
    pub fn references(&self) -> &[Symbol] {
        &self.references
    }

    /// How many rows before a query's start are read to warm the expressions up.
    pub(crate) fn lead(&self) -> usize {
        self.lead
    }

    pub fn looks_ahead(&self) -> bool {
        self.looks_ahead
    }

    pub(crate) fn has_float64(&self) -> bool {
        self.has_float64
    }

    /// Whether one instrument's values depend on the rest of the universe.
    pub(crate) fn has_cross_section(&self) -> bool {
        self.stream(0, 0).has_cross_section()
    }

    /// Reads what a query from `start_row` needs, and `more_fields` with it.
    pub fn load(
        &self,
        provider: &Provider,
        universe: &Universe,
        more_fields: &[&str],
        start_row: usize,
    ) -> Result<History, BadInput> {
        let fields: Vec<&str> = self.fields().chain(more_fields.iter().copied()).collect();
        provider.load_with(universe, &self.references, &fields, start_row.saturating_sub(self.lead))
    }

    /// A stream that gives what Qlib gives for a query that starts at `start_row`.
    pub fn stream(&self, start_row: usize, instruments: usize) -> FactorStream {
        let mut graph = Graph::default();
        for expression in &self.expressions {
            compile::add_output(&mut graph, expression, start_row, LookAhead::Allowed).expect("it compiled before");
        }
        graph.align_outputs();
        FactorStream::new(graph, start_row, instruments)
    }
}
