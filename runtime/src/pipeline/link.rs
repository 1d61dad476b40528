//! The link to the gateway. It reconnects and subscribes again by itself. It never repeats a request, and drops
//! those that it cannot send: the engine finds out what became of them.

use std::{
    convert::Infallible,
    fmt::Display,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use qlive_contracts::{Event, Report, Timestamp};
use qlive_gateway::{
    Clock,
    proto::{GatewayFrame, Heartbeat, Ready, Subscribe, gateway_frame::Body},
    protocol::{Connection, Encoding, Endpoint, MAX_SKEW_MS, SILENCE, read_json_quotes, read_plain_quotes},
};
use qlive_reports::output::printable;
use tokio::{
    sync::{mpsc, oneshot},
    time::{self, sleep, sleep_until},
};
use tokio_tungstenite::tungstenite::Message;

use super::{
    conflator::{QuoteConflator, RETRY},
    decoder::DecodedFrame,
    following::Following,
    messages::{ControlMessage, FeedMessage},
};
use crate::{
    metrics::Metrics,
    queue::{Queue, Request},
    security_master::SecurityMaster,
    sync::locked,
};

/// The engine's queries have the numbers of inputs, which never get this far.
pub(crate) const CALENDAR_QUERY: u64 = 1 << 52;
const HEARTBEAT: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// A gateway that sends nothing but bad frames must not flood the log.
const LOGGED_PER_MINUTE: u32 = 30;
const MAX_PROBLEM_CHARS: usize = 400;

/// Returns the epoch to trade under, given the highest that the gateway has admitted. A daemon that it has not admitted
/// yet goes above that, as after a restore. One that it has admitted, and has since gone past, has been replaced.
pub(crate) fn epoch_to_take(own: u32, gateways: u32, was_admitted: bool) -> Option<u32> {
    if was_admitted { (own >= gateways).then_some(own) } else { Some(own.max(gateways.checked_add(1)?)) }
}

#[expect(clippy::large_enum_variant, reason = "it is only returned, and a box would allocate for every frame")]
enum Content {
    /// The quotes are in the conflator.
    Quotes,
    /// A frame that tells the engine nothing has no event.
    Other(Option<Event>),
}

/// Counts the lines that the link has logged in the current minute.
pub(crate) struct LogLimit {
    since: Instant,
    lines: u32,
}

impl Default for LogLimit {
    fn default() -> Self {
        Self { since: Instant::now(), lines: 0 }
    }
}

impl LogLimit {
    fn allows_a_line(&mut self) -> bool {
        if self.since.elapsed() > Duration::from_secs(60) {
            *self = Self::default();
        }
        self.lines = self.lines.saturating_add(1);
        self.lines <= LOGGED_PER_MINUTE
    }
}

pub(crate) struct GatewayLink {
    pub(crate) endpoint: Endpoint,
    pub(crate) account: Option<String>,
    pub(crate) clock: Clock,
    pub(crate) conflator: QuoteConflator,
    pub(crate) control: Queue<ControlMessage>,
    pub(crate) requests: mpsc::Receiver<Request>,
    pub(crate) following: Following,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) security_master: Arc<SecurityMaster>,
    pub(crate) was_admitted: bool,
    pub(crate) log_limit: LogLimit,
}

impl GatewayLink {
    pub(crate) async fn run(mut self) {
        let mut wait = FIRST_RETRY;
        loop {
            let Err(cause) = self.session().await;
            if self.metrics.feed_connected.swap(false, Relaxed) {
                wait = FIRST_RETRY;
            }
            if self.metrics.broker_ready.swap(false, Relaxed) {
                self.conflator
                    .send(FeedMessage { event: Event::Broker(Report::Lost), arrived: Instant::now(), step: None })
                    .await;
            }
            self.report(format_args!("{cause}; reconnecting"));
            sleep(wait).await;
            wait = (wait * 2).min(LONGEST_RETRY);
        }
    }

    async fn session(&mut self) -> Result<Infallible> {
        while self.requests.try_recv().is_ok() {}
        let mut connection = self.subscribe().await?;
        let mut silent_at = time::Instant::now() + SILENCE;
        let mut heartbeat = time::interval(HEARTBEAT);
        let mut inputs = 0;
        heartbeat.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                Some(request) = self.requests.recv() => {
                    self.count_query(&request);
                    connection.send(request).await?;
                }
                // Only while inputs are being recorded, so that the gateway cancels for a daemon whose disk has stalled.
                _ = heartbeat.tick(), if !self.clock.is_simulated() => {
                    if std::mem::replace(&mut inputs, self.metrics.inputs_recorded.load(Relaxed)) != inputs {
                        connection.send(Request::Heartbeat(Heartbeat {})).await?;
                    }
                }
                Some(follow) = self.following.next(), if connection.greeting.can_follow => {
                    connection.send(Request::Follow(follow)).await?;
                }
                next = connection.next_message() => {
                    let arrived = Instant::now();
                    let (message, encoding) = next?;
                    self.take_message(message, encoding, connection.frames, arrived).await?;
                    self.conflator.offer_held();
                    if self.clock.is_simulated() {
                        while let Ok(request) = self.requests.try_recv() {
                            self.count_query(&request);
                            connection.send(request).await?;
                        }
                        connection.send(Request::Ready(Ready {})).await?;
                    }
                    silent_at = time::Instant::now() + SILENCE;
                }
                () = sleep(RETRY), if self.conflator.is_holding() => self.conflator.offer_held(),
                () = sleep_until(silent_at) => bail!("it was silent for 10 s"),
            }
        }
    }

    async fn subscribe(&mut self) -> Result<Connection> {
        let mut connection = Connection::open(&self.endpoint).await?;
        let greeting = &connection.greeting;
        let needed = if greeting.simulated_clock { "gateway" } else { "host" };
        ensure!(
            greeting.simulated_clock == self.clock.is_simulated(),
            "it needs a home with `clock: {needed}` in qlive.yaml"
        );
        let subscribe = Subscribe {
            token: self.endpoint.token.clone(),
            resume_after_ms: self.metrics.engine_time_ms.load(Relaxed),
            epoch: if self.account.is_some() { self.take_epoch(greeting.epoch).await? } else { 0 },
            account: self.account.clone().unwrap_or_default(),
            without_quotes: false,
        };
        connection.send(Request::Subscribe(subscribe)).await?;
        Ok(connection)
    }

    async fn take_epoch(&self, gateways: u32) -> Result<u32> {
        let own = self.metrics.epoch.load(Relaxed);
        let epoch = epoch_to_take(own, gateways, self.was_admitted).with_context(|| {
            format!(
                "another daemon has taken the account over, with epoch {gateways}; to take it back, restart this one"
            )
        })?;
        if epoch > own {
            let (answer, recorded) = oneshot::channel();
            ensure!(
                self.control.try_send(ControlMessage::Restart { epoch, answer }).is_ok() && recorded.await.is_ok(),
                "a new epoch could not be recorded"
            );
        }
        Ok(epoch)
    }

    pub(crate) async fn take_message(
        &mut self,
        message: Message,
        encoding: Encoding,
        number: u64,
        arrived: Instant,
    ) -> Result<()> {
        // The second frame says which account the gateway has.
        let time_of_quotes = match (&message, number) {
            (Message::Binary(bytes), 3..) => read_plain_quotes(bytes, &mut self.conflator.quotes),
            (Message::Text(text), 3..) => read_json_quotes(text, &mut self.conflator.quotes),
            _ => None,
        };
        if let Some(time_ms) = time_of_quotes {
            self.note_connected();
            self.metrics.quotes.fetch_add(self.conflator.quotes.len() as u64, Relaxed);
            self.pass_on(Content::Quotes, time_ms, number, arrived).await;
            return Ok(());
        }
        match encoding.decode::<GatewayFrame>(message) {
            Ok(frame) => self.take(frame, number, arrived).await?,
            Err(cause) => self.refuse(format_args!("frame {number}: {cause}")),
        }
        Ok(())
    }

    fn count_query(&self, request: &Request) {
        if matches!(request, Request::QueryAccount(_)) {
            self.metrics.account_queries_unanswered.fetch_add(1, Relaxed);
        }
    }

    fn note_connected(&self) {
        if !self.metrics.feed_connected.swap(true, Relaxed) {
            tracing::info!("gateway {}: connected", self.endpoint.url);
            locked(&self.metrics.feed_problem).clear();
        }
    }

    async fn take(&mut self, frame: GatewayFrame, number: u64, arrived: Instant) -> Result<()> {
        match (&frame.body, &self.account) {
            (Some(Body::Refusal(refusal)), _) => bail!("it refused us: {}", refusal.reason),
            (Some(Body::Welcome(welcome)), Some(account)) if number == 2 => {
                ensure!(
                    welcome.account == *account,
                    "it has the account {:?}, and qlive.yaml names {account:?}",
                    welcome.account
                );
                self.was_admitted = true;
            }
            (_, Some(_)) if number == 2 => bail!("it has no account to trade, and qlive.yaml names one"),
            (Some(Body::Calendar(report)), _) if report.id == CALENDAR_QUERY => {
                *locked(&self.metrics.calendar_report) = Some(report.clone());
            }
            // A gateway need not know the calendar.
            (Some(Body::Failure(failure)), _) if failure.id == CALENDAR_QUERY => return Ok(()),
            (Some(Body::Quotes(list)), _) => _ = self.metrics.quotes.fetch_add(list.quotes.len() as u64, Relaxed),
            (Some(Body::Broker(status)), Some(_)) => {
                self.metrics.broker_ready.store(status.is_ready, Relaxed);
                locked(&self.metrics.feed_problem).clear();
            }
            _ => {}
        }
        self.note_connected();
        let DecodedFrame { mut event, refused, trouble } = DecodedFrame::of(&frame, self.account.as_deref());
        if let Some(Event::Instruments(details)) = &event {
            self.following.note_details(details);
        }
        if let Some(Event::Instruments(details)) = &mut event
            && self.security_master.enrich(details)
        {
            let security_master = Arc::clone(&self.security_master);
            tokio::task::spawn_blocking(move || security_master.save().inspect_err(|cause| tracing::warn!("{cause}")));
        }
        if matches!(event, Some(Event::Broker(Report::Account(_)))) {
            self.metrics.account_queries_unanswered.store(0, Relaxed);
        }
        for item in &refused {
            self.refuse(format_args!("frame {number}, {item}"));
        }
        if let Some(trouble) = trouble {
            self.report(trouble);
        }
        let content = match event {
            Some(Event::Quotes(quotes)) => {
                self.conflator.quotes = quotes;
                Content::Quotes
            }
            other => Content::Other(other),
        };
        self.pass_on(content, frame.time_ms, number, arrived).await;
        Ok(())
    }

    async fn pass_on(&mut self, content: Content, time_ms: i64, number: u64, arrived: Instant) {
        if self.clock.is_simulated() {
            let event = match content {
                Content::Quotes => Event::Quotes(self.conflator.take_quotes()),
                Content::Other(event) => event.unwrap_or(Event::Tick),
            };
            return match Timestamp::checked(time_ms) {
                Ok(at) => self.step(event, at, arrived).await,
                Err(cause) => self.refuse(format_args!("frame {number}, time_ms: {cause}")),
            };
        }
        if time_ms != 0 {
            self.metrics.gateway_time_ms.store(time_ms, Relaxed);
        }
        if time_ms != 0 && time_ms.abs_diff(self.clock.now().millis()) > MAX_SKEW_MS {
            self.report("its clock and this machine's are over 5 s apart");
        }
        match content {
            Content::Quotes => self.conflator.offer_quotes(arrived),
            Content::Other(None) => {}
            Content::Other(Some(event)) => self.conflator.send(FeedMessage { event, arrived, step: None }).await,
        }
    }

    async fn step(&mut self, event: Event, at: Timestamp, arrived: Instant) {
        let (done, recorded) = oneshot::channel();
        self.conflator.send(FeedMessage { event, arrived, step: Some((at, done)) }).await;
        // If the engine has stopped, the gateway must not hear that the step was recorded.
        if recorded.await.is_err() {
            std::future::pending().await
        }
    }

    fn refuse(&mut self, item: impl Display) {
        self.metrics.refused_items.fetch_add(1, Relaxed);
        self.report(format_args!("{item}; skipped"));
    }

    fn report(&mut self, problem: impl Display) {
        let problem: String =
            printable(&format!("gateway {}: {problem}", self.endpoint.url)).chars().take(MAX_PROBLEM_CHARS).collect();

        let is_new = std::mem::replace(&mut *locked(&self.metrics.feed_problem), problem.clone()) != problem;
        if is_new && self.log_limit.allows_a_line() {
            tracing::warn!("{problem}");
        }
    }
}
