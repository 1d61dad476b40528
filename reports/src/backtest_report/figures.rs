//! Computes the figures of a backtest from its daily rows.

use qlive_contracts::Day;
use qlive_replay::{RelativeMetrics, ReportRow, ReturnMetrics};

/// A value for each day, oldest first.
pub(super) type Daily = Vec<(Day, f64)>;

pub(super) struct Figures {
    /// The returns are after costs.
    pub(super) returns: Daily,
    pub(super) metrics: ReturnMetrics,
    pub(super) benchmark: Option<Benchmark>,
    /// Half of each day's buys and sells, over the equity of the day before.
    pub(super) turnover: Daily,
    /// The costs of the whole run, in CNY.
    pub(super) costs: f64,
    /// The buys and sells of the whole run, in CNY.
    pub(super) traded_value: f64,
    /// The share of each day's equity that is not cash.
    pub(super) exposure: Daily,
}

pub(super) struct Benchmark {
    pub(super) returns: Daily,
    pub(super) relative: RelativeMetrics,
}

impl Figures {
    pub(super) fn of(rows: &[ReportRow], capital: f64) -> Self {
        let daily = |figure: fn(&ReportRow) -> f64| rows.iter().map(|row| (row.date, figure(row))).collect::<Daily>();
        let equity_before = [capital].into_iter().chain(rows.iter().map(|row| row.account));
        let returns: Daily =
            rows.iter().zip(equity_before).map(|(row, before)| (row.date, row.account / before - 1.0)).collect();
        let benchmark_returns = daily(|row| row.bench);
        let relative = RelativeMetrics::of(&values(&returns), &values(&benchmark_returns));
        Self {
            metrics: ReturnMetrics::of(&values(&returns)),
            returns,
            benchmark: relative.map(|relative| Benchmark { returns: benchmark_returns, relative }),
            turnover: daily(|row| row.turnover / 2.0),
            costs: rows.last().map_or(0.0, |row| row.total_cost),
            traded_value: rows.last().map_or(0.0, |row| row.total_turnover),
            exposure: daily(|row| row.value / row.account),
        }
    }

    pub(super) fn days(&self) -> usize {
        self.returns.len()
    }

    pub(super) fn years(&self) -> f64 {
        self.days() as f64 / ReturnMetrics::DAYS_A_YEAR
    }
}

fn values(series: &[(Day, f64)]) -> Vec<f64> {
    series.iter().map(|&(_, value)| value).collect()
}

pub(super) fn sum(series: &[(Day, f64)]) -> f64 {
    series.iter().map(|&(_, value)| value).sum()
}

/// The return over all of the days.
pub(super) fn compounded(returns: &[(Day, f64)]) -> f64 {
    returns.iter().map(|(_, change)| 1.0 + change).product::<f64>() - 1.0
}

/// The return so far on each day. It starts from zero on the day before the first.
pub(super) fn cumulative(returns: &[(Day, f64)]) -> Daily {
    let mut curve = Daily::from_iter(returns.first().map(|(day, _)| (day.plus(-1), 0.0)));
    let mut value = 1.0;
    for &(day, change) in returns {
        value *= 1.0 + change;
        curve.push((day, value - 1.0));
    }
    curve
}

/// How far each day is below the highest value so far, as a negative fraction.
pub(super) fn drawdown(returns: &[(Day, f64)]) -> Daily {
    let mut curve = cumulative(returns);
    let mut peak: f64 = 1.0;
    for (_, point) in &mut curve {
        let value = 1.0 + *point;
        peak = peak.max(value);
        *point = value / peak - 1.0;
    }
    curve
}

/// Splits a series where the name of its period changes. No part is empty.
pub(super) fn periods(series: &[(Day, f64)], period_of: fn(Day) -> String) -> impl Iterator<Item = &[(Day, f64)]> {
    series.chunk_by(move |one, next| period_of(one.0) == period_of(next.0))
}
