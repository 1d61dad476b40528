//! Scores many rows at once. Each value is replaced by its rank among its column's thresholds, and then every split
//! of a tree is decided for a whole block of rows, from the leaves up. That is more comparisons than a walk makes,
//! but none is a branch, and a vector holds sixteen.

use std::hint::select_unpredictable;

use indexmap::IndexSet;

use super::tree::Tree;
use crate::{
    cross_section::single,
    signal::vector::{self, Kernel, Vector},
};

const ROWS: usize = 64;
/// The work grows with a tree's leaves, and a walk's only with its depth.
const MAX_LEAVES: usize = 1024;
/// These marks stand in for a rank, until a [`View`] gives one.
const IS_NAN: i16 = -1;
const IS_ZERO: i16 = -2;

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Block([i16; ROWS]);

/// A column as some splits see it: with the ranks that send NaN and zero their way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct View {
    column: usize,
    nan: i16,
    zero: i16,
}

#[derive(Debug, Clone, Copy)]
struct Choice {
    view: u32,
    /// A higher one goes right.
    rank: i16,
    /// Slots: first one for each leaf's number, then one for each choice made.
    children: [u16; 2],
}

#[derive(Debug, Clone)]
struct BinnedTree {
    /// Children come before their parent.
    choices: Vec<Choice>,
    leaves: Vec<f64>,
}

#[derive(Debug, Clone)]
pub(super) struct BinnedForest {
    /// Each column's thresholds ascend, and are padded with infinity to a power of two.
    thresholds: Vec<Vec<f64>>,
    views: IndexSet<View>,
    trees: Vec<BinnedTree>,
    most_leaves: usize,
    zero: f64,
    sums_in_float32: bool,
}

impl BinnedForest {
    /// `None` for categorical splits, linear trees and very large ones, which are walked.
    pub(super) fn of(trees: &[Tree], columns: usize, sums_in_float32: bool) -> Option<Self> {
        let most_leaves = trees.iter().map(|tree| tree.splits.len() + 1).max().filter(|&most| most <= MAX_LEAVES)?;
        let splits = || trees.iter().flat_map(|tree| &tree.splits);
        let mut thresholds = vec![Vec::new(); columns];
        for split in splits() {
            thresholds[split.column as usize].push(split.threshold);
        }
        for sorted in thresholds.iter_mut().filter(|own| !own.is_empty()) {
            sorted.sort_by(f64::total_cmp);
            sorted.dedup();
            sorted.resize((sorted.len() + 1).next_power_of_two(), f64::INFINITY);
        }
        if splits().any(|split| split.is_categorical) || thresholds.iter().any(|own| own.len() > 1 << 15) {
            return None;
        }
        // The trees of a forest come from one library, so they agree on what is zero.
        let zero = trees[0].zero;
        let mut forest =
            Self { thresholds, views: IndexSet::new(), trees: Vec::new(), most_leaves, zero, sums_in_float32 };
        forest.trees = trees.iter().map(|tree| forest.bin(tree)).collect::<Option<_>>()?;
        Some(forest)
    }

    fn bin(&mut self, tree: &Tree) -> Option<BinnedTree> {
        let count = tree.splits.len();
        let slot = |child: i32| usize::try_from(child).map_or(!child as usize, |at| self.most_leaves + count - 1 - at);
        let choices = tree.splits.iter().rev().map(|split| {
            let column = split.column as usize;
            let rank = |value: f64| self.thresholds[column].partition_point(|&threshold| threshold < value) as i16;
            let forced = |goes_right: bool| if goes_right { i16::MAX } else { 0 };
            let is_zero_plain = split.zero_goes_right == (0.0 > split.threshold);
            let zero = if is_zero_plain { rank(0.0) } else { forced(split.zero_goes_right) };
            let view = self.views.insert_full(View { column, nan: forced(split.nan_goes_right), zero }).0 as u32;
            Choice { view, rank: rank(split.threshold), children: split.children.map(|child| slot(child) as u16) }
        });
        let leaves = (0..=count as i32).map(|leaf| tree.plain_leaf(!leaf)).collect::<Option<_>>()?;
        Some(BinnedTree { choices: choices.collect(), leaves })
    }

    /// Adds each row's leaves to its sum, in the order of the trees.
    pub(super) fn add_outputs(&self, rows: &[f64], sums: &mut [f64], use_avx2: bool) {
        vector::run(use_avx2, Prediction { forest: self, rows, sums });
    }

    /// Binary searches, a step at a time for all rows, so that none waits for the one before.
    fn rank(&self, rows: &[f64], columns: usize, ranks: &mut [Block]) {
        let mut values = [0.0; ROWS];
        for (column, sorted) in self.thresholds.iter().enumerate().filter(|(_, sorted)| !sorted.is_empty()) {
            for (value, row) in values.iter_mut().zip(rows.chunks_exact(columns)) {
                *value = row[column];
            }
            let mut below = [0; ROWS];
            let mut step = sorted.len() / 2;
            while step > 0 {
                let probes = &sorted[step - 1..];
                for (below, &value) in below.iter_mut().zip(&values) {
                    *below = select_unpredictable(probes[*below] < value, *below + step, *below);
                }
                step /= 2;
            }
            for ((rank, below), value) in ranks[column].0.iter_mut().zip(below).zip(values) {
                let special = select_unpredictable(value.is_nan(), IS_NAN, IS_ZERO);
                *rank = select_unpredictable(value.abs() > self.zero, below as i16, special);
            }
        }
    }

    #[inline(always)]
    fn view(&self, ranks: &[Block], viewed: &mut [Block]) {
        for (&View { column, nan, zero }, viewed) in self.views.iter().zip(viewed) {
            for (seen, &rank) in viewed.0.iter_mut().zip(&ranks[column].0) {
                *seen = by_sign(rank, by_sign(rank.wrapping_sub(IS_NAN), zero, nan), rank);
            }
        }
    }
}

/// Chooses with bit operations, since the compiler makes a branch of an `if`.
#[inline(always)]
fn by_sign(test: i16, negative: i16, otherwise: i16) -> i16 {
    otherwise ^ ((negative ^ otherwise) & (test >> 15))
}

struct Prediction<'a> {
    forest: &'a BinnedForest,
    rows: &'a [f64],
    sums: &'a mut [f64],
}

impl Kernel for Prediction<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let forest = self.forest;
        let columns = self.forest.thresholds.len();
        let mut ranks = vec![Block([0; ROWS]); columns];
        let mut viewed = vec![Block([0; ROWS]); forest.views.len()];
        let mut slots: Vec<Block> = (0..2 * forest.most_leaves).map(|leaf| Block([leaf as i16; ROWS])).collect();
        for (rows, sums) in self.rows.chunks(ROWS * columns).zip(self.sums.chunks_mut(ROWS)) {
            forest.rank(rows, columns, &mut ranks);
            forest.view(&ranks, &mut viewed);
            for tree in &forest.trees {
                let reached = tree.leaves_reached(&viewed, &mut slots, forest.most_leaves);
                for (sum, &leaf) in sums.iter_mut().zip(&reached.0) {
                    *sum += tree.leaves[leaf as usize];
                }
                if forest.sums_in_float32 {
                    for sum in sums.iter_mut() {
                        *sum = single(*sum);
                    }
                }
            }
        }
    }
}

impl BinnedTree {
    #[inline(always)]
    fn leaves_reached<'a>(&self, viewed: &[Block], slots: &'a mut [Block], first_choice: usize) -> &'a Block {
        let mut root = 0;
        for (slot, choice) in (first_choice..).zip(&self.choices) {
            let ranks = &viewed[choice.view as usize].0;
            let mut chosen = [0; ROWS];
            let left = &slots[usize::from(choice.children[0])].0;
            let right = &slots[usize::from(choice.children[1])].0;
            for row in 0..ROWS {
                chosen[row] = by_sign(choice.rank - ranks[row], right[row], left[row]);
            }
            slots[slot] = Block(chosen);
            root = slot;
        }
        &slots[root]
    }
}
