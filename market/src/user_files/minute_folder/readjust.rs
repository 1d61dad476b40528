//! Keeps a folder's minute bars on the scale of its daily bars, when an update of those changes their factors.

use std::path::Path;

use qlive_contracts::{BadInput, Locate, Symbol};
use qlive_policies::{Library, ids};

use super::{
    daily::{self, INSTRUMENTS_AT_ONCE},
    manifest::{Factors, MinuteManifest},
    spill::Spill,
    writer::Writer,
};
use crate::{
    provider::Provider,
    user_files::{
        minutes::{QlibMinutes, minute_frequencies},
        warnings::Warnings,
    },
};

/// `staged` is the next version of `out`. It has the new daily files, and the old minute files.
pub(in crate::user_files) fn readjust(staged: &Path, out: &Path, warnings: &mut Warnings) -> Result<(), BadInput> {
    for frequency in minute_frequencies(out) {
        let manifest = MinuteManifest::read(out, frequency)?;
        let Some(manifest) = manifest.filter(|manifest| manifest.factors == Factors::OwnDaily) else { continue };
        let daily = Provider::open(staged)?;
        if !factors_differ(&manifest, &Provider::open(out)?, &daily)? {
            continue;
        }
        let writer = Writer {
            out,
            frequency,
            sessions: &Library::built_in().market(ids::MARKET).at(ids::MARKET)?.sessions,
            daily: Some(&daily),
            stored: Some(&QlibMinutes::open(out, frequency)?),
            spill: &Spill::in_folder(staged).at(out.display())?,
        };
        writer.write(staged, manifest, warnings)?;
    }
    Ok(())
}

fn factors_differ(manifest: &MinuteManifest, before: &Provider, after: &Provider) -> Result<bool, BadInput> {
    let Some((first_day, _)) = manifest.period() else { return Ok(false) };
    let symbols: Vec<Symbol> = manifest.spans.keys().copied().collect();
    for batch in symbols.chunks(INSTRUMENTS_AT_ONCE) {
        let new = daily::load(after, batch, first_day)?;
        for (symbol, old_days) in daily::load(before, batch, first_day)? {
            let (first, last) = manifest.spans[&symbol];
            let new_factor = |day| Some(new.get(&symbol)?.get(day)?.factor);
            if old_days.range(first..=last).any(|(day, old)| new_factor(day).is_some_and(|factor| factor != old.factor))
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
