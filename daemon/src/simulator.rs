//! The simulated gateway: the real protocol over a real socket, on a clock of its own.

use std::{
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use qlive_contracts::{Day, Event, Hash, Timestamp};
use qlive_market::{SimulatedMarket, Step, steps_after};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::{
    proto::gateway::{
        DaemonFrame, GatewayFrame, Greeting, Heartbeat, InstrumentList, QuoteList, Refusal, daemon_frame,
        gateway_frame::Body,
    },
    wire::{self, Encoding},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const HOLD_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) type Connection = WebSocket<TcpStream>;

/// Whether the simulated clock moves on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    Go,
    Hold,
}

pub(crate) struct Simulator {
    pub(crate) market: SimulatedMarket,
    pub(crate) last_day: Day,
    pub(crate) token: Option<String>,
    pub(crate) pause: Duration,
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
    pub(crate) fn serve(
        &self,
        listener: &TcpListener,
        mut after_step: impl FnMut(Timestamp) -> Result<Pace>,
    ) -> Result<Connection> {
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
        &self,
        stream: TcpStream,
        after_step: &mut impl FnMut(Timestamp) -> Result<Pace>,
    ) -> Result<Connection, Stop> {
        let (mut socket, seen) = self.admit(stream).map_err(Stop::Client)?;
        let days = self.market.days().iter().filter(|day| (seen.day()..=self.last_day).contains(day));
        for step in days.flat_map(|&day| steps_after(self.market.steps(day), seen)) {
            exchange(&mut socket, &step).map_err(Stop::Client)?;
            while after_step(step.at).map_err(Stop::Caller)? == Pace::Hold {
                thread::sleep(HOLD_INTERVAL);
                exchange(&mut socket, &Step { at: step.at, event: Event::Tick }).map_err(Stop::Client)?;
            }
            thread::sleep(self.pause);
        }
        Ok(socket)
    }

    /// Returns with the time that the daemon has reached.
    fn admit(&self, stream: TcpStream) -> Result<(Connection, Timestamp)> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
        let mut socket =
            tungstenite::accept_with_config(stream, Some(wire::socket_limits())).map_err(|error| anyhow!("{error}"))?;
        let greeting = Greeting {
            protocol_version: wire::PROTOCOL_VERSION,
            name: "qlive simulator".into(),
            simulated_clock: true,
        };
        socket.send(frame(Body::Greeting(greeting), Timestamp::default()))?;
        let daemon_frame::Body::Subscribe(subscribe) = receive(&mut socket)? else { bail!("it did not subscribe") };
        if self.token.as_ref().is_some_and(|token| Hash::of(token) != Hash::of(&subscribe.token)) {
            socket.send(frame(Body::Refusal(Refusal { reason: "the token is wrong".into() }), Timestamp::default()))?;
            bail!("its token is wrong");
        }
        // From here the daemon may take as long as scoring does.
        socket.get_ref().set_read_timeout(None)?;
        Ok((socket, Timestamp::checked(subscribe.resume_after_ms).unwrap_or_default()))
    }
}

fn frame(body: Body, at: Timestamp) -> Message {
    Encoding::Protobuf.encode(&GatewayFrame { body: Some(body), time_ms: at.millis() })
}

/// Sends a step, and waits until the daemon has recorded it.
fn exchange(socket: &mut Connection, step: &Step) -> Result<()> {
    let body = match &step.event {
        Event::Instruments(all) => {
            Body::Instruments(InstrumentList { instruments: all.iter().map(Into::into).collect() })
        }
        Event::Quotes(all) => Body::Quotes(QuoteList { quotes: all.iter().map(Into::into).collect() }),
        _ => Body::Heartbeat(Heartbeat {}),
    };
    socket.send(frame(body, step.at))?;
    match receive(socket)? {
        daemon_frame::Body::Ready(_) => Ok(()),
        daemon_frame::Body::Subscribe(_) => bail!("it subscribed twice"),
    }
}

fn receive(socket: &mut Connection) -> Result<daemon_frame::Body> {
    loop {
        let message = socket.read()?;
        let Some(encoding) = Encoding::of(&message) else { continue };
        if let Some(body) = encoding.decode::<DaemonFrame>(message).map_err(anyhow::Error::msg)?.body {
            return Ok(body);
        }
    }
}
