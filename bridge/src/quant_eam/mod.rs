//! Imports a Quant-EAM dossier. "The kernel" is Quant-EAM's own name for its backtesting service.
//!
//! Only the signals that ran and their results over the test range are kept: nothing that tells of the holdout enters
//! a bundle.

mod canon;
mod policies;
mod verdict;

use std::{
    collections::BTreeMap,
    path::{self, Path},
};

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Day, Hash, Locate, Symbol,
    bundle::{Backtest, Bundle, FORMAT_VERSION, KernelRun, Manifest, Model, Research, Rule, Universe},
    files,
};
use qlive_market::user_files::read_timestamp;
use qlive_strategies::Strategy;
use serde_json::Value;

pub use self::canon::python_float;
use self::{canon::canon, policies::Policies, verdict::KernelVerdict};
use crate::node::Node;

const MANIFEST: &str = "dossier_manifest.json";
const CONFIG: &str = "config_snapshot.json";
const DSL: &str = "signal_dsl.json";
const METRICS: &str = "metrics.json";
const DATA: &str = "data_manifest.json";
const EVIDENCE: [&str; 3] = ["curve.csv", "trades.csv", "positions.csv"];
/// The kernel's account starts at 1. A replay under exchange rules needs real money, and takes this by default.
const NOMINAL_CAPITAL: f64 = 1e6;

pub(crate) fn is_dossier(folder: &Path) -> bool {
    (folder.join(MANIFEST).is_file() || folder.join(CONFIG).is_file()) && !folder.join("parity.json").exists()
}

/// The files that a dossier's manifest lists, each as it was hashed.
struct VerifiedDossier<'a> {
    folder: &'a Path,
    run_id: String,
    files: BTreeMap<String, Vec<u8>>,
}

impl<'a> VerifiedDossier<'a> {
    fn read(folder: &'a Path) -> Result<Self, BadInput> {
        let path = folder.join(MANIFEST);
        let document: Value = files::read_json(&path)?;
        let place = path.display().to_string();
        let root = Node::root(&place, &document);
        root.at("schema_version").require_default(&["dossier_v1"])?;
        let mut files = BTreeMap::new();
        for name in document["hashes"].as_object().into_iter().flat_map(|hashes| hashes.keys()) {
            let listed = root.at("hashes").member(name);
            if !name.split('/').all(files::is_plain_name) {
                return listed.fail("this is not a file inside the dossier");
            }
            let cause =
                format!("its hash is not the one in {MANIFEST}: it was edited, or its line ends were converted");
            files.insert(name.clone(), files::read_unchanged(&folder.join(name), listed.parsed()?, cause)?);
        }
        Ok(Self { folder, run_id: root.at("run_id").text()?.to_owned(), files })
    }

    fn place(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }

    fn bytes(&self, name: &str) -> Result<&[u8], BadInput> {
        self.files.get(name).map(Vec::as_slice).ok_or(format!("{MANIFEST} has no hash for it")).at(self.place(name))
    }

    fn json(&self, name: &str) -> Result<Value, BadInput> {
        serde_json::from_slice(self.bytes(name)?).at(self.place(name))
    }

    /// The kernel's ordinary runner backtests buy-and-hold, whatever the blueprint and the card say.
    fn require_evaluated_dsl(&self, spec: &Node<'_>, metrics: &Value) -> Result<(), BadInput> {
        if !self.files.contains_key(DSL) || !metrics["dsl_fingerprint"].is_string() {
            let cause = format!(
                "this run never evaluated its DSL: it backtested {}, and has no hashed {DSL} with a dsl_fingerprint. \
                 Only sweep trials evaluate the DSL; add a sweep_spec to the blueprint, and import a trial's dossier",
                metrics["strategy_id"]
            );
            return Err(BadInput::new(self.folder.display(), cause));
        }
        let fingerprint = Hash::of(canon(&self.json(DSL)?)).to_string();
        if metrics["dsl_fingerprint"] != fingerprint || *spec.at("extensions.signal_dsl_hash").value != fingerprint {
            return Err(BadInput::new(
                self.place(DSL),
                "these are not the signals that ran: their fingerprint differs",
            ));
        }
        Ok(())
    }
}

pub(crate) fn import(folder: &Path, policies: Option<&Path>) -> Result<Bundle, BadInput> {
    let dossier = VerifiedDossier::read(folder)?;
    let config = dossier.json(CONFIG)?;
    let config_place = dossier.place(CONFIG);
    let metrics = dossier.json(METRICS)?;
    let config = Node::root(&config_place, &config);
    let spec = config.at("runspec");
    if Hash::of(canon(spec.value)).short() != dossier.run_id {
        return spec.fail(format!("its hash is not the dossier's run_id, {}", dossier.run_id));
    }
    spec.at("adapter.adapter_id").require_default(&["vectorbt_signal_v1"])?;
    dossier.require_evaluated_dsl(&spec, &metrics)?;

    let whole_path = folder.canonicalize().or_else(|_| path::absolute(folder)).at(folder.display())?;
    let artifacts = whole_path.parent().and_then(Path::parent);
    let beside = artifacts.and_then(Path::parent).map(|root| root.join("policies")).filter(|path| path.is_dir());
    let missing = "a dossier holds no policy values; give the kernel's policies folder as --policies";
    let policies = Policies::read(policies.or(beside.as_deref()).ok_or(missing).at(folder.display())?, &config)?;
    if metrics["lag_bars"] != policies.lag {
        let cause = format!("lag_bars is {}, but the run's policy gives {}", metrics["lag_bars"], policies.lag);
        return Err(BadInput::new(dossier.place(METRICS), cause));
    }

    let data = dossier.json(DATA)?;
    let dataset = data["datasets"].as_array().into_iter().flatten().find(|dataset| dataset["dataset_id"] == "ohlcv_1d");
    let dataset = dataset.unwrap_or(&Value::Null);
    let symbols = symbols(&spec.at("extensions.symbols"), dataset)?;
    let start: Day = spec.at("segments.test.start").parsed()?;
    let end: Day = spec.at("segments.test.end").parsed()?;
    let as_of = spec.at("segments.test.as_of");
    let hash = |value: &Value| value.as_str()?.parse().ok();
    let verdict = KernelVerdict::read(folder, artifacts, &dossier.run_id)?;
    let mut provenance = verdict.provenance;
    provenance.insert("quant-eam run".to_owned(), dossier.run_id.clone());
    provenance.extend(metrics["strategy_id"].as_str().map(|id| ("quant-eam strategy".to_owned(), id.to_owned())));
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        features: IndexMap::new(),
        stream_start: Some(start),
        missing_together: Vec::new(),
        tables: BTreeMap::new(),
        universe: Universe::Instruments(symbols.iter().map(|&(_, symbol)| symbol).collect()),
        processors: Vec::new(),
        model: Model::SignalDsl { file: DSL.to_owned(), lag: policies.lag },
        rule: Rule::Signals,
        research: Research {
            first_signal_day: start,
            last_signal_day: end,
            start,
            end: Some(end),
            fitted_until: None,
            capital: NOMINAL_CAPITAL,
            benchmark: Vec::new(),
            backtest: Backtest::QuantEam(KernelRun {
                symbols,
                as_of: read_timestamp(as_of.text()?).map_or_else(|| as_of.fail("expected a date with a time"), Ok)?,
                fills_at: policies.fills_at,
                commission_bps: policies.commission_bps,
                slippage_bps: policies.slippage_bps,
                data: hash(&dataset["sha256"]),
                signals: hash(&metrics["signals_fingerprint"]),
            }),
            objections: verdict.objections,
            intraday: None,
        },
        provenance,
        files: BTreeMap::new(),
    };
    let mut kept = BTreeMap::from([(DSL.to_owned(), dossier.bytes(DSL)?.to_vec())]);
    for name in EVIDENCE {
        kept.insert(format!("evidence/{name}"), dossier.bytes(name)?.to_vec());
    }
    let bundle = Bundle::seal(manifest, kept, folder.display().to_string());
    Strategy::load(&bundle, None)?;
    Ok(bundle)
}

/// The run's symbols that its snapshot had. The kernel passes over the others.
fn symbols(listed: &Node<'_>, dataset: &Value) -> Result<Vec<(String, Symbol)>, BadInput> {
    let in_data = |node: &Node<'_>| dataset["symbols"].as_array().is_none_or(|known| known.contains(node.value));
    let mut symbols = BTreeMap::new();
    for node in listed.list()?.into_iter().filter(in_data) {
        let spelling: &str = node.text()?;
        let symbol: Symbol = node.parsed()?;
        if symbols.insert(symbol, spelling).is_some_and(|other| other != spelling) {
            return node.fail(format!("{symbol} is listed in two spellings"));
        }
    }
    if symbols.is_empty() {
        return listed.fail("the run's snapshot has none of these");
    }
    Ok(symbols.into_iter().map(|(symbol, spelling)| (spelling.to_owned(), symbol)).collect())
}
