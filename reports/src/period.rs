//! Finds the period over which a bundle is replayed.

use qlive_contracts::{BadInput, Day};
use qlive_market::Provider;
use qlive_replay::{Period, minute_folder};
use qlive_strategies::Strategy;

use crate::{output::warn, untradable::check_minute_bars};

/// Returns the period to replay, and warns of what the data lacks for it.
pub fn checked_period(
    strategy: &Strategy,
    provider: &Provider,
    start: Option<Day>,
    end: Option<Day>,
) -> Result<Period, BadInput> {
    let manifest = strategy.manifest();
    let period = Period::of(strategy, provider, start, end)?;
    warn(period.cut_from.map(|(from, to)| format!("the data covers only part of {from} to {to}")));
    warn(provider.passed_over_warning(&manifest.universe)?);
    warn(provider.missing_field_warnings_for(manifest, &strategy.fields())?);
    if let Some(minutes) = minute_folder(strategy, provider)? {
        warn(check_minute_bars(provider, &manifest.universe, minutes.length())?);
    }
    Ok(period)
}
