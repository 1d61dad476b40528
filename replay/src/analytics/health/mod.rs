//! Whether a bundle still works as it did in research.

mod sample;

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{BadInput, BarEnd, Day, Hash, Monitor, Score};
use qlive_market::Row;
use qlive_policies::Monitors;
use qlive_risk::TRADING_DAYS_A_YEAR;
use rayon::prelude::*;
use serde::Serialize;

use self::sample::{Labels, Sample};
use super::context::AttributionContext;
use crate::{
    backtest::research::deadline,
    ledger::DayEnd,
    statistics::{Estimate, deviation, finite, float, mean},
};

/// The most days that a baseline is taken from.
const BASELINE_DAYS: usize = 250;
/// So many of a row's features fill a line of the cache, and are therefore taken out together.
const COLUMNS_AT_ONCE: usize = 8;
/// With a hundred factors, the usual 2 would flag a few by chance every day.
const SIGNIFICANT_T: f64 = 2.5;
/// A factor has decayed once this share of its rank IC is gone.
const DECAYED: f64 = 0.5;

/// The health of one bundle, over the latest signal days that the instance ran it. `None` is too little data.
#[derive(Debug, Clone, Serialize)]
pub struct Health {
    pub bundle: Hash,
    pub first_date: Day,
    pub last_date: Day,
    pub days: usize,
    pub days_without_scores: usize,
    pub ic: IcComparison,
    pub rank_ic: IcComparison,
    pub ic_decay: Option<f64>,
    pub factor_decay: Option<f64>,
    pub score_drift: Option<f64>,
    pub feature_drift: Option<f64>,
    pub missing_data: Option<f64>,
    pub tracking_error: Option<f64>,
    pub factors: Vec<FactorHealth>,
}

/// An information coefficient in research, and the same in trading.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct IcComparison {
    pub research: Option<Estimate>,
    pub live: Option<Estimate>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FactorHealth {
    pub factor: String,
    /// `healthy`, `decayed`, `no_signal` if it had none in research either, or `too_little_data`.
    pub status: &'static str,
    pub rank_ic: IcComparison,
    pub drift: Option<f64>,
    pub missing: Option<f64>,
}

impl IcComparison {
    fn has_signal(&self) -> bool {
        self.research.is_some_and(|ic| ic.value.abs() > SIGNIFICANT_T * ic.standard_error)
    }

    /// The share of research's that is gone. 0 if the fall could be chance, or there was nothing to lose.
    fn decay(&self) -> Option<f64> {
        let research = self.research?;
        let live = self.live?;
        let fall = (research.value - live.value) * research.value.signum();
        let is_real = self.has_signal() && fall > SIGNIFICANT_T * research.standard_error.hypot(live.standard_error);
        Some(if is_real { fall / research.value.abs() } else { 0.0 })
    }
}

impl Health {
    pub fn observed(&self) -> [(Monitor, Option<f64>); 6] {
        [
            (Monitor::IcDecay, self.ic_decay),
            (Monitor::FactorDecay, self.factor_decay),
            (Monitor::ScoreDrift, self.score_drift),
            (Monitor::FeatureDrift, self.feature_drift),
            (Monitor::MissingData, self.missing_data),
            (Monitor::TrackingError, self.tracking_error),
        ]
    }
}

/// By how much the day's return exceeds the shadow's.
pub(crate) fn gap(shadow: &BTreeMap<Day, f64>, pair: &[DayEnd]) -> Option<f64> {
    finite(
        float(pair[1].unit_value) / float(pair[0].unit_value) - shadow.get(&pair[1].day)? / shadow.get(&pair[0].day)?,
    )
}

/// `None` with fewer than `fewest` gaps.
pub(crate) fn yearly_deviation(gaps: &[f64], fewest: usize) -> Option<f64> {
    if gaps.len() < fewest {
        return None;
    }
    finite(deviation(gaps) * TRADING_DAYS_A_YEAR.sqrt())
}

/// One column's sample from research, and its sample from the instance's trading.
#[derive(Default, Clone)]
struct Pair {
    research: Sample,
    live: Sample,
}

impl Pair {
    fn rank_ic(&self, fewest: usize) -> IcComparison {
        let [research, live] = [&self.research, &self.live].map(|sample| Estimate::of_mean(&sample.rank_ics, fewest));
        IcComparison { research, live }
    }

    fn drift(&self, fewest: usize) -> Option<f64> {
        if self.live.days.min(self.research.days) < fewest {
            return None;
        }
        self.live.drift_from(&self.research)
    }

    fn missing(&self, fewest: usize) -> Option<f64> {
        let rise = self.live.missing_share()? - self.research.missing_share().unwrap_or_default();
        (self.live.days >= fewest).then_some(rise.max(0.0))
    }
}

impl AttributionContext<'_> {
    /// The hash of each bundle that the instance has run, the present one last.
    pub fn bundles(&self) -> Vec<Hash> {
        let mut bundles: Vec<Hash> = Vec::new();
        for version_period in self.instance_history.version_periods() {
            bundles.retain(|&bundle| bundle != version_period.bundle);
            bundles.push(version_period.bundle);
        }
        bundles
    }

    /// `shadow` is [`AttributionContext::shadow`]'s.
    pub fn health(&self, bundle: Hash, policy: &Monitors, shadow: &BTreeMap<Day, f64>) -> Result<Health, BadInput> {
        let version_periods = self.instance_history.version_periods();
        let fewest = policy.min_days;
        let own = || version_periods.iter().filter(|version_period| version_period.bundle == bundle);
        let run: Vec<Day> = own()
            .flat_map(|version_period| self.rules.calendar.between(version_period.first, version_period.last))
            .copied()
            .collect();
        let live = latest(&run, policy.window_days);
        let first = own().map(|version_period| version_period.first).min().unwrap_or(Day::MAX);
        let (scores, features) = self.samples(bundle, first, live)?;

        let names = self.strategies[&bundle].manifest().features.keys();
        let factor = |(name, pair): (&String, &Pair)| {
            let rank_ic = pair.rank_ic(fewest);
            let status = match rank_ic.decay() {
                None => "too_little_data",
                Some(_) if !rank_ic.has_signal() => "no_signal",
                Some(lost) if lost > DECAYED => "decayed",
                Some(_) => "healthy",
            };
            FactorHealth {
                factor: name.clone(),
                status,
                rank_ic,
                drift: pair.drift(fewest),
                missing: pair.missing(fewest),
            }
        };
        let factors: Vec<FactorHealth> = Vec::from_iter(names.zip(&features)).into_par_iter().map(factor).collect();
        let count = |status: &str| factors.iter().filter(|factor| factor.status == status).count() as f64;
        let mut drifts: Vec<f64> = factors.iter().filter_map(|factor| factor.drift).collect();
        drifts.sort_by(f64::total_cmp);
        let missing: Vec<f64> = factors.iter().filter_map(|factor| factor.missing).collect();
        let [research, own_ic] = [&scores.research, &scores.live].map(|sample| Estimate::of_mean(&sample.ics, fewest));
        let traded = self.closes().windows(2).filter(|pair| live.contains(&pair[0].day));
        Ok(Health {
            bundle,
            first_date: live.first().copied().unwrap_or(first),
            last_date: live.last().copied().unwrap_or(first),
            days: live.len(),
            days_without_scores: live.iter().filter(|day| !self.instance_history.scores.contains_key(day)).count(),
            ic: IcComparison { research, live: own_ic },
            rank_ic: scores.rank_ic(fewest),
            ic_decay: scores.rank_ic(fewest).decay(),
            factor_decay: finite(count("decayed") / (count("decayed") + count("healthy"))),
            score_drift: scores.drift(fewest),
            feature_drift: drifts.get(drifts.len() / 2).copied(),
            missing_data: finite(mean(&missing)),
            tracking_error: yearly_deviation(
                &traded.filter_map(|pair| gap(shadow, pair)).collect::<Vec<f64>>(),
                fewest,
            ),
            factors,
        })
    }

    /// Samples the scores and each feature, in research and in trading. Signals have neither a ranking nor features.
    fn samples(&self, bundle: Hash, first: Day, live: &[Day]) -> Result<(Pair, Vec<Pair>), BadInput> {
        let strategy = &self.strategies[&bundle];
        let as_of = &self.rules.as_of;
        let manifest = strategy.manifest();
        let mut scores = Pair::default();
        let research = &manifest.research;
        let mut features = vec![Pair::default(); manifest.features.len()];
        if strategy.pipeline().is_none() {
            return Ok((scores, features));
        }
        let between =
            |from: Day, to: Day| latest(self.provider.days_between(from, to).unwrap_or_default(), BASELINE_DAYS);
        // A model is judged on days that it did not learn from. A factor is judged on those that it was chosen for.
        // With no research run, the days before it began to trade stand for both.
        let last_tested = if research.has_run() { research.last_signal_day } else { first.plus(-1) };
        let tested = between(research.first_signal_day, last_tested);
        let studied = between(manifest.stream_start.unwrap_or(Day::MIN), research.last_signal_day.min(first.plus(-1)));
        let (history, mut scorer) = strategy.start(self.provider)?;
        let now = self.closes().last().map_or(Day::MIN, |close| close.day);
        let all = history.as_of(as_of.bar_available_at(self.provider.last_day()), as_of);
        let days: BTreeSet<Day> = [tested, studied, live].concat().into_iter().collect();
        // An intraday strategy is sampled at each day's last bar.
        let last_bar = |day: Day| all.row(history.stamp_of(BarEnd::close_of(day))).ok();
        let sampled: Vec<Row<'_>> = days.into_iter().filter_map(last_bar).collect();
        for (number, &row) in sampled.iter().enumerate() {
            scorer.expect(&sampled[number..]);
            let day = row.day();
            let at = deadline(self.provider, day);
            let later = all.rows_after(row.stamp(), 2);
            let known_now = later.filter(|later| later.day() <= now);
            let add_scores = |sample: &mut Sample, scores: &[Score], later| {
                let values: Vec<f64> = scores.iter().map(|score| score.value).collect();
                let indices = scores.iter().map(|score| row.symbols().binary_search(&score.symbol).ok());
                sample.add_scores(&values, &labels(later, indices));
            };
            if tested.contains(&day)
                && let Ok(found) = scorer.score(row, 0, at)
            {
                add_scores(&mut scores.research, &found.scores, later);
            }
            let is_live = live.contains(&day);
            if is_live && let Some(used) = self.instance_history.scores.get(&day) {
                add_scores(&mut scores.live, &used.scores, known_now);
            }
            if !is_live && !studied.contains(&day) {
                continue;
            }
            let Ok(members) = row.members(as_of.membership_carry_days) else { continue };
            let mut traded = members.indices;
            traded.retain(|&index| !row.value("close", index).is_nan());
            let rows = match scorer.stream().and_then(|stream| stream.raw(row, &traded, at).ok()) {
                Some(rows) => rows,
                None if is_live => vec![f64::NAN; traded.len() * features.len()],
                None => continue,
            };
            add_features(&mut features, &rows, &labels(known_now, traded.into_iter().map(Some)), is_live);
        }
        Ok((scores, features))
    }
}

fn latest(days: &[Day], most: usize) -> &[Day] {
    &days[days.len().saturating_sub(most)..]
}

/// `rows` has one day's features, instrument after instrument.
fn add_features(features: &mut [Pair], rows: &[f64], labels: &Labels, is_live: bool) {
    let width = features.len();
    features.par_chunks_mut(COLUMNS_AT_ONCE).enumerate().for_each(|(number, pairs)| {
        let mut columns: Vec<Vec<f64>> = pairs.iter().map(|_| Vec::with_capacity(rows.len() / width)).collect();
        for row in rows.chunks_exact(width) {
            for (column, &value) in columns.iter_mut().zip(&row[number * COLUMNS_AT_ONCE..]) {
                column.push(value);
            }
        }
        for (pair, column) in pairs.iter_mut().zip(&columns) {
            let sample = if is_live { &mut pair.live } else { &mut pair.research };
            sample.add_day(column, labels);
        }
    });
}

/// Qlib's usual label: the return from the next bar's close to that of the bar after, which `later` is.
fn labels(later: Option<Row<'_>>, instruments: impl Iterator<Item = Option<usize>>) -> Labels {
    let closes =
        later.and_then(|later| Some((later.back_to(later.number() - 1)?.values("close"), later.values("close"))));
    let change =
        |index: Option<usize>| closes.zip(index).map(|((next, later), index)| later[index] / next[index] - 1.0);
    Labels::new(instruments.map(|index| change(index).map_or(f64::NAN, f64::from)).collect())
}
