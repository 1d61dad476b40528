//! The usual figures of a series of daily returns, alone and against a benchmark.

use qlive_risk::TRADING_DAYS_A_YEAR;

use crate::statistics::{deviation, finite, mean, slope};

/// The figures of one series. Each is a fraction, and one that cannot be computed is `None`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ReturnMetrics {
    pub total_return: f64,
    /// The total return, compounded to a year.
    pub annual_return: Option<f64>,
    /// The sample standard deviation, scaled to a year.
    pub volatility: Option<f64>,
    /// There is no risk-free rate in it.
    pub sharpe: Option<f64>,
    /// The largest fall from a peak, as a positive number. The opening value counts as a peak.
    pub max_drawdown: f64,
}

impl ReturnMetrics {
    /// The number of trading days by which daily figures are scaled to a year.
    pub const DAYS_A_YEAR: f64 = TRADING_DAYS_A_YEAR;

    pub fn of(returns: &[f64]) -> Self {
        let mut value: f64 = 1.0;
        let mut peak: f64 = 1.0;
        let mut max_drawdown: f64 = 0.0;
        for change in returns {
            value *= 1.0 + change;
            peak = peak.max(value);
            max_drawdown = max_drawdown.max(1.0 - value / peak);
        }
        let years = returns.len() as f64 / Self::DAYS_A_YEAR;
        Self {
            total_return: value - 1.0,
            annual_return: if returns.is_empty() { None } else { finite(value.powf(1.0 / years) - 1.0) },
            volatility: finite(deviation(returns) * Self::DAYS_A_YEAR.sqrt()),
            sharpe: finite(mean(returns) / deviation(returns) * Self::DAYS_A_YEAR.sqrt()),
            max_drawdown,
        }
    }
}

/// The figures of one series against a benchmark.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RelativeMetrics {
    pub benchmark: ReturnMetrics,
    /// The total return less the benchmark's.
    pub excess_return: f64,
    /// The annual return less the benchmark's.
    pub annual_excess_return: Option<f64>,
    /// The Sharpe ratio of the daily differences of return.
    pub information_ratio: Option<f64>,
    pub beta: Option<f64>,
}

impl RelativeMetrics {
    /// Returns `None` unless the benchmark has a return for every day.
    pub fn of(returns: &[f64], benchmark_returns: &[f64]) -> Option<Self> {
        if returns.len() != benchmark_returns.len() || benchmark_returns.iter().any(|change| !change.is_finite()) {
            return None;
        }
        let own = ReturnMetrics::of(returns);
        let benchmark = ReturnMetrics::of(benchmark_returns);
        let differences: Vec<f64> = returns.iter().zip(benchmark_returns).map(|(own, other)| own - other).collect();
        Some(Self {
            benchmark,
            excess_return: own.total_return - benchmark.total_return,
            annual_excess_return: own.annual_return.zip(benchmark.annual_return).map(|(own, other)| own - other),
            information_ratio: ReturnMetrics::of(&differences).sharpe,
            beta: slope(benchmark_returns, returns),
        })
    }
}
