//! Turns a block of rows into bytes that every split can compare with one byte of its own.

use indexmap::IndexSet;

use super::{Bytes, ROWS};
use crate::signal::{
    model::trees::tree::{Split, Tree},
    vector::{KEYS, Vector},
};

/// A byte tells so many ranks apart. A column with more has several views.
const RANKS_IN_A_VIEW: i16 = 255;
/// With more, a rank would not fit its 16 bits.
const MAX_EDGES: usize = 1 << 14;

/// For each row, how many of a column's edges its value has reached. Only NaN has reached none.
pub(super) type Ranks = [i16; ROWS];

/// A column as some splits see it: from one of its ranks on, and with the ranks that send NaN and zero their way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct View {
    column: usize,
    first_rank: i16,
    nan: i16,
    zero: i16,
}

/// A row goes right if its byte in the view is above `highest_left`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Test {
    pub(super) view: u32,
    pub(super) highest_left: i8,
}

/// The values at which a column's rank rises.
#[derive(Debug, Clone)]
struct Edges {
    ascending: Vec<f64>,
    /// The same as a search tree, from its root down. A column that no split reads has no level.
    levels: Vec<Vec<[f64; KEYS]>>,
    /// The lowest and the highest rank of a value that counts as zero.
    zeros: (i16, i16),
}

impl Edges {
    fn of(thresholds: &[f64], zero: f64) -> Self {
        // Nothing is above infinity, so it needs no edge.
        let above = thresholds.iter().filter(|&&threshold| threshold < f64::INFINITY).map(|it| it.next_up());
        let mut ascending: Vec<f64> = above.chain([f64::NEG_INFINITY, -zero, zero.next_up()]).collect();
        ascending.sort_unstable_by(f64::total_cmp);
        ascending.dedup();
        let levels = if thresholds.is_empty() { Vec::new() } else { search_tree(&ascending) };
        let mut edges = Self { ascending, levels, zeros: (0, 0) };
        edges.zeros = (edges.rank_of(-zero), edges.rank_of(zero));
        edges
    }

    fn rank_of(&self, value: f64) -> i16 {
        self.ascending.partition_point(|&edge| edge <= value) as i16
    }
}

/// Each key is the last edge of its branch. NaN fills the end, and no value reaches it.
fn search_tree(ascending: &[f64]) -> Vec<Vec<[f64; KEYS]>> {
    let level = |depth: u32| {
        let span = KEYS.pow(depth);
        let key = |number: usize| ascending.get((number + 1) * span - 1).copied().unwrap_or(f64::NAN);
        let nodes = 0..=ascending.len() / (span * KEYS);
        nodes.map(|node| std::array::from_fn(|place| key(node * KEYS + place))).collect()
    };
    (0..=ascending.len().ilog(KEYS)).rev().map(level).collect()
}

#[derive(Debug, Clone)]
pub(super) struct Ranker {
    columns: Vec<Edges>,
    views: IndexSet<View>,
}

impl Ranker {
    /// `None` if there is no tree, or a column has too many thresholds.
    pub(super) fn of(trees: &[Tree], columns: usize) -> Option<Self> {
        let mut thresholds = vec![Vec::new(); columns];
        for split in trees.iter().flat_map(|tree| &tree.splits) {
            thresholds[split.column as usize].push(split.threshold);
        }
        // The trees of a forest come from one library, so they agree on what is zero.
        let zero = trees.first()?.zero;
        let columns: Vec<Edges> = thresholds.iter().map(|own| Edges::of(own, zero)).collect();
        let fits = columns.iter().all(|edges| edges.ascending.len() < MAX_EDGES);
        fits.then(|| Self { columns, views: IndexSet::new() })
    }

    pub(super) fn columns(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn views(&self) -> usize {
        self.views.len()
    }

    pub(super) fn test_for(&mut self, split: &Split) -> Test {
        let column = split.column as usize;
        let edges = &self.columns[column];
        let forced = |goes_right: bool| if goes_right { i16::MAX } else { 0 };
        let is_zero_plain = split.zero_goes_right == (0.0 > split.threshold);
        let zero = if is_zero_plain { edges.rank_of(0.0) } else { forced(split.zero_goes_right) };
        let rank = edges.rank_of(split.threshold);
        let first_rank = rank - rank % RANKS_IN_A_VIEW;
        let (view, _) = self.views.insert_full(View { column, first_rank, nan: forced(split.nan_goes_right), zero });
        Test { view: view as u32, highest_left: byte(rank - first_rank) }
    }

    #[inline(always)]
    pub(super) fn rank<V: Vector>(&self, rows: &[f64], ranks: &mut [Ranks]) {
        for (column, (edges, ranks)) in self.columns.iter().zip(ranks).enumerate() {
            let values = (&rows[column.min(rows.len())..], self.columns());
            // With the number of levels known, the search needs no loop.
            match &edges.levels[..] {
                [] => {}
                [one, two] => search::<V>(&[one, two], values, ranks),
                [one, two, three] => search::<V>(&[one, two, three], values, ranks),
                levels => search::<V>(&Vec::from_iter(levels.iter().map(Vec::as_slice)), values, ranks),
            }
        }
    }

    #[inline(always)]
    pub(super) fn view(&self, ranks: &[Ranks], views: &mut [Bytes]) {
        for (&View { column, first_rank, nan, zero }, view) in self.views.iter().zip(views) {
            let (lowest_zero, highest_zero) = self.columns[column].zeros;
            for (seen, &rank) in view.0.iter_mut().zip(&ranks[column]) {
                let plain = by_sign((rank - lowest_zero) | (highest_zero - rank), rank, zero);
                *seen = byte(by_sign(rank - 1, nan, plain) - first_rank);
            }
        }
    }
}

/// Ranks every `stride`th of the values.
#[inline(always)]
fn search<V: Vector>(levels: &[&[[f64; KEYS]]], (values, stride): (&[f64], usize), ranks: &mut Ranks) {
    for (row, rank) in ranks.iter_mut().enumerate() {
        let Some(&value) = values.get(row * stride) else { return };
        let mut place = 0;
        for level in levels {
            place = place * KEYS + V::splat(value).count_reached(&level[place]);
        }
        *rank = place as i16;
    }
}

/// Bytes are signed, since only those have a comparison in AVX2.
#[inline(always)]
fn byte(rank: i16) -> i8 {
    rank.clamp(0, RANKS_IN_A_VIEW) as i8 ^ i8::MIN
}

/// Chooses with bit operations, since the compiler makes a branch of an `if`.
#[inline(always)]
fn by_sign(test: i16, negative: i16, otherwise: i16) -> i16 {
    otherwise ^ ((negative ^ otherwise) & (test >> 15))
}
