//! The scoring workers. They read history off the engine's thread, and their results return as inputs.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
    thread,
    time::Instant,
};

use anyhow::{Context, Result, anyhow, ensure};
use crossbeam::channel::{Receiver, Sender, bounded};
use qlive_config::Home;
use qlive_contracts::{
    Day, DayBars, Hash, ScoreOutcome, ScoreRequest, ScoreResult, ScoreSource, Scores, bundle::Bundle, files,
};
use qlive_engine::Rules;
use qlive_market::{History, Provider};
use qlive_strategies::{Scorer, Strategy};

use super::{control::MAX_INSTANCES, health::Meters, queue::Queue};

pub(super) const NO_HISTORY: &str = "no history source is set; set `history` in qlive.yaml and restart the daemon";

/// Gives each bundle a thread, so that one that is slow, stuck or broken holds up no other.
pub(super) fn dispatch<W: FnMut(&ScoreRequest) -> Result<Scores>>(
    requests: &Receiver<ScoreRequest>,
    results: &Queue<ScoreResult>,
    new_worker: impl Fn() -> W + Clone + Send + 'static,
) -> Result<()> {
    let mut workers: BTreeMap<Hash, Sender<ScoreRequest>> = BTreeMap::new();
    for request in requests {
        let worker = match workers.entry(request.bundle) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let ((sender, own), results, new_worker) =
                    (bounded(MAX_INSTANCES), results.clone(), new_worker.clone());
                thread::Builder::new().name("scoring".to_owned()).spawn(move || work(&own, &results, new_worker))?;
                unknown.insert(sender)
            }
        };
        if let Err(refused) = worker.try_send(request) {
            let outcome = ScoreOutcome::Unavailable("its bundle is still being scored for an earlier day".to_owned());
            results.send(ScoreResult { request: refused.into_inner(), outcome });
        }
    }
    Ok(())
}

fn work<W: FnMut(&ScoreRequest) -> Result<Scores>>(
    requests: &Receiver<ScoreRequest>,
    results: &Queue<ScoreResult>,
    new_worker: impl Fn() -> W,
) {
    let mut worker = new_worker();
    for request in requests {
        let scores = catch_unwind(AssertUnwindSafe(|| worker(&request))).unwrap_or_else(|_| {
            worker = new_worker();
            Err(anyhow!("scoring failed with an internal error, which the log shows"))
        });
        let outcome = scores.map_or_else(|cause| ScoreOutcome::Unavailable(cause.to_string()), ScoreOutcome::Scores);
        results.send(ScoreResult { request, outcome });
    }
}

/// What every worker starts from.
#[derive(Clone)]
pub(super) struct Scoring {
    pub(super) home: Home,
    pub(super) source: Option<PathBuf>,
    pub(super) rules: Rules,
    pub(super) meters: Arc<Meters>,
}

type Loaded = Option<(Arc<Strategy>, Option<Stream>)>;

/// A scorer with the history that it has been fed.
struct Stream {
    fingerprint: u64,
    history: History,
    scorer: Scorer,
    /// Later days of `history` were built from the feed.
    source_ends: Day,
}

impl Scoring {
    pub(super) fn worker(self) -> impl FnMut(&ScoreRequest) -> Result<Scores> {
        let mut loaded = None;
        move |request| {
            let began = Instant::now();
            self.score(&mut loaded, request).inspect(|_| self.meters.scoring.record_since(began))
        }
    }

    fn score(&self, loaded: &mut Loaded, request: &ScoreRequest) -> Result<Scores> {
        let (strategy, stream) = match loaded {
            Some(known) => known,
            None => {
                let folder = self.home.bundle(request.bundle);
                let bundle = Bundle::open(&folder)?;
                ensure!(
                    bundle.hash() == request.bundle,
                    "{} holds another bundle than the one deployed",
                    folder.display()
                );
                loaded.insert((Strategy::load(&bundle, Some(&self.home.tables()))?, None))
            }
        };
        let provider = Provider::open(self.source.as_ref().context(NO_HISTORY)?)?;
        let Stream { history, scorer, source_ends, .. } = refresh(stream, strategy, &provider)?;

        let (day, as_of) = (request.day, &self.rules.as_of);
        let source = if day <= *source_ends { ScoreSource::History } else { ScoreSource::Feed };
        let deadline = day.at(as_of.history_deadline);
        ensure!(
            source == ScoreSource::History || request.as_of >= deadline,
            "the history source does not have {day} yet; from {deadline} bars built from the feed stand in"
        );
        while let Some(&last) = history.days().last().filter(|&&last| last < day) {
            let next = self.rules.calendar.next_trading_day(last)?;
            let path = self.home.feed_bars(next);
            ensure!(
                path.exists(),
                "the history source ends on {source_ends}, and the feed gave no bars for {next}; update the source"
            );
            history.append(&files::read_json::<DayBars>(&path)?)?;
        }
        let scores =
            scorer.score(history.as_of(request.as_of, as_of).day(day)?, as_of.membership_carry_days, request.as_of)?;
        ensure!(!scores.scores.is_empty(), "no member of the universe has data for {day}");
        Ok(Scores { source, ..scores })
    }
}

/// Any change to the source may be a revision, so the stream is then rebuilt from its first day.
fn refresh<'a>(stream: &'a mut Option<Stream>, strategy: &Strategy, provider: &Provider) -> Result<&'a mut Stream> {
    let fingerprint = || provider.fingerprint(&strategy.manifest().universe, strategy.references(), &strategy.fields());
    let before = fingerprint()?;
    if let Some(unchanged) = stream.take().filter(|stream| stream.fingerprint == before) {
        return Ok(stream.insert(unchanged));
    }
    let (mut history, scorer) = strategy.start(provider)?;
    ensure!(fingerprint()? == before, "the history source is being written to");
    history.drop_unfinished_day();
    let source_ends = *history.days().last().context("the history source is empty")?;
    Ok(stream.insert(Stream { fingerprint: before, history, scorer, source_ends }))
}
