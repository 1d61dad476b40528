//! Reads LightGBM's text models.

mod section;
mod tree;

use qlive_contracts::BadInput;

use self::section::Section;
use super::forest::{Forest, Total};

pub(crate) fn read(text: &str, place: &str) -> Result<Forest, BadInput> {
    let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    if !matches!(lines.next(), Some((_, "tree"))) {
        return Err(BadInput::at_line(place, 1, "not a LightGBM text model, which starts with \"tree\""));
    }
    let mut header = Section::new(place, 1);
    let mut sections: Vec<Section<'_>> = Vec::new();
    loop {
        match lines.next() {
            Some((_, "end of trees")) => break,
            Some((number, line)) if line.starts_with("Tree=") => sections.push(Section::new(place, number)),
            Some((number, line)) => sections.last_mut().unwrap_or(&mut header).insert(number, line)?,
            None => {
                let cause = "the model is cut short, as it has no \"end of trees\" line";
                return Err(BadInput::at_line(place, text.lines().count(), cause));
            }
        }
    }
    if header.one::<u32>("num_tree_per_iteration")? != 1 {
        return Err(header.fault("num_tree_per_iteration", "a model with several outputs is not supported"));
    }
    if sections.is_empty() {
        return Err(BadInput::new(place, "the model has no trees"));
    }
    // The sizes are in bytes, which line ends change; their count still shows a lost tree.
    let listed = header.entries.get("tree_sizes").map(|(_, sizes)| sizes.split_whitespace().count());
    if let Some(listed) = listed.filter(|&listed| listed != sections.len()) {
        return Err(header.fault("tree_sizes", format!("lists {listed} trees, but there are {}", sections.len())));
    }
    let columns = header.one::<u32>("max_feature_idx")? as usize + 1;
    let trees = sections.iter().map(|section| tree::parse(section, columns)).collect::<Result<_, _>>()?;
    let divisor = if header.entries.contains_key("average_output") { sections.len() as f64 } else { 1.0 };
    Ok(Forest::new(trees, columns, Total::Divided { divisor, sigmoid: sigmoid(&header)? }))
}

/// A classifier's slope.
fn sigmoid(header: &Section<'_>) -> Result<Option<f64>, BadInput> {
    // A model trained with a custom objective names none, and gives raw sums.
    let objective = header.entries.get("objective").map_or("custom", |&(_, text)| text);
    let raw = "custom regression regression_l1 huber fair quantile mape lambdarank rank_xendcg";
    if raw.split(' ').any(|name| name == objective) {
        return Ok(None);
    }
    let slope = objective.strip_prefix("binary sigmoid:").and_then(|slope| slope.parse().ok());
    slope.map(Some).ok_or_else(|| header.fault("objective", format!("{objective:?} is not supported")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{super::binned::BinnedForest, *};

    const MODEL: &str = "tree\nnum_tree_per_iteration=1\nmax_feature_idx=1\nobjective=regression\ntree_sizes=1 1\n\n\
        Tree=0\nnum_leaves=3\nsplit_feature=0 1\nthreshold=-0.5 inf\ndecision_type=2 8\nleft_child=-1 -2\n\
        right_child=1 -3\nleaf_value=1 2 4\n\nTree=1\nnum_leaves=1\nleaf_value=0.5\n\nend of trees\n";

    #[test]
    fn each_kind_of_missing_value_takes_its_own_way() {
        let score = |kind: &str, row: [f64; 2]| {
            let text = MODEL.replace("decision_type=2", &format!("decision_type={kind}"));
            read(&text, "m").unwrap().predict(&row)[0]
        };
        assert_eq!(score("2", [-0.5, 0.0]), 1.5);
        assert_eq!(score("2", [f64::NAN, f64::INFINITY]), 2.5, "with no missing kind, NaN is zero");
        assert_eq!(score("2", [0.0, f64::NAN]), 4.5);
        assert_eq!(score("6", [0.0, 0.0]), 1.5, "zero is missing, and goes left");
        assert_eq!(score("10", [f64::NAN, 0.0]), 1.5);
        assert_eq!(score("10", [0.0, 0.0]), 2.5);
    }

    #[test]
    fn a_binary_model_gives_probabilities_and_a_random_forest_the_mean() {
        let score =
            |objective: &str| read(&MODEL.replace("regression", objective), "m").unwrap().predict(&[-1.0, 0.0])[0];
        assert!((score("binary sigmoid:2") - 0.952_574_126_822_433).abs() < 1e-15);
        assert_eq!(score("regression\naverage_output"), 0.75);
    }

    #[test]
    fn damage_names_its_line() {
        for (from, to, expected) in [
            ("end of trees", "", "line 20: the model is cut short"),
            ("tree_sizes=1 1", "tree_sizes=1 1 1", "line 5: tree_sizes: lists 3 trees"),
            ("split_feature=0 1", "split_feature=0 2", "line 9: split_feature: column 2"),
            ("-0.5 inf", "-0.5 x", "line 10: threshold: \"x\""),
            ("right_child=1 -3", "right_child=1 0", "line 13: right_child: child 0 of split 1"),
            ("right_child=1 -3", "right_child=1 -2147483648", "line 13: right_child"),
            ("leaf_value=1 2 4", "leaf_value=1 2", "line 14: leaf_value: has 2 values where 3"),
            ("leaf_value=1 2 4", "leaf_value=1 2 nan", "line 14: leaf_value: every leaf"),
            ("=regression", "=poisson", "line 4: objective: \"poisson\" is not supported"),
        ] {
            let message = read(&MODEL.replace(from, to), "model.txt").unwrap_err().to_string();
            assert!(message.starts_with(&format!("model.txt, {expected}")), "{message}");
        }
    }

    /// Few enough that values meet thresholds, and thresholds repeat.
    fn number() -> impl Strategy<Value = f64> {
        let edges = [0.0, -0.0, 1e-35, -1e-35, tree::ZERO, -tree::ZERO, 2e-35, f64::INFINITY, f64::NEG_INFINITY];
        prop_oneof![(-9..9).prop_map(|step| f64::from(step) / 4.0), -3.0..3.0, prop::sample::select(edges.to_vec())]
    }

    /// Grown as LightGBM grows one: each split takes the place of a leaf.
    fn tree_text() -> impl Strategy<Value = String> {
        let split = (any::<prop::sample::Index>(), 0..3u8, number(), prop::sample::select(vec![0u8, 2, 4, 6, 8, 10]));
        (prop::collection::vec(split, 0..40), prop::collection::vec(-1.0..1.0f64, 40)).prop_map(|(splits, leaves)| {
            let mut children: Vec<[i32; 2]> = Vec::new();
            for (at, (which, ..)) in (0..).zip(&splits) {
                let leaf = !(which.index(children.len() + 1) as i32);
                for child in children.as_flattened_mut().iter_mut().filter(|child| **child == leaf) {
                    *child = at;
                }
                children.push([leaf, !(at + 1)]);
            }
            let list = |item: &dyn Fn(usize) -> String, count| (0..count).map(item).collect::<Vec<_>>().join(" ");
            format!(
                "Tree=0\nnum_leaves={}\nsplit_feature={}\nthreshold={}\ndecision_type={}\nleft_child={}\n\
                 right_child={}\nleaf_value={}\n",
                splits.len() + 1,
                list(&|at| splits[at].1.to_string(), splits.len()),
                list(&|at| splits[at].2.to_string(), splits.len()),
                list(&|at| splits[at].3.to_string(), splits.len()),
                list(&|at| children[at][0].to_string(), splits.len()),
                list(&|at| children[at][1].to_string(), splits.len()),
                list(&|at| leaves[at].to_string(), splits.len() + 1),
            )
        })
    }

    proptest! {
        #![proptest_config(qlive_testkit::seeded(200))]
        #[test]
        fn blocks_of_rows_give_the_bits_of_a_walk(
            trees in prop::collection::vec(tree_text(), 1..6),
            rows in prop::collection::vec([(); 4].map(|()| prop_oneof![9 => number(), 1 => Just(f64::NAN)]), 0..150),
            is_float32: bool,
        ) {
            let text = format!("tree\nnum_tree_per_iteration=1\nmax_feature_idx=3\n{}end of trees", trees.concat());
            let mut forest = read(&text, "m").unwrap();
            if is_float32 {
                forest = Forest::new(forest.trees, 4, Total::Float32 { base_score: 0.0 });
            }
            let mut walked = vec![0.0; rows.len()];
            forest.add_walked_outputs(rows.as_flattened(), &mut walked);
            for use_avx2 in [false, true] {
                let mut sums = vec![0.0; rows.len()];
                let binned = BinnedForest::of(&forest.trees, 4, is_float32).unwrap();
                binned.add_outputs(rows.as_flattened(), &mut sums, use_avx2);
                prop_assert_eq!(format!("{sums:?}"), format!("{walked:?}"));
            }
        }
    }

    proptest! {
        #![proptest_config(qlive_testkit::seeded(2000))]
        #[test]
        fn a_changed_model_is_refused_or_still_scores(at in 0..MODEL.len(), insert in "[-0-9 \n=e]{0,3}") {
            let text = format!("{}{insert}{}", &MODEL[..at], &MODEL[at + 1..]);
            if let Ok(forest) = read(&text, "m") {
                prop_assert!(forest.predict(&vec![0.25; forest.columns])[0].is_finite());
            }
        }
    }
}
