//! Serves a simulated market to one daemon at a time, and waits until each step has been recorded.

use std::{
    collections::VecDeque,
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use qlive_contracts::{Day, Event, Hash, Timestamp};
use qlive_market::{SimulatedMarket, Step, steps_after};
use tokio_tungstenite::tungstenite::{self, WebSocket};

use super::{
    broker::{ACCOUNT, Broker},
    frames::{failure, frame, step_body},
    history,
};
use crate::{
    proto::{
        BrokerStatus, DaemonFrame, Greeting, Heartbeat, Refusal, Subscribe, Welcome, daemon_frame::Body as Request,
        gateway_frame::Body,
    },
    protocol::{self, Encoding},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const HOLD_INTERVAL: Duration = Duration::from_millis(100);

/// Whether the simulated clock moves on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClockControl {
    Advance,
    Hold,
}

pub struct Simulator {
    pub market: SimulatedMarket,
    pub last_day: Day,
    /// A simulator with no broker serves only quotes.
    pub broker: Option<Broker>,
    pub token: Option<String>,
    pub pause: Duration,
}

/// Whose fault it is that serving stopped.
enum Stop {
    Client(anyhow::Error),
    Caller(anyhow::Error),
}

impl Simulator {
    /// Serves one daemon at a time until one has seen the last step. `after_step` is called when the daemon
    /// has recorded a step, and again for as long as it holds the clock. The connection is returned still
    /// open, so that a daemon that is about to stop does not report a lost feed.
    pub fn serve(
        &mut self,
        listener: &TcpListener,
        mut after_step: impl FnMut(Timestamp) -> Result<ClockControl>,
    ) -> Result<WebSocket<TcpStream>> {
        loop {
            let (stream, peer) = listener.accept()?;
            match self.serve_one(stream, &mut after_step) {
                Ok(connection) => return Ok(connection),
                Err(Stop::Caller(error)) => return Err(error),
                Err(Stop::Client(error)) => tracing::info!("the simulated gateway lost {peer}: {error}"),
            }
        }
    }

    fn serve_one(
        &mut self,
        stream: TcpStream,
        after_step: &mut impl FnMut(Timestamp) -> Result<ClockControl>,
    ) -> Result<WebSocket<TcpStream>, Stop> {
        let (socket, subscribe) = self.admit(stream).map_err(Stop::Client)?;
        // A broker's day cannot be taken back, even if the daemon did not record it.
        let seen = Timestamp::checked(subscribe.resume_after_ms).unwrap_or_default();
        let seen = seen.max(self.broker.as_ref().map_or(seen, |broker| broker.exchange.now));
        let days: Vec<Day> =
            self.market.days().iter().copied().filter(|day| (seen.day()..=self.last_day).contains(day)).collect();
        let mut client = Client { socket, subscribe, now: seen.max(SimulatedMarket::dawn(self.market.days()[0])) };
        let account = self.broker.as_ref().map(|_| ACCOUNT.to_owned()).unwrap_or_default();
        let status = self.broker.as_ref().map(|_| Body::Broker(BrokerStatus { is_ready: true, reason: String::new() }));
        let opening = [Body::Welcome(Welcome { account, is_traded: false })].into_iter().chain(status);
        self.converse(&mut client, opening.collect()).map_err(Stop::Client)?;
        for day in days {
            for step in steps_after(self.market.steps(day), seen) {
                self.take_step(&mut client, &step).map_err(Stop::Client)?;
                while after_step(step.at).map_err(Stop::Caller)? == ClockControl::Hold {
                    thread::sleep(HOLD_INTERVAL);
                    self.take_step(&mut client, &Step { at: step.at, event: Event::Tick }).map_err(Stop::Client)?;
                }
                thread::sleep(self.pause);
            }
        }
        Ok(client.socket)
    }

    fn admit(&mut self, stream: TcpStream) -> Result<(WebSocket<TcpStream>, Subscribe)> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
        let mut socket = tungstenite::accept_with_config(stream, Some(protocol::socket_limits()))
            .map_err(|error| anyhow!("{error}"))?;
        let greeting = Greeting {
            protocol_version: protocol::PROTOCOL_VERSION,
            name: "qlive simulator".into(),
            simulated_clock: true,
            epoch: self.broker.as_ref().map_or(0, |broker| broker.epoch),
            can_follow: false,
        };
        socket.send(frame(Body::Greeting(greeting), Timestamp::default()))?;
        let admitted = match receive(&mut socket)? {
            Ok(Request::Subscribe(subscribe)) => self.check(&subscribe).map(|()| subscribe),
            _ => Err("the first frame must be a subscription".to_owned()),
        };
        let subscribe = admitted.or_else(|reason| {
            socket.send(frame(Body::Refusal(Refusal { reason: reason.clone() }), Timestamp::default()))?;
            bail!(reason)
        })?;
        // From here the daemon may take as long as scoring does.
        socket.get_ref().set_read_timeout(None)?;
        Ok((socket, subscribe))
    }

    fn check(&mut self, subscribe: &Subscribe) -> Result<(), String> {
        match &mut self.broker {
            _ if self.token.as_ref().is_some_and(|token| Hash::of(token) != Hash::of(&subscribe.token)) => {
                Err("the token is wrong".to_owned())
            }
            _ if subscribe.epoch == 0 => Ok(()),
            Some(broker) => broker.admit(subscribe),
            None => Err("there is no account; start the simulator with --cash".to_owned()),
        }
    }

    fn take_step(&mut self, client: &mut Client, step: &Step) -> Result<()> {
        client.now = step.at;
        let reports = self.broker.as_mut().map(|broker| broker.take_step(step)).unwrap_or_default();
        let body = if client.subscribe.without_quotes { Body::Heartbeat(Heartbeat {}) } else { step_body(step) };
        self.converse(client, reports.into_iter().chain([body]).collect())
    }

    /// Sends each frame, waits until the daemon has recorded it, and answers what the daemon asks meanwhile.
    fn converse(&mut self, client: &mut Client, mut bodies: VecDeque<Body>) -> Result<()> {
        while let Some(body) = bodies.pop_front() {
            client.socket.send(frame(body, client.now))?;
            loop {
                match (receive(&mut client.socket)?, &mut self.broker) {
                    (Ok(Request::Ready(_)), _) => break,
                    (Ok(Request::Heartbeat(_)), _) => {}
                    (Ok(Request::Subscribe(_)), _) => bail!("it subscribed twice"),
                    (Ok(Request::QueryCalendar(query)), _) => bodies.push_back(history::calendar(&self.market, &query)),
                    (Ok(Request::QueryHistory(query)), _) => {
                        bodies.push_back(history::history(&self.market, &query, client.now))
                    }
                    (Ok(request), Some(broker)) => {
                        bodies.extend(broker.answer(&request, client.subscribe.epoch > 0, client.now))
                    }
                    (Ok(Request::QueryAccount(query)), None) => {
                        bodies.push_back(failure(query.id, "there is no account"))
                    }
                    (Ok(_), None) => bodies.push_back(failure(0, "there is no account")),
                    (Err(cause), _) => bodies.push_back(failure(0, cause)),
                }
            }
        }
        Ok(())
    }
}

struct Client {
    socket: WebSocket<TcpStream>,
    subscribe: Subscribe,
    now: Timestamp,
}

/// The inner error is for a frame that cannot be read.
fn receive(socket: &mut WebSocket<TcpStream>) -> Result<Result<Request, String>> {
    loop {
        let message = socket.read()?;
        let Some(encoding) = Encoding::of(&message) else { continue };
        if let Some(body) = encoding.decode::<DaemonFrame>(message).map(|frame| frame.body).transpose() {
            return Ok(body);
        }
    }
}
