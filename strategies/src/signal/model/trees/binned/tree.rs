//! Finds each row's leaf in one tree, for a whole block of rows.

use std::array;

use super::{
    Bytes, ROWS,
    ranks::{Ranker, Test},
};
use crate::signal::model::trees::tree::Tree;

const BYTE_VALUES: usize = 256;
/// A row's sum stays in a register for so many trees.
pub(super) const TREES_AT_ONCE: usize = 4;

/// The number of each row's leaf. Only a large tree has a high byte.
#[derive(Clone, Copy)]
pub(super) struct Reached {
    low: Bytes,
    high: Bytes,
}

impl Reached {
    pub(super) const NONE: Self = Self { low: Bytes([0; ROWS]), high: Bytes([0; ROWS]) };
}

#[derive(Debug, Clone)]
pub(super) enum BinnedTree {
    /// Each level has one test, as in CatBoost's trees. The outcomes are then the bits of the leaf's number.
    Symmetric { levels: Vec<Test>, leaves: Box<[f64; BYTE_VALUES]> },
    /// Every split chooses between the leaves that its children have chosen.
    Small { choices: Vec<Choice>, leaves: Box<[f64; BYTE_VALUES]> },
    /// The same, once for each of the two bytes of the leaf's number.
    Large { low: Vec<Choice>, high: Vec<Choice>, leaves: Vec<f64> },
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Choice {
    test: Test,
    /// The first slots hold each value of a byte. The later ones hold the choices made, and children come first.
    children: [u16; 2],
}

pub(super) fn slots_for(trees: &[BinnedTree]) -> Vec<Bytes> {
    let choices = |tree: &BinnedTree| match tree {
        BinnedTree::Symmetric { .. } => 0,
        BinnedTree::Small { choices, .. } | BinnedTree::Large { low: choices, .. } => choices.len(),
    };
    let most = trees.iter().map(choices).max().unwrap_or(0);
    (0..BYTE_VALUES + most).map(|slot| Bytes([slot as i8; ROWS])).collect()
}

impl BinnedTree {
    pub(super) fn of(tree: &Tree, ranker: &mut Ranker) -> Self {
        let tests: Vec<Test> = tree.splits.iter().map(|split| ranker.test_for(split)).collect();
        let choices = |shift: u32| {
            let slot = |child: i32| match usize::try_from(child) {
                Ok(split) => (BYTE_VALUES + tests.len() - 1 - split) as u16,
                Err(_) => u16::from((!child >> shift) as u8),
            };
            let choice = |at: usize| Choice { test: tests[at], children: tree.splits[at].children.map(slot) };
            (0..tests.len()).rev().map(choice).collect()
        };
        if tree.leaves.len() > BYTE_VALUES {
            return Self::Large { low: choices(0), high: choices(8), leaves: tree.leaves.clone() };
        }
        match symmetric_levels(tree, &tests) {
            Some((levels, leaves)) => Self::Symmetric { levels, leaves: padded(&leaves) },
            None => Self::Small { choices: choices(0), leaves: padded(&tree.leaves) },
        }
    }

    #[inline(always)]
    pub(super) fn leaves_reached(&self, views: &[Bytes], slots: &mut [Bytes], reached: &mut Reached) {
        match self {
            Self::Symmetric { levels, .. } => reached.low = outcomes(levels, views),
            Self::Small { choices, .. } => reached.low = choose(choices, views, slots),
            Self::Large { low, high, .. } => {
                *reached = Reached { low: choose(low, views, slots), high: choose(high, views, slots) };
            }
        }
    }

    fn few_leaves(&self) -> Option<&[f64; BYTE_VALUES]> {
        match self {
            Self::Symmetric { leaves, .. } | Self::Small { leaves, .. } => Some(leaves),
            Self::Large { .. } => None,
        }
    }

    fn leaf(&self, Reached { low, high }: &Reached, row: usize) -> f64 {
        match self {
            Self::Symmetric { leaves, .. } | Self::Small { leaves, .. } => leaves[usize::from(low.0[row] as u8)],
            Self::Large { leaves, .. } => {
                leaves[usize::from(u16::from_le_bytes([low.0[row] as u8, high.0[row] as u8]))]
            }
        }
    }
}

/// Adds the leaves of up to [`TREES_AT_ONCE`] trees in their order, and applies `round` after each. It is kept out of the
/// vector kernel, where the compiler would gather the leaves, which is slower.
#[inline(never)]
pub(super) fn add_leaves(
    trees: &[BinnedTree],
    reached: &[Reached; TREES_AT_ONCE],
    sums: &mut [f64; ROWS],
    round: impl Fn(f64) -> f64,
) {
    if let [Some(a), Some(b), Some(c), Some(d)] = array::from_fn(|tree| trees.get(tree)?.few_leaves()) {
        for (row, sum) in sums.iter_mut().enumerate() {
            for (leaves, Reached { low, .. }) in [a, b, c, d].into_iter().zip(reached) {
                *sum = round(*sum + leaves[usize::from(low.0[row] as u8)]);
            }
        }
        return;
    }
    for (tree, reached) in trees.iter().zip(reached) {
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum = round(*sum + tree.leaf(reached, row));
        }
    }
}

/// A byte can then pick a leaf with no check of its bounds.
fn padded(leaves: &[f64]) -> Box<[f64; BYTE_VALUES]> {
    let mut all = Box::new([0.0; BYTE_VALUES]);
    all[..leaves.len()].copy_from_slice(leaves);
    all
}

/// Each level's test, and the leaves from left to right. `None` if the tree is not symmetric.
fn symmetric_levels(tree: &Tree, tests: &[Test]) -> Option<(Vec<Test>, Vec<f64>)> {
    let mut levels = Vec::new();
    let mut nodes = vec![tree.root()];
    while nodes.iter().any(|&node| node >= 0) {
        let splits: Vec<usize> = nodes.iter().map(|&node| usize::try_from(node).ok()).collect::<Option<_>>()?;
        if splits.iter().any(|&split| tests[split] != tests[splits[0]]) {
            return None;
        }
        levels.push(tests[splits[0]]);
        nodes = splits.iter().flat_map(|&split| tree.splits[split].children).collect();
    }
    Some((levels, nodes.iter().map(|&leaf| tree.leaves[!leaf as usize]).collect()))
}

#[inline(always)]
fn outcomes(levels: &[Test], views: &[Bytes]) -> Bytes {
    let mut numbers = Bytes([0; ROWS]);
    for test in levels {
        for (number, &seen) in numbers.0.iter_mut().zip(&views[test.view as usize].0) {
            *number = number.wrapping_add(*number).wrapping_add(i8::from(seen > test.highest_left));
        }
    }
    numbers
}

#[inline(always)]
fn choose(choices: &[Choice], views: &[Bytes], slots: &mut [Bytes]) -> Bytes {
    for (slot, Choice { test, children }) in (BYTE_VALUES..).zip(choices) {
        let seen = &views[test.view as usize].0;
        let left = &slots[usize::from(children[0])].0;
        let right = &slots[usize::from(children[1])].0;
        let mut chosen = Bytes([0; ROWS]);
        for row in 0..ROWS {
            let goes_right = -i8::from(seen[row] > test.highest_left);
            chosen.0[row] = left[row] ^ ((left[row] ^ right[row]) & goes_right);
        }
        slots[slot] = chosen;
    }
    slots[BYTE_VALUES + choices.len() - 1]
}
