//! Quotes through the engine, with and without orders.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use qlive_benches::{Buying, Harness, Latencies, Market, Pace, Terms, median, snapshot_times, trading_day};
use qlive_contracts::{Event, Input, Price, Quote, Side, TimeOfDay, Venue};
use qlive_engine::{Engine, HoldingPrices};
use serde_json::{Value, json};

const INSTRUMENTS: usize = 100;
const ROUNDS: usize = 7;
/// Quotes are made this many at a time, off the clock. They are then in the cache, as they are after decoding.
const BATCH: usize = 1000;
const DECIDE_ROUNDS: usize = 100;
const QUOTES_A_SECOND: u32 = 20_000;
const QUOTES_BETWEEN_STOPS: usize = 10;
/// Until the slices end, at 14:50.
const SLICED_SNAPSHOTS: usize = 4600;

/// Returns the quotes a second. Each is an input of its own, as it is for the peers.
fn feed(desk: &mut Harness, snapshots: usize) -> Result<f64> {
    let instruments = desk.market.symbols.len();
    let mut spent = Duration::ZERO;
    let times: Vec<_> = snapshot_times(trading_day()).take(snapshots).enumerate().collect();
    desk.open(trading_day())?;
    for batch in times.chunks(BATCH.div_ceil(instruments)) {
        let quotes: Vec<Quote> = batch.iter().flat_map(|&(step, at)| desk.market.snapshot(step, at)).collect();
        let inputs: Vec<Input> = quotes.iter().map(|&quote| desk.input(quote.at, Event::Quotes(vec![quote]))).collect();
        let began = Instant::now();
        for input in &inputs {
            desk.handle(input)?;
        }
        spent += began.elapsed();
    }
    Ok((snapshots * instruments) as f64 / spent.as_secs_f64())
}

fn invested(instances: usize, holdings: usize, venue: Venue) -> Result<Harness> {
    let terms = Terms::of(instances, holdings, venue);
    Harness::invested(tempfile::tempdir()?.path(), Market::of(instances * holdings), terms, trading_day())
}

/// A day of snapshots of stocks that are all held. The monitors value the holdings after each.
pub(crate) fn quotes(instances: usize, holdings: usize) -> Result<Value> {
    let mut desk = invested(instances, holdings, Venue::Paper)?;
    let state = desk.engine.state().clone();
    let mut rates = Vec::new();
    for _ in 0..ROUNDS {
        desk.engine = Engine::new(desk.rules.clone(), state.clone())?;
        rates.push(feed(&mut desk, 4800)?);
    }
    let mut prices = HoldingPrices::new();
    desk.engine.update_prices(&mut prices);
    let marks: i64 = prices.values().flat_map(|prices| prices.values()).map(|(price, _)| price.0 / 10).sum();
    Ok(json!({"per_second": median(rates), "marks_cents": marks}))
}

/// Quotes come one at a time, and every tenth stops a live holding out. Its order is filled before the next.
pub(crate) fn decide() -> Result<Value> {
    let mut desk = invested(1, INSTRUMENTS, Venue::Live)?;
    let mut latencies = Latencies::default();
    let state = desk.engine.state().clone();
    let open = trading_day().at(TimeOfDay::hms(9, 30, 0));
    for _ in 0..DECIDE_ROUNDS {
        desk.engine = Engine::new(desk.rules.clone(), state.clone())?;
        desk.open(trading_day())?;
        desk.step(open, Event::Quotes(desk.market.snapshot(0, open)))?;
        let mut pace = Pace::per_second(QUOTES_A_SECOND);
        for step in 1..=INSTRUMENTS * QUOTES_BETWEEN_STOPS {
            let at = open.plus_millis(step as i64 / 20);
            let is_stop = step % QUOTES_BETWEEN_STOPS == 0;
            let index = if is_stop { step / QUOTES_BETWEEN_STOPS - 1 } else { step % INSTRUMENTS };
            let price = if is_stop { Price(9600) } else { Market::price(index, step) };
            let input = desk.input(at, Event::Quotes(vec![desk.market.quote(index, step, at, price)]));
            let due = pace.wait();
            let effects = desk.handle(&input)?;
            if is_stop {
                latencies.record(due.elapsed());
            }
            ensure!(effects.orders.len() == usize::from(is_stop), "quote {step} gave {effects:?}");
            desk.answer(at, effects)?;
            desk.records.clear();
        }
        ensure!(desk.orders_filled(trading_day(), Side::Sell) == INSTRUMENTS, "not every holding was sold");
    }
    Ok(latencies.summary())
}

/// Twenty lines, each with a slice a minute, make one order for each snapshot of a hundred quotes.
pub(crate) fn replay() -> Result<Value> {
    let (terms, mut rates, mut orders) =
        (Terms { buying: Buying::InSlices, ..Terms::of(1, 20, Venue::Paper) }, Vec::new(), 0);
    for _ in 0..ROUNDS {
        let mut desk = Harness::planned(tempfile::tempdir()?.path(), Market::of(INSTRUMENTS), terms, trading_day())?;
        rates.push(feed(&mut desk, SLICED_SNAPSHOTS)?);
        orders = desk.orders_filled(trading_day(), Side::Buy);
    }
    Ok(json!({"per_second": median(rates), "quotes": SLICED_SNAPSHOTS * INSTRUMENTS, "orders_filled": orders}))
}
