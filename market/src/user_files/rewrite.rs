//! Writes a whole data folder, from new sources and from what the folder held before.

use std::{collections::BTreeSet, io::Write, path::Path};

use qlive_contracts::{
    BadInput, Day, Hash, Locate, Symbol,
    files::{self, StagedFile},
};
use qlive_policies::{Library, ids};

use super::{
    content_id::DayHashes,
    exact::{self, EXACT_FILE, ExactValues},
    fields,
    findings::{self, FINDINGS_HEADER, Finding},
    folder::FINDINGS_FILE,
    gathered::Gathered,
    last_bars::{self, LastBar, LastBars},
    series::Series,
    warnings::Warnings,
};
use crate::{
    import_manifest::{FORMAT_VERSION, Manifest},
    provider::{ProviderFile, Span, calendar_file, field_file, market_file, write_file},
};

/// Fills `folder`, which will be renamed to `out`. Returns the findings that the new rows touch.
pub(super) fn write(
    (folder, out): (&Path, &Path),
    gathered: &Gathered,
    mut stored: Option<ExactValues>,
    warnings: &mut Warnings,
) -> Result<(Manifest, Vec<Finding>), BadInput> {
    let market = Library::built_in().market(ids::MARKET).at(ids::MARKET)?;
    let calendar: Vec<Day> = gathered.days.iter().copied().collect();
    let symbols: BTreeSet<Symbol> =
        gathered.rows.keys().copied().chain(stored.iter().flat_map(ExactValues::symbols)).collect();
    let exact_path = folder.join(EXACT_FILE);
    let mut exact_file = StagedFile::create(&exact_path)?;
    let mut hashes = DayHashes::new(&calendar);
    let mut last_bars = LastBars::new();
    let mut listing = FINDINGS_HEADER.to_owned();
    let mut news = Vec::new();
    for symbol in symbols {
        let before = stored.as_mut().map(|stored| stored.read(symbol)).transpose()?.flatten();
        let origins = gathered.rows.get(&symbol).cloned().unwrap_or_default();
        let new_from = origins.iter().map(|origin| origin.day).min().map_or(Day::MAX, |first| {
            before.as_ref().and_then(|before| before.days.last()).map_or(first, |&last| first.min(last.plus(1)))
        });
        let series = Series::merge(symbol, before.as_ref(), origins, &gathered.sheets, warnings)?;
        if series.days.is_empty() {
            continue;
        }
        let rows: Result<Vec<usize>, _> = series.days.iter().map(|day| calendar.binary_search(day)).collect();
        let rows = rows.map_err(|_| "lacks days that have bars; import the sources again into a new folder");
        let rows = rows.at(out.join("calendars/day.txt").display())?;

        let derived = fields::derive(&series, None, warnings);
        for (name, values) in &derived.fields.0 {
            write_file(folder, &field_file(symbol, name, rows[0], &fields::spread(values, &rows)))?;
        }
        exact_file.write_all(&exact::record(&series)).at(out.display())?;
        hashes.add(&series, &derived.fields);
        let placed = findings::Placed { rows: &rows, calendar: &calendar, bars_before: (rows[0] > 0).then_some(0) };
        for found in findings::find(&series, &derived.fields, placed, &market, gathered.has_unadjusted_change) {
            listing += &found.line();
            if found.last >= new_from {
                news.push(found);
            }
        }
        last_bars.insert(symbol, LastBar::of(&series, &derived));
    }
    if last_bars.is_empty() {
        return Err(gathered.no_bars(
            "has no bars: no row has a close and trading; import its columns together with bars, or with --update",
        ));
    }
    // These are synced: after a power cut they are enough for an update to rebuild the rest.
    let ours = [calendar_file(&calendar), all_market(&last_bars), (FINDINGS_FILE.to_owned(), listing.into_bytes())];
    for (name, bytes) in gathered.markets.iter().chain(&ours) {
        files::write_whole(&folder.join(name), bytes)?;
    }
    exact_file.commit()?;
    last_bars::write(folder, &last_bars)?;
    let manifest = manifest(&last_bars, &calendar, hashes.content_id(Hash::default()));
    manifest.write(folder)?;
    Ok((manifest, news))
}

pub(super) fn all_market(last_bars: &LastBars) -> ProviderFile {
    let span = |(&symbol, last): (&Symbol, &LastBar)| Span { symbol, first: last.first_day, last: last.day };
    market_file("all", &last_bars.iter().map(span).collect::<Vec<Span>>())
}

pub(super) fn manifest(last_bars: &LastBars, calendar: &[Day], content_id: Hash) -> Manifest {
    Manifest {
        format_version: FORMAT_VERSION,
        content_id,
        instruments: last_bars.len(),
        bars: last_bars.values().map(|last| last.bars).sum(),
        first_day: calendar[0],
        last_day: calendar[calendar.len() - 1],
        fields: last_bars.values().flat_map(|last| &last.fields).cloned().collect(),
    }
}
