//! Research in: turns what a research run exported into a bundle. It runs no research code and opens no pickle.

mod export;
mod node;
mod processors;
#[cfg(test)]
mod tests;
mod workflow;

pub use export::{import, import_files, read_expressions};
