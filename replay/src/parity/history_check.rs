//! Whether a history gives a bundle the inputs that its research run had.
//!
//! A certificate is earned on one data folder, and the daemon scores from another, which changes every evening. So the
//! run's own features and scores are computed again from that one. A vendor's correction to one stock is tolerated.
//! Another adjustment, unit or universe is not, because it changes most orders.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use qlive_contracts::{BadInput, Day, Stamp, Symbol, TimeOfDay, bundle::Model};
use qlive_market::{History, Provider, Row};
use qlive_policies::{AsOfPolicy, GatesPolicy};
use qlive_strategies::{Scorer, Strategy};

use super::{
    evidence::{Evidence, Frame, QlibEvidence},
    scoring,
};

/// Scoring every member is the costly part, so only so many days are scored.
const SCORED_DAYS: usize = 8;
/// A feature differs if it moves by this share of its usual spread, and a score by this share of its day's.
const FEATURE_TOLERANCE: f64 = 0.01;
const SCORE_TOLERANCE: f64 = 0.05;
const CLOSE_TOLERANCE: f64 = 0.001;
/// The history is another one if more than these shares differ.
const MOST_OF_SAMPLE_DIFFERING: f64 = 0.25;
const MOST_DIFFERING_SCORES: f64 = 0.05;
const MOST_DIFFERING_MEMBERS: f64 = 0.2;
/// An exponential average has forgotten its start after so many of its windows.
const WINDOWS_TO_FORGET: usize = 5;
const FEATURES_NAMED: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HistoryVerdict {
    Agrees {
        days: usize,
    },
    /// A few values differ, as after a vendor's correction.
    Revised(String),
    Differs(String),
    Unchecked(String),
}

impl fmt::Display for HistoryVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agrees { days } => write!(f, "the history gives what the research run computed, on {days} days"),
            Self::Revised(differences) => {
                write!(f, "the history has been revised since the research run: it gives {differences}")
            }
            Self::Differs(differences) => {
                write!(f, "this is not the data that the bundle was researched on: it gives {differences}")
            }
            Self::Unchecked(cause) => write!(f, "the history is unchecked against the research run: {cause}"),
        }
    }
}

/// The part of a run's evidence that a history is held against.
#[derive(Debug, Default)]
pub struct HistoryCheck {
    /// The sampled features. For Quant-EAM, whose dossier keeps nothing else, the closes.
    sample: Frame,
    /// For each of the sample's columns, the difference that counts.
    tolerances: Vec<f64>,
    scores: BTreeMap<Stamp, BTreeMap<Symbol, f64>>,
}

/// Why the bundle's own evidence shows that it does not score as its run did, whatever the data. `None` if it does not.
pub fn contradiction(
    strategy: &Strategy,
    evidence: &Evidence,
    provider: &Provider,
    gates: &GatesPolicy,
    history: &HistoryVerdict,
) -> Result<Option<String>, BadInput> {
    let Evidence::Qlib(evidence) = evidence else { return Ok(None) };
    let manifest = strategy.manifest();
    let tolerance = if manifest.model.sums_in_float32() { gates.float32_scores } else { gates.scores };
    let check = scoring::scores_alone(strategy, provider, evidence, tolerance)?;
    // Where the model cannot be tried on the run's inputs, the order of the sample's columns is the next best witness.
    let history_bears_it_out = matches!(history, HistoryVerdict::Agrees { .. } | HistoryVerdict::Revised(_));
    let cause = match misplaced_column(strategy, evidence) {
        _ if check.is_equal() || (check.compared == 0 && history_bears_it_out) => return Ok(None),
        Some((listed, sampled)) => {
            format!("features.json lists {listed} where the run has {sampled}, and must keep the model's column order")
        }
        None if check.differing > 0 => {
            format!("from the run's own inputs, {} of {} scores are not the run's", check.differing, check.compared)
        }
        None => return Ok(None),
    };
    Ok(Some(format!("its own evidence contradicts it: {cause}. Export the run again")))
}

/// The first feature that the run's sample has in another place, and the one that the sample has there.
fn misplaced_column<'a>(strategy: &'a Strategy, evidence: &'a QlibEvidence) -> Option<(&'a String, &'a String)> {
    let features = &strategy.manifest().features;
    let sampled = &evidence.inputs.as_ref().or(evidence.features.as_ref())?.columns;
    let listed = features.keys().filter(|name| sampled.contains(name));
    listed.zip(sampled.iter().filter(|&name| features.contains_key(name))).find(|(listed, sampled)| listed != sampled)
}

impl HistoryCheck {
    pub fn new(strategy: &Strategy, evidence: &Evidence) -> Self {
        match evidence {
            // The scores of such a bundle are a table, which no history changes.
            Evidence::Qlib(_) if strategy.manifest().model == Model::Given => Self::default(),
            Evidence::Qlib(evidence) => Self::of_qlib(evidence),
            Evidence::QuantEam(run) => {
                let priced = run.positions.iter().filter(|row| row.close > 0.0);
                let mut rows: Vec<_> =
                    priced.map(|row| ((row.date.into(), row.instrument), vec![row.close.ln()])).collect();
                rows.sort_by_key(|(key, _)| *key);
                let sample = Frame { columns: vec!["close".to_owned()], rows };
                Self { sample, tolerances: vec![CLOSE_TOLERANCE], scores: BTreeMap::new() }
            }
        }
    }

    fn of_qlib(evidence: &QlibEvidence) -> Self {
        let sample = evidence.features.clone().unwrap_or_default();
        let tolerance =
            |column: usize| FEATURE_TOLERANCE * spread(sample.rows.iter().map(|(_, values)| values[column]));
        let tolerances = (0..sample.columns.len()).map(tolerance).collect();

        let predictions = evidence.scores.iter().flatten().filter(|row| row.score.is_finite());
        let days: BTreeSet<Stamp> = predictions.clone().map(|row| row.date).collect();
        let spaced = days.iter().rev().step_by(days.len().div_ceil(SCORED_DAYS).max(1));
        let mut scores: BTreeMap<Stamp, BTreeMap<Symbol, f64>> = spaced.map(|&day| (day, BTreeMap::new())).collect();
        for row in predictions {
            if let Some(of_day) = scores.get_mut(&row.date) {
                of_day.insert(row.instrument, row.score);
            }
        }
        Self { sample, tolerances, scores }
    }

    /// `scorer` must have been started with `history`. It is left at the last day that was checked.
    pub fn run(
        &self,
        strategy: &Strategy,
        history: &History,
        scorer: &mut Scorer,
        as_of: &AsOfPolicy,
    ) -> HistoryVerdict {
        let mut days: BTreeSet<Stamp> = self.sample.rows.iter().map(|((day, _), _)| *day).collect();
        days.extend(self.scores.keys());
        // Later days would read the home's dated tables, which are no part of the history.
        days.retain(|stamp| stamp.day <= strategy.manifest().research.last_signal_day);
        let (Some(&first), Some(&last)) = (days.first(), days.last()) else {
            return HistoryVerdict::Unchecked(
                "the bundle has no features or scores of its run to compute again".into(),
            );
        };
        let mut rows: Vec<Row<'_>> = days.iter().filter_map(|&day| history.at_close(day, as_of).ok()).collect();
        let first_number = first_comparable_row(strategy, history, rows.last().map_or(0, |row| row.number()));
        rows.retain(|row| row.number() >= first_number);

        let mut findings = Findings::default();
        for &row in &rows {
            self.compare_sample(strategy, scorer, row, &mut findings);
            self.compare_scores(scorer, row, &mut findings);
        }
        if findings.rows.compared + findings.scores.compared + findings.members.compared == 0 {
            return HistoryVerdict::Unchecked(format!("it has none of the run's days, {first} to {last}, to compare"));
        }
        findings.verdict(rows.chunk_by(|one, next| one.day() == next.day()).count())
    }

    fn compare_sample(&self, strategy: &Strategy, scorer: &mut Scorer, row: Row<'_>, findings: &mut Findings) {
        let sampled = self.sample.on(row.stamp());
        let symbols = sampled.iter().map(|((_, symbol), _)| *symbol);
        let features = &strategy.manifest().features;
        let (computed, positions): (_, Vec<Option<usize>>) = match scorer.stream() {
            Some(stream) => (
                stream.features_of(row, symbols, Day::MAX.at(TimeOfDay::hms(0, 0, 0))).unwrap_or_default(),
                self.sample.columns.iter().map(|name| features.get_index_of(name)).collect(),
            ),
            None => {
                (symbols.filter_map(|symbol| Some((symbol, vec![close(row, symbol)?.ln()]))).collect(), vec![Some(0)])
            }
        };
        for ((_, symbol), research) in sampled {
            let Some(ours) = computed.get(symbol) else { continue };
            let mut row_differs = false;
            for (column, name) in self.sample.columns.iter().enumerate() {
                let Some(position) = positions[column] else { continue };
                if differs(research[column], ours[position], self.tolerances[column]) {
                    *findings.features.entry(name.clone()).or_default() += 1;
                    findings.first.get_or_insert((*symbol, row.stamp()));
                    row_differs = true;
                }
            }
            findings.rows.add(row_differs);
            *findings.instruments.entry(*symbol).or_default() |= row_differs;
        }
    }

    fn compare_scores(&self, scorer: &mut Scorer, row: Row<'_>, findings: &mut Findings) {
        let Some(research) = self.scores.get(&row.stamp()) else { return };
        let Ok(ours) = scorer.score(row, u32::MAX, Day::MAX.at(TimeOfDay::hms(0, 0, 0))) else { return };
        let tolerance = SCORE_TOLERANCE * spread(research.values().copied());
        let mut in_both = 0;
        for score in &ours.scores {
            if let Some(&expected) = research.get(&score.symbol) {
                findings.scores.add(differs(expected, score.value, tolerance));
                in_both += 1;
            }
        }
        // Only the latest day's members count, because some lists keep no past.
        let in_either = research.len() + ours.scores.len() - in_both;
        findings.members = Count { compared: in_either, differing: in_either - in_both };
    }
}

/// A history that starts later than the run's data must warm its features up before they can be compared.
fn first_comparable_row(strategy: &Strategy, history: &History, last_row: usize) -> usize {
    let starts_in_time = strategy.manifest().stream_start.is_some_and(|start| history.days()[0] <= start);
    let lookback = strategy.lookback_rows();
    if starts_in_time { 0 } else { (lookback * WINDOWS_TO_FORGET).min(last_row).max(lookback) }
}

fn close(row: Row<'_>, symbol: Symbol) -> Option<f64> {
    Some(row.bar(row.symbols().binary_search(&symbol).ok()?)?.close)
}

/// The median distance from the median, among the values that are not at it. Outliers and ties do not move it.
fn spread(values: impl Iterator<Item = f64>) -> f64 {
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(0.0)
    };
    let finite: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    let centre = median(finite.clone());
    median(finite.iter().map(|value| (value - centre).abs()).filter(|&distance| distance > 0.0).collect())
}

fn differs(research: f64, ours: f64, tolerance: f64) -> bool {
    const FLOAT32_ERROR: f64 = 1e-5;
    let is_same = research == ours || (research.is_nan() && ours.is_nan());
    let is_near = research.is_finite() && (research - ours).abs() <= tolerance + research.abs() * FLOAT32_ERROR;
    !is_same && !is_near
}

#[derive(Default, Clone, Copy)]
struct Count {
    compared: usize,
    differing: usize,
}

impl Count {
    fn add(&mut self, differs: bool) {
        self.compared += 1;
        self.differing += usize::from(differs);
    }

    /// One difference alone is never a pattern.
    fn exceeds(self, share: f64) -> bool {
        self.differing > 1 && self.differing as f64 > share * self.compared as f64
    }
}

#[derive(Default)]
struct Findings {
    /// A row of the sample is one instrument on one day.
    rows: Count,
    /// Whether each sampled instrument differed on any day.
    instruments: BTreeMap<Symbol, bool>,
    /// How often each feature differed.
    features: BTreeMap<String, usize>,
    first: Option<(Symbol, Stamp)>,
    scores: Count,
    members: Count,
}

impl Findings {
    fn verdict(&self, days: usize) -> HistoryVerdict {
        let differing = self.instruments.values().filter(|&&differs| differs).count();
        let instruments = Count { compared: self.instruments.len(), differing };
        let mut differences = Vec::new();
        if let Some((symbol, day)) = self.first {
            differences.push(format!(
                "other values of {} for {differing} of {} sampled instruments, first for {symbol} on {day}",
                self.feature_names(),
                instruments.compared
            ));
        }
        if self.scores.differing > 0 {
            differences.push(format!("other scores in {} of {} cases", self.scores.differing, self.scores.compared));
        }
        if self.members.differing > 0 {
            let Count { compared, differing } = self.members;
            differences.push(format!("another universe, in which {differing} of {compared} names differ"));
        }
        if differences.is_empty() {
            return HistoryVerdict::Agrees { days };
        }
        let text = differences.join(", and ");
        let is_another_history = instruments.exceeds(MOST_OF_SAMPLE_DIFFERING)
            || self.rows.exceeds(MOST_OF_SAMPLE_DIFFERING)
            || self.scores.exceeds(MOST_DIFFERING_SCORES)
            || self.members.exceeds(MOST_DIFFERING_MEMBERS);
        if is_another_history { HistoryVerdict::Differs(text) } else { HistoryVerdict::Revised(text) }
    }

    /// The features that differ most often come first.
    fn feature_names(&self) -> String {
        let mut names: Vec<&str> = self.features.keys().map(String::as_str).collect();
        names.sort_by_key(|&name| std::cmp::Reverse(self.features[name]));
        match names.len().checked_sub(FEATURES_NAMED) {
            None | Some(0) => names.join(", "),
            Some(more) => format!("{} and {more} more features", names[..FEATURES_NAMED].join(", ")),
        }
    }
}
