//! A gateway whose orders rest until they are cancelled, and whose quotes come as fast as the daemon reads them.

use std::{
    collections::BTreeMap,
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use crossbeam::channel::{Receiver, Sender, unbounded};
use prost::Message as _;
use qlive::proto::gateway::{self as wire, daemon_frame::Body as Request, gateway_frame::Body};
use qlive_contracts::{Exchange, Symbol};
use qlive_market::synthetic;
use tokio_tungstenite::tungstenite::{Message, WebSocket, accept, protocol::Role};

use crate::host_ms;

pub(crate) const ACCOUNT: &str = "benchmark";
pub(crate) const INSTRUMENTS: usize = 5400;
const DAY: &str = "2026-01-05";
/// The exchanges' own pace.
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Debug, PartialEq)]
pub(crate) enum Seen {
    Place,
    Cancel,
}

pub(crate) struct Gateway {
    pub(crate) address: SocketAddr,
    seen: Receiver<(Seen, Instant)>,
    is_flooding: Arc<AtomicBool>,
}

impl Gateway {
    pub(crate) fn start(offset_ms: i64) -> Result<Self> {
        let (listener, (saw, seen)) = (TcpListener::bind("127.0.0.1:0")?, unbounded());
        let gateway = Self { address: listener.local_addr()?, seen, is_flooding: Arc::default() };
        let is_flooding = Arc::clone(&gateway.is_flooding);
        thread::spawn(move || -> Result<()> {
            let (stream, (reply, replies)) = (listener.accept()?.0, unbounded());
            stream.set_nodelay(true)?;
            let reading = accept(stream.try_clone()?)?;
            thread::spawn(move || broker(reading, &reply, &saw));
            feed(WebSocket::from_raw_socket(stream, Role::Server, None), &replies, &is_flooding, offset_ms)
        });
        Ok(gateway)
    }

    pub(crate) fn flood(&self, is_on: bool) {
        self.is_flooding.store(is_on, Relaxed);
    }

    /// When the last was read. Anything else in between, such as an order during a halt, is an error.
    pub(crate) fn wait_for(&self, wanted: Seen, count: usize) -> Result<Instant> {
        let mut last = Instant::now();
        for _ in 0..count {
            let (seen, at) = self.seen.recv_timeout(Duration::from_secs(60))?;
            ensure!(seen == wanted, "the daemon sent a {seen:?}");
            last = at;
        }
        Ok(last)
    }
}

fn broker(mut socket: WebSocket<TcpStream>, reply: &Sender<Body>, saw: &Sender<(Seen, Instant)>) -> Result<()> {
    let mut orders: BTreeMap<String, wire::OrderReport> = BTreeMap::new();
    reply.send(Body::Greeting(wire::Greeting { protocol_version: 1, ..Default::default() }))?;
    loop {
        let (message, at) = (socket.read()?, Instant::now());
        let answer = match wire::DaemonFrame::decode(message.into_data())?.body {
            Some(Request::Subscribe(_)) => {
                reply.send(Body::Welcome(wire::Welcome { account: ACCOUNT.into(), is_traded: false }))?;
                Body::Broker(wire::BrokerStatus { is_ready: true, reason: String::new() })
            }
            Some(Request::Place(wire::Place { client_id, symbol, side, quantity, limit_price, .. })) => {
                saw.send((Seen::Place, at))?;
                let (id, broker_order_id) = (client_id.clone(), orders.len().to_string());
                let (day, state) = (DAY.into(), "working".into());
                let terms = wire::OrderReport { symbol, side, quantity, limit_price, ..Default::default() };
                let order = wire::OrderReport { client_id, broker_order_id, day, state, ..terms };
                Body::Order(orders.entry(id).or_insert(order).clone())
            }
            Some(Request::Cancel(wire::Cancel { client_id })) => {
                saw.send((Seen::Cancel, at))?;
                Body::Order(orders.entry(client_id).and_modify(|it| it.state = "cancelled".into()).or_default().clone())
            }
            Some(Request::QueryAccount(wire::QueryAccount { id, .. })) => {
                let orders = orders.values().cloned().collect();
                Body::Account(wire::AccountReport { id, cash: "3000000".into(), orders, ..Default::default() })
            }
            Some(Request::QueryHistory(wire::QueryHistory { id, .. })) => {
                Body::History(wire::HistoryReport { id, ..Default::default() })
            }
            _ => continue,
        };
        reply.send(answer)?;
    }
}

/// The synthetic stocks at their previous closes, and as many more as a whole market has.
fn market() -> Vec<(String, f64)> {
    let data = synthetic::generate(synthetic::DEMO_SEED);
    let row = data.days.partition_point(|day| *day.to_string() < *DAY) - 1;
    let own = data.instruments.iter().skip(1).filter_map(|stock| {
        let value = |field: &str| Some(f64::from(*stock.fields[field].get(row.checked_sub(stock.first_row)?)?));
        Some((stock.symbol, (value("close")? / value("factor")? * 100.0).round())).filter(|it| it.1.is_finite())
    });
    let more = (600_000..).map(|code| (Symbol::new(Exchange::Shanghai, code), 1000.0));
    own.chain(more).take(INSTRUMENTS).map(|(symbol, cents)| (symbol.to_string(), cents)).collect()
}

fn quote((symbol, cents): &(String, f64)) -> wire::Quote {
    let (price, levels) = (cents / 100.0, |step: f64| (1..=5).map(|n| (cents + step * f64::from(n)) / 100.0).collect());
    wire::Quote {
        symbol: symbol.clone(),
        reference: price,
        open: price,
        high: price,
        low: price,
        last: price,
        volume: 10_000_000,
        bid_prices: levels(-1.0),
        bid_sizes: vec![20_000; 5],
        ask_prices: levels(1.0),
        ask_sizes: vec![20_000; 5],
        ..Default::default()
    }
}

fn feed(
    mut socket: WebSocket<TcpStream>,
    replies: &Receiver<Body>,
    is_flooding: &AtomicBool,
    offset_ms: i64,
) -> Result<()> {
    let frame = |body: Body| wire::GatewayFrame { body: Some(body), time_ms: 0 };
    let mut send = |frame: &wire::GatewayFrame| socket.send(Message::binary(frame.encode_to_vec()));
    let (market, mut sent) = (market(), None::<Instant>);
    let details = |(symbol, cents): &(String, f64)| wire::Instrument {
        symbol: symbol.clone(),
        day: DAY.into(),
        reference: cents / 100.0,
        limit_down: (cents * 0.9).round() / 100.0,
        limit_up: (cents * 1.1).round() / 100.0,
        ..Default::default()
    };
    let instruments = Body::Instruments(wire::InstrumentList { instruments: market.iter().map(details).collect() });
    replies.iter().take(3).chain([instruments]).try_for_each(|body| send(&frame(body)))?;
    let mut snapshot = frame(Body::Quotes(wire::QuoteList { quotes: market.iter().map(quote).collect() }));
    loop {
        let patience = Duration::from_millis(if is_flooding.load(Relaxed) { 0 } else { 50 });
        let answers = replies.recv_timeout(patience).into_iter().chain(replies.try_iter());
        answers.into_iter().try_for_each(|body| send(&frame(body)))?;
        if !is_flooding.load(Relaxed) && sent.is_some_and(|at| at.elapsed() < SNAPSHOT_INTERVAL) {
            continue;
        }
        if let Some(Body::Quotes(list)) = &mut snapshot.body {
            let time_ms = host_ms() + offset_ms;
            for quote in &mut list.quotes {
                (quote.time_ms, quote.volume) = (time_ms, quote.volume + 100);
                quote.amount = quote.volume as f64 * quote.last;
            }
        }
        send(&snapshot)?;
        sent = Some(Instant::now());
    }
}
