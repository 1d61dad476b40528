//! Reads XGBoost's JSON models.

use qlive_contracts::{BadInput, Locate, files};
use serde::Deserialize;

use super::{
    float32::{Node, build_tree},
    forest::{Forest, Total},
    tree::Tree,
};

/// The objectives whose prediction is the plain sum of the base score and the leaves.
const OBJECTIVES: [&str; 9] = [
    "reg:squarederror",
    "reg:linear",
    "reg:squaredlogerror",
    "reg:pseudohubererror",
    "reg:absoluteerror",
    "reg:quantileerror",
    "rank:pairwise",
    "rank:ndcg",
    "rank:map",
];

#[derive(Deserialize)]
struct File<B> {
    learner: Learner<B>,
}

#[derive(Deserialize)]
struct Learner<B> {
    gradient_booster: B,
    learner_model_param: Parameters,
    objective: Named,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// XGBoost writes these numbers as text.
#[derive(Deserialize)]
struct Parameters {
    base_score: String,
    num_class: String,
    num_feature: String,
    num_target: Option<String>,
}

#[derive(Deserialize)]
struct Booster {
    model: Trees,
}

#[derive(Deserialize)]
struct Trees {
    gbtree_model_param: TreeCount,
    trees: Vec<Nodes>,
}

#[derive(Deserialize)]
struct TreeCount {
    num_trees: String,
}

/// Each list has a value for each node. Nodes that were pruned stay in them.
#[derive(Deserialize)]
struct Nodes {
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    split_indices: Vec<u32>,
    /// For a leaf, this is its value.
    split_conditions: Vec<f32>,
    default_left: Vec<u8>,
    split_type: Vec<u8>,
    sum_hessian: Vec<f32>,
}

pub(crate) fn read(text: &str, place: &str) -> Result<Forest, BadInput> {
    // Other boosters have other shapes, so the kind is read first.
    let header = files::parse_json::<File<Named>>(text.as_bytes(), place)?.learner;
    let (columns, base_score) = columns_and_base_score(&header).at(place)?;
    let model = files::parse_json::<File<Booster>>(text.as_bytes(), place)?.learner.gradient_booster.model;
    let listed = &model.gbtree_model_param.num_trees;
    if listed.parse() != Ok(model.trees.len()) {
        return Err(BadInput::new(place, format!("num_trees is {listed:?}, but there are {}", model.trees.len())));
    }
    if model.trees.is_empty() {
        return Err(BadInput::new(place, "the model has no trees"));
    }
    let tree = |(number, nodes): (usize, &Nodes)| nodes.tree(columns).at(format_args!("{place}, tree {number}"));
    let trees = model.trees.iter().enumerate().map(tree).collect::<Result<_, _>>()?;
    Ok(Forest::new(trees, columns as usize, Total::Float32 { base_score: base_score.into() }))
}

fn columns_and_base_score(learner: &Learner<Named>) -> Result<(u32, f32), String> {
    let Parameters { base_score, num_class, num_feature, num_target } = &learner.learner_model_param;
    let booster = &learner.gradient_booster.name;
    if booster != "gbtree" {
        return Err(format!("the booster {booster:?} is not supported; only \"gbtree\" is"));
    }
    if !matches!(num_class.as_str(), "0" | "1") || num_target.as_ref().is_some_and(|count| count != "1") {
        return Err("a model with several outputs is not supported".to_owned());
    }
    let objective = learner.objective.name.as_str();
    if !OBJECTIVES.contains(&objective) {
        return Err(format!(
            "the objective {objective:?} is not supported, as qlive applies no link function to XGBoost's sums; \
             these are: {}",
            OBJECTIVES.join(", ")
        ));
    }
    let columns = num_feature.parse().ok().filter(|&columns| columns > 0);
    // Since version 3.1 the base score is a list, with a value for each output.
    let base = base_score.trim_matches(['[', ']']).parse().ok().filter(|base: &f32| base.is_finite());
    Ok((
        columns.ok_or(format!("num_feature: {num_feature:?} is not a number of columns"))?,
        base.ok_or(format!("base_score: {base_score:?} is not one finite number"))?,
    ))
}

impl Nodes {
    fn tree(&self, columns: u32) -> Result<Tree, String> {
        let count = self.left_children.len();
        let lengths = [
            ("right_children", self.right_children.len()),
            ("split_indices", self.split_indices.len()),
            ("split_conditions", self.split_conditions.len()),
            ("default_left", self.default_left.len()),
            ("split_type", self.split_type.len()),
            ("sum_hessian", self.sum_hessian.len()),
        ];
        if let Some((key, length)) = lengths.into_iter().find(|&(_, length)| length != count) {
            return Err(format!("{key} has {length} values where left_children has {count}"));
        }
        let mut is_reached = vec![false; count];
        build_tree(0, |number: i32| {
            let at = usize::try_from(number).ok().filter(|&at| at < count && !is_reached[at]);
            let at = at.ok_or_else(|| format!("node {number} is missing or is reached twice"))?;
            is_reached[at] = true;
            self.node(at, columns)
        })
    }

    fn node(&self, at: usize, columns: u32) -> Result<Node<i32>, String> {
        let children = [self.left_children[at], self.right_children[at]];
        if children == [-1, -1] {
            return Ok(Node::Leaf { value: self.split_conditions[at].into(), weight: self.sum_hessian[at].into() });
        }
        if self.split_type[at] != 0 {
            return Err(format!("node {at} is a categorical split, which is not supported"));
        }
        let column = self.split_indices[at];
        if column >= columns {
            return Err(format!("column {column} is not among the model's {columns}"));
        }
        // Only a value below the condition goes left.
        let highest_left = self.split_conditions[at].next_down();
        Ok(Node::Split { column, highest_left, nan_goes_right: self.default_left[at] == 0, children })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Node 3 has been pruned.
    const MODEL: &str = r#"{"learner": {
        "gradient_booster": {"name": "gbtree", "model": {"gbtree_model_param": {"num_trees": "1"}, "trees": [{
            "left_children": [1, -1, 4, -1, -1, -1], "right_children": [2, -1, 5, -1, -1, -1],
            "split_indices": [0, 0, 1, 2147483647, 0, 0], "split_conditions": [0.1, 1, 0, 9, 2, 4],
            "default_left": [1, 0, 0, 0, 0, 0], "split_type": [0, 0, 0, 0, 0, 0], "sum_hessian": [4, 2, 2, 0, 1, 1]}]}},
        "learner_model_param": {"base_score": "[5E-1]", "num_class": "0", "num_feature": "2", "num_target": "1"},
        "objective": {"name": "reg:squarederror"}}}"#;

    #[test]
    fn a_value_on_a_condition_goes_right_and_a_missing_one_by_default() {
        let rows = [[0.1, 0.0], [0.099_999_99, 0.0], [f64::NAN, 0.0], [1.0, f64::NAN], [1.0, -1e-40], [1.0, -1e-60]];
        for text in [MODEL, &MODEL.replace("[5E-1]", "5E-1")] {
            assert_eq!(read(text, "m").unwrap().predict(rows.as_flattened()), [4.5, 1.5, 1.5, 4.5, 2.5, 4.5]);
        }
    }

    #[test]
    fn damage_and_what_is_not_supported_name_their_cause() {
        for (from, to, expected) in [
            ("\"gbtree\"", "\"dart\"", "m: the booster \"dart\" is not supported"),
            ("reg:squarederror", "count:poisson", "m: the objective \"count:poisson\" is not supported"),
            ("class\": \"0", "class\": \"3", "m: a model with several outputs"),
            ("target\": \"1", "target\": \"2", "m: a model with several outputs"),
            ("[5E-1]", "[1,2]", "m: base_score: \"[1,2]\" is not one finite number"),
            ("feature\": \"2", "feature\": \"0", "m: num_feature: \"0\""),
            ("feature\": \"2", "feature\": \"1", "m, tree 0: column 1 is not among the model's 1"),
            ("trees\": \"1", "trees\": \"2", "m: num_trees is \"2\", but there are 1"),
            ("type\": [0", "type\": [1", "m, tree 0: node 0 is a categorical split"),
            ("[1, -1, 4", "[1, -1, 0", "m, tree 0: node 0 is missing or is reached twice"),
            ("[2, -1, 5", "[2, -1, 6", "m, tree 0: node 6 is missing"),
            ("[2, -1, 5", "[2, -1, -1", "m, tree 0: node -1 is missing"),
            ("9, 2, 4]", "9, 2]", "m, tree 0: split_conditions has 5 values where left_children has 6"),
            ("9, 2, 4]", "9, 2, NaN]", "line 4"),
            ("\"}}}", "", "line 7"),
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
                let row = vec![0.25; forest.columns];
                prop_assert!(forest.predict(&row)[0].is_finite());
                prop_assert!(forest.shapley_values(&row).is_none_or(|(_, base, _)| base.is_finite()));
            }
        }
    }
}
