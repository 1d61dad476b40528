//! Recovers the engine from the journal, and joins the pipeline's threads by their queues.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use crossbeam::channel::Receiver;
use qlive_config::EngineTuning;
use qlive_contracts::{Locate, ScoreRequest, ScoreResult};
use qlive_engine::Engine;
use qlive_gateway::{Clock, protocol::Endpoint, sources::Failover};
use qlive_reports::{AppContext, journal::recover};
use qlive_store::Journal;
use tokio::sync::mpsc;

use super::{
    buffers::Buffers,
    clock_guard::ClockGuard,
    conflator::QuoteConflator,
    engine_thread::EngineThread,
    following::Following,
    handle::EngineHandle,
    link::{GatewayLink, LogLimit},
    live_bars::LiveBars,
    messages::{ControlMessage, FeedMessage},
    public_feed::{FeedLinks, PublicFeed},
    recorder::Recorder,
    recovery::{JournalAhead, check_recovered, check_reset, guard_at_start},
    scoring::{self, MAX_INSTANCES},
};
use crate::{
    metrics::Metrics,
    queue::{Queue, Request, Requests},
    security_master::SecurityMaster,
    supervisor::Supervisor,
};

/// A pipeline whose recorder and scoring workers run. Its engine and its link have yet to start.
pub(crate) struct Pipeline {
    pub(crate) engine: EngineHandle,
    pub(crate) requests: Requests,
    pub(crate) score_requests: Queue<ScoreRequest>,
    pub(crate) live_bars: Arc<LiveBars>,
    pub(crate) pending_engine: PendingEngine,
    pub(crate) pending_link: PendingLink,
}

impl Pipeline {
    /// A first start and one after a crash are the same. The `gateway` is only asked for the time.
    pub(crate) fn assemble(
        context: &AppContext,
        security_master: &Arc<SecurityMaster>,
        mut journal: Journal,
        clock: Clock,
        gateway: Option<&Endpoint>,
        ahead: JournalAhead,
        supervisor: &Supervisor,
    ) -> Result<Self> {
        let AppContext { home, config, rules } = context;
        let state = recover(&mut journal)?;
        check_recovered(home, config, journal.place(), &state)?;
        let engine = Engine::new(rules.clone(), state.clone()).at(home.policies().display())?;
        if ahead == JournalAhead::Reset {
            check_reset(clock, gateway)?;
        }
        let guard = guard_at_start(clock, state.last_at, gateway);

        let metrics = Arc::<Metrics>::default();
        let recorded = Arc::new(Mutex::new(state));
        let buffers = Arc::new(Buffers::default());
        let (control, from_control) = metrics.queue("control", 256);
        let (feed, from_feed) = metrics.queue("feed", 64);
        let (scores, from_scoring) = metrics.queue("scores", 4 * MAX_INSTANCES);
        let (score_requests, to_score) = metrics.queue("score_requests", 4 * MAX_INSTANCES);
        let (record, to_record) = metrics.queue("recorder", 1024);
        let (requests, to_send) = metrics.requests(4096);

        let recorder = Recorder {
            home: home.clone(),
            journal,
            tape: None,
            published: Arc::clone(&recorded),
            score_requests: score_requests.clone(),
            requests: requests.clone(),
            order_life_seconds: rules.account.acknowledge_seconds,
            buffers: Arc::clone(&buffers),
            metrics: Arc::clone(&metrics),
        };
        supervisor.spawn_thread("recorder", move || recorder.run(&to_record))?;
        let live_bars = Arc::new(LiveBars::new(home));
        let new_worker = {
            let live_bars = Arc::clone(&live_bars);
            let context = context.clone();
            let security_master = Arc::clone(security_master);
            let metrics = Arc::clone(&metrics);
            move || {
                scoring::worker(
                    context.clone(),
                    Arc::clone(&security_master),
                    Arc::clone(&live_bars),
                    Arc::clone(&metrics),
                )
            }
        };
        supervisor.spawn_thread("scoring", move || scoring::dispatch(&to_score, &scores, new_worker))?;

        let thread = EngineThread::new(engine, clock, record, requests.clone(), Arc::clone(&metrics));
        let pending_engine =
            PendingEngine { thread, guard, ahead, tuning: config.engine, from_control, from_scoring, from_feed };
        let pending_link = PendingLink {
            account: config.gateway.account.clone(),
            clock,
            conflator: QuoteConflator::new(feed.clone(), buffers, Arc::clone(&metrics)),
            feed,
            requests: to_send,
            security_master: Arc::clone(security_master),
        };
        let engine = EngineHandle { control, recorded, metrics };
        Ok(Self { engine, requests, score_requests, live_bars, pending_engine, pending_link })
    }
}

/// The engine starts in a step of its own, so that whatever follows the journal can be ready for its first fact.
pub(crate) struct PendingEngine {
    thread: EngineThread,
    guard: ClockGuard,
    ahead: JournalAhead,
    tuning: EngineTuning,
    from_control: Receiver<ControlMessage>,
    from_scoring: Receiver<ScoreResult>,
    from_feed: Receiver<FeedMessage>,
}

impl PendingEngine {
    /// Returns once the new epoch is on disk.
    pub(crate) fn start(self, supervisor: &Supervisor) -> Result<()> {
        let Self { thread, guard, ahead, tuning, from_control, from_scoring, from_feed } = self;
        let thread = thread.started(guard, ahead)?;
        supervisor.spawn_thread("engine", move || thread.run(&from_control, &from_scoring, &from_feed, tuning))
    }
}

/// The link starts last, because nothing can trade until it is connected.
pub(crate) struct PendingLink {
    account: Option<String>,
    clock: Clock,
    conflator: QuoteConflator,
    feed: Queue<FeedMessage>,
    requests: mpsc::Receiver<Request>,
    security_master: Arc<SecurityMaster>,
}

impl PendingLink {
    pub(crate) fn into_public_feed(
        self,
        vendors: Failover,
        context: Arc<AppContext>,
        engine: EngineHandle,
    ) -> PublicFeed {
        let Self { clock, feed, requests, security_master, .. } = self;
        PublicFeed::new(vendors, FeedLinks { context, engine, security_master, clock, feed, requests })
    }

    pub(crate) fn into_link(self, endpoint: Endpoint, following: Following, engine: &EngineHandle) -> GatewayLink {
        GatewayLink {
            endpoint,
            account: self.account,
            clock: self.clock,
            conflator: self.conflator,
            control: engine.control.clone(),
            requests: self.requests,
            following,
            metrics: Arc::clone(&engine.metrics),
            security_master: self.security_master,
            was_admitted: false,
            log_limit: LogLimit::default(),
        }
    }
}
