//! Reads CatBoost's JSON models. The score is the raw formula value, which Qlib's `CatBoostModel` gives for any loss.

use qlive_contracts::{BadInput, Locate, files};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    float32::{Node, build_tree},
    forest::{Forest, Total},
    tree::Tree,
};

/// CatBoost trains no deeper tree.
const MAX_DEPTH: usize = 16;

#[derive(Deserialize)]
struct File {
    features_info: Features,
    scale_and_bias: (f64, Vec<f64>),
    #[serde(default)]
    oblivious_trees: Vec<SymmetricTree>,
    /// The policies `Depthwise` and `Lossguide` grow these instead.
    #[serde(default)]
    trees: Vec<Branch>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Features {
    float_features: Vec<Feature>,
    categorical_features: Vec<IgnoredAny>,
    text_features: Vec<IgnoredAny>,
    embedding_features: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Feature {
    flat_feature_index: usize,
    nan_value_treatment: NanTreatment,
}

/// What a test of whether NaN is above a border gives.
#[derive(Deserialize, PartialEq)]
enum NanTreatment {
    #[serde(rename = "AsIs", alias = "AsFalse")]
    False,
    #[serde(rename = "AsTrue")]
    True,
}

/// All the nodes of one level share a split. Bit `n` of a leaf's number is the answer of split `n`.
#[derive(Deserialize)]
struct SymmetricTree {
    splits: Option<Vec<Split>>,
    leaf_values: Vec<f64>,
    #[serde(default)]
    leaf_weights: Vec<f64>,
}

/// A split with both children, or a leaf with its value.
#[derive(Deserialize)]
struct Branch {
    split: Option<Split>,
    left: Option<Box<Branch>>,
    right: Option<Box<Branch>>,
    value: Option<f64>,
    weight: Option<f64>,
}

/// Only a split on a number has these.
#[derive(Deserialize)]
struct Split {
    float_feature_index: Option<u32>,
    border: Option<f32>,
}

pub(crate) fn read(text: &str, place: &str) -> Result<Forest, BadInput> {
    let file: File = files::parse_json(text.as_bytes(), place)?;
    let features = file.features_info.numeric().at(place)?;
    let (scale, &[bias]) = (file.scale_and_bias.0, &file.scale_and_bias.1[..]) else {
        return Err(BadInput::new(place, "a model with several outputs is not supported"));
    };
    let symmetric = file.oblivious_trees.iter().map(|tree| tree.tree(features));
    let trees = symmetric.chain(file.trees.iter().map(|root| root.tree(features)));
    let located = |(number, tree): (usize, Result<Tree, String>)| tree.at(format_args!("{place}, tree {number}"));
    let trees: Vec<Tree> = trees.enumerate().map(located).collect::<Result<_, _>>()?;
    if trees.is_empty() {
        return Err(BadInput::new(place, "the model has no trees"));
    }
    Ok(Forest::new(trees, features.len(), Total::Scaled { scale, bias }))
}

impl Features {
    fn numeric(&self) -> Result<&[Feature], &'static str> {
        if self.categorical_features.len() + self.text_features.len() + self.embedding_features.len() > 0 {
            return Err("categorical, text and embedding features are not supported");
        }
        let is_in_order = self.float_features.iter().enumerate().all(|(at, feature)| feature.flat_feature_index == at);
        if self.float_features.is_empty() || !is_in_order {
            return Err("float_features must list every column, in order");
        }
        Ok(&self.float_features)
    }
}

impl SymmetricTree {
    /// The last split is the root, as it is in CatBoost's own Shapley values.
    fn tree(&self, features: &[Feature]) -> Result<Tree, String> {
        let splits = self.splits.as_deref().unwrap_or_default();
        let depth = splits.len();
        if depth > MAX_DEPTH {
            return Err(format!("its depth of {depth} is over the limit of {MAX_DEPTH}"));
        }
        if self.leaf_values.len() != 1 << depth {
            return Err(format!("leaf_values has {} values where {} are needed", self.leaf_values.len(), 1 << depth));
        }
        build_tree((depth, 0), |(levels_left, leaf): (usize, usize)| match levels_left.checked_sub(1) {
            Some(level) => splits[level].node(features, [(level, leaf), (level, leaf | 1 << level)]),
            None => {
                let weight = self.leaf_weights.get(leaf).copied().unwrap_or(f64::NAN);
                Ok(Node::Leaf { value: self.leaf_values[leaf], weight })
            }
        })
    }
}

impl Branch {
    fn tree(&self, features: &[Feature]) -> Result<Tree, String> {
        build_tree(self, |branch| match branch {
            Self { split: Some(split), left: Some(left), right: Some(right), value: None, .. } => {
                split.node(features, [left.as_ref(), right.as_ref()])
            }
            Self { split: None, left: None, right: None, value: Some(value), weight } => {
                Ok(Node::Leaf { value: *value, weight: weight.unwrap_or(f64::NAN) })
            }
            _ => Err("a node needs either a value, or a split with two children".to_owned()),
        })
    }
}

impl Split {
    fn node<P>(&self, features: &[Feature], children: [P; 2]) -> Result<Node<P>, String> {
        let (column, border) =
            self.float_feature_index.zip(self.border).ok_or("a split needs a column and a border")?;
        let Some(feature) = features.get(column as usize) else {
            return Err(format!("column {column} is not among the model's {}", features.len()));
        };
        let nan_goes_right = feature.nan_value_treatment == NanTreatment::True;
        Ok(Node::Split { column, highest_left: border, nan_goes_right, children })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MODEL: &str = r#"{"scale_and_bias": [2, [0.5]],
        "features_info": {"float_features": [
            {"flat_feature_index": 0, "nan_value_treatment": "AsFalse"},
            {"flat_feature_index": 1, "nan_value_treatment": "AsTrue"}]},
        "oblivious_trees": [{"leaf_values": [1, 2, 0, 4], "leaf_weights": [1, 1, 0, 2],
            "splits": [{"float_feature_index": 0, "border": -0.1}, {"float_feature_index": 1, "border": 3}]}],
        "trees": [{"split": {"float_feature_index": 1, "border": 7},
            "left": {"value": 0, "weight": 3}, "right": {"value": 10, "weight": 1}}]}"#;

    #[test]
    fn a_value_on_a_border_goes_left_and_a_missing_one_as_its_column_says() {
        let rows = [[-0.1, 3.0], [0.0, 3.000_000_1], [f64::NAN, 0.0], [0.0, f64::NAN], [-1.0, 4.0]];
        assert_eq!(read(MODEL, "m").unwrap().predict(rows.as_flattened()), [2.5, 4.5, 2.5, 28.5, 0.5]);
    }

    #[test]
    fn damage_and_what_is_not_supported_name_their_cause() {
        let deep = format!("\"splits\": [{}", "{},".repeat(15));
        let nested = format!("\"trees\": [{}", "{\"left\": ".repeat(200));
        for (from, to, expected) in [
            ("[0.5]", "[0.5, 1]", "m: a model with several outputs"),
            ("{\"float_features", "{\"categorical_features\": [{}], \"float_features", "m: categorical, text and"),
            ("flat_feature_index\": 1", "flat_feature_index\": 2", "m: float_features must list every column"),
            ("AsTrue", "AsZero", "line 4"),
            ("[1, 2, 0, 4]", "[1, 2, 0]", "m, tree 0: leaf_values has 3 values where 4 are needed"),
            ("\"splits\": [", &deep, "m, tree 0: its depth of 17 is over the limit of 16"),
            ("\"trees\": [", &nested, "line 7"),
            ("1, \"border\": 7", "2, \"border\": 7", "m, tree 1: column 2 is not among the model's 2"),
            (", \"border\": 3", "", "m, tree 0: a split needs a column and a border"),
            ("\"value\": 10, ", "", "m, tree 1: a node needs either a value"),
            ("trees", "bushes", "m: the model has no trees"),
        ] {
            let message = read(&MODEL.replace(from, to), "m").unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    proptest! {
        #![proptest_config(qlive_testkit::seeded(2000))]
        #[test]
        fn a_changed_model_is_refused_or_still_scores(at in 0..MODEL.len(), insert in "[-0-9,e]{0,3}") {
            if let Ok(forest) = read(&format!("{}{insert}{}", &MODEL[..at], &MODEL[at + 1..]), "m") {
                let row = [-1.0, 4.0];
                let score = forest.predict(&row)[0];
                prop_assert!(score.is_finite());
                if let Some((_, base, values)) = forest.shapley_values(&row) {
                    prop_assert!((base + values.iter().sum::<f64>() - score).abs() < 1e-9 * base.abs().max(1.0));
                }
            }
        }
    }
}
