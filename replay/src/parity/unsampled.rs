//! Tells a fault in the inputs of a stock outside the sample from a fault in a model of trees.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{BadInput, Stamp, Symbol, bundle::Model};
use qlive_market::Provider;
use qlive_policies::{AsOfPolicy, Tolerance};
use qlive_strategies::Strategy;

use super::scoring::each_input;
use crate::backtest::BarScores;

/// True if only one stock's scores differ, and one of those is made of leaves that all gave right scores
/// elsewhere. A wrong leaf would have spoiled every row that reaches it.
pub(super) fn inputs_are_at_fault(
    strategy: &Strategy,
    (ours, theirs): (&BarScores, &BarScores),
    provider: &Provider,
    (as_of, tolerance): (&AsOfPolicy, Tolerance),
) -> Result<bool, BadInput> {
    let rows = |scores: &BarScores| -> BTreeMap<(Stamp, Symbol), f64> {
        scores.iter().flat_map(|(&day, scores)| scores.iter().map(move |s| ((day, s.symbol), s.value))).collect()
    };
    let our_rows = rows(ours);
    let their_rows = rows(theirs);
    let agrees = |key: &(Stamp, Symbol)| Some(tolerance.accepts(*their_rows.get(key)?, *our_rows.get(key)?));
    let differing = our_rows.keys().chain(their_rows.keys()).filter(|key| agrees(key) != Some(true));
    let is_one_stock = differing.map(|(_, symbol)| symbol).collect::<BTreeSet<_>>().len() == 1;
    let has_trees = strategy.manifest().model.singles().iter().all(|model| {
        matches!(
            model,
            Model::Lightgbm { .. } | Model::Xgboost { .. } | Model::Catboost { .. } | Model::Ensemble { .. }
        )
    });
    let Some(pipeline) = strategy.pipeline().filter(|_| has_trees && is_one_stock) else {
        return Ok(false);
    };
    let mut proved = BTreeSet::new();
    let mut suspects = Vec::new();
    each_input(strategy, provider, ours, as_of, |key, row| {
        let period = pipeline.period_of(key.0.day);
        let leaves = pipeline.leaves(key.0.day, row).into_iter().flatten().enumerate().map(|leaf| (period, leaf));
        match agrees(&key) {
            Some(true) => proved.extend(leaves),
            Some(false) => suspects.push(leaves.collect::<Vec<_>>()),
            None => {}
        }
    })?;
    Ok(suspects.iter().any(|leaves| leaves.iter().all(|leaf| proved.contains(leaf))))
}
