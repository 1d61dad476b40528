//! Syncs from Tushare, which gives the whole market one day at a time.

use anyhow::Result;
use qlive_contracts::{BadInput, Day, Symbol};
use qlive_gateway::sources::{
    MAIN_INDICES, Tushare,
    tushare::{DayDownload, Incomplete},
};
use qlive_policies::built_in_calendar;
use qlive_reports::{output::Progress, say};

use super::{job::Job, lists};
use crate::cli::data::import::print;

pub(super) fn sync(client: &mut Tushare, mut job: Job) -> Result<()> {
    // The days that came before a failure are complete, so they go into the folder all the same.
    let downloaded = download(client, &job);
    let days = job.cache.keys();
    for day in &days {
        job.import.add_bars(&job.cache.read(day)?, &format!("{} on {day}", job.source))?;
    }
    if !days.is_empty() {
        print(job.import.finish()?, &job.out);
    }
    job.cache.clear()?;
    let incomplete = downloaded?;
    if days.is_empty() && job.folder.is_none() {
        return Err(BadInput::new(job.source, format!("has no bars from {}; check --start", job.start)).into());
    }
    if let Some(incomplete) = incomplete {
        say!("{incomplete}. The next sync asks for it again.");
    }
    lists::update_from_tushare(client, &job.out)?;
    if !client.denied().is_empty() {
        say!("Left out, since the account has too few points: {}.", Vec::from_iter(client.denied().clone()).join(", "));
    }
    Ok(())
}

fn download(client: &mut Tushare, job: &Job) -> Result<Option<Incomplete>> {
    let cached: Option<Day> = job.cache.keys().last().and_then(|day| day.parse().ok());
    // The last known day is asked for again, since some of its rows may have been late.
    let first = cached.or(job.known_through()).unwrap_or(job.start);
    let calendar = client.calendar(first, job.last)?.unwrap_or_else(built_in_calendar);
    let mut download = DayDownload::new(client, &calendar, (first, job.last), true);
    let days = download.days_left();
    let mut progress = Progress::new("fetching");
    download.add_indices(&MAIN_INDICES.map(|index| index.parse::<Symbol>().expect("it is a symbol")))?;
    while let Some((day, bars)) = download.next_day()? {
        job.cache.write(&day.to_string(), &bars)?;
        progress.set(days - download.days_left(), days);
    }
    Ok(download.incomplete)
}
