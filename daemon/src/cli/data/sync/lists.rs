//! What a synced folder has beside its bars: index members and weights, names, industries and dividends.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::Result;
use qlive_contracts::{BadInput, Day, Locate, Profile, Symbol, files};
use qlive_gateway::sources::{
    Tushare,
    tushare::{Dividend, IndexWeight, NameSpan},
};
use qlive_market::{MemberLists, Provider, Span, market_file};
use qlive_reports::output::{Progress, spreadsheet_text};
use serde::{Serialize, de::DeserializeOwned};

/// The list that holds on a folder's first day is at most this much older.
const LIST_INTERVAL_DAYS: i32 = 45;

pub(super) fn update_from_tushare(client: &mut Tushare, folder: &Path) -> Result<()> {
    let days = Provider::open(folder)?.days().to_vec();
    write_profiles(folder, client.profiles()?)?;
    let names = client.names()?.into_iter().map(|span| NameSpan { name: spreadsheet_text(&span.name), ..span });
    write_rows(&folder.join("names.csv"), names)?;
    for market in Tushare::markets() {
        update_members(client, folder, market, (days[0], days[days.len() - 1]))?;
    }
    update_dividends(client, folder, &days)
}

/// Writes the file in the form of a home's `instruments.csv`.
pub(super) fn write_profiles(folder: &Path, profiles: BTreeMap<Symbol, Profile>) -> Result<(), BadInput> {
    #[derive(Serialize)]
    struct Row {
        instrument: Symbol,
        name: Option<String>,
        industry: Option<String>,
        listed: Option<Day>,
    }

    let rows = profiles.into_iter().map(|(instrument, profile)| {
        let [name, industry] = [profile.name, profile.industry].map(|text| text.as_deref().map(spreadsheet_text));
        Row { instrument, name, industry, listed: profile.listed_on }
    });
    write_rows(&folder.join("instruments.csv"), rows)
}

fn update_members(client: &mut Tushare, folder: &Path, market: &str, (first, last): (Day, Day)) -> Result<()> {
    let path = folder.join("weights").join(format!("{market}.csv"));
    let mut weights: Vec<IndexWeight> = read_rows(&path)?;
    let start = first.plus(-LIST_INTERVAL_DAYS);
    let reaches_first = weights.first().is_some_and(|weight| weight.date <= first);
    let since = weights.last().filter(|_| reaches_first).map_or(start, |weight| weight.date);
    let new = client.weights(market, since, last)?;
    let dates: BTreeSet<Day> = new.iter().map(|weight| weight.date).collect();
    weights.retain(|weight| !dates.contains(&weight.date));
    weights.extend(new);
    weights.sort_by_key(|weight| (weight.date, weight.instrument));
    weights.dedup_by_key(|weight| (weight.date, weight.instrument));

    let mut lists = MemberLists::default();
    for weight in &weights {
        lists.0.entry(weight.date).or_default().insert(weight.instrument);
    }
    let mut spans = Vec::new();
    for (symbol, own) in lists.spans(BTreeSet::new(), start, last) {
        spans.extend(own.into_iter().map(|(first, last)| Span { symbol, first, last }));
    }
    write_rows(&path, weights)?;
    if !spans.is_empty() {
        let (name, bytes) = market_file(market, &spans);
        files::write_whole(&folder.join(name), bytes)?;
    }
    Ok(())
}

/// Asks for each day since the last ex-date that is known, and keeps what it got even if it then fails.
fn update_dividends(client: &mut Tushare, folder: &Path, days: &[Day]) -> Result<()> {
    let path = folder.join("dividends.csv");
    let mut dividends: Vec<Dividend> = read_rows(&path)?;
    let known_until = dividends.last().map_or(Day::MIN, |dividend| dividend.ex_date);
    let days = &days[days.partition_point(|&day| day <= known_until)..];
    let mut progress = Progress::new("fetching dividends");
    let fetched = days.iter().try_for_each(|&day| {
        progress.day_done(days.len());
        client.dividends(day).map(|new| dividends.extend(new))
    });
    write_rows(&path, dividends)?;
    Ok(fetched?)
}

fn read_rows<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, BadInput> {
    let text = if path.exists() { files::read_text(path)? } else { String::new() };
    csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>().at(path.display())
}

/// With no rows, the file stays as it is.
fn write_rows(path: &Path, rows: impl IntoIterator<Item = impl Serialize>) -> Result<(), BadInput> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.serialize(row)).at(path.display())?;
    let bytes = writer.into_inner().at(path.display())?;
    if bytes.is_empty() { Ok(()) } else { files::write_whole(path, bytes) }
}
