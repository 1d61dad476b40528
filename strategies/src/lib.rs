//! From bars to a choice of names: expressions, processors, models and portfolio rules.

mod cross_section;
mod expression;
mod lightgbm;
mod processor;
mod scorer;
pub mod topk;

pub use expression::{FactorStream, Factors, LookAhead};
pub use scorer::{Scorer, Strategy};
