//! An export folder: the plain files that describe a Qlib run.

mod filters;
mod intraday;
mod model;
mod processors;
mod strategy;
#[cfg(test)]
mod tests;
mod workflow;

use std::{
    collections::BTreeMap,
    fmt, fs,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Day, Locate,
    bundle::{
        Bundle, FORMAT_VERSION, MANIFEST_FILE, Manifest, Model, Processor, Rule, TableId, TableTerms, TableValues,
        TargetSettings, TargetWeights, Weighting,
    },
    files,
};
use qlive_strategies::Strategy;
use serde::{
    Deserialize,
    de::{Deserializer, Error, MapAccess, Visitor},
};
use serde_json::Value;
pub(crate) use workflow::default_backtest;

const WORKFLOW: &str = "conf.yaml";
const FEATURES: &str = "features.json";
const PROCESSORS: &str = "processors.json";
const TABLES: &str = "tables.json";
const METRICS: &str = "metrics.json";
/// The tables' values, and the code that `qlive-nightly` runs. Both are kept as they are.
const FOLDERS: [&str; 2] = ["tables", "code"];
const MAX_FOLDER_FILES: usize = 10_000;
/// The run's own outputs. They are kept if present, for parity to compare with.
const EVIDENCE: [&str; 7] = [
    METRICS,
    "pred.parquet",
    "features_sample.parquet",
    "inputs_sample.parquet",
    "orders.csv",
    "positions.csv",
    "report.csv",
];

/// What qlive reads of `tables.json`. The rest is for `qlive-nightly`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Generated {
    missing_together: Vec<String>,
    tables: BTreeMap<TableId, Table>,
}

#[derive(Deserialize)]
struct Table {
    values: TableValues,
    dtype: Option<String>,
}

impl Table {
    fn terms(self) -> TableTerms {
        TableTerms { values: self.values, is_float32: self.dtype.is_some_and(|dtype| dtype == "float32") }
    }
}

/// An export folder, or a run that has yet to become one.
pub(crate) fn is_source(folder: &Path) -> bool {
    folder.join(FEATURES).is_file() || is_unexported(folder)
}

fn is_unexported(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    !has(FEATURES) && (folder.ends_with("mlruns") || ["mlruns", "params.pkl", "qlib_res.csv"].into_iter().any(has))
}

/// The export of a run whose strategy is a `WeightStrategyBase` has a Python class that runs it.
pub(crate) fn class_file(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(TargetSettings::CODE_FILE)).filter(|file| file.is_file() && folder.join(FEATURES).is_file())
}

pub(crate) fn import(folder: &Path) -> Result<Bundle, BadInput> {
    if class_file(folder).is_some() {
        let cause = "its strategy runs as a Python class, so `qlive backtest` proves it and writes its bundle";
        return Err(BadInput::new(folder.display(), cause));
    }
    import_files(folder, read_folder(folder)?)
}

/// Imports a run for its scores alone, whatever its strategy is. The caller replaces the bundle's rule.
pub(crate) fn import_scores(folder: &Path) -> Result<Bundle, BadInput> {
    let nothing = TargetWeights { topk: 1, weighting: Weighting::Equal, risk_degree: 0.0 };
    assemble(folder, read_folder(folder)?, Some(Rule::TargetWeights(nothing)))
}

fn read_folder(folder: &Path) -> Result<BTreeMap<String, Vec<u8>>, BadInput> {
    if is_unexported(folder) {
        let cause = "this is a run as research left it; make an export folder of it with `qlive-export`";
        return Err(BadInput::new(folder.display(), cause));
    }
    let mut names: Vec<String> = [WORKFLOW, FEATURES, TABLES].into_iter().chain(EVIDENCE).map(str::to_owned).collect();
    names.extend(FOLDERS.into_iter().flat_map(|inner| listed(folder, inner, Path::is_file)));
    let periods = listed(folder, model::PERIODS, Path::is_dir).into_iter().map(|period| period + "/");
    for inner in periods.chain([String::new()]) {
        names.extend(model::FILES.into_iter().chain([PROCESSORS]).map(|name| format!("{inner}{name}")));
        names.extend(listed(folder, &format!("{inner}{}", model::MEMBERS), Path::is_file));
    }
    names.retain(|name| folder.join(name).exists());
    if names.len() > MAX_FOLDER_FILES {
        return Err(BadInput::new(folder.display(), format!("holds more than the limit of {MAX_FOLDER_FILES} files")));
    }
    let contents = names.into_iter().map(|name| files::read(&folder.join(&name)).map(|bytes| (name, bytes)));
    contents.collect()
}

/// The paths of what one of the export's inner folders holds, up to one more than the limit.
fn listed(export: &Path, inner: &str, is_wanted: fn(&Path) -> bool) -> Vec<String> {
    let entries =
        fs::read_dir(export.join(inner)).into_iter().flatten().flatten().filter(|entry| is_wanted(&entry.path()));
    let found =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| files::is_plain_name(name));
    found.take(MAX_FOLDER_FILES + 1).map(|name| format!("{inner}/{name}")).collect()
}

/// `origin` names the files' folder in messages. The same files always give the same bundle hash.
pub fn import_files(origin: &Path, contents: BTreeMap<String, Vec<u8>>) -> Result<Bundle, BadInput> {
    assemble(origin, contents, None)
}

fn assemble(origin: &Path, contents: BTreeMap<String, Vec<u8>>, rule: Option<Rule>) -> Result<Bundle, BadInput> {
    let place = |name: &str| origin.join(name).display().to_string();
    let text = |name: &str| {
        let missing = format!("missing; an export folder holds {WORKFLOW}, {FEATURES}, {PROCESSORS} and a model");
        contents.get(name).ok_or(missing).and_then(|bytes| files::decode(bytes)).at(place(name))
    };
    let optional = |name: &str| contents.contains_key(name).then(|| text(name)).transpose();
    let workflow_text = text(WORKFLOW)?;
    let mut features = parse_expressions(&text(FEATURES)?, &place(FEATURES))?;
    let model::Described { mut model, period_folders } =
        model::read(&model::Source { text: &optional, place: &place }, &mut features)?;
    let mut workflow = workflow::read(&workflow_text, &place(WORKFLOW), &model, rule)?;
    let generated: Option<Generated> =
        optional(TABLES)?.map(|text| files::parse_json(text.as_bytes(), place(TABLES))).transpose()?;
    let Generated { missing_together, tables } = generated.unwrap_or_default();
    let processors_in =
        |name: &str| processors::read(&text(name)?, &place(name), &features, &workflow.infer_processors);
    let fitted = processors_in(PROCESSORS)?;
    workflow.research.fitted_until = if let Model::Rolling { periods } = &mut model {
        for (period, folder) in periods.iter_mut().zip(period_folders) {
            let name = folder + PROCESSORS;
            let own = contents.contains_key(&name).then(|| processors_in(&name)).transpose()?;
            period.fitted_until = own.as_ref().unwrap_or(&fitted).until.unwrap_or(Day::MIN).max(period.fitted_until);
            period.processors = own.map(|own| own.processors);
        }
        periods.first().map(|period| period.fitted_until)
    } else {
        workflow.research.fitted_until.max(fitted.until)
    };

    let mut kept = BTreeMap::from([(format!("evidence/{WORKFLOW}"), workflow_text.into_bytes())]);
    let mut needed: Vec<String> = tables.keys().map(TableId::file).collect();
    for (file, is_text) in model::files_of(&model) {
        if is_text {
            kept.insert(file.clone(), text(file)?.into_bytes());
        } else {
            needed.push(file.clone());
        }
    }
    if let Some(absent) = needed.iter().find(|&name| !contents.contains_key(name)) {
        return Err(BadInput::new(place(absent), "missing; export the run again"));
    }
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        features,
        stream_start: workflow.stream_start,
        missing_together,
        tables: tables.into_iter().map(|(id, table)| (id, table.terms())).collect(),
        universe: workflow.universe,
        processors: workflow.filters.into_iter().map(Processor::Filter).chain(fitted.processors).collect(),
        model,
        rule: workflow.rule,
        research: workflow.research,
        provenance: text(METRICS).map(|metrics| versions(&metrics)).unwrap_or_default(),
        files: BTreeMap::new(),
    };
    for (name, bytes) in contents {
        if EVIDENCE.contains(&name.as_str()) {
            kept.insert(format!("evidence/{name}"), bytes);
        } else if needed.contains(&name) || name == TABLES || name.starts_with("code/") {
            kept.insert(name, bytes);
        }
    }
    let bundle = Bundle::seal(manifest, kept, origin.display().to_string());
    // The manifest has no file of its own yet, and what can be wrong in it came from the features.
    let in_features = |error: BadInput| BadInput { place: error.place.replace(MANIFEST_FILE, FEATURES), ..error };
    Strategy::load(&bundle, None).map_err(in_features)?;
    Ok(bundle)
}

/// Provenance is a note for people, so metrics that are not strict JSON (Python writes NaN) just give none.
fn versions(metrics: &str) -> BTreeMap<String, String> {
    let metrics: Value = serde_json::from_str(metrics).unwrap_or_default();
    serde_json::from_value(metrics["versions"].clone()).unwrap_or_default()
}

/// Reads a JSON object from name to expression, in its order.
pub fn read_expressions(path: &Path) -> Result<IndexMap<String, String>, BadInput> {
    parse_expressions(&files::read_text(path)?, &path.display().to_string())
}

fn parse_expressions(text: &str, place: &str) -> Result<IndexMap<String, String>, BadInput> {
    /// An ordinary map would let a repeated name replace a column unnoticed.
    struct UniqueNames;

    impl<'de> Visitor<'de> for UniqueNames {
        type Value = IndexMap<String, String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object from name to expression")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut expressions = IndexMap::new();
            while let Some(name) = entries.next_key::<String>()? {
                if expressions.contains_key(&name) {
                    return Err(A::Error::custom(format!("the name {name:?} appears twice")));
                }
                expressions.insert(name, entries.next_value()?);
            }
            Ok(expressions)
        }
    }

    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_map(UniqueNames).and_then(|expressions| parser.end().map(|()| expressions)).at(place)
}
