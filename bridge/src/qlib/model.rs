//! Reads `model.json`, which describes every model but LightGBM's.

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Locate,
    bundle::{Fill, Model, Sequence, TableId},
};
use serde_json::Value;

use crate::node::Node;

pub(super) const DESCRIPTION: &str = "model.json";
const LIGHTGBM: &str = "model.txt";
const ONNX: &str = "model.onnx";
pub(super) const FILES: [&str; 3] = [DESCRIPTION, LIGHTGBM, ONNX];

/// A table of scores becomes the one feature.
pub(super) fn read(text: Option<&str>, file: &str, features: &mut IndexMap<String, String>) -> Result<Model, BadInput> {
    let Some(text) = text else { return Ok(Model::Lightgbm { file: LIGHTGBM.to_owned() }) };
    let document: Value = serde_json::from_str(text).at(file)?;
    let root = Node::root(file, &document);
    match root.at("kind").text()? {
        "linear" => {
            root.require_known("kind coefficients intercept")?;
            let by_name = root.at("coefficients");
            if let Some(extra) =
                by_name.value.as_object().into_iter().flatten().find(|(name, _)| !features.contains_key(*name))
            {
                return by_name.fail(format!("{:?} is not a feature", extra.0));
            }
            let coefficients = features.keys().map(|name| by_name.member(name).number()).collect::<Result<_, _>>()?;
            Ok(Model::Linear { coefficients, intercept: root.at("intercept").number()? })
        }
        "onnx" => {
            root.require_known("kind steps fill")?;
            let fill = root.at("fill").optional(Node::parsed)?.unwrap_or(Fill::Nothing);
            let steps = root.at("steps").optional(|node| node.count(1))?;
            Ok(Model::Onnx { file: ONNX.to_owned(), sequence: steps.map(|steps| Sequence { steps, fill }) })
        }
        "table" if features.is_empty() => {
            root.require_known("kind table")?;
            let table: TableId = root.at("table").parsed()?;
            features.insert("score".to_owned(), format!("Table('{table}')"));
            Ok(Model::Given)
        }
        "table" => root.fail("a table of scores takes no features, but features.json lists some"),
        kind => root.at("kind").fail(format!("{kind:?} is not linear, onnx or table")),
    }
}
