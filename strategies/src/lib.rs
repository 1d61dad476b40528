//! From bars to a choice of names, in two stages that the daemon and every replay share.
//!
//! The signal stage gives each instrument a score. A [`Strategy`] is a compiled bundle, and its [`Scorer`] scores one
//! day at a time, through a [`Pipeline`] of features and a model, or through Quant-EAM's [`Dsl`]. A portfolio rule
//! then turns the scores into names to buy and to sell. A user's own strategy decides [`targets`] in between.

// clippy.toml lists what would make a decision depend on more than its inputs.
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod cross_section;
pub mod portfolio;
mod signal;
pub mod targets;

pub use signal::{
    BarScorer, BarSource, CompiledFilter, Dsl, Explanation, FactorStream, Factors, LookAhead, Method, NotForQlib,
    Pipeline, PipelineStream, QlibExpression, Scorer, Signal, Strategy, latest_scores, step_scores, table_named_by,
};
