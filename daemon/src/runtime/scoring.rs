//! The scoring worker. It reads history off the engine's thread, and its results return as inputs.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::PathBuf,
    sync::Arc,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use crossbeam::channel::Receiver;
use qlive_config::Home;
use qlive_contracts::{
    Day, DayBars, Hash, ScoreOutcome, ScoreRequest, ScoreResult, ScoreSource, Scores, bundle::Bundle, files,
};
use qlive_engine::Rules;
use qlive_market::{History, Provider};
use qlive_strategies::{Scorer, Strategy};

use super::{health::Meters, queue::Queue};

pub(super) const NO_HISTORY: &str = "no history source is set; set `history` in qlive.yaml and restart the daemon";

pub(super) struct Scoring {
    home: Home,
    source: Option<PathBuf>,
    rules: Rules,
    meters: Arc<Meters>,
    bundles: BTreeMap<Hash, (Arc<Strategy>, Option<Stream>)>,
}

/// A scorer with the history that it has been fed.
struct Stream {
    fingerprint: u64,
    history: History,
    scorer: Scorer,
    /// Later days of `history` were built from the feed.
    source_ends: Day,
}

impl Scoring {
    pub(super) fn new(home: Home, source: Option<PathBuf>, rules: Rules, meters: Arc<Meters>) -> Self {
        Self { home, source, rules, meters, bundles: BTreeMap::new() }
    }

    pub(super) fn run(mut self, requests: &Receiver<ScoreRequest>, results: &Queue<ScoreResult>) -> Result<()> {
        for request in requests {
            let began = Instant::now();
            let scores = self.score(&request).inspect(|_| self.meters.scoring.record_since(began));
            let outcome =
                scores.map_or_else(|cause| ScoreOutcome::Unavailable(cause.to_string()), ScoreOutcome::Scores);
            results.send(ScoreResult { request, outcome });
        }
        Ok(())
    }

    fn score(&mut self, request: &ScoreRequest) -> Result<Scores> {
        let (strategy, stream) = match self.bundles.entry(request.bundle) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let folder = self.home.bundle(request.bundle);
                let bundle = Bundle::open(&folder)?;
                ensure!(
                    bundle.hash() == request.bundle,
                    "{} holds another bundle than the one deployed",
                    folder.display()
                );
                unknown.insert((Strategy::load(&bundle, Some(&self.home.tables()))?, None))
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
