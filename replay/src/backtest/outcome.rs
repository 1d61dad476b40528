//! What a run earned, and how much less another did.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Stamp};

use super::{research::KernelReplay, results::Replay};

const DAYS_A_YEAR: f64 = 243.0;

pub(crate) struct Outcome {
    /// The account on each day, over its opening value.
    pub(crate) curve: BTreeMap<Day, f64>,
    /// The mean share of the account that is in stocks.
    pub(crate) invested: f64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Loss {
    /// Returns for a year, or for the whole of a shorter run.
    pub(crate) baseline: f64,
    pub(crate) stressed: f64,
    pub(crate) drop: f64,
    /// The t-statistic of the daily differences of return.
    pub(crate) t_statistic: f64,
    /// The yearly deviation of those differences.
    pub(crate) tracking_error: f64,
    pub(crate) days: usize,
}

impl Loss {
    /// Whether the drop is over `most`, and too steady for chance. A return that is no number is a loss too.
    pub(crate) fn exceeds(self, most: f64, least_t: f64) -> bool {
        self.drop.is_nan() || (self.drop > most && self.t_statistic > least_t)
    }

    /// The loss in going from the stressed run to the baseline.
    pub(crate) fn reversed(self) -> Self {
        Self {
            baseline: self.stressed,
            stressed: self.baseline,
            drop: -self.drop,
            t_statistic: -self.t_statistic,
            ..self
        }
    }
}

impl Outcome {
    pub(crate) fn of_report(replay: &Replay<Stamp>, capital: f64) -> Self {
        let invested = mean(replay.report.iter().map(|day| day.value / day.account));
        Self { curve: replay.curve(capital).into_iter().collect(), invested }
    }

    /// The kernel counts a holding as nothing on a day with no bar. That is no loss, so here it keeps its value.
    pub(crate) fn of_kernel(replay: &KernelReplay) -> Self {
        let mut values = BTreeMap::new();
        let mut curve = BTreeMap::new();
        let mut shares = Vec::new();
        for (rows, &(day, equity)) in replay.positions.chunk_by(|a, b| a.date == b.date).zip(&replay.curve) {
            let cash = equity - rows.iter().map(|row| row.quantity * row.close).sum::<f64>();
            values.extend(rows.iter().map(|row| (row.instrument, row.quantity * row.close)));
            let stocks: f64 = values.values().sum();
            curve.insert(day, cash + stocks);
            shares.push(stocks / (cash + stocks));
        }
        Self { curve, invested: mean(shares.into_iter()) }
    }

    pub(crate) fn loss_to(&self, stressed: &Self) -> Loss {
        let both = self.curve.iter().filter_map(|(day, &base)| Some((base, *stressed.curve.get(day)?)));
        let points: Vec<(f64, f64)> = [(1.0, 1.0)].into_iter().chain(both).collect();
        let differences: Vec<f64> =
            points.windows(2).map(|pair| pair[1].0 / pair[0].0 - pair[1].1 / pair[0].1).collect();
        let days = differences.len() as f64;
        let average = mean(differences.iter().copied());
        let variance = differences.iter().map(|day| (day - average).powi(2)).sum::<f64>() / (days - 1.0);
        let yearly = |growth: f64| growth.max(0.0).powf((DAYS_A_YEAR / days).min(1.0)) - 1.0;
        let (baseline, stressed) = points[points.len() - 1];
        let baseline = yearly(baseline);
        let stressed = yearly(stressed);
        let t_statistic = if average == 0.0 { 0.0 } else { average / (variance / days).sqrt() };
        let tracking_error = (variance * DAYS_A_YEAR).sqrt();
        Loss { baseline, stressed, drop: baseline - stressed, t_statistic, tracking_error, days: differences.len() }
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count.max(1) as f64
}

#[cfg(test)]
mod tests {
    use qlive_testkit::day;

    use super::*;

    fn outcome(returns: impl Iterator<Item = f64>) -> Outcome {
        let grow = |account: &mut f64, (number, change): (i32, f64)| {
            *account *= 1.0 + change;
            Some((day("2020-01-01").plus(number), *account))
        };
        Outcome { curve: (0..).zip(returns).scan(1.0, grow).collect(), invested: 1.0 }
    }

    #[test]
    fn a_drop_is_yearly_and_its_statistic_tells_steady_from_chance() {
        let base = outcome([0.01, 0.03, 0.02, 0.02].into_iter());
        let steady = base.loss_to(&outcome([0.0; 4].into_iter()));
        // The differences have a mean of 0.02 and a variance of 0.0002 / 3.
        assert!((steady.t_statistic - 24f64.sqrt()).abs() < 1e-9 && (steady.drop - 0.082_328_12).abs() < 1e-9);
        let once = base.loss_to(&outcome([0.01, -0.2, 0.02, 0.02].into_iter()));
        assert!((once.t_statistic - 1.0).abs() < 1e-9 && once.drop > 0.2);
        let two_years = outcome([0.21].into_iter().chain([0.0; 485])).loss_to(&outcome([0.0; 486].into_iter()));
        assert!((two_years.drop - 0.1).abs() < 1e-12);
    }
}
