//! From bars to a choice of names: expressions, processors, models and portfolio rules.

mod expression;
mod lightgbm;
mod processor;
mod scorer;
pub mod topk;

pub use expression::{ExpressionError, FactorStream, Factors};
pub use scorer::{Scorer, Strategy};
