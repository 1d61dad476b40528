//! The scoring workers. They read history off the engine's thread, and their results return as inputs.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use crossbeam::channel::{Receiver, Sender, bounded};
use qlive_contracts::{Day, Hash, InstanceName, ScoreOutcome, ScoreRequest, ScoreResult};
use qlive_reports::{AppContext, past_days};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::live_bars::LiveBars;
use crate::{
    decider::{Decider, HomeBars},
    metrics::Metrics,
    queue::Queue,
    security_master::SecurityMaster,
    sync::locked,
};

/// The most instances that a home runs. It sizes the queues of requests for scores.
pub(crate) const MAX_INSTANCES: usize = 256;
/// A worker ends after this many idle days, which is longer than any holiday. A bundle that has been replaced then
/// gives back its history's memory.
const IDLE_DAYS: i32 = 14;
const MAX_THREADS_A_BUNDLE: usize = 4;
const LONGEST_HISTORY_WAIT: Duration = Duration::from_secs(120);

/// A request that only prepares an intraday bundle for its day gets no outcome.
type Answer = Result<Option<ScoreOutcome>>;

/// Gives each bundle threads of its own, so that one that is slow, stuck or broken holds up no other.
pub(crate) fn dispatch<W: FnMut(&ScoreRequest) -> Answer>(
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
                scoring_threads()?.spawn(move || work(&own, &results, new_worker));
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

/// Returns the threads that score one bundle. One core is left to quotes and orders. The threads end with the work that
/// they are given.
pub fn scoring_threads() -> Result<ThreadPool> {
    let spare_cores = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
    let builder = ThreadPoolBuilder::new().thread_name(|_| "scoring".to_owned());
    Ok(builder.num_threads(spare_cores.clamp(1, MAX_THREADS_A_BUNDLE)).build()?)
}

fn work<W: FnMut(&ScoreRequest) -> Answer>(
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
        if let Some(outcome) = outcome.unwrap_or_else(|cause| Some(ScoreOutcome::Unavailable(cause.to_string()))) {
            results.send(ScoreResult { request, outcome });
        }
    }
}

/// Makes a worker, which is asked for one bundle only.
pub(crate) fn worker(
    context: AppContext,
    security_master: Arc<SecurityMaster>,
    live_bars: Arc<LiveBars>,
    metrics: Arc<Metrics>,
) -> impl FnMut(&ScoreRequest) -> Answer {
    let mut loaded = None;
    move |request| {
        let await_day = || await_history(&context, &metrics, request.day);
        if !request.bars_of.is_empty() {
            await_day();
            let mut sessions = past_days::sessions(&context, &request.bars_of, request.day, request.as_of)?;
            for (details, _) in &mut sessions {
                details.profile = security_master.profile(details.symbol).or(&details.profile);
            }
            return Ok(Some(ScoreOutcome::Bars(sessions)));
        }
        let decider = match &mut loaded {
            Some(known) => known,
            None => {
                let bundle = context.bundle(request.bundle)?;
                loaded.insert(Decider::new(&context, &bundle, &qlive_bridge::read_evidence(&bundle)?)?)
            }
        };
        if decider.scorer.strategy.manifest().research.intraday.is_some() {
            return answer_intraday(decider, (&context, &security_master, &live_bars), &metrics, request);
        }
        await_day();
        let began = Instant::now();
        decider.scorer.follow(&context, request)?;
        let scores = security_master.annotate(decider.scorer.score(&context, request.day, request.as_of)?, request.day);
        let mut scores = decider.add_targets(&context, request, scores)?;
        // Damaged minute bars must not cost a daily strategy its plan.
        match context.history().and_then(|history| history.volume_curves(&scores.symbols(), request.day)) {
            Ok(curves) => scores.volume_curves = curves,
            Err(cause) => tracing::warn!("`vwap` follows the usual volume curve, and not each stock's own: {cause}"),
        }
        metrics.scoring.record_since(began);
        Ok(Some(ScoreOutcome::Scores(scores)))
    }
}

/// Names the problem that an intraday instance has, if it could not be prepared for its day.
pub(super) fn preparation_of(instance: &InstanceName) -> String {
    format!("intraday {instance}")
}

/// A request with no bar only prepares the bundle for its day. A person hears of a problem then, before it costs a bar.
fn answer_intraday(
    decider: &mut Decider,
    (context, security_master, live_bars): (&AppContext, &SecurityMaster, &LiveBars),
    metrics: &Metrics,
    request: &ScoreRequest,
) -> Answer {
    let began = Instant::now();
    let epoch = metrics.epoch.load(Relaxed);
    live_bars.follow(request.as_of.day(), epoch)?;
    let source = &mut HomeBars { context, live: Some((live_bars, epoch)) };
    let outcome = match request.bar {
        Some(bar) => decider.decide_bar(source, security_master, (request, bar)).map(Some),
        None => decider.prepare(source, request).map(|()| None),
    };
    live_bars.forget_earlier();
    let problem = outcome.as_ref().err().filter(|_| request.bar.is_none());
    metrics.note_problem(
        &preparation_of(&request.instance),
        problem.map(|cause| format!("{} cannot decide today: {cause}", request.instance)),
    );
    if request.bar.is_none() {
        return Ok(None);
    }
    metrics.scoring.record_since(began);
    Ok(outcome?.map(ScoreOutcome::Scores))
}

/// The day is being fetched as its scores are first asked for. Without this wait, every evening would report a delay.
fn await_history(context: &AppContext, metrics: &Metrics, day: Day) {
    if context.config.history_source.source.is_none() {
        return;
    }
    let began = Instant::now();
    while *locked(&metrics.history_asked_for) < Some(day) && began.elapsed() < LONGEST_HISTORY_WAIT {
        thread::sleep(Duration::from_millis(50));
    }
}
