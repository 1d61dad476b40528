//! What is watched all day, from an instance's own results.

use qlive_contracts::{Breach, Money, Monitor, Performance};
use qlive_policies::Monitors;
use rust_decimal::{Decimal, prelude::ToPrimitive};

pub const TRADING_DAYS_A_YEAR: f64 = 242.0;

/// A fraction, with `equity` for the present. `None` while there are too few days to tell.
pub fn observe(monitor: Monitor, performance: &Performance, equity: Money, policy: &Monitors) -> Option<Decimal> {
    let value = performance.unit_value(equity);
    let fall_from = |before: Decimal| Some((Decimal::ONE - value.checked_div(before)?).max(Decimal::ZERO));
    let statistic = |figure: f64| Decimal::try_from(figure.max(0.0)).ok();
    let observed = match monitor {
        Monitor::DailyLoss => fall_from(performance.opening()),
        Monitor::Drawdown => fall_from(performance.peak),
        Monitor::ValueAtRisk => {
            let mut returns = returns(performance, value, policy)?;
            returns.sort_by(f64::total_cmp);
            let worse_days = ((Decimal::ONE - policy.confidence) * Decimal::from(returns.len())).to_usize()?;
            statistic(-*returns.get(worse_days)?)
        }
        Monitor::Volatility => {
            let returns = returns(performance, value, policy)?;
            let (days, sum) = (returns.len() as f64, returns.iter().sum::<f64>());
            let squares: f64 = returns.iter().map(|it| (it - sum / days) * (it - sum / days)).sum();
            statistic((squares / (days - 1.0) * TRADING_DAYS_A_YEAR).sqrt())
        }
        _ => None,
    };
    observed.map(|observed| observed.round_dp(8))
}

/// The last is today's so far.
fn returns(performance: &Performance, now: Decimal, policy: &Monitors) -> Option<Vec<f64>> {
    let openings = &performance.openings[performance.openings.len().saturating_sub(policy.window_days)..];
    let values: Vec<f64> = openings.iter().chain([&now]).filter_map(Decimal::to_f64).collect();
    let returns: Vec<f64> = values.windows(2).map(|pair| pair[1] / pair[0] - 1.0).filter(|it| it.is_finite()).collect();
    (returns.len() >= policy.min_days).then_some(returns)
}

/// A person who lifts a switch has accepted the breach so far, so it counts anew only once it is worse by half the
/// limit. Each day's loss stands alone.
pub fn is_new_breach(found: &Breach, known: Option<&Breach>) -> bool {
    let known = known.filter(|known| found.monitor != Monitor::DailyLoss || known.day == found.day);
    found.observed > found.limit
        && known.is_none_or(|known| found.observed > known.observed + found.limit / Decimal::TWO)
}
