//! Factors and the model, on a research run's own data.

use std::{fs, path::Path, time::Instant};

use anyhow::{Context, Result, ensure};
use qlive_benches::{Latencies, median};
use qlive_contracts::Day;
use qlive_market::{History, Provider, Row};
use qlive_policies::{Library, ids};
use qlive_strategies::{Factors, LookAhead, Strategy};
use serde_json::{Value, json};

const ROUNDS: usize = 5;
const MODEL_ROWS: usize = 5000;

/// With the factors' names, and the bars of the run's universe.
fn load(export: &Path, data: &Path) -> Result<(Vec<String>, Factors, History)> {
    let manifest = qlive_bridge::import(export)?.manifest().clone();
    let factors = Factors::compile(&manifest.features, "the export", LookAhead::Refused)?;
    let history = factors.load(&Provider::open(data)?, &manifest.universe, &[], 0)?;
    Ok((manifest.features.into_keys().collect(), factors, history))
}

fn rows(history: &History) -> Result<Vec<Row<'_>>> {
    let as_of = Library::built_in().as_of(ids::AS_OF)?;
    history.days().iter().map(|&day| Ok(history.at_close(day, &as_of)?)).collect()
}

/// Both the batch and the stream write every value out.
pub(crate) fn factors(export: &Path, data: &Path, out: &Path) -> Result<Value> {
    let (names, factors, history) = load(export, data)?;
    let rows = rows(&history)?;
    let instruments = history.symbols().len();
    let mut all = vec![1.0; rows.len() * instruments * names.len()];
    let mut seconds = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        let mut stream = factors.stream(0, instruments);
        let length = stream.batch_rows();
        for (batch, values) in rows.chunks(length).zip(all.chunks_mut(length * instruments * names.len())) {
            stream.write_batch(batch, values);
        }
        seconds.push(began.elapsed().as_secs_f64());
    }
    let mut stream = factors.stream(0, instruments);
    let mut bars = Latencies::default();
    let mut latest = vec![0.0; instruments * names.len()];
    for &row in &rows {
        let began = Instant::now();
        stream.advance_to(row, row);
        stream.write_values(&mut latest);
        bars.record(began.elapsed());
    }
    let bits = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>();
    ensure!(bits(&all[all.len() - latest.len()..]) == bits(&latest), "the batch and the stream differ");
    fs::write(out, bits(&latest))?;
    Ok(json!({
        "per_second": (rows.len() * instruments) as f64 / median(seconds),
        "bar": bars.summary(),
        "instruments": instruments,
        "names": names,
        "symbols": history.symbols(),
    }))
}

pub(crate) fn stream(export: &Path, data: &Path) -> Result<Value> {
    let (names, factors, history) = load(export, data)?;
    let rows = rows(&history)?;
    let instruments = history.symbols().len();
    let mut stream = factors.stream(0, instruments);
    let mut values = vec![0.0; stream.batch_rows() * instruments * names.len()];
    let began = Instant::now();
    for batch in rows.chunks(stream.batch_rows()) {
        stream.write_batch(batch, &mut values[..batch.len() * instruments * names.len()]);
    }
    Ok(json!({"per_second": (rows.len() * instruments) as f64 / began.elapsed().as_secs_f64()}))
}

pub(crate) fn model(export: &Path, data: &Path, out: &Path) -> Result<Value> {
    let (names, factors, history) = load(export, data)?;
    let days = rows(&history)?;
    let instruments = history.symbols().len();
    let mut stream = factors.stream(0, instruments);
    let mut inputs = Vec::new();
    for &row in &days[days.len() - MODEL_ROWS.div_ceil(instruments)..] {
        stream.advance_to(row, row);
        inputs.extend((0..instruments).flat_map(|index| stream.values(index)).map(f64::from));
    }
    inputs.truncate(MODEL_ROWS * names.len());

    let strategy = Strategy::load(&qlive_bridge::import(export)?, None)?;
    let (pipeline, mut calls, mut scores) =
        (strategy.pipeline().context("no model")?, Latencies::default(), Vec::new());
    for _ in 0..50 {
        let began = Instant::now();
        scores = pipeline.predict(Day::MAX, &inputs)?;
        calls.record(began.elapsed());
    }
    for (name, values) in [("rows", inputs), ("scores", scores)] {
        fs::write(out.join(name), values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>())?;
    }
    Ok(calls.summary())
}
