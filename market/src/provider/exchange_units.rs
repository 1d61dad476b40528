//! What a folder's bars need to be read in exchange units: its conventions, and each instrument's ex-dates.

use qlive_contracts::{BadInput, Symbol, VolumeUnit, bundle::Universe};
use rayon::prelude::*;

use super::{load::Provider, series::value_at};
use crate::{
    conventions::{Conventions, SURVEYED_FIELDS, Survey, ex_dates},
    history::History,
    import_manifest::Manifest,
    index_codes::is_index,
};

const BAR_FIELDS: [&str; 7] = ["open", "high", "low", "close", "volume", "factor", "change"];
/// The survey takes every so-manyth instrument first, so that it meets every board early.
const SURVEY_PASSES: usize = 100;

impl Provider {
    /// Takes a person's word for the unit of volume, unless the amounts prove another.
    pub fn with_volume_unit(self, stated: Option<VolumeUnit>) -> Result<Self, BadInput> {
        let Some(stated) = stated else { return Ok(self) };
        let conventions = self.survey().conclude(Some(stated));
        if conventions.volume_unit != stated {
            let proved = conventions.volume_unit;
            let cause = format!("its amounts show that its volume is in {proved}, not {stated}; state no unit");
            return Err(BadInput::new(self.root.display(), cause));
        }
        Ok(Self { conventions: conventions.into(), ..self })
    }

    /// The conventions are worked out when they are first asked for.
    pub fn conventions(&self) -> Conventions {
        *self.conventions.get_or_init(|| {
            let is_imported = Manifest::read(&self.root).is_ok_and(|manifest| manifest.is_some());
            self.survey().conclude(is_imported.then_some(VolumeUnit::Shares))
        })
    }

    /// A damaged file is left out here. It is reported when its instrument is loaded.
    fn survey(&self) -> Survey {
        let stocks: Vec<(Symbol, String)> =
            self.source.instruments().filter(|(symbol, _)| !is_index(*symbol)).collect();
        let spread = (0..SURVEY_PASSES).flat_map(|pass| stocks.iter().skip(pass).step_by(SURVEY_PASSES));
        let mut survey = Survey::default();
        for (symbol, name) in spread {
            let fields = SURVEYED_FIELDS.map(|field| self.source.series(*symbol, name, field).ok().flatten());
            let Some((start, closes)) = &fields[0] else { continue };
            survey.add((*start..start + closes.len()).map(|row| fields.each_ref().map(|field| value_at(field, row))));
            if survey.has_seen_enough() {
                break;
            }
        }
        survey
    }

    /// Reads all that [`crate::instrument_day`] needs, and `more_fields` with it.
    pub fn load_bars(&self, universe: &Universe, more_fields: &[&str], first_row: usize) -> Result<History, BadInput> {
        let mut history = self.load(universe, &[&BAR_FIELDS, more_fields].concat(), first_row)?;
        if history.conventions.change_gives_ex_dates() {
            return Ok(history);
        }
        // The whole series is used, so that an ex-date does not depend on the period that was asked for.
        let of_instrument = |(symbol, (name, _)): (Symbol, (String, _))| {
            let (start, closes) = self.series(symbol, &name, "close")?.unwrap_or_default();
            let factors = self.series(symbol, &name, "factor")?;
            let bars = (start..).zip(closes).map(|(row, close)| (row, close, value_at(&factors, row)));
            Ok(ex_dates(bars))
        };
        history.ex_dates =
            self.listed(universe)?.into_par_iter().map(of_instrument).collect::<Result<_, BadInput>>()?;
        Ok(history)
    }
}
