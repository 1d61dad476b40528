//! Syncs minute bars, one instrument at a time, once the folder has the daily bars that give them their factors.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;
use qlive_config::HistoryVendor;
use qlive_contracts::{BarLength, Day, Symbol};
use qlive_gateway::sources::{MinuteClient, SourceError};
use qlive_market::user_files::{MinuteImport, Options, StampedBar};
use qlive_reports::{output::Progress, say};

use super::cache::Cache;
use crate::cli::data::import::print_minutes;

pub(super) struct MinuteJob<'a> {
    pub(super) out: &'a Path,
    pub(super) source: HistoryVendor,
    pub(super) frequency: BarLength,
    pub(super) chosen: &'a [Symbol],
    pub(super) start: Option<Day>,
    pub(super) last: Day,
}

pub(super) fn sync(client: &mut MinuteClient, job: MinuteJob<'_>) -> Result<()> {
    let MinuteJob { out, source, frequency, chosen, start, last } = job;
    let mut import = MinuteImport::new(out, frequency, None, Options { update: true, ..Options::default() })?;
    let wanted = import.days_to_fetch(&source.to_string(), chosen, start, last)?;
    let Some(first_wanted) = wanted.values().map(|&(first, _)| first).min() else {
        say!("{} has {frequency} bars as far as its daily bars go.", out.display());
        return Ok(());
    };
    let description = format!("{source} from {start:?}, after {:?}", import.last_day());
    let cache = Cache::beside(out, &format!("sync-{frequency}"), &description)?;
    let cached = cache.keys();
    let mut progress = Progress::counting("fetching minute bars", "instruments");
    for (done, (&symbol, &days)) in (1..).zip(&wanted) {
        let bars = download(client, (&cache, &cached), symbol, days)?;
        import.add_bars(symbol, client.stamps(), bars, &source.to_string())?;
        progress.set(done, wanted.len());
    }
    drop(progress);

    if !client.denied().is_empty() {
        say!("Left out, since the account may not ask for them: {}.", client.denied().join(", "));
    }
    let first_sent = import.first_new_day();
    if let Some(depth) = client.depth().filter(|_| first_sent.is_none_or(|sent| sent > first_wanted)) {
        say!("{depth}.");
    }
    if first_sent.is_none() {
        cache.clear()?;
        // A source never has some instruments, and they are all that is left once the others are up to date.
        if wanted.values().all(|&(_, last)| Some(last) <= import.last_day()) {
            say!("{} has every {frequency} bar that {source} has.", out.display());
            return Ok(());
        }
        return Err(
            SourceError::Refused(format!("it sent no whole day of minute bars from {first_wanted} to {last}")).into()
        );
    }
    print_minutes(import.finish()?, out, frequency)?;
    Ok(cache.clear()?)
}

/// Goes on from what an earlier run has fetched, which may have had an earlier last day.
fn download(
    client: &mut MinuteClient,
    (cache, cached): (&Cache, &BTreeSet<String>),
    symbol: Symbol,
    (first, last): (Day, Day),
) -> Result<Vec<StampedBar>> {
    let key = format!("{symbol}-{last}");
    let earlier = cached.range(symbol.to_string()..=key.clone()).next_back();
    let mut bars = earlier.map(|key| StampedBar::read_all(&cache.path(key))).transpose()?.unwrap_or_default();
    let next = bars.last().map_or(first, |bar| bar.stamp.day().plus(1));
    if next <= last {
        bars.extend(client.bars(symbol, next, last)?);
        StampedBar::write_all(&bars, &cache.path(&key))?;
    }
    Ok(bars)
}
