//! A gateway that the benchmark drives. It answers the daemon's queries by itself, from an account that it keeps.

use std::{
    collections::BTreeMap,
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use anyhow::{Result, bail};
use prost::{Message as _, bytes::Bytes};
use qlive_benches::{ACCOUNT, Market, trading_day};
use qlive_contracts::{AccountReport, Money, Price, Quote, Shares, Side, Timestamp};
use qlive_gateway::proto::{self as wire, daemon_frame::Body as Request, gateway_frame::Body};
use qlive_policies::{FeeClass, Library, ids};
use tokio_tungstenite::tungstenite::{
    Message, WebSocket, accept_with_config,
    protocol::{Role, WebSocketConfig},
};

use crate::program::PATIENCE;

/// The library clears its whole buffer before each read.
pub(crate) fn small_buffer() -> Option<WebSocketConfig> {
    Some(WebSocketConfig::default().read_buffer_size(4096))
}

pub(crate) fn accept(listener: &TcpListener) -> Result<WebSocket<TcpStream>> {
    let (stream, _) = listener.accept()?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(accept_with_config(stream, small_buffer())?)
}

/// `at` is for a simulated clock.
pub(crate) fn frame(body: Body, at: Option<Timestamp>) -> Bytes {
    wire::GatewayFrame { body: Some(body), time_ms: at.map_or(0, Timestamp::millis) }.encode_to_vec().into()
}

pub(crate) fn quotes(quotes: &[Quote]) -> Body {
    Body::Quotes(wire::QuoteList { quotes: quotes.iter().map(Into::into).collect() })
}

pub(crate) fn details(market: &Market) -> Body {
    Body::Instruments(wire::InstrumentList {
        instruments: market.details(trading_day()).iter().map(Into::into).collect(),
    })
}

/// The writing half, so that quotes can flow while requests are read.
pub(crate) struct Feed(WebSocket<TcpStream>);

impl Feed {
    pub(crate) fn send(&mut self, frame: Bytes) -> Result<()> {
        self.send_message(Message::Binary(frame))
    }

    pub(crate) fn send_message(&mut self, message: Message) -> Result<()> {
        Ok(self.0.send(message)?)
    }

    /// Sends only what keeps the link up.
    pub(crate) fn beat_for(&mut self, seconds: u32) -> Result<()> {
        for _ in 0..seconds {
            self.send(frame(Body::Heartbeat(wire::Heartbeat {}), None))?;
            thread::sleep(Duration::from_secs(1));
        }
        Ok(())
    }
}

pub(crate) struct Gateway {
    socket: WebSocket<TcpStream>,
    cash: Money,
    holdings: BTreeMap<String, i64>,
    resting: BTreeMap<String, wire::OrderReport>,
}

impl Gateway {
    /// With an `account` it trades, and otherwise it has only quotes.
    pub(crate) fn open(
        listener: &TcpListener,
        account: Option<AccountReport>,
        simulated_clock: bool,
    ) -> Result<(Self, Feed)> {
        let socket = accept(listener)?;
        let mut feed = Feed(WebSocket::from_raw_socket(socket.get_ref().try_clone()?, Role::Server, None));
        let holdings = account.iter().flat_map(|it| &it.holdings).map(|it| (it.symbol.to_string(), it.quantity.0));
        let cash = account.as_ref().map(|it| it.cash).unwrap_or_default();
        let mut gateway = Self { socket, cash, holdings: holdings.collect(), resting: BTreeMap::new() };
        let greeting = wire::Greeting { protocol_version: 1, simulated_clock, ..Default::default() };
        feed.send(frame(Body::Greeting(greeting), None))?;
        let Request::Subscribe(_) = gateway.read()? else { bail!("the daemon did not subscribe") };
        if account.is_some() {
            feed.send(frame(Body::Welcome(wire::Welcome { account: ACCOUNT.into(), is_traded: false }), None))?;
            feed.send(frame(Body::Broker(wire::BrokerStatus { is_ready: true, reason: String::new() }), None))?;
        }
        Ok((gateway, feed))
    }

    pub(crate) fn read(&mut self) -> Result<Request> {
        loop {
            if let Some(request) = wire::DaemonFrame::decode(self.socket.read()?.into_data())?.body {
                return Ok(request);
            }
        }
    }

    /// An order rests until it is cancelled.
    pub(crate) fn answer(&mut self, request: Request) -> Option<Body> {
        Some(match request {
            Request::Place(wire::Place { client_id, symbol, side, quantity, limit_price, .. }) => {
                let id = client_id.clone();
                let day = trading_day().to_string();
                let state = "working".into();
                let terms = wire::OrderReport { symbol, side, quantity, limit_price, ..Default::default() };
                let order = wire::OrderReport { client_id, broker_order_id: id.clone(), day, state, ..terms };
                Body::Order(self.resting.entry(id).or_insert(order).clone())
            }
            Request::Cancel(wire::Cancel { client_id }) => {
                Body::Order(wire::OrderReport { state: "cancelled".into(), ..self.resting.remove(&client_id)? })
            }
            Request::QueryAccount(wire::QueryAccount { id, .. }) => {
                let holding = |(symbol, &quantity): (&String, &i64)| wire::Holding {
                    symbol: symbol.clone(),
                    quantity,
                    sellable: quantity,
                    price: 10.0,
                };
                let (holdings, orders) =
                    (self.holdings.iter().map(holding).collect(), self.resting.values().cloned().collect());
                Body::Account(wire::AccountReport {
                    id,
                    cash: self.cash.to_string(),
                    holdings,
                    orders,
                    ..Default::default()
                })
            }
            Request::QueryHistory(wire::QueryHistory { id, .. }) => {
                Body::History(wire::HistoryReport { id, ..Default::default() })
            }
            _ => return None,
        })
    }

    /// Answers the rest, up to a request that is `wanted`.
    pub(crate) fn serve_until(&mut self, feed: &mut Feed, wanted: impl Fn(&Request) -> bool) -> Result<Request> {
        loop {
            match self.read()? {
                request if wanted(&request) => return Ok(request),
                request => self.answer(request).into_iter().try_for_each(|body| feed.send(frame(body, None)))?,
            }
        }
    }

    /// Answers the queries with which a day begins.
    pub(crate) fn begin_day(&mut self, feed: &mut Feed, market: &Market) -> Result<()> {
        feed.send(frame(details(market), None))?;
        let query = self.serve_until(feed, |request| matches!(request, Request::QueryHistory(_)))?;
        self.answer(query).into_iter().try_for_each(|body| feed.send(frame(body, None)))
    }

    /// Fills the sale of a whole holding.
    pub(crate) fn sell(&mut self, order: wire::Place, price: Price, at: Timestamp, policies: &Library) -> Result<Body> {
        let wire::Place { client_id, symbol, side, quantity, .. } = order;
        if (self.holdings.remove(&symbol), side.parse()) != (Some(quantity), Ok(Side::Sell)) {
            bail!("{client_id} does not sell the holding of {symbol}");
        }
        let value = price.value_of(Shares(quantity));
        self.cash += value - policies.cost(ids::COST)?.fees(FeeClass::Stock, at.day(), Side::Sell, value);
        let trade_id = client_id.clone();
        let price = price.as_f64();
        let time_ms = at.millis();
        Ok(Body::Trade(wire::TradeReport { trade_id, client_id, symbol, side, quantity, price, time_ms }))
    }
}
