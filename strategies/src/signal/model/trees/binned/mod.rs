//! Scores many rows at once. Each value is replaced by its rank among its column's thresholds, and then every split
//! of a tree is decided for a whole block of rows. That is more comparisons than a walk makes, but none is a branch,
//! and a vector holds thirty-two.

mod ranks;
#[cfg(test)]
mod tests;
mod tree;

use rayon::prelude::*;

use self::{
    ranks::{Ranker, Ranks},
    tree::{BinnedTree, Reached, TREES_AT_ONCE, add_leaves},
};
use super::tree::Tree;
use crate::{
    cross_section::single,
    signal::vector::{self, Kernel, Vector},
};

const ROWS: usize = 128;
/// The work grows with a tree's leaves, and a walk's only with its depth.
const MAX_LEAVES: usize = 1024;

/// One byte for each row of a block.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Bytes([i8; ROWS]);

#[derive(Debug, Clone)]
pub(super) struct BinnedForest {
    ranker: Ranker,
    trees: Vec<BinnedTree>,
    sums_in_float32: bool,
}

/// The memory that one thread works in.
struct Scratch {
    ranks: Vec<Ranks>,
    views: Vec<Bytes>,
    slots: Vec<Bytes>,
}

impl BinnedForest {
    /// `None` for categorical splits, linear trees and very large ones, which are walked.
    pub(super) fn of(trees: &[Tree], columns: usize, sums_in_float32: bool) -> Option<Self> {
        let is_plain = |tree: &Tree| {
            tree.splits.len() < MAX_LEAVES
                && tree.lines.is_empty()
                && !tree.splits.iter().any(|split| split.is_categorical)
        };
        if !trees.iter().all(is_plain) {
            return None;
        }
        let mut ranker = Ranker::of(trees, columns)?;
        let trees = trees.iter().map(|tree| BinnedTree::of(tree, &mut ranker)).collect();
        Some(Self { ranker, trees, sums_in_float32 })
    }

    /// Adds each row's leaves to its sum, in the order of the trees.
    pub(super) fn add_outputs(&self, rows: &[f64], sums: &mut [f64], use_avx2: bool) {
        let new_scratch = || Scratch {
            ranks: vec![[0; ROWS]; self.ranker.columns()],
            views: vec![Bytes([0; ROWS]); self.ranker.views()],
            slots: tree::slots_for(&self.trees),
        };
        let blocks = rows.par_chunks(ROWS * self.ranker.columns()).zip(sums.par_chunks_mut(ROWS));
        blocks.for_each_init(new_scratch, |scratch, (rows, sums)| {
            vector::run(use_avx2, Prediction { forest: self, scratch, rows, sums });
        });
    }
}

/// Scores one block of rows.
struct Prediction<'a> {
    forest: &'a BinnedForest,
    scratch: &'a mut Scratch,
    rows: &'a [f64],
    sums: &'a mut [f64],
}

impl Kernel for Prediction<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let Scratch { ranks, views, slots } = self.scratch;
        self.forest.ranker.rank::<V>(self.rows, ranks);
        self.forest.ranker.view(ranks, views);
        let mut sums = [0.0; ROWS];
        sums[..self.sums.len()].copy_from_slice(self.sums);
        let mut reached = [Reached::NONE; TREES_AT_ONCE];
        for trees in self.forest.trees.chunks(TREES_AT_ONCE) {
            for (tree, reached) in trees.iter().zip(&mut reached) {
                tree.leaves_reached(views, slots, reached);
            }
            if self.forest.sums_in_float32 {
                add_leaves(trees, &reached, &mut sums, single);
            } else {
                add_leaves(trees, &reached, &mut sums, |exact| exact);
            }
        }
        self.sums.copy_from_slice(&sums[..self.sums.len()]);
    }
}
