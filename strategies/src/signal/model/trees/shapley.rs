//! Each column's Shapley value in a tree's output, as all three libraries define it: a column that is left out
//! sends the row down both branches, in the proportions of the training rows.
//!
//! A leaf's reach is a product with one factor for each column on its path. So a column's value is an integral over
//! the chance that each other column is present, and of a polynomial, for which Gauss's rule is exact.

use std::f64::consts::PI;

use super::tree::Tree;

#[derive(Clone, Copy)]
struct Factor {
    column: usize,
    /// The share of the row that passes this column's splits when it is left out, and when it is present.
    absent: f64,
    present: f64,
}

/// Adds each column's value to `values`, and returns the tree's mean output. `None` for a tree that does not say
/// how many rows reached its leaves.
pub(super) fn add_values(
    tree: &Tree,
    row: &[f64],
    values: &mut [f64],
    rules: &mut Vec<Vec<(f64, f64)>>,
) -> Option<f64> {
    if !tree.splits.is_empty() && tree.rows(tree.root())? == 0.0 {
        return None;
    }
    let mut mean = 0.0;
    let mut pending = vec![(tree.root(), Vec::<Factor>::new())];
    while let Some((node, path)) = pending.pop() {
        let Some((column, children, taken)) = tree.split(node, row) else {
            let output = tree.plain_leaf(node)?;
            let points = path.len() / 2 + 1;
            rules.extend((rules.len()..=points).map(gauss_rule));
            mean += output * path.iter().map(|factor| factor.absent).product::<f64>();
            for &(chance, weight) in &rules[points] {
                let passing = |factor: &Factor| factor.absent + (factor.present - factor.absent) * chance;
                let reach = output * weight * path.iter().map(passing).product::<f64>();
                for factor in &path {
                    values[factor.column] += reach * (factor.present - factor.absent) / passing(factor)
                }
            }
            continue;
        };
        for child in children {
            let mut path = path.clone();
            let earlier = path.iter().position(|factor| factor.column == column).map(|at| path.swap_remove(at));
            let Factor { absent, present, .. } = earlier.unwrap_or(Factor { column, absent: 1.0, present: 1.0 });
            // CatBoost's symmetric trees have branches that no training row reached.
            let rows = tree.rows(node)?;
            let share = if rows > 0.0 { tree.rows(child)? / rows } else { 0.0 };
            let factor = Factor { column, absent: absent * share, present: if child == taken { present } else { 0.0 } };
            if factor.absent > 0.0 || factor.present > 0.0 {
                path.push(factor);
                pending.push((child, path));
            }
        }
    }
    Some(mean)
}

/// The points and weights on 0 to 1, from the roots of Legendre's polynomial by Newton's method.
fn gauss_rule(points: usize) -> Vec<(f64, f64)> {
    let count = points as f64;
    let value_and_slope = |x: f64| {
        let step = |(last, before): (f64, f64), n: f64| (((2.0 * n - 1.0) * x * last - (n - 1.0) * before) / n, last);
        let (value, before) = (1..=points).map(|n| n as f64).fold((1.0, 0.0), step);
        (value, count * (x * value - before) / (x * x - 1.0))
    };
    let point = |at: usize| {
        let guess = libm::cos(PI * (at as f64 + 0.75) / (count + 0.5));
        let root = (0..8).fold(guess, |x, _| x - value_and_slope(x).0 / value_and_slope(x).1);
        let slope = value_and_slope(root).1;
        ((1.0 + root) / 2.0, 1.0 / ((1.0 - root * root) * slope * slope))
    };
    (0..points).map(point).collect()
}
