//! Scores a bundle from a home's history, and from the feed's bars where that ends.

use std::{collections::BTreeMap, sync::Arc};

use qlive_contracts::{
    BadInput, Day, DayBars, Locate, ScoreRequest, ScoreSource, Scores, Symbol, Timestamp, Trade, bundle::Bundle,
};
use qlive_market::{DaySoFar, FeedBars, History, NotAvailable, Provider};
use qlive_policies::AsOfPolicy;
use qlive_replay::{Evidence, HistoryCheck, HistoryVerdict, contradiction, decide};
use qlive_strategies::{Explanation, Scorer, Strategy, step_scores, targets::UserClass};

use crate::context::AppContext;

pub const AWAITING_HISTORY: &str = "the history source does not have";
/// The feed's bars may fill gaps in this many of the source's last days.
const DAYS_FILLED: usize = 10;

/// A day could not be scored. The text goes into the journal as the reason for a late plan.
#[derive(Debug, thiserror::Error)]
pub enum ScoringError {
    /// The day's bars have not come yet, which is usual in the early evening.
    #[error("{prefix} {0}", prefix = AWAITING_HISTORY)]
    AwaitingHistory(String),
    #[error(transparent)]
    Input(#[from] BadInput),
    #[error("{0}")]
    Failed(String),
}

fn failed(cause: impl ToString) -> ScoringError {
    ScoringError::Failed(cause.to_string())
}

/// Scores one bundle day after day, and keeps its history in memory in between.
pub struct BundleScorer {
    pub strategy: Arc<Strategy>,
    check: HistoryCheck,
    stream: Option<Stream>,
}

/// A scorer with the history that it has been fed.
struct Stream {
    fingerprint: u64,
    history: History,
    scorer: Scorer,
    /// Later days of `history` were built from the feed.
    source_ends: Day,
    /// The feed has filled what it can of the source's days up to this one.
    filled_through: Day,
    /// The latest of those days on which it gave a bar.
    last_filled: Option<Day>,
    /// There is no verdict until the history has been held against the bundle's evidence.
    verdict: Option<HistoryVerdict>,
    /// The stream that this one replaced, until what it has computed is taken over.
    earlier: Option<Box<Stream>>,
}

impl BundleScorer {
    /// `evidence` is the bundle's, and the history is held against it.
    pub fn new(context: &AppContext, bundle: &Bundle, evidence: &Evidence) -> Result<Self, BadInput> {
        let scorer = Self::for_explaining(context, bundle)?;
        Ok(Self { check: HistoryCheck::new(&scorer.strategy, evidence), ..scorer })
    }

    /// An explanation takes the history as it is, so it need not read the evidence, which may be large.
    pub(crate) fn for_explaining(context: &AppContext, bundle: &Bundle) -> Result<Self, BadInput> {
        let strategy = Strategy::load(bundle, Some(&context.home.tables()))?;
        Ok(Self { strategy, check: HistoryCheck::default(), stream: None })
    }

    /// Refuses a bundle that does not compute what its run did, from the run's own inputs or from the home's history.
    /// `Differs` is therefore never returned.
    pub fn verify(
        &mut self,
        context: &AppContext,
        bundle: &Bundle,
        evidence: &Evidence,
    ) -> Result<HistoryVerdict, BadInput> {
        let provider = context.history()?;
        let stream = refresh(&mut self.stream, &self.strategy, &provider)?;
        let verdict = stream.verdict(&self.check, &self.strategy, context);
        let gates = context.rules.library.gates(&context.config.policies.gates).at("policies")?;
        if let Some(cause) = contradiction(&self.strategy, evidence, &provider, &gates, verdict)? {
            return Err(BadInput::new(format_args!("bundle {}", bundle.hash().short()), cause));
        }
        refuse_other_data(verdict, &provider)?;
        Ok(verdict.clone())
    }

    /// Scores a day for trading, from what was available `at`. Until the evening's deadline it waits for every member's
    /// bar.
    pub fn score(&mut self, context: &AppContext, day: Day, at: Timestamp) -> Result<Scores, ScoringError> {
        let provider = context.history()?;
        let stream = refresh(&mut self.stream, &self.strategy, &provider)?;
        if let Some(symbol) = provider.unfetched_member(&self.strategy.manifest().universe)? {
            return Err(ScoringError::AwaitingHistory(format!(
                "the days since {} for {symbol} yet",
                provider.folder_ends()
            )));
        }
        stream.complete(context, day, at)?;
        let deadline = day.at(context.rules.as_of.history_deadline);
        if at < deadline {
            let missing = stream.history.at_close(day, &context.rules.as_of).map_err(failed)?.missing_rows();
            let awaited: Vec<Symbol> = missing.iter().filter(|row| row.is_new).map(|row| row.symbol).collect();
            if let Some(first) = awaited.first() {
                let others = if awaited.len() > 1 { format!(" and {} more", awaited.len() - 1) } else { String::new() };
                let awaited = format!("{day} for {first}{others} yet; from {deadline} the feed's bars stand in");
                return Err(ScoringError::AwaitingHistory(awaited));
            }
        }
        stream.resume(&self.strategy, &context.rules.as_of);
        refuse_other_data(stream.verdict(&self.check, &self.strategy, context), &provider)?;
        stream.score_for_plan(context, &self.strategy, day, at)
    }

    /// Scores the day that `feed` has so far, on top of the history up to the day before.
    pub fn score_day_so_far(
        &mut self,
        context: &AppContext,
        feed: &FeedBars,
        at: Timestamp,
    ) -> Result<(DaySoFar, Scores), ScoringError> {
        let as_of = &context.rules.as_of;
        let eve = context.current_calendar().previous_trading_day(feed.end.day).map_err(failed)?;
        self.score(context, eve, at)?;
        let Stream { history, scorer, .. } = self.stream.as_mut().expect("it has just scored");
        let yesterday = history.as_of(at, as_of).day(eve).map_err(failed)?;
        Ok(scorer.score_day_so_far(&self.strategy, (yesterday, feed), as_of.membership_carry_days, at)?)
    }

    /// Scores a day for a preview or an explanation. It takes the history as it is, and waits for no single member.
    pub fn score_unchecked(&mut self, context: &AppContext, day: Day, at: Timestamp) -> Result<Scores, ScoringError> {
        let stream = refresh(&mut self.stream, &self.strategy, &context.history()?)?;
        stream.complete(context, day, at)?;
        stream.resume(&self.strategy, &context.rules.as_of);
        stream.score_for_plan(context, &self.strategy, day, at)
    }

    /// The same, without the scores of an earlier step.
    pub(crate) fn score_day_alone(
        &mut self,
        context: &AppContext,
        day: Day,
        at: Timestamp,
    ) -> Result<Scores, ScoringError> {
        let stream = refresh(&mut self.stream, &self.strategy, &context.history()?)?;
        stream.complete(context, day, at)?;
        stream.score(context, day, at)
    }

    /// A table's instance may have been given names that its bundle does not list. Their prices are needed too.
    pub fn follow(&mut self, context: &AppContext, request: &ScoreRequest) -> Result<(), BadInput> {
        let Some(snapshot) = &request.snapshot else { return Ok(()) };
        let in_use: Vec<Symbol> =
            snapshot.given.symbols().into_iter().chain(snapshot.book.positions.keys().copied()).collect();
        if self.strategy.widened_to(in_use.iter().copied()).is_some()
            && let Some(widened) = self.strategy.widened_to(context.history()?.known(&in_use)?)
        {
            self.strategy = Arc::new(widened);
            self.stream = None;
        }
        Ok(())
    }

    /// Adds the targets that the request asks for to `scores`, which must be the ones that were scored last.
    pub fn decide(
        &self,
        context: &AppContext,
        (request, scores): (&ScoreRequest, Scores),
        class: Option<&mut (dyn UserClass + '_)>,
        fills: &[Trade],
    ) -> Result<Scores, ScoringError> {
        let Some((snapshot, stream)) = request.snapshot.as_deref().zip(self.stream.as_ref()) else { return Ok(scores) };
        let rules = &context.current_rules();
        let row = stream.history.as_of(request.as_of, &rules.as_of).day(request.day).map_err(failed)?;
        decide((&self.strategy, class), rules, (row, None, &scores), (snapshot, fills))?.map_err(failed)
    }

    /// Explains a score of the day that was scored last. Returns `None` for signals, and for an instrument that had no
    /// score.
    pub(crate) fn explain(&mut self, symbol: Symbol) -> Result<Option<Explanation>, ScoringError> {
        let Some(Stream { history, scorer, .. }) = &mut self.stream else { return Ok(None) };
        let found = scorer.stream().zip(history.symbols().iter().position(|&known| known == symbol));
        Ok(found.map(|(stream, index)| stream.explain(index)).transpose().map_err(failed)?.flatten())
    }
}

impl Stream {
    fn verdict(&mut self, check: &HistoryCheck, strategy: &Strategy, context: &AppContext) -> &HistoryVerdict {
        self.verdict.get_or_insert_with(|| check.run(strategy, &self.history, &mut self.scorer, &context.rules.as_of))
    }

    /// Keeps what the earlier stream computed, as far as the history is still the same.
    fn resume(&mut self, strategy: &Strategy, as_of: &AsOfPolicy) {
        let Some(earlier) = self.earlier.take() else { return };
        let Some(changes) = self.history.changes_since(&earlier.history) else { return };
        let run_ends = strategy.manifest().research.last_signal_day;
        if earlier.source_ends >= run_ends && changes.first_revised.is_none_or(|day| day > run_ends) {
            self.verdict = self.verdict.take().or(earlier.verdict);
        }
        if let Some((stream, computed)) = self.scorer.stream().zip(earlier.scorer.into_stream()) {
            stream.resume(computed, &self.history, &changes, as_of);
        }
    }

    /// Adds what the feed knows and the source lacks, up to `day`. Its bars of `day` itself count from the deadline.
    fn complete(&mut self, context: &AppContext, day: Day, at: Timestamp) -> Result<(), ScoringError> {
        let deadline = day.at(context.rules.as_of.history_deadline);
        let source_ends = self.source_ends;
        if day > source_ends && at < deadline {
            let awaited = format!("{day} yet; from {deadline} bars built from the feed stand in");
            return Err(ScoringError::AwaitingHistory(awaited));
        }
        let days = self.history.days();
        let in_source = &days[..days.partition_point(|&known| known <= day.min(source_ends))];
        let mut unfilled = in_source[in_source.len().saturating_sub(DAYS_FILLED)..].to_vec();
        unfilled.retain(|&known| known > self.filled_through);
        for known in unfilled {
            let Some(bars) = context.feed_bars(known)? else { continue };
            self.history.mark_suspensions(&bars);
            if known < day || at >= deadline {
                self.fill(&bars);
            }
        }
        while let Some(&last) = self.history.days().last().filter(|&&last| last < day) {
            let next = context.current_calendar().next_trading_day(last).map_err(failed)?;
            let bars = context.feed_bars(next)?.ok_or_else(|| {
                failed(format!(
                    "the history source ends on {source_ends}, and the feed gave no bars for {next}; update the source"
                ))
            })?;
            self.history.append(&bars).map_err(failed)?;
        }
        Ok(())
    }

    fn fill(&mut self, bars: &DayBars) {
        self.filled_through = bars.day;
        if self.history.fill_missing_bars(bars) {
            self.last_filled = Some(bars.day);
            if let Some(stream) = self.scorer.stream() {
                stream.restart();
            }
        }
    }

    /// On the evening before the last day of a week's or a month's step, it adds the scores of the step before. They
    /// are computed again, so that they need no earlier evening of the daemon's.
    fn score_for_plan(
        &mut self,
        context: &AppContext,
        strategy: &Strategy,
        day: Day,
        at: Timestamp,
    ) -> Result<Scores, ScoringError> {
        let research = &strategy.manifest().research;
        let step = research.time_step();
        if step.is_day() {
            return self.score(context, day, at);
        }
        let calendar = context.current_calendar();
        let deal_day = calendar.next_trading_day(day).map_err(failed)?;
        if !step.ends_on(deal_day, &calendar) {
            return self.score(context, day, at);
        }
        // The run had no scores before its test began.
        let mut days = step.signal_days(self.history.days(), deal_day).to_vec();
        days.retain(|&earlier| earlier >= research.first_signal_day || day < research.first_signal_day);
        let mut scored = BTreeMap::new();
        let mut problem = None;
        for &earlier in &days {
            match self.score(context, earlier, at) {
                Ok(found) => _ = scored.insert(earlier, found.scores),
                Err(cause) => problem = Some((earlier, cause)),
            }
        }
        // An earlier day only adds names that had no score on the last one, but the last day decides the ranking.
        if let Some((last, cause)) = problem.filter(|(failed_on, _)| days.last() == Some(failed_on)) {
            return Err(failed(format!("{deal_day} trades the scores of {last}, and there are none: {cause}")));
        }
        let scores = self.score(context, day, at)?;
        let today = self.history.as_of(at, &context.rules.as_of).day(day).map_err(failed)?;
        Ok(Scores { step: Some(Box::new(step_scores(&days, &scored, today))), ..scores })
    }

    fn score(&mut self, context: &AppContext, day: Day, at: Timestamp) -> Result<Scores, ScoringError> {
        let as_of = &context.rules.as_of;
        let row = self.history.as_of(at, as_of).day(day);
        let scores = match row.and_then(|row| self.scorer.score(row, as_of.membership_carry_days, at)) {
            Err(NotAvailable::NotYet(day)) => {
                return Err(ScoringError::AwaitingHistory(format!("final bars of {day} yet")));
            }
            scored => scored.map_err(failed)?,
        };
        if scores.scores.is_empty() {
            return Err(failed(format!("no member of the universe has data for {day}")));
        }
        let is_from_feed = day > self.source_ends || self.last_filled == Some(day);
        Ok(Scores { source: if is_from_feed { ScoreSource::Feed } else { ScoreSource::History }, ..scores })
    }
}

fn refuse_other_data(verdict: &HistoryVerdict, provider: &Provider) -> Result<(), BadInput> {
    if let HistoryVerdict::Differs(_) = verdict {
        let cause = format!("{verdict}. Set `history` to the run's data, or run the research again on this");
        return Err(BadInput::new(provider.root().display(), cause));
    }
    Ok(())
}

/// Changes whenever a file that the strategy reads from the history is written.
pub fn history_fingerprint(strategy: &Strategy, provider: &Provider) -> Result<u64, BadInput> {
    provider.fingerprint(&strategy.manifest().universe, strategy.references(), &strategy.fields())
}

/// Any change to the source may be a revision, so the history is then read again.
fn refresh<'a>(
    stream: &'a mut Option<Stream>,
    strategy: &Strategy,
    provider: &Provider,
) -> Result<&'a mut Stream, BadInput> {
    let fingerprint = history_fingerprint(strategy, provider)?;
    if let Some(unchanged) = stream.take_if(|stream| stream.fingerprint == fingerprint) {
        return Ok(stream.insert(unchanged));
    }
    let (mut history, scorer) = strategy.start(provider)?;
    if history_fingerprint(strategy, provider)? != fingerprint {
        return Err(BadInput::new(provider.root().display(), "the history source is being written to"));
    }
    history.drop_unfinished_day();
    let source_ends = *history.days().last().ok_or("the history source is empty").at(provider.root().display())?;
    // A stream that has taken nothing over has computed nothing yet.
    let earlier = stream.take().map(|mut stream| stream.earlier.take().unwrap_or_else(|| Box::new(stream)));
    Ok(stream.insert(Stream {
        earlier,
        fingerprint,
        history,
        scorer,
        source_ends,
        filled_through: Day::MIN,
        last_filled: None,
        verdict: None,
    }))
}
