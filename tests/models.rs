//! The tree kernel against XGBoost, CatBoost and LightGBM themselves, `filter_pipe` against Qlib, and rolling runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::Arc,
};

use qlive_contracts::Day;
use qlive_market::Provider;
use qlive_policies::{Library, ids};
use qlive_strategies::{Method, Strategy};
use qlive_testkit::{day, fixture, repository};
use serde_json::{Value, json};

use crate::{oracle::python, support::*};

const FIRST_DAY: &str = "2025-06-03";
const LAST_DAY: &str = "2026-01-09";

/// Completes a folder that holds a model and its features, and imports it.
fn load(export: &Path, dataset: &str, handler: &Value) -> Arc<Strategy> {
    let settings =
        json!({"handler": {"class": "Alpha158", "kwargs": handler}, "segments": {"test": [FIRST_DAY, LAST_DAY]}});
    let task = json!({"dataset": {"class": dataset, "kwargs": settings}, "record": {"class": "PortAnaRecord"}});
    fs::write(export.join("conf.yaml"), json!({"task": task}).to_string()).unwrap();
    fs::write(export.join("processors.json"), "[]").unwrap();
    Strategy::load(&qlive_bridge::import(export).unwrap(), None).unwrap()
}

fn numbers(file: &Path) -> Vec<f64> {
    fs::read(file).unwrap().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
}

#[test]
fn scores_and_contributions_are_each_librarys_own() {
    let folder = Folder::new();
    if !python(&repository().join("tests/tree_libraries.py"), &[], &folder) {
        return;
    }
    let exports: Vec<_> = fs::read_dir(&*folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(exports.len(), 10);
    for export in exports {
        let name = export.file_name().unwrap().to_str().unwrap();
        let strategy = load(&export, "DatasetH", &json!({}));
        let pipeline = strategy.pipeline().unwrap();
        let [rows, scores, contributions] = ["rows", "scores", "contributions"].map(|file| numbers(&export.join(file)));
        let ours = pipeline.predict(Day::MAX, &rows).unwrap();
        assert_eq!(ours, scores, "{name}");

        // XGBoost works in float32, and these scores are up to about 10.
        let tolerance = if name.starts_with("xgboost") { 1e-5 } else { 1e-12 };
        let columns = pipeline.columns().len();
        for ((row, theirs), score) in rows.chunks(columns).zip(contributions.chunks(columns + 1)).zip(ours) {
            let explanation = pipeline.explain(Day::MAX, row).unwrap();
            assert_eq!(explanation.method, Method::Shapley, "{name}");
            let parts: Vec<f64> = explanation.parts.iter().map(|&(_, part)| part).chain([explanation.base]).collect();
            assert!((parts.iter().sum::<f64>() - score).abs() < tolerance, "{name}: {parts:?} for {score}");
            let agrees = parts.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < tolerance);
            assert!(agrees, "{name}: {parts:?}, not {theirs:?}");
        }
    }
}

/// The scores of one day after another, by a text such as `2025-06-03 SH600000`.
fn scores(strategy: &Strategy, provider: &Provider) -> BTreeMap<String, f64> {
    let as_of = Library::built_in().as_of(ids::AS_OF).unwrap();
    let (history, mut scorer) = strategy.start(provider).unwrap();
    let mut all = BTreeMap::new();
    for &day in provider.days_between(day(FIRST_DAY), day(LAST_DAY)).unwrap() {
        let scores = scorer.score(history.at_close(day, &as_of).unwrap(), 0, as_of.bar_available_at(day)).unwrap();
        all.extend(scores.scores.iter().map(|score| (format!("{day} {}", score.symbol), score.value)));
    }
    all
}

#[test]
fn a_new_periods_processors_also_apply_to_the_earlier_days_of_its_sequences() {
    let (folder, provider) = (Folder::new(), Provider::open(&fixture!("cn-daily")).unwrap());
    if !python(&repository().join("tests/summing_network.py"), &[], &folder) {
        return;
    }
    for (period, mean) in [("periods/early", 0), ("periods/late", 100)].map(|(name, mean)| (folder.join(name), mean)) {
        fs::create_dir_all(&period).unwrap();
        fs::copy(folder.join("model.onnx"), period.join("model.onnx")).unwrap();
        fs::write(period.join("model.json"), r#"{"kind": "onnx", "steps": 3}"#).unwrap();
        let processors = json!([{"class": "ZScoreNorm", "mean_train": {"A": mean}, "std_train": {"A": 1}}]);
        fs::write(period.join("processors.json"), processors.to_string()).unwrap();
    }
    let periods = [(FIRST_DAY, "periods/early"), ("2025-09-01", "periods/late")]
        .map(|(first, name)| json!({"first_day": first, "fitted_until": "2025-05-30", "folder": name}));
    fs::write(folder.join("model.json"), json!({"kind": "rolling", "periods": periods}).to_string()).unwrap();
    fs::write(folder.join("features.json"), r#"{"A": "$close/$close"}"#).unwrap();

    let scores = scores(&load(&folder, "TSDatasetH", &json!({"instruments": ["SH600519"]})), &provider);
    let on = |day: &str| scores[&format!("{day} SH600519")];
    assert_eq!(["2025-08-29", "2025-09-01", "2025-09-02"].map(on), [3.0, -297.0, -297.0]);
}

/// In these months the data has a listing, a delisting, suspensions and changes of the index's members.
#[test]
fn filters_keep_the_members_that_qlib_keeps() {
    let (folder, data) = (Folder::new(), fixture!("cn-daily"));
    let name = |pattern: &str, first: Option<&str>, last: Option<&str>| json!({"filter_type": "NameDFilter", "name_rule_re": pattern, "filter_start_time": first, "filter_end_time": last});
    let expression = |rule: &str, first: Option<&str>, last: Option<&str>, keep: bool| {
        json!({"filter_type": "ExpressionDFilter", "rule_expression": rule, "keep": keep,
               "filter_start_time": first, "filter_end_time": last})
    };
    let (autumn, winter) = (Some("2025-09-06 00:00:00"), Some("2025-12-31 00:00:00"));
    let pipes = [
        (
            "csi300",
            json!([name("(?!SH688|SZ30)", None, None), expression("$close>Mean($close,60)", None, None, false)]),
        ),
        ("all", json!([expression("EMA($close,20)>$close", autumn, winter, true), name("SZ|60", None, autumn)])),
        // This is NaN for a new or suspended stock.
        ("all", json!([expression("Greater($close-Ref($close,5),0)", None, None, false)])),
    ];
    let handlers = pipes.map(
        |(market, pipe)| json!({"instruments": market, "filter_pipe": pipe, "start_time": FIRST_DAY, "end_time": LAST_DAY}),
    );
    fs::write(folder.join("handlers.json"), json!(handlers).to_string()).unwrap();
    if !python(&repository().join("tests/filtered_members.py"), &[data.to_str().unwrap()], &folder) {
        return;
    }
    // This model scores every member, even one without a price.
    let stump = "tree\nnum_tree_per_iteration=1\nmax_feature_idx=0\nTree=0\nnum_leaves=1\nleaf_value=1\nend of trees\n";
    let ensemble = json!({"kind": "ensemble", "members": [{"file": "models/0.txt", "weight": 1, "features": ["A"]}]});
    fs::create_dir(folder.join("models")).unwrap();
    fs::write(folder.join("models/0.txt"), stump).unwrap();
    fs::write(folder.join("model.json"), ensemble.to_string()).unwrap();
    fs::write(folder.join("features.json"), r#"{"A": "$close"}"#).unwrap();
    let provider = Provider::open(&data).unwrap();
    let kept: Vec<BTreeSet<String>> = serde_json::from_value(folder.json("kept.json")).unwrap();
    for (handler, theirs) in handlers.iter().zip(kept) {
        assert!((10_000..40_000).contains(&theirs.len()), "{handler} keeps {}", theirs.len());
        let ours: BTreeSet<String> = scores(&load(&folder, "DatasetH", handler), &provider).into_keys().collect();
        let differing: Vec<&String> = ours.symmetric_difference(&theirs).take(10).collect();
        assert!(differing.is_empty(), "{handler}: {differing:?}");
    }
}
