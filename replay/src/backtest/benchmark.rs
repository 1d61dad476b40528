//! The benchmark's returns, as Qlib computes them.

use qlive_contracts::{
    BadInput, Stamp, Symbol,
    bundle::{Research, Universe},
};
use qlive_market::{History, Provider};
use qlive_policies::AsOfPolicy;

use super::period::Period;

/// The benchmark's return on each day of the period, in f32 as Qlib has it. NaN if the data lacks it.
pub fn benchmark_returns(
    symbols: &[Symbol],
    provider: &Provider,
    period: &Period,
    as_of: &AsOfPolicy,
) -> Result<Vec<f64>, BadInput> {
    let present = provider.known(symbols)?;
    if present.is_empty() {
        return Ok(vec![f64::NAN; period.days.len()]);
    }
    let history =
        provider.load(&Universe::Instruments(present), &[], provider.row_from(period.first_day()).saturating_sub(1))?;
    Ok(period.days.iter().map(|&day| mean_return(&history, day.into(), as_of)).collect())
}

/// Each bar that the period trades, with the benchmark's return. Where the minute bars lack the benchmark, a day's last
/// bar has that whole day's.
pub(crate) fn bars_with_benchmark(
    research: &Research,
    provider: &Provider,
    period: &Period,
    as_of: &AsOfPolicy,
) -> Result<Vec<(Stamp, f64)>, BadInput> {
    let traded = period.traded(research);
    let mut stamps = provider.stamps_for(research)?;
    stamps.retain(|stamp| traded.contains(stamp));
    if let Some(minutes) = provider.minute_folder_for(research)? {
        let present: Vec<Symbol> = research.benchmark.iter().copied().filter(|&symbol| minutes.has(symbol)).collect();
        if !present.is_empty() {
            let (history, _) =
                provider.load_for(research, (&Universe::Instruments(present), &[]), &[], (*traded.start(), 1))?;
            return Ok(stamps.into_iter().map(|stamp| (stamp, mean_return(&history, stamp, as_of))).collect());
        }
    }
    let daily = benchmark_returns(&research.benchmark, provider, period, as_of)?;
    let mut bars = Vec::with_capacity(stamps.len());
    for of_day in stamps.chunk_by(|one, next| one.day == next.day) {
        let bench = period.days.binary_search(&of_day[0].day).map_or(f64::NAN, |number| daily[number]);
        bars.extend(of_day.iter().map(|&stamp| (stamp, if Some(&stamp) == of_day.last() { bench } else { 0.0 })));
    }
    Ok(bars)
}

fn mean_return(history: &History, stamp: Stamp, as_of: &AsOfPolicy) -> f64 {
    let mean = || {
        let row = history.at_close(stamp, as_of).ok()?;
        let before = row.back_to(row.number().checked_sub(1)?)?;
        let changes =
            row.values("close").iter().zip(before.values("close")).map(|(close, before)| close / before - 1.0);
        let changes: Vec<f32> = changes.filter(|change| !change.is_nan()).collect();
        let mean = changes.iter().sum::<f32>() / changes.len() as f32;
        (!changes.is_empty()).then_some(f64::from(mean + 1.0 - 1.0))
    };
    mean().unwrap_or(0.0)
}
