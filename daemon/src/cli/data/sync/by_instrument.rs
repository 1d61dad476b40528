//! Syncs from TDX or Tencent, which are asked for one instrument at a time.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use qlive_contracts::{Day, Profile, Symbol, bundle::Universe};
use qlive_gateway::sources::{BarClient, MAIN_INDICES, SourceError};
use qlive_market::{SourceBars, complete_days, user_files::WHOLE_MARKET};
use qlive_policies::{Library, ids};
use qlive_reports::{
    output::{Progress, warn},
    say,
};

use super::{job::Job, lists};
use crate::cli::data::import::print;

pub(super) fn sync(client: &mut BarClient, mut job: Job, chosen: &[Symbol]) -> Result<()> {
    let known = match &job.folder {
        Some(folder) => folder.last_days(&Universe::Market("all".to_owned()))?,
        None => BTreeMap::new(),
    };
    let mut instruments: BTreeSet<Symbol> = known.keys().chain(chosen).copied().collect();
    let mut names = BTreeMap::new();
    if chosen.is_empty() && !(1..WHOLE_MARKET).contains(&known.len()) {
        names = client.list(&*Library::built_in().market(ids::MARKET)?, job.last)?;
        instruments.extend(names.keys());
        instruments.extend(MAIN_INDICES.map(|index| index.parse::<Symbol>().expect("it is a symbol")));
    }
    let known_through = |symbol: &Symbol| known.get(symbol).copied().filter(|_| !job.reaches_back);
    let firsts: Vec<(Symbol, Option<Day>)> =
        instruments.iter().map(|symbol| (*symbol, known_through(symbol))).collect();
    let mut fetched = download(client, &job, &firsts)?;
    let silent: Vec<Symbol> =
        fetched.iter().filter(|(_, bars)| bars.rows.is_empty()).map(|(symbol, _)| *symbol).collect();
    if silent.len() == instruments.len() {
        job.cache.clear()?;
        return Err(SourceError::Refused("it sent no bars for any instrument".to_owned()).into());
    }
    warn(
        chosen
            .iter()
            .filter(|symbol| silent.contains(symbol))
            .map(|symbol| format!("{} has no bars of {symbol}", job.source)),
    );

    let days: BTreeSet<Day> = fetched.values().flat_map(|bars| &bars.rows).map(|row| row.day).collect();
    let last_days = fetched.values().filter_map(|bars| Some(bars.rows.last()?.day)).collect();
    let complete = complete_days(&days, last_days, job.known_through().unwrap_or(Day::MIN));
    let mut has_new_bars = false;
    for (symbol, known) in firsts {
        let mut bars = fetched.remove(&symbol).unwrap_or_default();
        bars.rows.retain(|row| Some(row.day) > known && complete.contains(&row.day));
        if !bars.rows.is_empty() {
            has_new_bars = true;
            job.import.add_bars(&bars, &format!("{} for {symbol}", job.source))?;
        }
    }
    if has_new_bars {
        print(job.import.finish()?, &job.out);
        let profiles = names.into_iter().map(|(symbol, name)| (symbol, Profile { name, ..Profile::default() }));
        lists::write_profiles(&job.out, profiles.collect())?;
    } else {
        say!("{} has every bar that {} has.", job.out.display(), job.source);
    }
    if let Some(day) = days.difference(&complete).next() {
        say!("{day} is not complete yet: many instruments have no bar. The next sync asks for it again.");
    }
    Ok(job.cache.clear()?)
}

/// Each instrument comes with its last day in the folder, which is fetched again to show that the source answers.
fn download(
    client: &mut BarClient,
    job: &Job,
    firsts: &[(Symbol, Option<Day>)],
) -> Result<BTreeMap<Symbol, SourceBars>> {
    let cached = job.cache.keys();
    let mut progress = Progress::counting("fetching", "instruments");
    let mut fetched = BTreeMap::new();
    for &(symbol, known) in firsts {
        // An earlier run may have had an earlier last day.
        let key = format!("{symbol}-{}", job.last);
        let earlier = cached.range(symbol.to_string()..=key.clone()).next_back();
        let mut bars = earlier.map(|key| job.cache.read(key)).transpose()?.unwrap_or_default();
        if earlier != Some(&key) {
            let first = bars.rows.pop().map(|row| row.day).or(known).unwrap_or(job.start);
            bars.rows.extend(client.bars(symbol, first, job.last)?);
            job.cache.write(&key, &bars)?;
        }
        fetched.insert(symbol, bars);
        progress.set(fetched.len(), firsts.len());
    }
    Ok(fetched)
}
