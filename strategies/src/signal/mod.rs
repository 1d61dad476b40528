//! The signal: from bars to a score for each instrument.
//!
//! ```text
//! bars ─→ expression ─→ features ─→ processor ─→ model ─┬─→ scorer ─→ scores
//! bars ─→ dsl ──────────────────────────────────────────┘
//! ```
//!
//! `pipeline` joins the upper row together, for the members that `filter` keeps. `vector` holds the SIMD arithmetic
//! that expressions and trees share.
//! The order of floating-point operations follows the research tools', because one last bit can change an order.

mod bar_scorer;
mod batch;
mod dsl;
mod expression;
mod features;
mod filter;
mod model;
mod pipeline;
mod processor;
mod scorer;
mod step_scores;
mod vector;

pub use self::{
    bar_scorer::{BarScorer, BarSource},
    dsl::{Dsl, Signal},
    expression::{FactorStream, Factors, LookAhead, NotForQlib, QlibExpression, table_named_by},
    filter::CompiledFilter,
    model::{Explanation, Method},
    pipeline::{Pipeline, PipelineStream},
    scorer::{Scorer, Strategy},
    step_scores::{latest_scores, step_scores},
};
