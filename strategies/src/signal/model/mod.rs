//! The models that turn processed features into scores: trees, linear and ONNX.

mod dated;
mod explanation;
mod onnx;
mod predictor;
mod trees;

pub(crate) use self::dated::DatedModels;
pub use self::explanation::{Explanation, Method};
