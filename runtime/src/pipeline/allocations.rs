//! Counts allocations from a frame to the tape, with the work of each thread done on this one.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

use futures_util::FutureExt;
use qlive_benches::{Harness, Market, Terms, snapshot_times};
use qlive_config::Home;
use qlive_contracts::{Event, Price, Side, Venue};
use qlive_engine::Engine;
use qlive_gateway::{
    Clock,
    proto::{GatewayFrame, QuoteList, gateway_frame::Body},
    protocol::{Encoding, Endpoint},
};
use qlive_store::Journal;
use qlive_testkit::day;

use super::{
    buffers::Buffers,
    conflator::QuoteConflator,
    engine_thread::{EngineThread, PRICE_INTERVAL},
    link::{GatewayLink, LogLimit},
    recorder::Recorder,
};
use crate::{metrics::Metrics, security_master::SecurityMaster, sync::locked};

#[test]
fn quotes_that_change_nothing_allocate_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let today = day("2026-01-12");
    let home = Home::at(folder.path());
    let desk = Harness::invested(&home.policies(), Market::of(300), Terms::of(3, 20, Venue::Paper), today).unwrap();
    let state = desk.engine.state().clone();
    let metrics = Arc::<Metrics>::default();
    let buffers = Arc::<Buffers>::default();
    let (feed, from_feed) = metrics.queue("feed", 64);
    let (record, to_record) = metrics.queue("recorder", 64);
    let (requests, to_send) = metrics.requests(64);
    let mut link = GatewayLink {
        endpoint: Endpoint::local(String::new(), String::new()),
        account: None,
        clock: Clock::HOST,
        conflator: QuoteConflator::new(feed, buffers.clone(), metrics.clone()),
        control: metrics.queue("control", 1).0,
        requests: to_send,
        following: super::following::Following::new().1,
        metrics: metrics.clone(),
        security_master: Arc::new(SecurityMaster::open(&home).unwrap()),
        was_admitted: false,
        log_limit: LogLimit::default(),
    };
    let published = Arc::new(Mutex::new(state.clone()));
    let mut recorder = Recorder {
        journal: Journal::open(&home.journal()).unwrap(),
        home,
        tape: None,
        published: published.clone(),
        score_requests: metrics.queue("scores", 1).0,
        requests: requests.clone(),
        order_life_seconds: 10,
        buffers,
        metrics: metrics.clone(),
    };
    let mut times = snapshot_times(today).enumerate();
    let engine = Engine::new(desk.rules.clone(), state).unwrap();
    let clock = Clock::Gateway { start: times.next().unwrap().1 };
    let mut engine = EngineThread::new(engine, clock, record, requests, metrics.clone());
    engine.handle(Event::Instruments(desk.market.details(today)), Instant::now(), None);
    engine.handle(Event::Broker(qlive_contracts::Report::Actions(Vec::new())), Instant::now(), None);

    // One holding is stopped out with no buyer, so that a plan and an order stay open.
    let mut frames = times.map(|(step, at)| {
        let mut quotes = desk.market.snapshot(step, at);
        quotes[0] = desk.market.quote(0, step, at, Price(9500));
        quotes[0].bids = Default::default();
        let body = Body::Quotes(QuoteList { quotes: quotes.iter().map(Into::into).collect() });
        (at, Encoding::Protobuf.encode(&GatewayFrame { body: Some(body), time_ms: 0 }))
    });
    let mut group = Vec::with_capacity(8);
    let mut count = |snapshots: usize| {
        let frames: Vec<_> = frames.by_ref().take(snapshots).collect();
        thread::sleep(PRICE_INTERVAL);
        let run = || {
            for (at, frame) in frames {
                link.take_message(frame, Encoding::Protobuf, 3, Instant::now()).now_or_never().unwrap().unwrap();
                engine.clock = Clock::Gateway { start: at };
                engine.handle_feed(from_feed.try_recv().unwrap());
                engine.show_prices();
                group.extend(to_record.try_iter());
                recorder.store(&group).unwrap();
                recorder.announce(&mut group).unwrap();
            }
        };
        allocation_counter::measure(run).count_total
    };
    assert!(count(5) > 0);
    count(5);
    assert_eq!(count(100), 0);
    assert_eq!(locked(&metrics.prices).values().flatten().count(), 60);
    let state = locked(&published);
    assert_eq!(state.orders.open().map(|order| order.terms.side).collect::<Vec<Side>>(), [Side::Sell]);
}
