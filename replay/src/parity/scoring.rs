//! The features and scores layers.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Symbol};
use qlive_market::Visible;
use qlive_policies::Tolerance;
use qlive_strategies::{Scorer, Strategy};

use super::{Basis, Check, Evidence, Frame, Layer};
use crate::Replay;

impl Frame {
    fn on(&self, day: Day) -> &[((Day, Symbol), Vec<f64>)] {
        let from = self.rows.partition_point(|((date, _), _)| *date < day);
        &self.rows[from..self.rows.partition_point(|((date, _), _)| *date <= day)]
    }

    /// For each of the bundle's features, its column here; `None` if one is missing.
    fn columns_of(&self, strategy: &Strategy) -> Option<Vec<usize>> {
        strategy.manifest().features.keys().map(|name| self.columns.iter().position(|column| column == name)).collect()
    }
}

/// The sampled features, before and after the processors, matched by name.
pub(super) fn features(
    strategy: &Strategy,
    mut scorer: Scorer,
    history: Visible<'_>,
    evidence: &Evidence,
    tolerance: Tolerance,
) -> Check {
    let mut check = Check::new(Layer::Features, Basis::EndToEnd, tolerance);
    let samples = [(&evidence.features, false), (&evidence.inputs, true)];
    let samples: Vec<(&Frame, bool)> =
        samples.into_iter().filter_map(|(frame, processed)| Some((frame.as_ref()?, processed))).collect();
    let mut days: Vec<Day> =
        samples.iter().flat_map(|(frame, _)| frame.rows.iter().map(|((day, _), _)| *day)).collect();
    days.sort();
    days.dedup();
    let names = &strategy.manifest().features;
    for day in days {
        for &(frame, is_processed) in &samples {
            let computed =
                history.day(day).and_then(|row| if is_processed { scorer.inputs(row) } else { scorer.features(row) });
            let computed = computed.unwrap_or_default();
            let positions: Vec<Option<usize>> = frame.columns.iter().map(|name| names.get_index_of(name)).collect();
            // A sample may hold stocks from outside the universe, which never reach the model.
            let is_used = |symbol: Symbol| is_processed || history.has(symbol);
            for ((_, symbol), values) in frame.on(day).iter().filter(|((_, symbol), _)| is_used(*symbol)) {
                for ((name, position), &value) in frame.columns.iter().zip(&positions).zip(values) {
                    let ours = computed.get(symbol).zip(*position).map(|(row, position)| row[position]);
                    check.compare((day, Some(*symbol), name), Some(value), ours);
                }
            }
        }
    }
    check
}

/// The model on the run's own inputs.
pub(super) fn scores_alone(strategy: &Strategy, evidence: &Evidence, tolerance: Tolerance) -> Check {
    let mut check = Check::new(Layer::Scores, Basis::Alone, tolerance);
    let unprocessed = evidence.features.as_ref().filter(|_| strategy.manifest().processors.is_empty());
    let (Some(frame), Some(scores)) = (evidence.inputs.as_ref().or(unprocessed), &evidence.scores) else {
        return check;
    };
    let Some(columns) = frame.columns_of(strategy) else { return check };
    let scores: BTreeMap<(Day, Symbol), f64> =
        scores.iter().map(|&(day, symbol, score)| ((day, symbol), score)).collect();
    let rows: Vec<_> = frame.rows.iter().filter(|(key, _)| scores.contains_key(key)).collect();
    let inputs: Vec<f64> = rows.iter().flat_map(|(_, values)| columns.iter().map(|&column| values[column])).collect();
    for ((key, _), score) in rows.into_iter().zip(strategy.predict(&inputs)) {
        check.compare((key.0, Some(key.1), "score"), Some(scores[key]), Some(score));
    }
    check
}

pub(super) fn scores(replay: &Replay, evidence: &Evidence, tolerance: Tolerance) -> Check {
    let mut check = Check::new(Layer::Scores, Basis::EndToEnd, tolerance);
    if let Some(scores) = &evidence.scores {
        // A score that is not a number is no score, on either side.
        let research = scores.iter().filter(|(.., score)| score.is_finite());
        let ours = replay
            .scores
            .iter()
            .flat_map(|(day, scores)| scores.iter().map(|score| ((*day, Some(score.symbol), "score"), score.value)));
        check.compare_all(research.map(|&(day, symbol, score)| ((day, Some(symbol), "score"), score)), ours);
    }
    check
}
