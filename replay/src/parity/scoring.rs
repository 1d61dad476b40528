//! The features and scores layers.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{
    BadInput, Day, Locate, Score, Stamp, Symbol, TimeOfDay,
    bundle::{Manifest, Model, RollingPeriod, TableId, TableValues},
};
use qlive_market::{Provider, Visible};
use qlive_policies::{AsOfPolicy, Tolerance};
use qlive_strategies::{Scorer, Strategy};

use super::{
    check::{Basis, Check, Layer},
    evidence::{Frame, Prediction, QlibEvidence},
};
use crate::backtest::{BarScores, research::deadline};

/// Such a column is a copy of the research run's, and comparing it with its original would prove nothing.
fn is_copied(strategy: &Strategy, column: usize) -> bool {
    let table = strategy.pipeline().and_then(|pipeline| pipeline.columns()[column].as_ref());
    table.is_some_and(|id| strategy.manifest().tables[id].values == TableValues::Research)
}

fn scores_are_copied(strategy: &Strategy) -> bool {
    strategy.manifest().model == Model::Given && is_copied(strategy, 0)
}

pub(super) fn given_tables(manifest: &Manifest) -> Vec<TableId> {
    let copied = manifest.tables.iter().filter(|(_, terms)| terms.values == TableValues::Research);
    copied.map(|(id, _)| id.clone()).collect()
}

/// What a person may not expect of the days after the research period.
pub(super) fn notes_on_later_days(manifest: &Manifest, first_signal_day: Day) -> Vec<String> {
    let ends = manifest.filters().filter_map(|filter| filter.last_day).filter(|&end| end >= first_signal_day);
    let ended = |end| format!("A filter ends on {end}. After that day, the members that it kept out are scored too.");
    let mut notes: Vec<String> = ends.map(ended).collect();
    if let Model::Rolling { periods } = &manifest.model
        && let Some(RollingPeriod { first_day, fitted_until, .. }) = periods.last()
    {
        notes.push(format!(
            "The last model of the rolling run learned from days up to {fitted_until}. It scores every day from \
             {first_day} on, until a newer bundle replaces this one."
        ));
    }
    notes
}

/// The sampled features, before and after the processors, matched by name.
pub(super) fn features(
    strategy: &Strategy,
    mut scorer: Scorer,
    history: Visible<'_>,
    evidence: &QlibEvidence,
    tolerance: Tolerance,
) -> Check {
    let mut check = Check::new(Layer::Features, Basis::EndToEnd, tolerance);
    let stream = scorer.stream().expect("a Qlib run has features");
    let at = Day::MAX.at(TimeOfDay::hms(0, 0, 0));
    let samples = [(&evidence.features, false), (&evidence.inputs, true)];
    let samples: Vec<(&Frame, bool)> =
        samples.into_iter().filter_map(|(frame, processed)| Some((frame.as_ref()?, processed))).collect();
    let stamps: BTreeSet<Stamp> =
        samples.iter().flat_map(|(frame, _)| &frame.rows).map(|((stamp, _), _)| *stamp).collect();
    let names = &strategy.manifest().features;
    for stamp in stamps {
        for &(frame, is_processed) in &samples {
            let row = history.row(stamp);
            let sampled = frame.on(stamp).iter().map(|((_, symbol), _)| *symbol);
            let computed =
                row.and_then(
                    |row| if is_processed { stream.inputs(row, at) } else { stream.features_of(row, sampled, at) },
                );
            let computed = computed.unwrap_or_default();
            let positions: Vec<Option<usize>> = frame.columns.iter().map(|name| names.get_index_of(name)).collect();
            // A sample may hold stocks from outside the universe, which never reach the model.
            let is_used = |symbol: Symbol| is_processed || history.has(symbol);
            for ((_, symbol), values) in frame.on(stamp).iter().filter(|((_, symbol), _)| is_used(*symbol)) {
                for ((name, position), &value) in frame.columns.iter().zip(&positions).zip(values) {
                    if is_processed || !position.is_some_and(|position| is_copied(strategy, position)) {
                        let ours = computed.get(symbol).zip(*position).map(|(row, position)| row[position]);
                        check.compare((stamp, Some(*symbol), name), Some(value), ours);
                    }
                }
            }
        }
    }
    revised_closes(&mut check, history, evidence.scores.as_deref().unwrap_or_default());
    check
}

/// The usual label is the return from tomorrow's close to the next. Where a run has it, it shows a revised close
/// of any member, sampled or not.
fn revised_closes(check: &mut Check, history: Visible<'_>, predictions: &[Prediction]) {
    let recomputed = |row: &Prediction| {
        let later = history.rows_after(row.date, 2)?;
        let index = later.symbols().binary_search(&row.instrument).ok()?;
        let ours = later.value("close", index) / later.back_to(later.number() - 1)?.value("close", index) - 1.0;
        (ours.is_finite() && row.label.is_finite()).then_some((
            later.stamp(),
            row.instrument,
            row.label,
            f64::from(ours),
        ))
    };
    let (same, revised): (Vec<_>, Vec<_>) = predictions
        .iter()
        .filter_map(recomputed)
        .partition(|&(_, _, theirs, ours)| check.tolerance.accepts(theirs, ours));
    // Any other label would disagree nearly everywhere.
    if revised.len() * 20 < same.len() {
        for (day, symbol, theirs, ours) in revised {
            check.compare((day, Some(symbol), "the day's return"), Some(theirs), Some(ours));
        }
    }
}

/// The model on the run's own inputs.
pub(super) fn scores_alone(
    strategy: &Strategy,
    provider: &Provider,
    evidence: &QlibEvidence,
    tolerance: Tolerance,
) -> Result<Check, BadInput> {
    let mut check = Check::new(Layer::Scores, Basis::Alone, tolerance);
    if strategy.manifest().model == Model::Given {
        return Ok(check);
    }
    let (Some(scores), Some(pipeline)) = (&evidence.scores, strategy.pipeline()) else { return Ok(check) };
    let needs_no_processor =
        |frame: &&Frame| frame.rows.iter().all(|((stamp, _), _)| pipeline.processors(stamp.day).is_empty());
    let Some(frame) = evidence.inputs.as_ref().or(evidence.features.as_ref().filter(needs_no_processor)) else {
        return Ok(check);
    };
    let Some(columns) = frame.columns_of(strategy) else { return Ok(check) };
    let scores: BTreeMap<(Stamp, Symbol), f64> =
        scores.iter().map(|row| ((row.date, row.instrument), row.score)).collect();
    let stamps = provider.stamps_for(&strategy.manifest().research)?;
    // A sequence is taken only where the run scored each of its days, since a day outside the universe is filled in.
    let inputs_of = |&(stamp, symbol): &(Stamp, Symbol)| {
        let earlier = &stamps[..stamps.partition_point(|&earlier| earlier < stamp)];
        let earlier = &earlier[earlier.len().checked_sub(pipeline.steps() - 1)?..];
        // The sample holds each day as its own period processed it, which a later period's model may not have seen.
        if earlier.iter().any(|&earlier| pipeline.processors(earlier.day) != pipeline.processors(stamp.day)) {
            return None;
        }
        let keys = earlier.iter().chain([&stamp]).map(|&stamp| (stamp, symbol));
        let rows: Vec<&[f64]> = keys.map(|key| scores.get(&key).and(frame.row(key))).collect::<Option<_>>()?;
        Some(rows.into_iter().flat_map(|row| columns.iter().map(|&column| row[column])).collect::<Vec<f64>>())
    };
    let same_model = |one: Stamp, other: Stamp| pipeline.period_of(one.day) == pipeline.period_of(other.day);
    let periods = frame.rows.chunk_by(|((one, _), _), ((other, _), _)| same_model(*one, *other));
    for rows in periods.flat_map(|rows| rows.chunks(1024)) {
        let ((Stamp { day, .. }, _), _) = rows[0];
        let (keys, inputs): (Vec<&(Stamp, Symbol)>, Vec<Vec<f64>>) =
            rows.iter().filter_map(|(key, _)| Some((key, inputs_of(key)?))).unzip();
        let ours = pipeline.predict(day, &inputs.concat()).at("the run's inputs")?;
        for ((key, row), score) in keys.into_iter().zip(&inputs).zip(ours) {
            check.compare_within(
                pipeline.rounding_error(day, row),
                (key.0, Some(key.1), "score"),
                Some(scores[key]),
                Some(score),
            );
        }
    }
    Ok(check)
}

/// For a linear model, how far float32 may have moved each of the run's scores.
pub(super) fn rounding_errors(
    strategy: &Strategy,
    provider: &Provider,
    scores: &BarScores,
    as_of: &AsOfPolicy,
) -> Result<BTreeMap<(Stamp, Option<Symbol>), f64>, BadInput> {
    let mut errors = BTreeMap::new();
    let is_linear = strategy.manifest().model.singles().iter().any(|model| matches!(model, Model::Linear { .. }));
    let Some(pipeline) = strategy.pipeline().filter(|_| is_linear) else {
        return Ok(errors);
    };
    each_input(strategy, provider, scores, as_of, |(stamp, symbol), row| {
        errors.insert((stamp, Some(symbol)), pipeline.rounding_error(stamp.day, row));
    })?;
    Ok(errors)
}

/// Shows `visit` the model's inputs on each day that has scores.
pub(super) fn each_input(
    strategy: &Strategy,
    provider: &Provider,
    scores: &BarScores,
    as_of: &AsOfPolicy,
    mut visit: impl FnMut((Stamp, Symbol), &[f64]),
) -> Result<(), BadInput> {
    let (history, mut scorer) = strategy.start(provider)?;
    let stream = scorer.stream().expect("a model has features");
    for &stamp in scores.keys() {
        let inputs = history.at_close(stamp, as_of).and_then(|row| stream.inputs(row, deadline(provider, stamp.day)));
        for (&symbol, row) in inputs.at("the data")?.iter() {
            visit((stamp, symbol), row);
        }
    }
    Ok(())
}

pub(super) fn scores(
    strategy: &Strategy,
    (ours, errors): (&BarScores, &BTreeMap<(Stamp, Option<Symbol>), f64>),
    theirs: Option<&BarScores>,
    tolerance: Tolerance,
) -> Check {
    let mut check = Check::new(Layer::Scores, Basis::EndToEnd, tolerance);
    let Some(theirs) = theirs.filter(|_| !scores_are_copied(strategy)) else { return check };
    let error = |(stamp, symbol, _)| errors.get(&(stamp, symbol)).copied().unwrap_or(0.0);
    for &stamp in theirs.keys().chain(ours.keys()).collect::<BTreeSet<_>>() {
        let [theirs, ours] = [theirs, ours].map(|scores| scores.get(&stamp).map_or(&[][..], Vec::as_slice));
        let keyed = |score: &Score| ((stamp, Some(score.symbol), "score"), score.value);
        if theirs.iter().map(|score| score.symbol).eq(ours.iter().map(|score| score.symbol)) {
            for ((key, research), score) in theirs.iter().map(keyed).zip(ours) {
                check.compare_within(error(key), key, Some(research), Some(score.value));
            }
        } else {
            check.compare_all_within(error, theirs.iter().map(keyed), ours.iter().map(keyed));
        }
    }
    check
}
