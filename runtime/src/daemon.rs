//! Starts the pipeline, the control service and the housekeeping of one home, and stops them in order.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use qlive_contracts::{Actor, Command, State, files};
use qlive_gateway::{Clock, protocol::Endpoint, sources::Failover};
use qlive_reports::{AppContext, tr};
use tokio::runtime::{Builder, Runtime};

use crate::{
    control::{
        Access, Service,
        halt_files::{apply_halt_files, watch_halt_files},
        server,
        service::ShareFiles,
        target_files::watch_target_files,
        upgrade::{deal_term_updates, renewals},
    },
    home_lock::HomeLock,
    ops::{
        LeaderLease,
        alerts::Alerts,
        health_reports::watch_health,
        history::{HistoryFetcher, HistoryKeeper},
        housekeeping::Housekeeping,
        questdb,
        readiness::watch_readiness,
        shutdown::wind_down,
    },
    pipeline::{
        assembly::{PendingLink, Pipeline},
        following::{Following, NeedsWatch},
        intraday_watch::IntradayWatch,
        messages::ControlMessage,
        recovery::JournalAhead,
        revisions::watch_revisions,
    },
    security_master::SecurityMaster,
    signals::stop_signal,
    supervisor::Supervisor,
    web::listen,
};

/// Answers that are on their way get this long to reach their callers.
const LAST_ANSWERS: Duration = Duration::from_millis(200);

pub struct StartOptions<'a> {
    pub clock: Clock,
    /// The gateway is only asked for the time here. `Daemon::connect` links to it.
    pub gateway: Option<&'a Endpoint>,
    pub ahead: JournalAhead,
    /// Sign-in links lead to this address.
    pub console_url: String,
}

/// A daemon that has its users and its port, and has recorded nothing yet. The program opens its own ports at this
/// point, so that one which is taken costs no epoch.
pub struct Starting {
    lease: LeaderLease,
    access: Arc<Access>,
    security_master: Arc<SecurityMaster>,
    history_fetcher: Option<HistoryFetcher>,
    listener: TcpListener,
}

impl Starting {
    pub fn open(lease: LeaderLease) -> Result<Self> {
        let AppContext { home, config, .. } = &lease.context;
        let access = Arc::new(Access::open(home)?);
        let security_master = Arc::new(SecurityMaster::open(home)?);
        let listener = listen(config.control.listen.0)?;
        let history_fetcher = HistoryFetcher::new(&config.history_source)?;
        Ok(Self { lease, access, security_master, history_fetcher, listener })
    }

    pub fn context(&self) -> &AppContext {
        &self.lease.context
    }

    /// Recovers the home and starts everything but the link to the gateway.
    pub fn start(self, options: StartOptions<'_>) -> Result<Daemon> {
        let Self { lease, access, security_master, history_fetcher, listener } = self;
        let LeaderLease { context, journal, mirror, is_takeover, lock } = lease;
        let StartOptions { clock, gateway, ahead, console_url } = options;
        let context = Arc::new(context);
        let supervisor = Supervisor::new();
        let Pipeline { engine, requests, score_requests, live_bars, pending_engine, pending_link } =
            Pipeline::assemble(&context, &security_master, journal, clock, gateway, ahead, &supervisor)?;
        // Alerts start before the first fact of this start, so that a new webhook misses none.
        let alerts = Alerts::start(&context, &engine)?;
        questdb::start(&context, &engine.metrics)?;
        pending_engine.start(&supervisor)?;

        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let link_runtime = Builder::new_multi_thread().worker_threads(1).thread_name("link").enable_all().build()?;
        runtime.block_on(apply_halt_files(&context, &engine))?;
        let process_alerts = &alerts.process_alerts;
        let mut housekeeping =
            Housekeeping::new(Arc::clone(&context), engine.clone(), mirror.clone(), requests, process_alerts.clone());
        runtime.block_on(housekeeping.round());
        if is_takeover {
            process_alerts.post("takeover", engine.now(), |language| {
                tr!(language, "A standby has taken the account over", "备用服务已接管账户")
            });
        }
        runtime.spawn(housekeeping.run());
        runtime.spawn(watch_readiness(Arc::clone(&context), engine.clone(), process_alerts.clone()));
        runtime.spawn(watch_halt_files(Arc::clone(&context), engine.clone()));
        runtime.spawn(watch_target_files(Arc::clone(&context), engine.clone()));
        runtime.spawn(watch_health(Arc::clone(&context), engine.clone()));
        let intraday = IntradayWatch::new(engine.clone(), live_bars, score_requests.clone());
        supervisor.spawn_thread("bars", move || intraday.run())?;
        runtime.spawn(watch_revisions(Arc::clone(&context), engine.clone(), score_requests));
        if history_fetcher.is_some() || context.config.nightly.is_some() {
            let keeper =
                HistoryKeeper::new(Arc::clone(&context), engine.clone(), Arc::clone(&security_master), history_fetcher);
            supervisor.spawn_thread("history", move || keeper.run())?;
        }

        let share_files = mirror.map(|mirror| Arc::new(move || mirror.sync()) as ShareFiles);
        let (link_made, links_made) = crossbeam::channel::bounded(1);
        let service =
            Service { context, access, security_master, links_made, link_made, engine, console_url, share_files };
        let service = Arc::new(service);
        let address = listener.local_addr()?;
        supervisor.spawn_server(&runtime, "control", server::serve(Arc::clone(&service), listener));
        files::write_whole(&service.context.home.control_address(), format!("{address}\n"))?;
        Ok(Daemon {
            service,
            pending_link: Some(pending_link),
            address,
            runtime,
            link_runtime,
            supervisor,
            alerts,
            _lock: lock,
        })
    }
}

pub struct Daemon {
    service: Arc<Service>,
    pending_link: Option<PendingLink>,
    address: SocketAddr,
    runtime: Runtime,
    /// The link has a thread to itself, so that no page being drawn delays a quote or an order.
    link_runtime: Runtime,
    supervisor: Supervisor,
    alerts: Alerts,
    _lock: HomeLock,
}

impl Daemon {
    /// Returns the address of the gRPC service.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn service(&self) -> Arc<Service> {
        Arc::clone(&self.service)
    }

    pub fn console_url(&self) -> &str {
        &self.service.console_url
    }

    pub fn owners_link(&self, life: Duration) -> Result<String> {
        self.service.sign_in_link(&self.service.access.owner(), life)
    }

    /// Returns the state as far as it is on disk.
    pub fn state(&self) -> State {
        self.service.engine.snapshot()
    }

    pub fn command(&self, command: Command, by: Actor) -> Result<()> {
        Ok(self.runtime.block_on(self.service.engine.submit(command, by))?)
    }

    /// Runs another server beside gRPC. If it ends, the daemon stops and names it.
    pub fn spawn_server(&self, name: &'static str, server: impl Future<Output = Result<()>> + Send + 'static) {
        self.supervisor.spawn_server(&self.runtime, name, server);
    }

    /// Updates and proves again what an upgrade has made stale. Until the feed is connected, nothing can trade.
    pub fn renew_certificates(&self) -> Result<()> {
        for (command, by) in deal_term_updates(&self.service.context, &self.state()) {
            self.command(command, by)?;
        }
        let commands = renewals(&self.service.context, &self.state());
        if !commands.is_empty() {
            self.runtime.block_on(self.service.share_files()).map_err(|status| anyhow!("{}", status.message()))?;
        }
        for (command, by) in commands {
            self.command(command, by)?;
        }
        Ok(())
    }

    pub fn connect(&mut self, endpoint: Endpoint) -> Result<()> {
        let pending = self.pending_link.take().expect("a daemon has one link");
        let (link, following) = Following::new();
        self.link_runtime.spawn(pending.into_link(endpoint, following, &self.service.engine).run());
        let needs = NeedsWatch::new(Arc::clone(&self.service.context), self.service.engine.clone());
        self.supervisor.spawn_thread("needs", move || needs.run(&link))
    }

    /// Takes quotes from a public source, in place of [`Daemon::connect`].
    pub fn poll(&mut self, vendors: Failover) -> Result<()> {
        let pending = self.pending_link.take().expect("a daemon has one link");
        let feed = pending.into_public_feed(vendors, Arc::clone(&self.service.context), self.service.engine.clone());
        self.supervisor.spawn_thread("feed", move || feed.run())
    }

    /// Runs until `done` ends, the process is told to stop, or a thread fails. Then it stops in order.
    pub fn run_until(mut self, done: impl Future<Output = Result<()>>) -> Result<()> {
        let Service { context, engine, .. } = &*self.service;
        let stopped = self.runtime.block_on(async {
            let outcome = tokio::select! {
                outcome = done => outcome,
                outcome = stop_signal() => outcome.context("cannot listen for signals"),
                // Without a journal nothing may go on, and one thread's failure ends the others.
                Some(ending) = self.supervisor.next_ending() => return Err(self.supervisor.cause_of(ending).await),
            };
            wind_down(context, engine, &self.alerts.process_alerts).await;
            engine.control.send(ControlMessage::Stop);
            while let Some((name, ended)) = self.supervisor.next_ending().await {
                if ended.is_err() || name == "recorder" {
                    return ended.and(outcome);
                }
            }
            outcome
        });
        _ = fs::remove_file(context.home.control_address());
        _ = fs::remove_file(context.home.control_token());
        self.runtime.shutdown_timeout(LAST_ANSWERS);
        self.link_runtime.shutdown_timeout(LAST_ANSWERS);
        self.alerts.finish(stopped.as_ref().err());
        stopped?;
        Ok(files::write_whole(&context.home.last_health(), serde_json::to_vec_pretty(&engine.metrics.health())?)?)
    }
}
