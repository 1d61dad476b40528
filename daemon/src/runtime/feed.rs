//! The WebSocket link to the gateway. It reconnects and subscribes again by itself.

use std::{
    fmt::Display,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use qlive_contracts::{Event, Timestamp};
use tokio::{
    net::TcpStream,
    sync::oneshot,
    time::{sleep, timeout, timeout_at},
};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config, tungstenite::Message};

use super::{
    Clock,
    engine_thread::FromFeed,
    health::{Meters, locked},
    outbox::{Outbox, RETRY},
    queue::Queue,
};
use crate::{
    output::printable,
    proto::gateway::{DaemonFrame, GatewayFrame, Ready, Subscribe, daemon_frame, gateway_frame::Body},
    wire::{self, Encoding},
};

const SILENCE: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
const MAX_SKEW_MS: u64 = 5000;
/// A gateway that sends nothing but bad frames must not flood the log.
const LOGGED_PER_MINUTE: u32 = 30;
const MAX_PROBLEM_CHARS: usize = 400;

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub(super) struct FeedLink {
    url: String,
    token: Option<String>,
    clock: Clock,
    outbox: Outbox,
    meters: Arc<Meters>,
    /// Frames on this connection, for messages.
    frames: u64,
    logged: (Instant, u32),
}

impl FeedLink {
    pub(super) fn new(
        url: String,
        token: Option<String>,
        clock: Clock,
        queue: Queue<FromFeed>,
        meters: Arc<Meters>,
    ) -> Self {
        let outbox = Outbox::new(queue, Arc::clone(&meters));
        Self { url, token, clock, outbox, meters, frames: 0, logged: (Instant::now(), 0) }
    }

    pub(super) async fn run(mut self) {
        let mut wait = FIRST_RETRY;
        loop {
            let Err(cause) = self.session().await;
            if self.meters.feed_connected.swap(false, Relaxed) {
                wait = FIRST_RETRY;
            }
            self.report(format_args!("{cause}; reconnecting"));
            sleep(wait).await;
            wait = (wait * 2).min(LONGEST_RETRY);
        }
    }

    async fn session(&mut self) -> Result<std::convert::Infallible> {
        let (mut socket, encoding) = timeout(SILENCE, self.subscribe()).await.context("no greeting within 10 s")??;
        loop {
            let message = self.next_message(&mut socket).await?;
            let arrived = Instant::now();
            let Some(sent_as) = Encoding::of(&message) else { continue };
            self.frames += 1;
            match sent_as.decode::<GatewayFrame>(message) {
                Ok(GatewayFrame { body: Some(Body::Refusal(refusal)), .. }) => {
                    bail!("it refused us: {}", refusal.reason)
                }
                Ok(frame) => self.take(frame, arrived).await,
                Err(cause) => self.refuse("", cause),
            }
            if self.clock.is_simulated() {
                socket.send(encoding.encode(&DaemonFrame { body: Some(daemon_frame::Body::Ready(Ready {})) })).await?;
            }
        }
    }

    async fn subscribe(&mut self) -> Result<(Socket, Encoding)> {
        let (mut socket, _) = connect_async_with_config(&self.url, Some(wire::socket_limits()), true).await?;
        let (message, encoding) = loop {
            let message = self.next_message(&mut socket).await?;
            if let Some(encoding) = Encoding::of(&message) {
                break (message, encoding);
            }
        };
        self.frames = 1;
        let first = encoding.decode::<GatewayFrame>(message).map_err(|cause| anyhow!("frame 1: {cause}"))?;
        let Some(Body::Greeting(greeting)) = first.body else { bail!("frame 1 is not a greeting") };
        let version = greeting.protocol_version;
        ensure!(
            version == wire::PROTOCOL_VERSION,
            "it speaks protocol {version}, and this qlive {}",
            wire::PROTOCOL_VERSION
        );
        let needed = if greeting.simulated_clock { "gateway" } else { "host" };
        ensure!(
            greeting.simulated_clock == self.clock.is_simulated(),
            "it needs a home with `clock: {needed}` in qlive.yaml"
        );
        let subscribe = Subscribe {
            token: self.token.clone().unwrap_or_default(),
            resume_after_ms: self.meters.engine_time_ms.load(Relaxed),
        };
        socket.send(encoding.encode(&DaemonFrame { body: Some(daemon_frame::Body::Subscribe(subscribe)) })).await?;
        Ok((socket, encoding))
    }

    /// Meanwhile it keeps offering the quotes that the engine had no room for.
    async fn next_message(&mut self, socket: &mut Socket) -> Result<Message> {
        let deadline = tokio::time::Instant::now() + SILENCE;
        loop {
            tokio::select! {
                next = timeout_at(deadline, socket.next()) => {
                    return Ok(next.context("it was silent for 10 s")?.context("it closed the connection")??);
                }
                () = sleep(RETRY), if self.outbox.is_holding() => self.outbox.offer_held(),
            }
        }
    }

    async fn take(&mut self, frame: GatewayFrame, arrived: Instant) {
        if !self.meters.feed_connected.swap(true, Relaxed) {
            tracing::info!("gateway {}: connected", self.url);
            locked(&self.meters.feed_problem).clear();
        }
        let event = match &frame.body {
            Some(Body::Instruments(list)) => {
                Event::Instruments(self.usable("instrument", &list.instruments, |item| &item.symbol))
            }
            Some(Body::Quotes(list)) => {
                self.meters.quotes.fetch_add(list.quotes.len() as u64, Relaxed);
                Event::Quotes(self.usable("quote", &list.quotes, |item| &item.symbol))
            }
            // A body from a later protocol is skipped, like any unknown field.
            _ => Event::Tick,
        };
        if self.clock.is_simulated() {
            return match Timestamp::checked(frame.time_ms) {
                Ok(at) => {
                    let (done, recorded) = oneshot::channel();
                    self.outbox.send(FromFeed { event, arrived, step: Some((at, done)) }).await;
                    // If the engine has stopped, the gateway must not hear that the step was recorded.
                    if recorded.await.is_err() {
                        std::future::pending().await
                    }
                }
                Err(cause) => self.refuse(", time_ms", cause),
            };
        }
        if frame.time_ms != 0 && frame.time_ms.abs_diff(self.clock.now().millis()) > MAX_SKEW_MS {
            self.report("its clock and this machine's are over 5 s apart");
        }
        match event {
            Event::Tick => {}
            Event::Quotes(quotes) => self.outbox.offer_quotes(quotes, arrived),
            event => self.outbox.send(FromFeed { event, arrived, step: None }).await,
        }
    }

    /// One bad item does not cost the rest of its frame.
    fn usable<W, T>(&mut self, kind: &str, items: &[W], symbol: fn(&W) -> &str) -> Vec<T>
    where
        T: for<'a> TryFrom<&'a W, Error = String>,
    {
        let mut usable = Vec::with_capacity(items.len());
        for (number, item) in (1..).zip(items) {
            match T::try_from(item) {
                Ok(item) => usable.push(item),
                Err(cause) => self.refuse(format_args!(", {kind} {number} ({})", symbol(item)), cause),
            }
        }
        usable
    }

    fn refuse(&mut self, within: impl Display, cause: impl Display) {
        self.meters.refused_items.fetch_add(1, Relaxed);
        let frame = self.frames;
        self.report(format_args!("frame {frame}{within}: {cause}; skipped"));
    }

    fn report(&mut self, problem: impl Display) {
        let problem: String =
            printable(&format!("gateway {}: {problem}", self.url)).chars().take(MAX_PROBLEM_CHARS).collect();
        if self.logged.0.elapsed() > Duration::from_secs(60) {
            self.logged = (Instant::now(), 0);
        }
        let is_new = std::mem::replace(&mut *locked(&self.meters.feed_problem), problem.clone()) != problem;
        if is_new && self.logged.1 < LOGGED_PER_MINUTE {
            self.logged.1 += 1;
            tracing::warn!("{problem}");
        }
    }
}
