//! Builds a tree of a library that rounds each value to float32 before it compares it.

use super::tree::{Split, Tree};

/// What a reader finds at one place of its tree. `P` names such a place.
pub(super) enum Node<P> {
    Leaf {
        value: f64,
        weight: f64,
    },
    /// A value goes to the second child if its float32 is above `highest_left`.
    Split {
        column: u32,
        highest_left: f32,
        nan_goes_right: bool,
        children: [P; 2],
    },
}

/// `read` must refuse a place that it has been asked for before, if its file can hold a cycle.
pub(super) fn build_tree<P>(root: P, mut read: impl FnMut(P) -> Result<Node<P>, String>) -> Result<Tree, String> {
    let mut tree = Tree::default();
    let mut pending: Vec<(P, Option<(usize, usize)>)> = vec![(root, None)];
    while let Some((place, parent)) = pending.pop() {
        let number = match read(place)? {
            Node::Leaf { value, .. } if !value.is_finite() => return Err("every leaf needs a finite value".to_owned()),
            Node::Leaf { value, weight } => {
                tree.leaves.push(value);
                tree.leaf_rows.push(weight);
                !(tree.leaves.len() as i32 - 1)
            }
            Node::Split { column, highest_left, nan_goes_right, children: [left, right] } => {
                let at = tree.splits.len();
                let threshold = highest_rounding_to(highest_left);
                let zero_goes_right = 0.0 > threshold;
                let children = [0; 2];
                tree.splits.push(Split {
                    threshold,
                    column,
                    children,
                    is_categorical: false,
                    nan_goes_right,
                    zero_goes_right,
                });
                pending.extend([(right, Some((at, 1))), (left, Some((at, 0)))]);
                at as i32
            }
        };
        if let Some((at, side)) = parent {
            tree.splits[at].children[side] = number;
        }
    }
    tree.split_rows = vec![0.0; tree.splits.len()];
    for at in (0..tree.splits.len()).rev() {
        let [left, right] = tree.splits[at].children.map(|child| tree.rows(child).unwrap_or(f64::NAN));
        tree.split_rows[at] = left + right;
    }
    Ok(tree)
}

/// The highest f64 whose float32 is at most `limit`. With it for a threshold, the kernel need not round any value.
fn highest_rounding_to(limit: f32) -> f64 {
    if limit == f32::INFINITY {
        return f64::INFINITY;
    }
    // Rounding treats infinity as the power of two that follows the largest float32.
    let overflow = 2.0 * (1u128 << 127) as f64;
    let widened = |value: f32| f64::from(value).clamp(-overflow, overflow);
    let midpoint = (widened(limit) + widened(limit.next_up())) / 2.0;
    if midpoint as f32 <= limit { midpoint } else { midpoint.next_down() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(qlive_testkit::seeded(2000))]
        #[test]
        fn a_threshold_lies_where_rounding_turns(
            limit in prop_oneof![any::<f32>(), prop::sample::select(vec![f32::MAX, f32::MIN, f32::NEG_INFINITY])],
        ) {
            let threshold = highest_rounding_to(limit);
            prop_assert!(threshold as f32 <= limit && threshold.next_up() as f32 > limit);
        }
    }
}
