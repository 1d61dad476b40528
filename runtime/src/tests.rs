//! Tests of the conflator, the scoring workers and a whole daemon in this process.

use std::{
    fs,
    net::TcpListener,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use qlive_config::{Home, Setup};
use qlive_contracts::{
    Actor, Admission, Certificate, Command, Event, Fact, HaltScope, Hash, InstrumentDay, Level, Quote, Record,
    ScoreOutcome, ScoreRequest, Scores, Shares, Stage, State, Switch, bundle::Bundle,
};
use qlive_engine::is_admitted;
use qlive_gateway::{
    Clock,
    proto::{
        DaemonFrame, GatewayFrame, Greeting, InstrumentList, QuoteList, daemon_frame::Body as Request,
        gateway_frame::Body,
    },
    protocol::{Encoding, Endpoint},
};
use qlive_market::{Provider, SimulatedMarket, synthetic};
use qlive_replay::{Period, research_spec};
use qlive_reports::{AppContext, journal::read_state};
use qlive_store::{Entry, Journal};
use qlive_strategies::Strategy;
use qlive_testkit::{day, moment, price, repository, symbol};
use tokio_tungstenite::tungstenite::accept;

use crate::{
    daemon::{Daemon, StartOptions, Starting},
    home_lock::HomeLock,
    metrics::Metrics,
    ops::LeaderLease,
    pipeline::{
        buffers::{BUFFERS, Buffers},
        conflator::QuoteConflator,
        recovery::JournalAhead,
        scoring,
    },
};

#[test]
fn a_full_queue_keeps_each_instruments_newest_quote() {
    let metrics = Arc::<Metrics>::default();
    let (queue, engine) = metrics.queue("feed", 1);
    let mut conflator = QuoteConflator::new(queue, Arc::default(), Arc::clone(&metrics));
    let quote =
        |name, second| Quote::untraded(symbol(name), moment("2026-01-05 10:00:00").plus_seconds(second), price(10.0));
    let a = "SH600000";
    let b = "SZ000001";
    for quotes in [vec![quote(a, 0)], vec![quote(a, 3), quote(b, 3)], vec![quote(a, 9)], vec![quote(a, 6)]] {
        conflator.quotes = quotes;
        conflator.offer_quotes(Instant::now());
    }
    assert_eq!(engine.try_recv().unwrap().event, Event::Quotes(vec![quote(a, 0)]));
    conflator.offer_held();
    assert_eq!(engine.try_recv().unwrap().event, Event::Quotes(vec![quote(a, 9), quote(b, 3)]));
    assert!(!conflator.is_holding());
    assert_eq!((metrics.quotes_conflated.load(Relaxed), metrics.health().queues[0].times_full), (2, 1));
}

#[test]
fn a_stalled_disk_holds_few_frames_and_the_newest_quote_comes_after_it() {
    let metrics = Arc::<Metrics>::default();
    let buffers = Arc::new(Buffers::default());
    let (queue, engine) = metrics.queue("feed", 64);
    let mut conflator = QuoteConflator::new(queue, Arc::clone(&buffers), metrics);
    let quote =
        |second| Quote::untraded(symbol("SH600000"), moment("2026-01-05 10:00:00").plus_seconds(second), price(9.0));
    let mut untaped = Vec::new();
    for second in 0..100 {
        conflator.quotes = vec![quote(second)];
        conflator.offer_quotes(Instant::now());
        untaped.extend(engine.try_iter());
    }
    assert_eq!(untaped.len(), BUFFERS);
    buffers.give_back(Vec::new());
    conflator.offer_held();
    assert_eq!(engine.try_recv().unwrap().event, Event::Quotes(vec![quote(99)]));
}

/// The path that a real market takes: time from this machine's clock, and a gateway that waits for nobody.
#[test]
fn it_trades_and_halts_on_the_hosts_clock() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(&folder.path().join("home"));
    let data = folder.path().join("data");
    synthetic::generate(synthetic::DEMO_SEED).write(&data).unwrap();
    home.create(&Setup { history: Some(data.clone()), ..Setup::default() }).unwrap();
    let bundle: Bundle = qlive_bridge::import(&repository().join("examples/demo/run")).unwrap();
    bundle.write(&home.bundle(bundle.hash())).unwrap();
    let context = AppContext::load(&home).unwrap();
    let provider = Provider::open(&data).unwrap();
    let strategy = Strategy::load(&bundle, None).unwrap();
    let rules = context.rules.clone();
    let today = day("2026-01-06");
    let period = Period::new(&strategy.manifest().research, &provider, None, None).unwrap();
    let mut spec = research_spec("a".parse().unwrap(), bundle.hash(), &strategy, &period, &rules);
    spec.deal = qlive_contracts::DealTerms::at(qlive_contracts::Timing::Open);
    let market = SimulatedMarket::from_daily_bars(&provider, today, today, rules.market, &rules.as_of).unwrap();
    let Event::Instruments(details) = market.steps(today).remove(0).event else { panic!("details come first") };

    let clock = Clock::Host { offset_ms: moment("2026-01-06 09:35:00").millis() - Clock::HOST.now().millis() };
    let mut daemon = start(&home, clock);
    daemon
        .command(
            Command::Deploy {
                spec: Box::new(spec),
                stage: Stage::Auto,
                admission: Some(Admission::Simulation),
                gates: Vec::new(),
            },
            Actor::default(),
        )
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    daemon.connect(Endpoint::local(format!("ws://{}", listener.local_addr().unwrap()), String::new())).unwrap();
    let mut socket = accept(listener.accept().unwrap().0).unwrap();
    let frame = |body| Encoding::Protobuf.encode(&GatewayFrame { body: Some(body), time_ms: 0 });
    socket
        .send(frame(Body::Greeting(Greeting { protocol_version: 1, can_follow: true, ..Greeting::default() })))
        .unwrap();
    let outsiders = ["SH600020", "SH600021"].map(|name| InstrumentDay { symbol: symbol(name), ..details[0].clone() });
    let instruments = details.iter().chain(&outsiders).map(Into::into).collect();
    socket.send(frame(Body::Instruments(InstrumentList { instruments }))).unwrap();

    // It asks for the universe and a sample of the rest.
    let followed = loop {
        let request = Encoding::Protobuf.decode::<DaemonFrame>(socket.read().unwrap()).unwrap().body;
        if let Some(Request::Follow(follow)) = request
            && follow.symbols.contains(&outsiders[0].symbol.to_string())
        {
            break follow.symbols;
        }
    };
    let members = provider.last_days(&strategy.manifest().universe).unwrap();
    assert!(members.keys().all(|member| followed.contains(&member.to_string())));
    assert!(!followed.contains(&outsiders[1].symbol.to_string()));
    let mut send = |body| socket.send(frame(body)).unwrap();

    // One lot is offered, so every order fills in part and then waits.
    let is_partly_filled = |state: &State| state.orders.open().filter(|order| order.filled == Shares(100)).count() == 8;
    let began = Instant::now();
    while !is_partly_filled(&daemon.state()) {
        assert!(began.elapsed() < Duration::from_secs(120), "{:?}", daemon.state());
        let quotes = details.iter().map(|details| {
            let mut quote = Quote::untraded(details.symbol, clock.now(), details.reference);
            quote.asks[0] = Level { price: details.reference, size: Shares(100) };
            (&quote).into()
        });
        send(Body::Quotes(QuoteList { quotes: quotes.collect() }));
        thread::sleep(Duration::from_millis(20));
    }
    daemon.command(Command::Halt(Switch::halt(HaltScope::Everything)), Actor::default()).unwrap();
    let state = daemon.state();
    assert_eq!((state.orders.all().len(), state.orders.open().count()), (8, 0));
    daemon.run_until(async { Ok(()) }).unwrap();
    assert_eq!(read_state(&home).unwrap().instances, state.instances);
}

#[test]
fn a_certificate_of_another_decision_version_is_proved_again_or_its_instance_demoted() {
    for is_revised in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(&folder.path().join("home"));
        let data = folder.path().join("data");
        synthetic::generate(synthetic::DEMO_SEED + u64::from(is_revised)).write(&data).unwrap();
        home.create(&Setup { history: Some(data.clone()), ..Setup::default() }).unwrap();
        let bundle = qlive_bridge::import(&repository().join("examples/demo/run")).unwrap();
        bundle.write(&home.bundle(bundle.hash())).unwrap();
        let context = AppContext::load(&home).unwrap();
        let strategy = Strategy::load(&bundle, None).unwrap();
        let period = Period::new(&strategy.manifest().research, &Provider::open(&data).unwrap(), None, None).unwrap();
        let spec = research_spec("a".parse().unwrap(), bundle.hash(), &strategy, &period, &context.rules);

        // What an older program left in the journal.
        let old = Certificate {
            dossier: Hash::default(),
            bundle: bundle.hash(),
            decision_version: 0,
            overridden: Vec::new(),
            kind: None,
        };
        let admission = Some(Admission::Certified(old));
        let by = Actor::default();
        let facts = [
            Fact::Started { epoch: 1, decision_version: 0 },
            Fact::Deployed { spec: Box::new(spec), stage: Stage::Auto, admission, by },
        ];
        let records = facts.map(|fact| Record { epoch: 1, input: 1, at: moment("2026-01-04 12:00:00"), fact });
        Journal::open(&home.journal()).unwrap().commit(&records.map(Entry::Fact)).unwrap();

        let clock = Clock::Gateway { start: moment("2026-01-04 13:00:00") };
        let daemon = start(&home, clock);
        daemon.renew_certificates().unwrap();
        let instance = daemon.state().instances.into_values().next().unwrap();
        let expected = if is_revised { (Stage::Advice, false) } else { (Stage::Auto, true) };
        assert_eq!((instance.stage, is_admitted(&instance.spec, instance.admission.as_ref())), expected);
        assert_eq!(fs::read_dir(home.root().join("dossiers")).unwrap().count(), 1);
        daemon.run_until(async { Ok(()) }).unwrap();
    }
}

#[test]
fn a_bundle_whose_scoring_hangs_or_panics_holds_up_no_other() {
    let metrics = Metrics::default();
    let (requests, to_score) = metrics.queue("requests", 8);
    let (results, scored) = metrics.queue("results", 8);
    let (release, held) = crossbeam::channel::bounded::<()>(0);
    let worker = move |request: &ScoreRequest| match &*request.instance.to_string() {
        "stuck" => Err(held.recv().unwrap_err().into()),
        "broken" => panic!("a planted fault"),
        _ => Ok(Some(ScoreOutcome::Scores(Scores::from_history(Vec::new())))),
    };
    thread::spawn(move || scoring::dispatch(&to_score, &results, move || worker.clone()));
    for (name, bundle) in [("stuck", "1"), ("broken", "2"), ("sound", "2")] {
        let as_of = moment("2026-01-05 15:05:00");
        requests.send(ScoreRequest {
            bars_of: Vec::new(),
            snapshot: None,
            bar: None,
            instance: name.parse().unwrap(),
            bundle: Hash::of(bundle),
            day: as_of.day(),
            as_of,
        });
    }
    let next = || {
        scored
            .recv()
            .map(|result| (result.request.instance.to_string(), matches!(result.outcome, ScoreOutcome::Scores(_))))
            .unwrap()
    };
    assert_eq!([next(), next()], [("broken".into(), false), ("sound".into(), true)]);
    drop(release);
    assert_eq!(next().0, "stuck");
}

fn start(home: &Home, clock: Clock) -> Daemon {
    let lease = LeaderLease::take(home, HomeLock::acquire(home).unwrap(), |_| ()).unwrap();
    let options = StartOptions { clock, gateway: None, ahead: JournalAhead::Wait, console_url: String::new() };
    Starting::open(lease).unwrap().start(options).unwrap()
}
