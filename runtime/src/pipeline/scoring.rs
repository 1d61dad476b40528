//! The scoring workers. They read history off the engine's thread, and their results return as inputs.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use crossbeam::channel::{Receiver, Sender, bounded};
use qlive_contracts::{Day, Hash, ScoreOutcome, ScoreRequest, ScoreResult};
use qlive_reports::{AppContext, past_days};

use crate::{decider::Decider, metrics::Metrics, queue::Queue, security_master::SecurityMaster, sync::locked};

/// The most instances that a home runs. It sizes the queues of requests for scores.
pub(crate) const MAX_INSTANCES: usize = 256;
/// A worker ends after this many idle days, which is longer than any holiday. A bundle that has been replaced then
/// gives back its history's memory.
const IDLE_DAYS: i32 = 14;
const LONGEST_HISTORY_WAIT: Duration = Duration::from_secs(120);

/// Gives each bundle a thread, so that one that is slow, stuck or broken holds up no other.
pub(crate) fn dispatch<W: FnMut(&ScoreRequest) -> Result<ScoreOutcome>>(
    requests: &Receiver<ScoreRequest>,
    results: &Queue<ScoreResult>,
    new_worker: impl Fn() -> W + Clone + Send + 'static,
) -> Result<()> {
    let mut workers: BTreeMap<Hash, (Sender<ScoreRequest>, Day)> = BTreeMap::new();
    for request in requests {
        workers.retain(|_, (_, last)| last.plus(IDLE_DAYS) >= request.day);
        let (worker, last) = match workers.entry(request.bundle) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let (sender, own) = bounded(MAX_INSTANCES);
                let results = results.clone();
                let new_worker = new_worker.clone();
                thread::Builder::new().name("scoring".to_owned()).spawn(move || work(&own, &results, new_worker))?;
                unknown.insert((sender, request.day))
            }
        };
        *last = request.day;
        if let Err(refused) = worker.try_send(request) {
            let outcome = ScoreOutcome::Unavailable("its bundle is still being scored for an earlier day".to_owned());
            results.send(ScoreResult { request: refused.into_inner(), outcome });
        }
    }
    Ok(())
}

fn work<W: FnMut(&ScoreRequest) -> Result<ScoreOutcome>>(
    requests: &Receiver<ScoreRequest>,
    results: &Queue<ScoreResult>,
    new_worker: impl Fn() -> W,
) {
    let mut worker = new_worker();
    for request in requests {
        let outcome = catch_unwind(AssertUnwindSafe(|| worker(&request))).unwrap_or_else(|_| {
            worker = new_worker();
            Err(anyhow!("scoring failed with an internal error, which the log shows"))
        });
        let outcome = outcome.unwrap_or_else(|cause| ScoreOutcome::Unavailable(cause.to_string()));
        results.send(ScoreResult { request, outcome });
    }
}

/// Makes a worker, which is asked for one bundle only.
pub(crate) fn worker(
    context: AppContext,
    security_master: Arc<SecurityMaster>,
    metrics: Arc<Metrics>,
) -> impl FnMut(&ScoreRequest) -> Result<ScoreOutcome> {
    let mut loaded = None;
    move |request| {
        if context.config.history_source.source.is_some() {
            await_history(&metrics, request.day);
        }
        if !request.bars_of.is_empty() {
            let mut sessions = past_days::sessions(&context, &request.bars_of, request.day, request.as_of)?;
            for (details, _) in &mut sessions {
                details.profile = security_master.profile(details.symbol).or(&details.profile);
            }
            return Ok(ScoreOutcome::Bars(sessions));
        }
        let began = Instant::now();
        let decider = match &mut loaded {
            Some(known) => known,
            None => loaded.insert(Decider::new(&context, &context.bundle(request.bundle)?)?),
        };
        decider.scorer.follow(&context, request)?;
        let scores = security_master.annotate(decider.scorer.score(&context, request.day, request.as_of)?, request.day);
        let scores = decider.add_targets(&context, request, scores)?;
        metrics.scoring.record_since(began);
        Ok(ScoreOutcome::Scores(scores))
    }
}

/// The day is being fetched as its scores are first asked for. Without this wait, every evening would report a delay.
fn await_history(metrics: &Metrics, day: Day) {
    let began = Instant::now();
    while *locked(&metrics.history_asked_for) < Some(day) && began.elapsed() < LONGEST_HISTORY_WAIT {
        thread::sleep(Duration::from_millis(50));
    }
}
