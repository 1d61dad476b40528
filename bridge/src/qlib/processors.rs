//! Reads `processors.json`: the infer processors in order, with fitted values by feature name.

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Day, Locate, Stamp,
    bundle::{Fitted, Processor},
};
use serde_json::Value;

use crate::node::Node;

pub(super) struct Processors {
    pub(super) processors: Vec<Processor>,
    /// The last day that any of them was fitted on.
    pub(super) until: Option<Day>,
}

/// `configured` is the workflow's list of the same processors, for settings that the export leaves out.
pub(super) fn read(
    text: &str,
    file: &str,
    features: &IndexMap<String, String>,
    configured: &Value,
) -> Result<Processors, BadInput> {
    let document: Value = serde_json::from_str(text).at(file)?;
    let root = Node::root(file, &document);
    let mut processors = Vec::new();
    let mut until = None;
    for (position, entry) in root.list()?.iter().enumerate() {
        let fitted = |key: &str| fitted(&entry.at(key), features);
        let class = entry.class()?;
        let (on_features, on_labels) = groups(&entry.at("fields_group"))?;
        processors.push(match class {
            "DropnaProcessor" | "DropnaLabel" if on_labels => {
                return entry.fail("dropping rows by their label looks ahead, so the run cannot be traded");
            }
            // `features.json` lists only the columns that were left.
            "DropCol" | "FilterCol" if !processors.contains(&Processor::DropIncomplete) => continue,
            _ if !on_features => continue,
            "RobustZScoreNorm" | "ZScoreNorm" => Processor::Standardise {
                centre: fitted("mean_train")?,
                scale: fitted("std_train")?,
                clip: entry.at("clip_outlier").optional(Node::flag)?.unwrap_or(class == "RobustZScoreNorm"),
            },
            "MinMaxNorm" => Processor::MinMax { min: fitted("min_val")?, max: fitted("max_val")? },
            "Fillna" => Processor::FillMissing { value: entry.at("fill_value").optional(Node::number)?.unwrap_or(0.0) },
            "DropnaProcessor" => Processor::DropIncomplete,
            "ProcessInf" => Processor::InfinityToDayMean,
            "CSZFillna" => Processor::MissingToDayMean,
            "TanhProcess" => Processor::Tanh,
            "CSRankNorm" => Processor::DayRank,
            "CSZScoreNorm" => {
                match entry.value["method"].as_str().or(configured[position]["kwargs"]["method"].as_str()) {
                    None | Some("zscore") => Processor::DayZScore,
                    Some("robust") => Processor::DayRobustZScore,
                    Some(method) => return entry.fail(format!("there is no method {method:?}")),
                }
            }
            _ => return entry.fail(format!("{class} is not supported here")),
        });
        until = until.max(entry.at("fit_end_time").parsed().ok().map(|stamp: Stamp| stamp.day));
    }
    match configured.as_array().map(Vec::len).zip(document.as_array().map(Vec::len)) {
        Some((expected, found)) if expected != found => {
            root.fail(format!("lists {found} processors, but the workflow ran {expected}"))
        }
        _ => Ok(Processors { processors, until }),
    }
}

/// Whether a processor changes the features, and whether the labels. No group means both.
fn groups(node: &Node<'_>) -> Result<(bool, bool), BadInput> {
    let groups = node.one_or_many();
    groups.iter().try_for_each(|group| group.require_default(&["feature", "label"]))?;
    let covers = |name: &str| groups.iter().any(|group| !group.is_given() || group.value == name);
    Ok((covers("feature"), covers("label")))
}

fn fitted(by_name: &Node<'_>, features: &IndexMap<String, String>) -> Result<Fitted, BadInput> {
    let value = |name: &String| match by_name.value.get(name) {
        Some(_) => by_name.member(name).optional(Node::number),
        None => by_name.fail(format!("there is no fitted value for feature {name:?}")),
    };
    features.keys().map(value).collect()
}
