//! Numbers and stamps each input, runs the engine, and hands everything to the recorder. It never touches
//! the disk or a socket, so a halt takes effect, and cancels leave, before they are recorded.

use std::{
    hint,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use core_affinity::CoreId;
use crossbeam::channel::{Receiver, select_biased};
use qlive_config::EngineTuning;
use qlive_contracts::{Command, Event, Input, ScoreRequest, ScoreResult, Timestamp};
use qlive_engine::{Effects, Engine};
use qlive_gateway::{Clock, protocol};
use qlive_policies::calendar_warning;
use tokio::sync::oneshot;

use super::{
    clock_guard::{ClockGuard, Readings},
    messages::{Answer, ControlMessage, FeedMessage, Handled},
    recovery::JournalAhead,
};
use crate::{
    metrics::Metrics,
    queue::{Queue, Requests},
};

const TICK: Duration = Duration::from_secs(1);
pub(crate) const PRICE_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct EngineThread {
    engine: Engine,
    pub(crate) clock: Clock,
    guard: ClockGuard,
    record: Queue<Handled>,
    requests: Requests,
    metrics: Arc<Metrics>,
    last_input: u64,
    now: Timestamp,
    /// The engine's own requests, each with when its cause arrived. A result may also come unasked, when a day's data has
    /// been revised.
    scores_awaited: Vec<(ScoreRequest, Instant)>,
    step_done: Option<oneshot::Sender<()>>,
    prices_shown: Instant,
}

impl EngineThread {
    pub(crate) fn new(
        engine: Engine,
        clock: Clock,
        record: Queue<Handled>,
        requests: Requests,
        metrics: Arc<Metrics>,
    ) -> Self {
        // Inputs after the last commit are void, so their numbers are used again.
        let last_input = engine.state().last_input;
        let now = engine.state().last_at;
        Self {
            engine,
            clock,
            guard: ClockGuard::default(),
            record,
            requests,
            metrics,
            last_input,
            now,
            scores_awaited: Vec::new(),
            step_done: None,
            prices_shown: Instant::now(),
        }
    }

    /// Takes the next epoch, and returns once that is on disk.
    pub(crate) fn started(mut self, guard: ClockGuard, ahead: JournalAhead) -> Result<Self> {
        self.guard = guard;
        if ahead == JournalAhead::Reset {
            self.now = self.now.min(self.read_clock());
        }
        if !self.clock.is_simulated() && self.now > self.clock.now().plus_seconds(1) {
            tracing::warn!(
                "the journal reaches {}, which this machine's clock has not; engine time stands until then. If the \
                 clock is right, start with `qlive run --reset-clock`",
                self.now
            );
        }
        let (answer, recorded) = oneshot::channel();
        self.handle(Event::Start { epoch: self.engine.state().epoch + 1 }, Instant::now(), Some(answer));
        ensure!(recorded.blocking_recv().is_ok(), "the start could not be recorded; the log says why");
        Ok(self)
    }

    /// Commands come first, so that a halt never waits behind quotes.
    pub(crate) fn run(
        mut self,
        control: &Receiver<ControlMessage>,
        scores: &Receiver<ScoreResult>,
        feed: &Receiver<FeedMessage>,
        tuning: EngineTuning,
    ) -> Result<()> {
        if let Some(id) = tuning.core.filter(|&id| !core_affinity::set_for_current(CoreId { id })) {
            tracing::warn!("the engine could not be pinned to core {id}, and runs on any");
        }
        loop {
            let tick_at = Instant::now() + TICK;
            while tuning.spin && control.is_empty() && scores.is_empty() && feed.is_empty() && Instant::now() < tick_at
            {
                hint::spin_loop();
            }
            let is_recording = select_biased! {
                recv(control) -> message => self.handle_control(message.unwrap_or(ControlMessage::Stop)),
                recv(scores) -> result => result.is_ok_and(|result| self.handle_scores(result)),
                recv(feed) -> message => message.is_ok_and(|message| self.handle_feed(message)),
                default(tick_at.saturating_duration_since(Instant::now())) => {
                    self.clock.is_simulated() || self.handle(Event::Tick, Instant::now(), None)
                }
            };
            if !is_recording {
                return Ok(());
            }
            self.show_prices();
        }
    }

    /// Returns false once the thread should end.
    fn handle_control(&mut self, message: ControlMessage) -> bool {
        let now = Instant::now();
        match message {
            ControlMessage::Command { command, by, answer, arrived } => {
                self.handle(Event::Command { command, by }, arrived, Some(answer))
            }
            ControlMessage::Restart { epoch, answer } => self.handle(Event::Start { epoch }, now, Some(answer)),
            ControlMessage::Calendar(calendar) => self.handle(Event::Calendar(calendar), now, None),
            ControlMessage::Stopping { answer } => self.handle(Event::Stopping, now, Some(answer)),
            ControlMessage::Stop => {
                self.handle(Event::Stop, now, None);
                false
            }
        }
    }

    fn handle_scores(&mut self, result: ScoreResult) -> bool {
        let place = self.scores_awaited.iter().position(|(awaited, _)| *awaited == result.request);
        let asked = place.map(|at| self.scores_awaited.swap_remove(at).1);
        // A decision at the close is not traded until the next day.
        let is_urgent = result.request.bar.is_some_and(|bar| !bar.is_close());
        let is_recording = self.handle(Event::Scored(result), Instant::now(), None);
        if let Some(asked) = asked.filter(|_| is_urgent) {
            self.metrics.bar.record_since(asked);
        }
        is_recording
    }

    fn read_clock(&mut self) -> Timestamp {
        if self.clock.is_simulated() {
            return self.clock.now();
        }
        let gateway = Timestamp::from_millis(self.metrics.gateway_time_ms.load(Relaxed));
        let now = self.guard.read(Readings { host: self.clock.now(), monotonic: Instant::now(), gateway });
        self.metrics.clock_jump_ms.store(self.guard.jump_ms().unwrap_or(0), Relaxed);
        now
    }

    /// Publishes the holdings' prices for the console, which never makes the engine wait.
    pub(crate) fn show_prices(&mut self) {
        if self.prices_shown.elapsed() < PRICE_INTERVAL {
            return;
        }
        if let Ok(mut shown) = self.metrics.prices.try_lock() {
            self.metrics.changes.fetch_add(self.engine.update_prices(&mut shown).into(), Relaxed);
            self.prices_shown = Instant::now();
        }
    }

    pub(crate) fn handle_feed(&mut self, FeedMessage { event, arrived, step }: FeedMessage) -> bool {
        if let Some((at, done)) = step {
            self.clock = Clock::Gateway { start: at };
            self.step_done = Some(done);
        }
        let is_recording = self.handle(event, arrived, None);
        self.metrics.frame.record_since(arrived);
        is_recording
    }

    /// Returns false if the recorder has stopped. When its queue is full this waits: nothing may go unrecorded.
    pub(crate) fn handle(&mut self, event: Event, arrived: Instant, answer: Option<Answer>) -> bool {
        let at = self.now.max(self.read_clock());
        let opens_segment = at.day() != self.now.day() || matches!(event, Event::Start { .. });
        self.last_input += 1;
        self.now = at;
        let input = Input { number: self.last_input, at, event };
        let header = opens_segment.then(|| Box::new(self.engine.segment_header(&input)));
        if opens_segment
            && !self.clock.is_simulated()
            && let Some(warning) = calendar_warning(self.engine.calendar(), at.day())
        {
            tracing::warn!("{warning}");
        }

        let mut effects = Effects::default();
        let began = Instant::now();
        let outcome = self.engine.handle(&input, &mut effects);
        self.metrics.engine.record_since(began);
        for order in effects.cancels.drain(..) {
            self.requests.offer(protocol::cancel(order));
        }
        if matches!(input.event, Event::Command { command: Command::Halt(_), .. }) {
            self.metrics.halt.record_since(arrived);
        }
        self.metrics.refused_items.fetch_add(effects.quotes_dropped, Relaxed);
        self.metrics.is_reconciled.store(self.engine.is_reconciled(), Relaxed);
        let is_stale = !self.clock.is_simulated() && self.engine.is_feed_stale();
        if !self.metrics.is_feed_stale.swap(is_stale, Relaxed) && is_stale {
            tracing::warn!("the market is open, and there is no quote from the last minute");
        }
        self.metrics.latest_quote_ms.store(self.engine.latest_quote().map_or(0, Timestamp::millis), Relaxed);
        self.metrics.engine_time_ms.store(at.millis(), Relaxed);
        self.scores_awaited.extend(effects.score_requests.iter().map(|request| (request.clone(), arrived)));
        let step_done = self.step_done.take_if(|_| self.scores_awaited.is_empty());
        self.record.send(Handled {
            header,
            input,
            effects,
            arrived,
            answer: answer.map(|answer| (answer, outcome)),
            step_done,
        })
    }
}
