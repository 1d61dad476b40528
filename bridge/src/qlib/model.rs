//! Reads `model.json`, which describes every model but a single LightGBM one.

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Locate,
    bundle::{EnsembleMember, Fill, Model, RollingPeriod, Sequence, TableId},
    files,
};
use serde_json::Value;

use crate::node::Node;

const DESCRIPTION: &str = "model.json";
const LIGHTGBM: &str = "model.txt";
const XGBOOST: &str = "model.xgboost.json";
const CATBOOST: &str = "model.catboost.json";
const ONNX: &str = "model.onnx";
pub(super) const FILES: [&str; 5] = [DESCRIPTION, LIGHTGBM, XGBOOST, CATBOOST, ONNX];
/// The folder of an ensemble's members.
pub(super) const MEMBERS: &str = "models";
/// It holds a folder for each period of a rolling run, with that period's model.
pub(super) const PERIODS: &str = "periods";
const MAX_MEMBERS: usize = 100;
const MAX_PERIODS: usize = 1000;

/// An export's files, by their names inside its folder.
pub(super) struct Source<'a> {
    /// Gives `None` for a file that is not there.
    pub(super) text: &'a dyn Fn(&str) -> Result<Option<String>, BadInput>,
    pub(super) place: &'a dyn Fn(&str) -> String,
}

/// What `model.json` says.
pub(super) struct Described {
    pub(super) model: Model,
    /// The folder of each period of a rolling run, with a slash at its end.
    pub(super) period_folders: Vec<String>,
}

/// A table of scores becomes the one feature.
pub(super) fn read(source: &Source<'_>, features: &mut IndexMap<String, String>) -> Result<Described, BadInput> {
    read_folder(source, "", features)
}

/// The files that hold a model, each with whether it is text.
pub(super) fn files_of(model: &Model) -> Vec<(&String, bool)> {
    match model {
        Model::Lightgbm { file } | Model::Xgboost { file } | Model::Catboost { file } => vec![(file, true)],
        Model::Ensemble { members } => members.iter().map(|member| (&member.file, true)).collect(),
        Model::Rolling { periods } => periods.iter().flat_map(|period| files_of(&period.model)).collect(),
        Model::Onnx { file, .. } => vec![(file, false)],
        Model::Linear { .. } | Model::Given | Model::SignalDsl { .. } => Vec::new(),
    }
}

/// `folder` is empty for the export's own, and otherwise ends in a slash.
fn read_folder(
    source: &Source<'_>,
    folder: &str,
    features: &mut IndexMap<String, String>,
) -> Result<Described, BadInput> {
    let inside = |name: &str| format!("{folder}{name}");
    let single = |model| Described { model, period_folders: Vec::new() };
    let Some(text) = (source.text)(&inside(DESCRIPTION))? else {
        return Ok(single(Model::Lightgbm { file: inside(LIGHTGBM) }));
    };
    let place = (source.place)(&inside(DESCRIPTION));
    let document: Value = serde_json::from_str(&text).at(&place)?;
    let root = Node::root(&place, &document);
    let model = match root.at("kind").text()? {
        "xgboost" => root.require_known("kind").map(|()| Model::Xgboost { file: inside(XGBOOST) }),
        "catboost" => root.require_known("kind").map(|()| Model::Catboost { file: inside(CATBOOST) }),
        "ensemble" => ensemble(&root, folder, features),
        "linear" => linear(&root, features),
        "onnx" => {
            root.require_known("kind steps fill")?;
            let fill = root.at("fill").optional(Node::parsed)?.unwrap_or(Fill::Nothing);
            let steps = root.at("steps").optional(|node| node.count(1))?;
            Ok(Model::Onnx { file: inside(ONNX), sequence: steps.map(|steps| Sequence { steps, fill }) })
        }
        kind @ ("rolling" | "table") if !folder.is_empty() => {
            root.at("kind").fail(format!("a period's model cannot be of the kind {kind:?}"))
        }
        "rolling" => return rolling(&root, source, features),
        "table" if features.is_empty() => {
            root.require_known("kind table")?;
            let table: TableId = root.at("table").parsed()?;
            features.insert("score".to_owned(), format!("Table('{table}')"));
            Ok(Model::Given)
        }
        "table" => root.fail("a table of scores takes no features, but features.json lists some"),
        kind => {
            root.at("kind").fail(format!("{kind:?} is not xgboost, catboost, ensemble, linear, onnx, rolling or table"))
        }
    };
    model.map(single)
}

fn linear(root: &Node<'_>, features: &IndexMap<String, String>) -> Result<Model, BadInput> {
    root.require_known("kind coefficients intercept")?;
    let by_name = root.at("coefficients");
    if let Some(extra) = by_name.value.as_object().into_iter().flatten().find(|(name, _)| !features.contains_key(*name))
    {
        return by_name.fail(format!("{:?} is not a feature", extra.0));
    }
    let coefficients = features.keys().map(|name| by_name.member(name).number()).collect::<Result<_, _>>()?;
    Ok(Model::Linear { coefficients, intercept: root.at("intercept").number()? })
}

fn ensemble(root: &Node<'_>, folder: &str, features: &IndexMap<String, String>) -> Result<Model, BadInput> {
    root.require_known("kind members")?;
    let feature = |node: &Node<'_>| match node.text()? {
        name if features.contains_key(name) => Ok(name.to_owned()),
        name => node.fail(format!("{name:?} is not a feature")),
    };
    let mut members = Vec::new();
    for member in at_most(&root.at("members"), MAX_MEMBERS)? {
        member.require_known("file weight features")?;
        members.push(EnsembleMember {
            file: format!("{folder}{}", path_inside(&member.at("file"), MEMBERS)?),
            weight: member.at("weight").between(0.0, 1e9)?,
            features: member.at("features").list()?.iter().map(feature).collect::<Result<_, _>>()?,
        });
    }
    if members.iter().all(|member| member.weight == 0.0) {
        return root.at("members").fail("an ensemble needs a member with a weight above 0");
    }
    Ok(Model::Ensemble { members })
}

fn rolling(
    root: &Node<'_>,
    source: &Source<'_>,
    features: &mut IndexMap<String, String>,
) -> Result<Described, BadInput> {
    root.require_known("kind periods")?;
    let mut period_folders = Vec::new();
    let mut periods: Vec<RollingPeriod> = Vec::new();
    for node in at_most(&root.at("periods"), MAX_PERIODS)? {
        node.require_known("first_day fitted_until folder")?;
        let folder = format!("{}/", path_inside(&node.at("folder"), PERIODS)?);
        if period_folders.contains(&folder) {
            return node.at("folder").fail("an earlier period has this folder");
        }
        let period = RollingPeriod {
            first_day: node.at("first_day").parsed()?,
            fitted_until: node.at("fitted_until").parsed()?,
            processors: None,
            model: read_folder(source, &folder, features)?.model,
        };
        if let Some(earlier) = periods.last() {
            if period.first_day <= earlier.first_day {
                return node
                    .at("first_day")
                    .fail(format!("must be after {}, when the period before starts", earlier.first_day));
            }
            if period.model.sequence() != earlier.model.sequence() {
                return node.fail("its model reads other days than that of the period before");
            }
        }
        periods.push(period);
        period_folders.push(folder);
    }
    if periods.is_empty() {
        return root.at("periods").fail("a rolling run needs a period");
    }
    Ok(Described { model: Model::Rolling { periods }, period_folders })
}

fn at_most<'a>(list: &Node<'a>, limit: usize) -> Result<Vec<Node<'a>>, BadInput> {
    let nodes = list.list()?;
    if nodes.len() > limit { list.fail(format!("has more than the limit of {limit} entries")) } else { Ok(nodes) }
}

fn path_inside<'a>(node: &Node<'a>, folder: &str) -> Result<&'a str, BadInput> {
    let path = node.text()?;
    match path.split_once('/') {
        Some((parent, name)) if parent == folder && files::is_plain_name(name) => Ok(path),
        _ => node.fail(format!("{path:?} is not a name inside {folder}/")),
    }
}
