//! Research in: turns what a research run exported into a bundle. It runs no research code and opens no pickle.

mod evidence;
mod export;
mod node;
mod processors;
#[cfg(test)]
mod tests;
mod workflow;

pub use evidence::read_evidence;
pub use export::{import, import_files, read_expressions};
