//! An instance's gates and benchmark, and the explanation of its results.

use std::sync::Arc;

use anyhow::Result;
use qlive_contracts::{Day, GateResult, Instance, Stage, Venue};
use qlive_replay::{Health, Ladder, Period, Summary, benchmark_returns};

use super::{background::Background, reader::View};
use crate::{
    assessment::steps_up,
    review::{Review, health},
    setting::Setting,
};

type Step = (Venue, Stage);

pub(super) struct Standing {
    pub(super) steps: Vec<(Step, Result<Vec<GateResult>>)>,
    /// Each is a multiple of its value before the instance's first day.
    pub(super) benchmark: Vec<(Day, f64)>,
    pub(super) shadow: Vec<(Day, f64)>,
}

pub(super) struct Explanation {
    pub(super) ladder: Ladder,
    pub(super) costs: Summary,
    pub(super) health: Vec<Health>,
}

#[derive(Default)]
pub(super) struct Reviews {
    standings: Background<Standing>,
    explanations: Background<Result<Explanation>>,
}

impl View<'_> {
    pub(super) fn standing(&self, instance: &Instance) -> Option<Arc<Standing>> {
        self.reviews.standings.latest(self, instance, |setting, instance| {
            let steps = steps_up(instance).into_iter().map(|step| (step, setting.assess(instance, step))).collect();
            let shadow = || anyhow::Ok(Review::of(setting, &instance.spec.name)?.inquire(|inquiry| inquiry.shadow())?);
            let shadow: Vec<(Day, f64)> = shadow().unwrap_or_default().into_iter().collect();
            let days: Vec<Day> = shadow.iter().map(|&(day, _)| day).collect();
            Standing { steps, benchmark: benchmark(setting, instance, &days).unwrap_or_default(), shadow }
        })
    }

    pub(super) fn explanation(&self, instance: &Instance) -> Option<Arc<Result<Explanation>>> {
        self.reviews.explanations.latest(self, instance, |setting, instance| {
            Ok(Review::of(setting, &instance.spec.name)?.inquire(|inquiry| {
                let costs = inquiry.slippage()?.grouped(|_| ()).into_values().next().unwrap_or_default();
                Ok(Explanation { ladder: inquiry.ladder()?, costs, health: health(inquiry, usize::MAX)? })
            })?)
        })
    }
}

fn benchmark(setting: &Setting, instance: &Instance, days: &[Day]) -> Result<Vec<(Day, f64)>> {
    let (Some(&first), Some(&last)) = (days.first(), days.last()) else { return Ok(Vec::new()) };
    let (history, bundle) = (setting.history()?, setting.bundle(instance.spec.bundle)?);
    let period = Period {
        days: history.days_between(first, last)?.to_vec(),
        first_signal_day: first,
        last_signal_day: last,
        cut_from: None,
    };
    let returns = benchmark_returns(&bundle.manifest().research.benchmark, &history, &period, &setting.rules.as_of)?;
    let compound = |value: &mut f64, (day, change): (Day, f64)| {
        *value *= 1.0 + change;
        Some((day, *value))
    };
    Ok(period.days.into_iter().zip(returns).scan(1.0, compound).collect())
}
