//! The running daemon: its threads, and the queues between them.
//!
//! ```text
//! link ──────┐                                        ┌─▶ tape, journal ─▶ orders to the link, answers to commands
//! control ───┼─▶ engine thread ─▶ recorder thread ────┤
//! scoring ───┘        └─▶ cancels to the link         └─▶ scoring thread
//! ```

mod admission;
mod books;
mod clock;
mod control;
mod engine_thread;
mod health;
mod intake;
mod link;
mod lock;
mod outbox;
mod queue;
mod recorder;
mod scoring;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    path::Path,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
pub(crate) use clock::Clock;
pub(crate) use lock::HomeLock;
use qlive_config::{Config, Home, LoopbackAddress};
use qlive_contracts::{BadInput, Command, Locate, Signature, State, files};
use qlive_engine::{Engine, Rules};
use qlive_policies::Library;
use qlive_store::{Journal, segment_path, segments_beyond};
use tokio::{runtime::Runtime, sync::mpsc};

use self::{
    control::Service,
    engine_thread::{Control, EngineThread, FromFeed},
    health::Meters,
    link::{Link, Request},
    outbox::Outbox,
    queue::Queue,
    recorder::Recorder,
    scoring::Scoring,
};
use crate::{record::recover, wire::Endpoint};

/// Time for answers that are on their way to reach their callers.
const LAST_ANSWERS: Duration = Duration::from_millis(200);

pub(crate) struct Daemon {
    home: Home,
    clock: Clock,
    service: Arc<Service>,
    feed: Queue<FromFeed>,
    /// Until the link takes it.
    requests: Option<mpsc::Receiver<Request>>,
    meters: Arc<Meters>,
    address: SocketAddr,
    runtime: Runtime,
    /// Each thread's name and result, when it ends.
    ended: mpsc::UnboundedReceiver<(&'static str, Result<()>)>,
    _lock: HomeLock,
}

pub(crate) fn load_rules(home: &Home, config: &Config) -> Result<Rules, BadInput> {
    let library = Arc::new(Library::open(&home.policies())?);
    let (ids, place) = (&config.policies, format!("{}, at policies", home.config_path().display()));
    let account = library.account(&ids.account).at(&place)?;
    let rules = Rules { account, ..Rules::new(library, &ids.market, &ids.as_of, home.calendar()?).at(&place)? };
    rules.pin(&ids.cost, &ids.risk, &ids.execution).at(&place)?;
    rules.library.gates(&ids.gates).at(&place)?;
    Ok(rules)
}

pub(crate) fn listen(LoopbackAddress(address): LoopbackAddress) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|error| anyhow!("cannot listen on {address}: {error}"))
}

pub(crate) fn new_token() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random numbers for a token: {error}"))?;
    Ok(hex::encode(bytes))
}

pub(crate) fn read_token(path: &Path) -> Result<String, BadInput> {
    let token = files::read_text(path)?.trim().to_owned();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(BadInput::new(path.display(), "a token file holds one word of printable ASCII"));
    }
    Ok(token)
}

fn check_recovered(home: &Home, config: &Config, state: &State) -> Result<()> {
    if let Some(&(day, epoch)) = segments_beyond(&home.tapes(), state.epoch).first() {
        bail!(
            "{} lacks the start that {} records, so it has lost its end or is an older copy. Restore the journal, or \
             to go on from this one move the tapes from epoch {epoch} on away",
            home.journal().display(),
            segment_path(&home.tapes(), day, epoch).display()
        );
    }
    match (&state.account.id, &config.gateway.account) {
        (Some(known), Some(named)) if known != named => {
            let cause =
                format!("this home keeps the books of account {known:?}, not {named:?}; use a home for each account");
            Err(BadInput::new(home.config_path().display(), cause).into())
        }
        _ => Ok(()),
    }
}

impl Daemon {
    /// Recovers the home and starts everything but the feed. A first start and one after a crash are the same.
    pub(crate) fn start(home: &Home, lock: HomeLock, config: &Config, clock: Clock) -> Result<Self> {
        let rules = load_rules(home, config)?;
        if !home.control_token().exists() {
            files::StagedFile::create_private(&home.control_token())?.commit_with(new_token()? + "\n")?;
        }
        let token = read_token(&home.control_token())?;
        let listener = listen(config.control.listen)?;
        let mut journal = Journal::open(&home.journal())?;
        let state = recover(&mut journal)?;
        check_recovered(home, config, &state)?;
        let engine = Engine::new(rules.clone(), state.clone()).at(home.policies().display())?;

        let meters = Arc::new(Meters::new());
        let recorded = Arc::new(Mutex::new(state));
        let (control, from_control) = meters.queue("control", 256);
        let (feed, from_feed) = meters.queue("feed", 64);
        let (scores, from_scoring) = meters.queue("scores", 4 * control::MAX_INSTANCES);
        let (score_requests, to_score) = meters.queue("score_requests", 4 * control::MAX_INSTANCES);
        let (record, to_record) = meters.queue("recorder", 1024);
        let (requests, to_send) = meters.requests(4096);
        let (report, ended) = mpsc::unbounded_channel();

        let recorder = Recorder::new(
            home.clone(),
            journal,
            Arc::clone(&recorded),
            score_requests,
            requests.clone(),
            rules.account.acknowledge_seconds,
            Arc::clone(&meters),
        );
        spawn("recorder", &report, move || recorder.run(&to_record))?;
        let scoring = Scoring {
            home: home.clone(),
            source: config.history.clone(),
            rules: rules.clone(),
            meters: Arc::clone(&meters),
        };
        spawn("scoring", &report, move || scoring::dispatch(&to_score, &scores, move || scoring.clone().worker()))?;
        let engine = EngineThread::new(engine, rules.calendar.clone(), clock, record, requests, Arc::clone(&meters));
        let engine = engine.started()?;
        spawn("engine", &report, move || engine.run(&from_control, &from_scoring, &from_feed))?;

        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let service = Arc::new(Service {
            home: home.clone(),
            config: config.clone(),
            rules,
            control,
            recorded,
            meters: Arc::clone(&meters),
        });
        let address = listener.local_addr()?;
        let serving = Arc::clone(&service).serve(listener, token);
        runtime.spawn(async move { report.send(("control", serving.await)) });
        files::write_whole(&home.control_address(), format!("{address}\n"))?;
        Ok(Self {
            home: home.clone(),
            clock,
            service,
            feed,
            requests: Some(to_send),
            meters,
            address,
            runtime,
            ended,
            _lock: lock,
        })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// As far as it is on disk.
    pub(crate) fn state(&self) -> State {
        self.service.recorded().clone()
    }

    pub(crate) fn command(&self, command: Command, by: Signature) -> Result<()> {
        self.runtime.block_on(self.service.submit(command, by)).map_err(|status| anyhow!("{}", status.message()))
    }

    /// Proves again what an upgrade has made stale. Until the feed is connected, nothing can trade.
    pub(crate) fn renew_certificates(&self) -> Result<()> {
        self.service.renewals().into_iter().try_for_each(|(command, by)| self.command(command, by))
    }

    pub(crate) fn connect(&mut self, endpoint: Endpoint) {
        let link = Link {
            endpoint,
            account: self.service.config.gateway.account.clone(),
            clock: self.clock,
            outbox: Outbox::new(self.feed.clone(), Arc::clone(&self.meters)),
            control: self.service.control.clone(),
            requests: self.requests.take().expect("a daemon has one link"),
            meters: Arc::clone(&self.meters),
            was_admitted: false,
            logged: (Instant::now(), 0),
        };
        self.runtime.spawn(link.run());
    }

    /// Runs until `done` ends, the process is told to stop, or a thread fails. Then it stops in order.
    pub(crate) fn run_until(mut self, done: impl Future<Output = Result<()>>) -> Result<()> {
        let stopped = self.runtime.block_on(async {
            let outcome = tokio::select! {
                outcome = done => outcome,
                outcome = stop_signal() => outcome.context("cannot listen for signals"),
                // Without a journal nothing may go on, and one thread's failure ends the others.
                Some((name, outcome)) = self.ended.recv() => {
                    return Err(first_failure(name, outcome, &mut self.ended).await);
                }
            };
            self.service.control.send(Control::Stop);
            while let Some((name, ended)) = self.ended.recv().await {
                if ended.is_err() || name == "recorder" {
                    return ended.and(outcome);
                }
            }
            outcome
        });
        _ = fs::remove_file(self.home.control_address());
        self.runtime.shutdown_timeout(LAST_ANSWERS);
        stopped?;
        Ok(files::write_whole(&self.home.last_health(), serde_json::to_vec_pretty(&self.meters.health())?)?)
    }
}

/// A thread that only lost its neighbour ends without an error, so the cause may be reported second.
async fn first_failure(
    name: &'static str,
    outcome: Result<()>,
    ended: &mut mpsc::UnboundedReceiver<(&'static str, Result<()>)>,
) -> anyhow::Error {
    let mut next = Some((name, outcome));
    while let Some((name, outcome)) = next {
        if let Err(error) = outcome {
            return anyhow!("stopped, because the {name} thread failed: {error}");
        }
        next = tokio::time::timeout(LAST_ANSWERS, ended.recv()).await.ok().flatten();
    }
    anyhow!("stopped, because the {name} thread ended")
}

fn spawn(
    name: &'static str,
    report: &mpsc::UnboundedSender<(&'static str, Result<()>)>,
    work: impl FnOnce() -> Result<()> + Send + 'static,
) -> Result<()> {
    let report = report.clone();
    thread::Builder::new().name(name.to_owned()).spawn(move || {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        _ = report.send((name, outcome.unwrap_or_else(|_| Err(anyhow!("it panicked")))));
    })?;
    Ok(())
}

async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            interrupted = tokio::signal::ctrl_c() => interrupted,
            _ = terminate.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
