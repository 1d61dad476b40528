//! The one kernel for models of trees, and a reader for each library that trains them.
//!
//! The readers are written here, not taken from the libraries, so that a damaged model names its place and the sum of
//! leaves keeps each library's order and type.

mod binned;
pub(super) mod catboost;
mod ensemble;
mod float32;
mod forest;
pub(super) mod lightgbm;
mod shapley;
mod tree;
pub(super) mod xgboost;

pub(super) use self::{ensemble::Ensemble, forest::Forest};
