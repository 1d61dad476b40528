//! From a quote to an order, from a snapshot to its last handler, and from a halt to the cancels.

use std::{
    fs::{self, File},
    io::{Seek, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use qlive_benches::{ACCOUNT, Buying, Harness, Latencies, Market, Pace, Terms, WHOLE_MARKET, trading_day};
use qlive_contracts::{Event, Fact, Price, Quote, TimeOfDay, Venue};
use qlive_gateway::{
    proto::{GatewayFrame, daemon_frame::Body as Request},
    protocol::Encoding,
};
use qlive_store::{TapeWriter, segment_path, segments};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{Message, WebSocket, client::client_with_config};

use crate::{
    gateway::{self, Feed, Gateway, frame, quotes},
    program::{Clock, Daemon, Home, PATIENCE, wait_until},
};

const INSTANCES: usize = 10;
const HOLDINGS: usize = 100;
/// All that the standard account policy allows.
const ORDERS_A_SECOND: u32 = 50;
/// So many quotes come with each order's, which is the whole market every three seconds.
const QUOTES_A_FRAME: usize = WHOLE_MARKET / 3 / ORDERS_A_SECOND as usize;
/// The floor syncs and answers about as much as one order takes.
const ORDER_BYTES: usize = 128;
const SNAPSHOTS: usize = 200;
/// Slow enough for the peer to keep up. The exchanges send one in three seconds.
const SNAPSHOTS_A_SECOND: u32 = 5;
/// Looking more often would take the daemon's second core.
const TAPE_POLL: Duration = Duration::from_micros(50);
const HALTS: u64 = 100;
const RESTING_ORDERS: usize = 8;

/// A running daemon that has taken the desk's instances over, as the morning begins.
pub(crate) fn take_over(home: &mut Home, desk: &mut Harness, is_live: bool) -> Result<(Daemon, Gateway, Feed)> {
    home.adopt(desk)?;
    home.clock = Clock::showing(trading_day().at(TimeOfDay::hms(9, 30, 0)));
    let (daemon, listener) = home.start()?;
    let (gateway, feed) = Gateway::open(&listener, is_live.then(|| desk.account(0)), false)?;
    Ok((daemon, gateway, feed))
}

pub(crate) fn invested(home: &Home, venue: Venue) -> Result<Harness> {
    let terms = Terms::of(INSTANCES, HOLDINGS, venue);
    Harness::invested(&home.path("policies"), Market::of(WHOLE_MARKET), terms, trading_day())
}

/// The least that any daemon must do: read a frame, sync a write to a file that has its size already, and answer.
fn floor(mut file: File) -> Result<WebSocket<TcpStream>> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    // One large write would let the kernel keep the file in large pieces, and each sync would then write a whole one.
    for _ in 0..256 {
        file.write_all(&[1; 4096])?;
    }
    file.sync_all()?;
    file.rewind()?;
    thread::spawn(move || -> Result<()> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        let (mut socket, _) = client_with_config(format!("ws://{address}"), stream, gateway::small_buffer())?;
        loop {
            let frame = socket.read()?.into_data();
            let answer = frame.slice(frame.len() - ORDER_BYTES..);
            file.write_all(&answer)?;
            file.sync_data()?;
            socket.send(Message::Binary(answer))?;
        }
    });
    gateway::accept(&listener)
}

/// The last quote of each frame stops a live holding out. The floor gets the same frame, halfway between two of the daemon's.
pub(crate) fn wire(spin: bool) -> Result<Value> {
    let mut home = Home::made_with(&format!("--account {ACCOUNT}"))?;
    home.configure("spin: false", &format!("spin: {spin}"))?;
    let mut desk = invested(&home, Venue::Live)?;
    let (mut daemon, mut gateway, mut feed) = take_over(&mut home, &mut desk, true)?;
    gateway.begin_day(&mut feed, &desk.market)?;
    feed.send(frame(quotes(&desk.market.snapshot(0, home.clock.now())), None))?;
    wait_until("reconciliation", || daemon.health().ok().filter(|health| health.reconciled))?;

    let mut echo = floor(File::create(home.path("floor"))?)?;
    let mut pace = Pace::per_second(2 * ORDERS_A_SECOND);
    let mut ours = Latencies::default();
    let mut least = Latencies::default();
    for (step, index) in (1..).zip(0..INSTANCES * HOLDINGS) {
        let quote_of = |index, price| desk.market.quote(index, step, home.clock.now(), price);
        let others = (0..QUOTES_A_FRAME).map(|number| (index * QUOTES_A_FRAME + number) % WHOLE_MARKET);
        let mut flow: Vec<Quote> = others.map(|other| quote_of(other, Market::price(other, step))).collect();
        let quote = quote_of(index, Price(9600));
        flow.push(quote);
        let stop = frame(quotes(&flow), None);
        let due = pace.wait();
        echo.send(Message::Binary(stop.clone()))?;
        let echoed = echo.read()?;
        least.record(due.elapsed());
        ensure!(stop.ends_with(&echoed.into_data()), "the floor answered something else");

        let due = pace.wait();
        feed.send(stop)?;
        let order = gateway.serve_until(&mut feed, |request| matches!(request, Request::Place(_)))?;
        ours.record(due.elapsed());
        let Request::Place(order) = order else { bail!("no order") };
        ensure!(order.symbol == quote.symbol.to_string(), "{order:?} is not for {}", quote.symbol);
        // Late enough not to disturb the timing of this order, and early enough not to disturb the floor's.
        thread::sleep(Duration::from_millis(2));
        feed.send(frame(gateway.sell(order, quote.bids[0].price, home.clock.now(), &desk.rules.library)?, None))?;
    }
    let fills = || home.facts().ok().map(|facts| facts.iter().filter(|it| matches!(it.1, Fact::Filled(_))).count());
    wait_until("a fill of every purchase and every sale", || fills().filter(|&all| all == 2 * INSTANCES * HOLDINGS))?;
    Ok(json!({"qlive": ours.summary(), "floor": least.summary(), "durable": daemon.latency("durable")?}))
}

/// From when a snapshot is due until the tape has all of it, so the socket and the writing count too.
pub(crate) fn burst(encoding: Encoding) -> Result<Value> {
    let mut home = Home::made_with("")?;
    let mut desk = invested(&home, Venue::Paper)?;
    let (mut daemon, mut gateway, mut feed) = take_over(&mut home, &mut desk, false)?;
    let snapshots: Vec<_> = (0..SNAPSHOTS).map(|step| desk.market.snapshot(step, home.clock.now())).collect();
    let frame_of = |snapshot: &Vec<Quote>| encoding.encode(&GatewayFrame { body: Some(quotes(snapshot)), time_ms: 0 });
    let frames: Vec<Message> = snapshots.iter().map(frame_of).collect();
    let sizes = taped_sizes(&mut desk, snapshots, &home.path("sizes"))?;
    gateway.begin_day(&mut feed, &desk.market)?;
    feed.beat_for(1)?;
    let tape = latest_tape(&home.path("tapes"))?;
    let mut latencies = Latencies::default();
    let mut pace = Pace::per_second(SNAPSHOTS_A_SECOND);
    for (frame, size) in frames.into_iter().zip(sizes) {
        let whole = tape.metadata()?.len() + size;
        let due = pace.wait();
        feed.send_message(frame)?;
        while tape.metadata()?.len() < whole {
            ensure!(due.elapsed() < PATIENCE, "a snapshot was not taped");
            thread::sleep(TAPE_POLL);
        }
        latencies.record(due.elapsed());
    }
    let health = daemon.health()?;
    ensure!((health.quotes, health.quotes_conflated) == ((SNAPSHOTS * WHOLE_MARKET) as u64, 0), "{health:?}");
    Ok(latencies.summary())
}

fn latest_tape(folder: &Path) -> Result<File> {
    let (day, epoch) = segments(folder).pop().context("there is no tape")?;
    Ok(File::open(segment_path(folder, day, epoch))?)
}

/// The bytes that each snapshot adds to a tape.
fn taped_sizes(desk: &mut Harness, snapshots: Vec<Vec<Quote>>, folder: &Path) -> Result<Vec<u64>> {
    let at = snapshots[0][0].at;
    let first = desk.input(at, Event::Tick);
    let mut writer = TapeWriter::create(folder, &desk.engine.segment_header(&first))?;
    writer.flush()?;
    let tape = latest_tape(folder)?;
    let mut sizes = Vec::new();
    for snapshot in snapshots {
        let before = tape.metadata()?.len();
        writer.append(&desk.input(at, Event::Quotes(snapshot)))?;
        writer.flush()?;
        sizes.push(tape.metadata()?.len() - before);
    }
    fs::remove_dir_all(folder)?;
    Ok(sizes)
}

/// The flood is of whole-market snapshots, as fast as the daemon reads them.
pub(crate) fn halt() -> Result<Value> {
    let mut home = Home::made_with(&format!("--account {ACCOUNT}"))?;
    let terms = Terms { buying: Buying::Passively, ..Terms::of(1, RESTING_ORDERS, Venue::Live) };
    let mut desk = Harness::planned(&home.path("policies"), Market::of(WHOLE_MARKET), terms, trading_day())?;
    let (mut daemon, mut gateway, mut feed) = take_over(&mut home, &mut desk, true)?;
    feed.send(frame(gateway::details(&desk.market), None))?;
    let ((reply, replies), (saw, seen), is_over) = (mpsc::channel(), mpsc::channel(), &AtomicBool::new(false));
    thread::spawn(move || -> Result<()> {
        loop {
            let request = gateway.read()?;
            let at = Instant::now();
            if matches!(request, Request::Place(_) | Request::Cancel(_)) {
                saw.send((matches!(request, Request::Cancel(_)), at))?;
            }
            gateway.answer(request).into_iter().try_for_each(|body| reply.send(frame(body, None)))?;
        }
    });
    let last_of = |cancels: bool| {
        (0..RESTING_ORDERS).try_fold(Instant::now(), |_, _| {
            let (is_cancel, at) = seen.recv_timeout(PATIENCE)?;
            ensure!(is_cancel == cancels, "the daemon sent an order during a halt, or a cancel outside one");
            Ok(at)
        })
    };
    let market = &desk.market;
    let clock = home.clock;
    let flood = move || -> Result<()> {
        while !is_over.load(Relaxed) {
            let snapshot = frame(quotes(&market.snapshot(0, clock.now())), None);
            for _ in 0..1000 {
                replies.try_iter().chain([snapshot.clone()]).try_for_each(|frame| feed.send(frame))?;
            }
        }
        Ok(())
    };
    let mut measure = || {
        let mut cancelled = Latencies::default();
        let mut answered = Latencies::default();
        let began = Instant::now();
        for round in 0..HALTS {
            last_of(false)?;
            // Off the beat of the feed, and under the account's order rate.
            thread::sleep(Duration::from_micros(320_000 + round * 7_919 % 50_000));
            let sent = Instant::now();
            daemon.set_halted(true)?;
            answered.record(sent.elapsed());
            cancelled.record(last_of(true)? - sent);
            daemon.set_halted(false)?;
        }
        let rate = daemon.health()?.quotes as f64 / began.elapsed().as_secs_f64();
        let cancelled = cancelled.summary();
        let answered = answered.summary();
        let in_force = daemon.latency("halt")?;
        Ok(json!({"quotes_per_second": rate, "in_force": in_force, "cancelled": cancelled, "answered": answered}))
    };
    thread::scope(|scope| {
        scope.spawn(flood);
        let result = measure();
        is_over.store(true, Relaxed);
        result
    })
}
