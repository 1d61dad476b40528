//! A bundle's models by date: a rolling run has one for each period, and any other run has one for all days.

use qlive_contracts::{
    BadInput, Day, Locate,
    bundle::{Bundle, MANIFEST_FILE, Model, Processor, RollingPeriod},
};

use super::predictor::Predictor;
use crate::signal::processor;

#[derive(Debug)]
pub(crate) struct DatedModels {
    /// Their first days ascend, and there is at least one.
    periods: Vec<Period>,
}

/// A model, with the processors that were fitted for it.
#[derive(Debug)]
pub(crate) struct Period {
    first_day: Day,
    /// The filters are not among them.
    pub(crate) processors: Vec<Processor>,
    pub(crate) predictor: Predictor,
}

impl DatedModels {
    pub(crate) fn load(bundle: &Bundle) -> Result<Self, BadInput> {
        let manifest = bundle.manifest();
        let Model::Rolling { periods } = &manifest.model else {
            return Ok(Self { periods: vec![Period::load(bundle, Day::MIN, &manifest.processors, &manifest.model)?] });
        };
        let is_in_order = periods.is_sorted_by(|one, next| one.first_day < next.first_day);
        let take_the_same = periods.iter().all(|period| period.model.sequence() == manifest.model.sequence());
        if periods.is_empty() || !is_in_order || !take_the_same {
            let cause = "a rolling run needs periods in the order of their days, whose models take the same inputs";
            return Err(BadInput::new(bundle.place(MANIFEST_FILE), cause));
        }
        let load = |RollingPeriod { first_day, processors, model, .. }: &RollingPeriod| {
            Period::load(bundle, *first_day, processors.as_ref().unwrap_or(&manifest.processors), model)
        };
        Ok(Self { periods: periods.iter().map(load).collect::<Result<_, _>>()? })
    }

    /// The number of the period whose model scores a day.
    pub(crate) fn period_of(&self, day: Day) -> usize {
        self.periods.partition_point(|period| period.first_day <= day).saturating_sub(1)
    }

    pub(crate) fn on(&self, day: Day) -> &Period {
        &self.periods[self.period_of(day)]
    }
}

impl Period {
    fn load(bundle: &Bundle, first_day: Day, processors: &[Processor], model: &Model) -> Result<Self, BadInput> {
        let columns = bundle.manifest().features.len();
        processors.iter().try_for_each(|step| processor::validate(step, columns)).at(bundle.place(MANIFEST_FILE))?;
        let processors = processors.iter().filter(|step| !matches!(step, Processor::Filter(_))).cloned().collect();
        Ok(Self { first_day, processors, predictor: Predictor::load(bundle, model)? })
    }
}
