//! A command's conversation with a gateway: ask, and read until the answer comes.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use qlive_contracts::{InstrumentDay, Quote, Symbol, Timestamp};
use tokio::time::{Instant, timeout};

use crate::{
    clock::Clock,
    proto::{GatewayFrame, Heartbeat, Ready, Subscribe, Welcome, daemon_frame::Body as Request, gateway_frame::Body},
    protocol::{Connection, Endpoint, SILENCE},
};

pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Session {
    pub(crate) connection: Connection,
    pub(crate) welcome: Welcome,
    /// A simulated clock waits to be told that its last frame has been read.
    owes_ready: bool,
    first: Option<Body>,
    pub(crate) time: Option<Timestamp>,
    pub(crate) is_broker_ready: Option<Result<(), String>>,
    pub(crate) details: BTreeMap<Symbol, InstrumentDay>,
    pub(crate) quotes: BTreeMap<Symbol, Quote>,
    /// The first item that the daemon would have refused.
    pub(crate) faults: Vec<String>,
    queries: u64,
}

impl Session {
    pub(crate) async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let connection =
            Connection::open(endpoint).await.map_err(|cause| anyhow!("gateway {}: {cause}", endpoint.url))?;
        Ok(Self {
            connection,
            welcome: Welcome::default(),
            owes_ready: false,
            first: None,
            time: None,
            is_broker_ready: None,
            details: BTreeMap::new(),
            quotes: BTreeMap::new(),
            faults: Vec::new(),
            queries: 0,
        })
    }

    /// The subscription is sent with the endpoint's token.
    pub(crate) async fn subscribe(endpoint: &Endpoint, subscription: Subscribe) -> Result<Self> {
        let mut session = Self::connect(endpoint).await?;
        session.send(Request::Subscribe(Subscribe { token: endpoint.token.clone(), ..subscription })).await?;
        match session.next().await? {
            Body::Welcome(welcome) => session.welcome = welcome,
            other => session.first = Some(other),
        }
        Ok(session)
    }

    pub async fn without_quotes(endpoint: &Endpoint) -> Result<Self> {
        Self::subscribe(endpoint, Subscribe { without_quotes: true, ..Subscribe::default() }).await
    }

    pub(crate) async fn send(&mut self, request: Request) -> Result<()> {
        Ok(self.connection.send(request).await?)
    }

    /// Returns the gateway's time, or this machine's until the gateway has told it.
    pub fn now(&self) -> Timestamp {
        self.time.unwrap_or(Clock::HOST.now())
    }

    pub(crate) async fn next(&mut self) -> Result<Body> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        if std::mem::take(&mut self.owes_ready) {
            self.send(Request::Ready(Ready {})).await?;
        }
        let (message, encoding) =
            timeout(SILENCE, self.connection.next_message()).await.context("it was silent for 10 s")??;
        let number = self.connection.frames;
        let frame: GatewayFrame = encoding.decode(message).map_err(|cause| anyhow!("frame {number}: {cause}"))?;
        self.owes_ready = self.connection.greeting.simulated_clock;
        self.time = Timestamp::checked(frame.time_ms).ok().or(self.time);
        let mut faults = Vec::new();
        let mut refuse = |symbol: &str, cause: String| faults.push(format!("frame {number}, {symbol}: {cause}"));
        match &frame.body {
            Some(Body::Refusal(refusal)) => bail!("it refused us: {}", refusal.reason),
            Some(Body::Broker(status)) => {
                self.is_broker_ready = Some(if status.is_ready { Ok(()) } else { Err(status.reason.clone()) })
            }
            Some(Body::Instruments(list)) => {
                let usable = list.instruments.iter().filter_map(|details| {
                    InstrumentDay::try_from(details).map_err(|cause| refuse(&details.symbol, cause)).ok()
                });
                self.details.extend(usable.map(|details| (details.symbol, details)));
            }
            Some(Body::Quotes(list)) => {
                let usable = list
                    .quotes
                    .iter()
                    .filter_map(|quote| Quote::try_from(quote).map_err(|cause| refuse(&quote.symbol, cause)).ok());
                self.quotes.extend(usable.map(|quote| (quote.symbol, quote)));
            }
            _ => {}
        }
        if self.faults.is_empty() {
            self.faults.extend(faults.into_iter().next());
        }
        Ok(frame.body.unwrap_or(Body::Heartbeat(Heartbeat {})))
    }

    /// Reads until `pick` gives something. It sees each frame, and the session after it.
    pub(crate) async fn wait<T>(
        &mut self,
        what: &str,
        time_limit: Duration,
        mut pick: impl FnMut(Body, &Self) -> Option<T>,
    ) -> Result<T> {
        let began = Instant::now();
        let mut spoke = Instant::now();
        loop {
            let body = self.next().await.map_err(|cause| anyhow!("{cause}, while {what} was awaited"))?;
            if let Some(picked) = pick(body, self) {
                return Ok(picked);
            }
            ensure!(began.elapsed() < time_limit, "{what} did not come within {} s", time_limit.as_secs());
            if spoke.elapsed() > Duration::from_secs(1) {
                spoke = Instant::now();
                self.send(Request::Heartbeat(Heartbeat {})).await?;
            }
        }
    }

    /// Sends the request that `query` makes from an id, and waits for the answer with that id.
    pub(crate) async fn ask(&mut self, time_limit: Duration, query: impl FnOnce(u64) -> Request) -> Result<Body> {
        self.queries += 1;
        let id = self.queries;
        self.send(query(id)).await?;
        let answer = |body: Body, _: &Self| match &body {
            Body::Failure(failure) if failure.id == id => {
                Some(Err(anyhow!("the gateway answered: {}", failure.reason)))
            }
            Body::Account(report) if report.id == id => Some(Ok(body)),
            Body::Calendar(report) if report.id == id => Some(Ok(body)),
            Body::History(report) if report.id == id => Some(Ok(body)),
            Body::Minutes(report) if report.id == id => Some(Ok(body)),
            _ => None,
        };
        self.wait("the answer", time_limit, answer).await?
    }
}
