//! An export folder: the plain files that describe a Qlib run.

use std::{collections::BTreeMap, fmt, path::Path};

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Locate,
    bundle::{Bundle, FORMAT_VERSION, Manifest, Model},
    files,
};
use qlive_strategies::{Factors, LookAhead, Strategy};
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::Value;

use crate::{processors, workflow};

const WORKFLOW: &str = "conf.yaml";
const FEATURES: &str = "features.json";
const PROCESSORS: &str = "processors.json";
const MODEL: &str = "model.txt";
const METRICS: &str = "metrics.json";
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

pub fn import(folder: &Path) -> Result<Bundle, BadInput> {
    if !folder.is_dir() {
        return Err(BadInput::new(folder.display(), "there is no such folder"));
    }
    let names = [WORKFLOW, FEATURES, PROCESSORS, MODEL].into_iter().chain(EVIDENCE);
    let present = names.filter(|name| folder.join(name).exists());
    let contents = present.map(|name| Ok((name, files::read(&folder.join(name))?)));
    import_files(folder, contents.collect::<Result<_, BadInput>>()?)
}

/// `origin` names the files' folder in messages. The same files always give the same bundle hash.
pub fn import_files(origin: &Path, mut contents: BTreeMap<&str, Vec<u8>>) -> Result<Bundle, BadInput> {
    let place = |name: &str| origin.join(name).display().to_string();
    let text = |name: &str| {
        let missing = format!("missing; an export folder holds {WORKFLOW}, {FEATURES}, {PROCESSORS} and {MODEL}");
        contents.get(name).ok_or(missing).and_then(|bytes| files::decode(bytes)).at(place(name))
    };
    let (workflow_text, model_text) = (text(WORKFLOW)?, text(MODEL)?);
    let workflow = workflow::read(&workflow_text, &place(WORKFLOW))?;
    let features = parse_expressions(&text(FEATURES)?, &place(FEATURES))?;
    Factors::compile(&features, &place(FEATURES), LookAhead::Refused)?;
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        processors: processors::read(&text(PROCESSORS)?, &place(PROCESSORS), &features, &workflow.infer_processors)?,
        features,
        stream_start: workflow.stream_start,
        universe: workflow.universe,
        model: Model::Lightgbm { file: MODEL.to_owned() },
        rule: workflow.rule,
        research: workflow.research,
        provenance: text(METRICS).map(|metrics| versions(&metrics)).unwrap_or_default(),
        files: BTreeMap::new(),
    };
    let evidence = EVIDENCE.iter().filter_map(|name| Some((format!("evidence/{name}"), contents.remove(name)?)));
    let mut kept: BTreeMap<String, Vec<u8>> = evidence.collect();
    kept.insert(MODEL.to_owned(), model_text.into_bytes());
    kept.insert(format!("evidence/{WORKFLOW}"), workflow_text.into_bytes());
    let bundle = Bundle::seal(manifest, kept, origin.display().to_string());
    Strategy::load(&bundle)?;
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
