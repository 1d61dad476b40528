//! The importer, on an export folder with one file replaced or added. A bundle that it accepts must load.

#![no_main]

use std::{env, fs, path::PathBuf, sync::LazyLock};

use qlive_strategies::Strategy;

const NAMES: [&str; 9] = [
    "conf.yaml",
    "features.json",
    "processors.json",
    "model.txt",
    "model.json",
    "model.onnx",
    "model.xgboost.json",
    "model.catboost.json",
    "tables.json",
];

static EXPORT: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let demo = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/demo/run");
    let folder = PathBuf::from(env::var_os("QLIVE_FUZZ_EXPORT").unwrap_or(demo.into()));
    qlive_bridge::import(&folder).expect("the export imports as it is");
    NAMES.into_iter().filter_map(|name| Some((name, fs::read(folder.join(name)).ok()?))).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(changed) = qlive_fuzz::named(input, &NAMES) else { return };
    let folder = qlive_fuzz::folder_with(EXPORT.iter().map(|(name, bytes)| (*name, &bytes[..])).chain([changed]));
    if let Ok(bundle) = qlive_bridge::import(folder.path()) {
        Strategy::load(&bundle, None).unwrap();
    }
});
