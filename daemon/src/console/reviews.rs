//! An instance's gates and benchmark. They replay tapes and read history, so they are worked out in the background.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    thread::{self, JoinHandle},
};

use anyhow::Result;
use qlive_contracts::{Day, GateResult, Instance, InstanceName, Stage, Venue};
use qlive_replay::{Period, benchmark_returns};

use super::reader::View;
use crate::{assessment::steps_up, runtime::locked, setting::Setting};

type Step = (Venue, Stage);

pub(super) struct Review {
    /// It holds for as long as these stay the same: days closed, the stage, and breaches so far.
    basis: (u32, Stage, usize),
    pub(super) steps: Vec<(Step, Result<Vec<GateResult>>)>,
    /// A multiple of its value before the instance's first day.
    pub(super) benchmark: Vec<(Day, f64)>,
}

#[derive(Default)]
pub(super) struct Reviews {
    done: Arc<Mutex<BTreeMap<InstanceName, Arc<Review>>>>,
    worker: Mutex<Option<JoinHandle<()>>>,
}

impl View<'_> {
    /// The latest that there is. If that is out of date, a new one is begun, and pages are told when it is ready.
    pub(super) fn review(&self, instance: &Instance) -> Option<Arc<Review>> {
        let (name, reviews) = (&instance.spec.name, self.reviews);
        let (latest, basis) = (
            locked(&reviews.done).get(name).cloned(),
            (self.state.days_closed, instance.stage, self.ledger.breaches.len()),
        );
        let mut worker = locked(&reviews.worker);
        if latest.as_ref().is_none_or(|review| review.basis != basis)
            && worker.as_ref().is_none_or(JoinHandle::is_finished)
        {
            let (service, instance, done) = (self.service.clone(), instance.clone(), Arc::clone(&reviews.done));
            let days: Vec<Day> = self.ledger.closes(name).iter().map(|close| close.day).collect();
            let work = move || {
                let steps = steps_up(&instance)
                    .into_iter()
                    .map(|step| (step, service.setting.assess(&instance, step)))
                    .collect();
                let benchmark = benchmark(&service.setting, &instance, &days).unwrap_or_default();
                locked(&done).insert(instance.spec.name, Arc::new(Review { basis, steps, benchmark }));
                service.meters.changes.fetch_add(1, Relaxed);
            };
            *worker = thread::Builder::new().name("review".to_owned()).spawn(work).ok();
        }
        latest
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
