//! Reads `processors.json`: the infer processors in order, with fitted values by feature name.

use indexmap::IndexMap;
use qlive_contracts::{BadInput, Locate, bundle::Processor};
use serde_json::Value;

use crate::node::Node;

pub(crate) fn read(text: &str, file: &str, features: &IndexMap<String, String>) -> Result<Vec<Processor>, BadInput> {
    let document: Value = serde_json::from_str(text).at(file)?;
    let mut processors = Vec::new();
    for entry in Node::root(file, &document).list()? {
        let (class, group) = (entry.class()?, entry.at("fields_group"));
        // What only rewrites labels never reaches the model. Dropping rows by label would.
        if group.value == "label" && !class.starts_with("Drop") {
            continue;
        }
        group.require_default(&["feature"])?;
        processors.push(match class {
            "RobustZScoreNorm" => {
                entry.at("dtype").require_default(&["float32"])?;
                Processor::RobustZScore {
                    median: fitted(&entry.at("mean_train"), features)?,
                    scale: fitted(&entry.at("std_train"), features)?,
                    clip: entry.at("clip_outlier").optional(Node::flag)?.unwrap_or(true),
                }
            }
            "Fillna" => Processor::FillMissing { value: entry.at("fill_value").optional(Node::number)?.unwrap_or(0.0) },
            _ => return entry.fail(format!("{class} is not supported; RobustZScoreNorm and Fillna are")),
        });
    }
    Ok(processors)
}

fn fitted(by_name: &Node<'_>, features: &IndexMap<String, String>) -> Result<Vec<Option<f64>>, BadInput> {
    let value = |name: &String| match by_name.value.get(name) {
        Some(_) => by_name.member(name).optional(Node::number),
        None => by_name.fail(format!("there is no fitted value for feature {name:?}")),
    };
    features.keys().map(value).collect()
}
