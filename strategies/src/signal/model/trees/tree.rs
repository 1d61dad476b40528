//! One tree, in the form that every library's is read into, and how a row walks to its leaf.

#[derive(Debug, Clone, Default)]
pub(super) struct Tree {
    /// A split comes before its children.
    pub(super) splits: Vec<Split>,
    /// A value that is no larger than this counts as zero.
    pub(super) zero: f64,
    pub(super) leaves: Vec<f64>,
    /// For each categorical split, a bit for each category that goes left.
    pub(super) categories: Vec<Vec<u32>>,
    /// A linear tree has a line for each leaf, and any other tree has none.
    pub(super) lines: Vec<Line>,
    /// How many training rows reached each leaf, or their weight, if the model says.
    pub(super) leaf_rows: Vec<f64>,
    pub(super) split_rows: Vec<f64>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Split {
    /// A higher value goes right. For a categorical split, this is an index into the tree's `categories`.
    pub(super) threshold: f64,
    pub(super) column: u32,
    /// The left child comes first. A negative child `c` is the leaf `!c`.
    pub(super) children: [i32; 2],
    pub(super) is_categorical: bool,
    pub(super) nan_goes_right: bool,
    pub(super) zero_goes_right: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Line {
    pub(super) constant: f64,
    pub(super) terms: Vec<(u32, f64)>,
}

impl Tree {
    /// Makes the tree read column `positions[c]` wherever it read column `c`.
    pub(super) fn move_columns(&mut self, positions: &[u32]) {
        let in_splits = self.splits.iter_mut().map(|split| &mut split.column);
        let in_lines = self.lines.iter_mut().flat_map(|line| &mut line.terms).map(|(column, _)| column);
        for column in in_splits.chain(in_lines) {
            *column = positions[*column as usize];
        }
    }

    pub(super) fn root(&self) -> i32 {
        if self.splits.is_empty() { !0 } else { 0 }
    }

    /// A node's column, its children, and the one that the row goes to. `None` for a leaf.
    #[inline]
    pub(super) fn split(&self, node: i32, row: &[f64]) -> Option<(usize, [i32; 2], i32)> {
        let split = &self.splits[usize::try_from(node).ok()?];
        let right = match row[split.column as usize] {
            value if split.is_categorical => !holds(&self.categories[split.threshold as usize], value),
            value if value.abs() > self.zero => value > split.threshold,
            value if value.is_nan() => split.nan_goes_right,
            _ => split.zero_goes_right,
        };
        Some((split.column as usize, split.children, split.children[usize::from(right)]))
    }

    pub(super) fn leaf(&self, row: &[f64]) -> usize {
        let mut node = self.root();
        while let Some((.., next)) = self.split(node, row) {
            node = next;
        }
        !node as usize
    }

    /// `None` in a linear tree.
    pub(super) fn plain_leaf(&self, node: i32) -> Option<f64> {
        self.lines.is_empty().then(|| self.leaves[!node as usize])
    }

    pub(super) fn rows(&self, node: i32) -> Option<f64> {
        let rows =
            usize::try_from(node).map_or_else(|_| self.leaf_rows.get(!node as usize), |at| self.split_rows.get(at));
        rows.copied().filter(|rows| rows.is_finite() && *rows >= 0.0)
    }

    pub(super) fn output(&self, row: &[f64]) -> f64 {
        let leaf = self.leaf(row);
        match self.lines.get(leaf).filter(|line| !line.terms.iter().any(|&(column, _)| row[column as usize].is_nan())) {
            Some(line) => {
                line.terms.iter().fold(line.constant, |sum, &(column, slope)| sum + slope * row[column as usize])
            }
            None => self.leaves[leaf],
        }
    }
}

/// A category is a value cut to a whole number. NaN and negative ones are in no set.
fn holds(set: &[u32], value: f64) -> bool {
    let category = value as usize;
    value > -1.0 && set.get(category / 32).is_some_and(|word| word >> (category % 32) & 1 == 1)
}
