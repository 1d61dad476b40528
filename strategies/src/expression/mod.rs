//! Qlib's expression language, evaluated one bar at a time across all instruments.
//!
//! The kernels keep the same running sums as pandas and Qlib, in the same order, and round where they
//! round. One f32 step in a feature is enough to change orders, so being close would not do.

mod compile;
mod graph;
mod kernel;
mod lanes;
mod log;
mod parse;
mod rolling;
mod stream;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use qlive_contracts::BadInput;
pub use stream::FactorStream;

use self::{graph::Graph, parse::Expr};

const MAX_EXPRESSIONS: usize = 10_000;
/// Each instrument keeps this many numbers at most: over a hundred times what Alpha158 needs.
const MAX_STATE: usize = 500_000;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("column {column}: {cause}")]
pub struct ExpressionError {
    /// From 1, in characters.
    pub column: usize,
    pub cause: String,
}

/// Named expressions that are known to compile.
#[derive(Debug, Clone)]
pub struct Factors {
    expressions: Vec<Expr>,
    fields: Vec<String>,
    lead: usize,
}

impl Factors {
    /// `place` names the source of the expressions in messages.
    pub fn compile(named: &IndexMap<String, String>, place: &str) -> Result<Self, BadInput> {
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
            compile::add_output(&mut graph, &expression, usize::MAX).map_err(located)?;
            expressions.push(expression);
        }
        if graph.state_size() > MAX_STATE {
            let cause = format!("the windows of these expressions hold over {MAX_STATE} values for each instrument");
            return Err(BadInput::new(place, cause));
        }
        Ok(Self { expressions, lead: graph.lead(), fields: graph.fields })
    }

    /// The columns that the expressions read.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(String::as_str)
    }

    /// The first row of history that a query from `start_row` reads.
    pub fn first_row(&self, start_row: usize) -> usize {
        start_row.saturating_sub(self.lead)
    }

    /// A stream that gives what Qlib gives for a query that starts at `start_row`.
    pub fn stream(&self, start_row: usize, instruments: usize) -> FactorStream {
        let mut graph = Graph::default();
        for expression in &self.expressions {
            compile::add_output(&mut graph, expression, start_row).expect("it compiled before");
        }
        FactorStream::new(graph, start_row, instruments)
    }
}
