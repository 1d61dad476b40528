//! Reads one tree of a text model.

use qlive_contracts::BadInput;

use super::section::Section;
use crate::signal::model::trees::tree::{Line, Split, Tree};

/// LightGBM reads anything this small as zero.
pub(super) const ZERO: f64 = 1e-35f32 as f64;

pub(super) fn parse(section: &Section<'_>, columns: usize) -> Result<Tree, BadInput> {
    let leaves = finite(section, "leaf_value", section.one("num_leaves")?)?;
    let Some(count) = leaves.len().checked_sub(1) else {
        return Err(section.fault("num_leaves", "a tree needs a leaf"));
    };
    let features = features(section, "split_feature", count, columns)?;
    let thresholds: Vec<f64> = section.list("threshold", count)?;
    let kinds: Vec<u8> = section.list("decision_type", count)?;
    let categories = categories(section)?;
    let mut splits = Vec::new();
    for (at, children) in children(section, count)?.into_iter().enumerate() {
        let threshold = thresholds[at];
        let is_categorical = kinds[at] & 1 == 1;
        if threshold.is_nan() || (is_categorical && !(0.0..categories.len() as f64).contains(&threshold)) {
            return Err(section.fault("threshold", format!("{threshold} is not valid for split {at}")));
        }
        let by_default = kinds[at] & 2 == 0;
        let as_zero = 0.0 > threshold;
        let (nan_goes_right, zero_goes_right) = match kinds[at] & !3 {
            0 => (as_zero, as_zero),
            4 => (by_default, by_default),
            8 => (by_default, as_zero),
            _ => return Err(section.fault("decision_type", format!("{} is not a kind of split", kinds[at]))),
        };
        splits.push(Split {
            threshold,
            column: features[at],
            children,
            is_categorical,
            nan_goes_right,
            zero_goes_right,
        });
    }
    let is_linear = section.entries.get("is_linear").is_some_and(|&(_, value)| value != "0");
    let lines = if is_linear { lines(section, leaves.len(), columns)? } else { Vec::new() };
    let rows = |key, count| section.list(key, count).unwrap_or_default();
    let leaf_rows = rows("leaf_count", leaves.len());
    let split_rows = rows("internal_count", count);
    Ok(Tree { splits, zero: ZERO, leaves, categories, lines, leaf_rows, split_rows })
}

fn finite(section: &Section<'_>, key: &str, count: usize) -> Result<Vec<f64>, BadInput> {
    let values: Vec<f64> = section.list(key, count)?;
    if values.iter().all(|value| value.is_finite()) {
        Ok(values)
    } else {
        Err(section.fault(key, "every leaf needs a finite value"))
    }
}

fn features(section: &Section<'_>, key: &str, count: usize, columns: usize) -> Result<Vec<u32>, BadInput> {
    let features: Vec<u32> = section.list(key, count)?;
    match features.iter().find(|&&column| column as usize >= columns) {
        Some(column) => Err(section.fault(key, format!("column {column} is not among the model's {columns}"))),
        None => Ok(features),
    }
}

/// Children come after their parent and are reached once, so every walk ends at a leaf.
fn children(section: &Section<'_>, splits: usize) -> Result<Vec<[i32; 2]>, BadInput> {
    let mut children = vec![[0; 2]; splits];
    let mut reached = vec![false; 2 * splits + 1];
    for (side, key) in ["left_child", "right_child"].into_iter().enumerate() {
        for (at, child) in section.list::<i32>(key, splits)?.into_iter().enumerate() {
            let (slot, valid) = match usize::try_from(child) {
                Ok(split) => (split, at < split && split < splits),
                Err(_) => (splits + !child as usize, !child as usize <= splits),
            };
            if !valid || std::mem::replace(&mut reached[slot], true) {
                return Err(section.fault(key, format!("child {child} of split {at} does not form a tree")));
            }
            children[at][side] = child;
        }
    }
    Ok(children)
}

fn categories(section: &Section<'_>) -> Result<Vec<Vec<u32>>, BadInput> {
    if section.entries.get("num_cat").is_none_or(|&(_, count)| count == "0") {
        return Ok(Vec::new());
    }
    let bounds: Vec<usize> = section.list("cat_boundaries", section.one::<u32>("num_cat")? as usize + 1)?;
    if !bounds.is_sorted() {
        return Err(section.fault("cat_boundaries", "they must ascend"));
    }
    let words: Vec<u32> = section.list("cat_threshold", bounds[bounds.len() - 1])?;
    Ok(bounds.windows(2).map(|pair| words[pair[0]..pair[1]].to_vec()).collect())
}

fn lines(section: &Section<'_>, leaves: usize, columns: usize) -> Result<Vec<Line>, BadInput> {
    let sizes: Vec<u16> = section.list("num_features", leaves)?;
    let total = sizes.iter().map(|&size| usize::from(size)).sum();
    let mut terms =
        features(section, "leaf_features", total, columns)?.into_iter().zip(finite(section, "leaf_coeff", total)?);
    let line = |(constant, size): (f64, u16)| Line { constant, terms: terms.by_ref().take(size.into()).collect() };
    Ok(finite(section, "leaf_const", leaves)?.into_iter().zip(sizes).map(line).collect())
}
