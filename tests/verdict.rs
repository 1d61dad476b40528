//! `qlive parity`: its verdict on true runs, and the layer that it names for each planted fault.

use std::{fs, path::Path};

use qlive_contracts::Hash;
use qlive_testkit::fixture;
use serde_json::Value;

use crate::support::*;

fn with_evidence(run: &Path) -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.join("export")).unwrap();
    for entry in fs::read_dir(run).unwrap().map(Result::unwrap) {
        fs::write(folder.join("export").join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
    }
    folder
}

fn demo() -> Folder {
    let folder = with_evidence(&demo_run());
    folder.run("data synthetic --out data");
    folder
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn verdict(folder: &Folder, data: &Path) -> Value {
    folder.run("import export --out bundle");
    let (code, out, err) = folder.attempt("parity bundle --data {} --out dossier", &[data]);
    assert!(code < 2, "{out}{err}");
    let parity = read_json(&folder.join("dossier/parity.json"));
    assert_eq!(parity["pass"], code == 0);
    assert_eq!(parity["pass"], read_json(&folder.join("dossier/gate_results.json"))["overall_pass"]);
    parity
}

fn results(parity: &Value) -> Vec<String> {
    project(parity["checks"].as_array().unwrap(), "result").concat()
}

fn change_bars(folder: &Folder, file: &str, change: impl Fn(&mut [f32])) {
    let path = folder.join("data/features").join(file);
    let mut numbers: Vec<f32> =
        fs::read(&path).unwrap().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    change(&mut numbers[1..]);
    fs::write(path, numbers.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<u8>>()).unwrap();
}

#[test]
fn the_real_runs_pass_on_every_layer() {
    for run in ["alpha158-lgb", "alpha20-robust"] {
        let parity = verdict(&with_evidence(&fixture!(format!("qlib-runs/{run}"))), &fixture!("cn-daily"));
        assert_eq!((&parity["pass"], &parity["first_divergence"]), (&true.into(), &Value::Null));
        assert_eq!(results(&parity), ["equal"; 7]);
    }
}

#[test]
fn a_dossier_is_hashed_and_never_replaced() {
    let folder = demo();
    assert_eq!(verdict(&folder, Path::new("data"))["pass"], true);
    let hashes = read_json(&folder.join("dossier/dossier_manifest.json"))["hashes"].as_object().unwrap().clone();
    assert_eq!(hashes.len(), 3);
    for (name, hash) in hashes {
        assert_eq!(hash, Hash::of(fs::read(folder.join("dossier").join(name)).unwrap()).to_string());
    }
    folder.fails("parity bundle --data data --out dossier", 2, &["dossier", "already exists"]);
}

#[test]
fn each_planted_fault_fails_in_its_own_layer() {
    type Plant = fn(&Folder);
    let faults: [(&str, &str, Plant); 10] = [
        ("features", "MA20", |f| f.edit("export/features.json", "Mean($close, 20)/$close", "Mean($close, 21)/$close")),
        ("features", "KMID", |f| f.edit("export/features.json", "($close-$open)/$open", "Ref(($close-$open)/$open,1)")),
        ("features", "KMID", |f| change_bars(f, "sh609912/open.day.bin", |opens| opens.rotate_right(1))),
        ("scores", "score", |f| {
            let mut features =
                read_json(&f.join("export/features.json")).as_object().unwrap().clone().into_iter().collect::<Vec<_>>();
            features.swap(18, 27);
            fs::write(f.join("export/features.json"), Value::from_iter(features).to_string()).unwrap();
        }),
        ("scores", "score", |f| f.edit("export/model.txt", "leaf_value=-", "leaf_value=")),
        ("scores", "score", |f| change_bars(f, "sh609900/close.day.bin", |closes| closes[300] *= 1.05)),
        ("orders", "buy", |f| f.edit("export/conf.yaml", "topk: 8", "topk: 9")),
        ("orders", "buy", |f| f.edit("export/conf.yaml", "deal_price: close", "deal_price: open")),
        ("equity", "cost", |f| f.edit("export/conf.yaml", "open_cost: 0.0003", "open_cost: 0.0004")),
        ("equity", "cost", |f| f.edit("export/conf.yaml", "close_cost: 0.0008", "close_cost: 0.008")),
    ];
    for (layer, item, plant) in faults {
        let folder = demo();
        plant(&folder);
        let parity = verdict(&folder, Path::new("data"));
        let first = &parity["first_divergence"];
        assert!(parity["pass"] == false && first["layer"] == layer && first["item"] == item, "{layer}: {parity}");
        assert!(first["research"] != first["replay"] && first["instrument"].is_string());
        assert!(fs::read_to_string(folder.join("dossier/report.html")).unwrap().contains(&text(&first["date"])));
    }
}

#[test]
fn a_layer_without_evidence_is_unchecked_and_proves_nothing() {
    for (removed, passes, unchecked) in [("pred.parquet", true, 3), ("pred.parquet report.csv", false, 5)] {
        let folder = demo();
        removed.split(' ').for_each(|name| fs::remove_file(folder.join("export").join(name)).unwrap());
        let parity = verdict(&folder, Path::new("data"));
        assert_eq!((&parity["pass"], &parity["first_divergence"]), (&passes.into(), &Value::Null));
        assert_eq!(results(&parity).iter().filter(|result| *result == "unchecked").count(), unchecked);
    }
}

#[test]
fn damaged_evidence_is_named_and_a_runs_text_stays_text() {
    for name in ["pred.parquet", "orders.csv"] {
        let folder = demo();
        let bytes = fs::read(folder.join("export").join(name)).unwrap();
        fs::write(folder.join("export").join(name), &bytes[..100]).unwrap();
        folder.run("import export --out bundle");
        folder.fails("parity bundle --data data --out dossier", 2, &[name]);
        assert!(!folder.join("dossier").exists());
    }
    let folder = demo();
    folder.edit("export/metrics.json", "0.9.7", "<script>alert(1)</script>");
    verdict(&folder, Path::new("data"));
    let report = fs::read_to_string(folder.join("dossier/report.html")).unwrap();
    assert!(report.contains("&lt;script&gt;") && !report.contains("<script") && !report.contains("http"));
}
