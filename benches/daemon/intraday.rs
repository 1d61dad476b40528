//! A strategy that scores the whole market each minute, with Alpha158 and LightGBM.

use std::{
    fs,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use qlive_benches::{Latencies, Market, Pace, WHOLE_MARKET, snapshot_times, trading_day};
use qlive_contracts::{
    Actor, Admission, BAR_GRACE_SECONDS, Command, Day, Event, Fact, Input, InstanceSpec, Price, Quote, Score,
    ScoreOutcome, ScoreResult, Scores, Stage, State, TimeOfDay, Timestamp, Venue, bundle::Bundle,
};
use qlive_engine::{Effects, Engine, Rules};
use qlive_gateway::proto::{Heartbeat, daemon_frame::Body as Request, gateway_frame::Body};
use qlive_market::{Provider, Row};
use qlive_policies::{Library, built_in_calendar, ids};
use qlive_store::{Entry, Journal};
use qlive_strategies::{Factors, LookAhead, Strategy};
use serde_json::{Value, json};

use crate::{
    gateway::{Gateway, details, frame, quotes},
    program::{Clock, Daemon, Home},
};

/// Real snapshots are three seconds apart, so the daemon is at rest when the one that closes a bar comes.
const REST: Duration = Duration::from_millis(250);
const SNAPSHOTS_A_SECOND: u32 = 20;
/// A few of the stocks that the market is copied from have stopped trading.
const FEWEST_SCORED: u32 = 5200;
const HOLDINGS: usize = 300;
const KERNEL_ROUNDS: usize = 240;

/// `data` has the whole market's minutes. A whole day runs on a simulated clock, and then two bars on the real one, among
/// many snapshots and kill switches.
pub(crate) fn bars(run: &Path, data: &Path) -> Result<Value> {
    let bundle = bundle_of_minutes(run)?;
    // The kernels get as many threads as the daemon gives them.
    let kernels = qlive_runtime::scoring_threads()?.install(|| kernels(&bundle, data))?;
    let day = whole_day(&bundle, data)?;
    Ok(json!({"kernels": kernels, "day": day, "meanwhile": meanwhile(&bundle, data)?}))
}

/// The 15-minute run's features and model, for the whole market's minutes. It has no evidence.
fn bundle_of_minutes(run: &Path) -> Result<Bundle> {
    let export = tempfile::tempdir()?;
    for name in ["features.json", "processors.json", "model.txt"] {
        fs::copy(run.join(name), export.path().join(name))?;
    }
    let workflow = fs::read_to_string(run.join("conf.yaml"))?
        .replace("15min", "1min")
        .replace("topk: 8", &format!("topk: {HOLDINGS}"));
    fs::write(export.path().join("conf.yaml"), workflow.replace("hold_thresh: 16", "hold_thresh: 1"))?;
    Ok(qlive_bridge::import(export.path())?)
}

/// The time to advance the features by one bar and to predict from them.
fn kernels(bundle: &Bundle, data: &Path) -> Result<Value> {
    let strategy = Strategy::load(bundle, None)?;
    let provider = Provider::open(data)?;
    let (history, _) = strategy.start(&provider)?;
    let factors = Factors::compile(&bundle.manifest().features, "the export", LookAhead::Refused)?;
    let pipeline = strategy.pipeline().context("no model")?;
    let (stamps, as_of) = (provider.stamps_for(&bundle.manifest().research)?, Library::built_in().as_of(ids::AS_OF)?);
    let rows: Vec<Row<'_>> =
        stamps.into_iter().map(|stamp| history.at_close(stamp, &as_of)).collect::<Result<_, _>>()?;
    let mut stream = factors.stream(0, history.symbols().len());
    let mut values = vec![0.0; history.symbols().len() * bundle.manifest().features.len()];
    let mut inputs = vec![0.0; values.len()];
    let mut times = Latencies::default();
    for &row in &rows[..rows.len() - KERNEL_ROUNDS] {
        stream.advance_to(row, row);
    }
    for &row in &rows[rows.len() - KERNEL_ROUNDS..] {
        let began = Instant::now();
        stream.advance_to(row, row);
        stream.write_values(&mut values);
        inputs.iter_mut().zip(&values).for_each(|(input, &value)| *input = value.into());
        let scores = pipeline.predict(Day::MAX, &inputs)?;
        times.record(began.elapsed());
        ensure!(scores.len() == WHOLE_MARKET, "only {} were scored", scores.len());
    }
    Ok(times.summary())
}

/// A home whose journal has the instance. It bought its stocks the day before, so that it can trade at each bar.
fn home_with(bundle: &Bundle, data: &Path, options: &str) -> Result<Home> {
    let home = Home::empty()?;
    home.run(&format!("init {options} --data"), &[data.as_os_str()])?;
    let own = qlive_config::Home::at(&home.path(""));
    let calendar = built_in_calendar();
    own.write_calendar(&calendar)?;
    bundle.write(&own.bundle(bundle.hash()))?;
    let rules = Rules::new(Arc::new(Library::built_in()), ids::MARKET, ids::AS_OF, calendar)?;
    let eve = rules.calendar.previous_trading_day(trading_day())?;
    let spec = InstanceSpec {
        name: "minutes".parse().map_err(anyhow::Error::msg)?,
        bundle: bundle.hash(),
        capital: 30_000_000.into(),
        venue: Venue::Paper,
        policies: rules.pin(ids::COST, ids::INTRADAY_RISK, ids::EXECUTION)?,
        rule: bundle.manifest().rule,
        deal: bundle.manifest().research.deal_terms(),
        first_signal_day: Some(eve),
        paper_record: None,
    };
    let admission = Some(Admission::Simulation);
    let command = Command::Deploy { spec: Box::new(spec), stage: Stage::Auto, admission, gates: Vec::new() };
    let mut engine = Engine::new(rules, State::default())?;
    let mut effects = Effects::default();
    for (number, (at, mut event)) in (1..).zip(first_day(eve, command)) {
        // The tick stands for the scores, whose request is known only now.
        if let (Event::Tick, Some(request)) = (&event, effects.score_requests.pop()) {
            event = Event::Scored(ScoreResult { request, outcome: ScoreOutcome::Scores(any_scores()) });
        }
        engine.handle(&Input { number, at, event }, &mut effects)?;
    }
    let held = engine.state().instances.values().map(|instance| instance.book.positions.len()).sum::<usize>();
    ensure!(held == HOLDINGS, "it holds {held} stocks");
    let mut entries: Vec<Entry> = effects.records.into_iter().map(Entry::Fact).collect();
    entries.push(Entry::Checkpoint(Box::new(engine.state().clone())));
    Journal::open(&own.journal())?.commit(&entries)?;
    Ok(home)
}

/// The inputs of a day on which the instance decides on its first bar only.
fn first_day(day: Day, deploy: Command) -> Vec<(Timestamp, Event)> {
    let market = Market::of(HOLDINGS);
    let at = |seconds: i32| day.at(TimeOfDay::hms(9, 31, 3)).plus_seconds(seconds);
    let snapshot = |step: i32| (at(3 * step), Event::Quotes(market.snapshot(step as usize, at(3 * step))));
    let mut inputs = vec![
        (at(-600), Event::Start { epoch: 1 }),
        (at(-600), Event::Command { command: deploy, by: Actor::default() }),
        (at(-600), Event::Instruments(market.details(day))),
        snapshot(0),
        (at(0), Event::Tick),
    ];
    inputs.extend((1..18).map(snapshot));
    inputs.push((day.at(TimeOfDay::hms(15, 5, 0)), Event::Tick));
    inputs
}

fn any_scores() -> Scores {
    let score = |symbol| Score { symbol, value: 0.0, close: Price(10_000), suspended: false, factor: None };
    Scores::from_history(Market::of(HOLDINGS).symbols.into_iter().map(score).collect())
}

/// Each stock wanders in its own way, so that the ranks change from bar to bar.
fn snapshot(market: &Market, step: usize, at: Timestamp) -> Body {
    let quote = |index: usize| {
        let ticks = (step * (3 + index % 17) / 7 + index * 13) % 11;
        market.quote(index, step, at, Price(9950 + 10 * ticks as i64))
    };
    quotes(&(0..market.symbols.len()).map(quote).collect::<Vec<Quote>>())
}

fn whole_day(bundle: &Bundle, data: &Path) -> Result<Value> {
    let (day, market) = (trading_day(), Market::of(WHOLE_MARKET));
    let home = home_with(bundle, data, "--simulated")?;
    let (mut daemon, listener) = home.start()?;
    let (mut gateway, mut feed) = Gateway::open(&listener, None, true)?;
    let mut step = |body: Body, at: Timestamp, rest: Duration| -> Result<()> {
        let mut frames = vec![frame(body, Some(at))];
        thread::sleep(rest);
        while let Some(next) = frames.pop() {
            feed.send(next)?;
            while let Some(request) = Some(gateway.read()?).filter(|it| !matches!(it, Request::Ready(_))) {
                frames.extend(gateway.answer(request).map(|body| frame(body, Some(at))));
            }
        }
        Ok(())
    };
    let dawn = day.at(TimeOfDay::hms(9, 29, 0));
    step(details(&market), dawn, Duration::ZERO)?;
    let preparing = time_until_idle(&daemon, || step(Body::Heartbeat(Heartbeat {}), dawn, Duration::from_secs(1)))?;
    let mut memory = Vec::new();
    for (number, at) in snapshot_times(day).enumerate() {
        let closes_a_bar = at.millis() % 60_000 == i64::from(BAR_GRACE_SECONDS) * 1000;
        step(snapshot(&market, number, at), at, if closes_a_bar { REST } else { Duration::ZERO })?;
        memory.extend((number % 600 == 599).then(|| daemon.mebibytes("VmRSS")).transpose()?);
    }
    let (to_orders, most) = (daemon.latency("bar")?, daemon.mebibytes("VmHWM")?);
    drop(daemon);

    let mut facts = home.facts()?;
    facts.retain(|(at, _)| at.day() == day);
    let count = |is_meant: fn(&Fact) -> bool| facts.iter().filter(|(_, fact)| is_meant(fact)).count();
    let decided = count(|it| matches!(it, Fact::BarDecided { decision, .. } if decision.scored >= FEWEST_SCORED));
    let orders = count(|it| matches!(it, Fact::OrderPlaced(_)));
    let last = facts.iter().rfind(|it| matches!(it.1, Fact::BarDecided { .. } | Fact::PlanDelayed { .. }));
    ensure!(decided >= 235 && orders >= 100, "{decided} bars were decided, with {orders} orders: {last:?}");
    Ok(json!({
        "preparing_seconds": preparing.as_secs_f64(),
        "to_orders": to_orders,
        "bars": decided,
        "orders": orders,
        "mebibytes_each_half_hour": memory,
        "most_mebibytes": most,
        "journal_bytes": facts.iter().map(|(_, fact)| Ok(serde_json::to_vec(fact)?.len())).sum::<Result<usize>>()?,
    }))
}

/// It reads its history before the open. Returns the processor time that it has used by then.
fn time_until_idle(daemon: &Daemon, mut wait: impl FnMut() -> Result<()>) -> Result<Duration> {
    loop {
        let before = daemon.processor_time()?;
        wait()?;
        if daemon.processor_time()? - before < Duration::from_millis(50) {
            return Ok(before);
        }
    }
}

/// A switch is thrown and lifted with each snapshot, so some of them meet a bar that is being scored.
fn meanwhile(bundle: &Bundle, data: &Path) -> Result<Value> {
    let (day, market) = (trading_day(), Market::of(WHOLE_MARKET));
    let mut home = home_with(bundle, data, "")?;
    home.clock = Clock::showing(day.at(TimeOfDay::hms(9, 29, 30)));
    let (mut daemon, listener) = home.start()?;
    let (_gateway, mut feed) = Gateway::open(&listener, None, false)?;
    feed.send(frame(details(&market), None))?;
    feed.beat_for(30)?;
    let mut pace = Pace::per_second(SNAPSHOTS_A_SECOND);
    for step in (0..).take_while(|_| home.clock.now().time() < TimeOfDay::hms(9, 32, 5)) {
        let frame = frame(snapshot(&market, step, home.clock.now()), None);
        pace.wait();
        feed.send(frame)?;
        if home.clock.now().millis() % 60_000 / 1000 == i64::from(BAR_GRACE_SECONDS) {
            [true, false].into_iter().try_for_each(|is_halted| daemon.set_halted(is_halted))?;
        }
    }
    let bars = daemon.latency("bar")?;
    ensure!(bars["samples"] == 2, "two bars were not decided: {bars}");
    Ok(json!({"bars": bars, "frames": daemon.latency("frame")?, "halts": daemon.latency("halt")?}))
}
