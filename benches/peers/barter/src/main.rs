//! barter's engine on the work of `benches/kernels/engine.rs`. It gets the best level alone, which is all that it keeps.

mod stops;

use std::{
    env, hint,
    time::{Duration, Instant},
};

use barter::{
    EngineEvent,
    engine::{
        Engine, Processor,
        clock::LiveClock,
        execution_tx::MultiExchangeTxMap,
        state::{
            EngineState,
            instrument::data::{DefaultInstrumentMarketData, InstrumentDataState},
            trading::TradingState,
        },
    },
    execution::{AccountStreamEvent, request::ExecutionRequest},
    risk::{DefaultRiskManager, check::CheckHigherThan},
    strategy::DefaultStrategy,
};
use barter_data::{
    books::Level,
    event::{DataKind, MarketEvent},
    streams::consumer::MarketStreamEvent,
    subscription::book::OrderBookL1,
};
use barter_execution::{
    AccountEvent, AccountEventKind,
    order::id::{OrderId, StrategyId},
    trade::{AssetFees, Trade, TradeId},
};
use barter_instrument::{
    Side, Underlying,
    exchange::{ExchangeId, ExchangeIndex},
    index::IndexedInstruments,
    instrument::{Instrument, InstrumentIndex},
};
use barter_integration::channel::{UnboundedRx, UnboundedTx, mpsc_unbounded};
use chrono::{DateTime, TimeDelta, Utc};
use hdrhistogram::Histogram;
use rust_decimal::Decimal;

use self::stops::{Latest, OrderValue, State, Stops};

const INSTRUMENTS: usize = 100;
const EXCHANGE: ExchangeId = ExchangeId::Simulated;

type Desk<Strategy, Risk> = Engine<LiveClock, State, MultiExchangeTxMap<UnboundedTx<ExecutionRequest>>, Strategy, Risk>;

fn time(step: usize) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::days(20_000) + TimeDelta::seconds(3 * step as i64)
}

fn cents(instrument: usize, step: usize) -> i64 {
    995 + ((step * 7 + instrument * 13) % 11) as i64
}

fn quote(instrument: usize, step: usize, cents: i64) -> EngineEvent<DataKind> {
    let level = |cents: i64| Some(Level::new(Decimal::new(cents, 2), Decimal::from(50_000)));
    let book = OrderBookL1 { last_update_time: time(step), best_bid: level(cents - 1), best_ask: level(cents + 1) };
    EngineEvent::Market(MarketStreamEvent::Item(MarketEvent {
        time_exchange: time(step),
        time_received: time(step),
        exchange: EXCHANGE,
        instrument: InstrumentIndex(instrument),
        kind: DataKind::OrderBookL1(book),
    }))
}

fn trade(instrument: usize, side: Side) -> EngineEvent<DataKind> {
    let id = format!("{instrument} {side}");
    let trade = Trade {
        id: TradeId::new(&id),
        order_id: OrderId::new(&id),
        instrument: InstrumentIndex(instrument),
        strategy: StrategyId::new("stops"),
        time_exchange: time(0),
        side,
        price: Decimal::TEN,
        quantity: Decimal::from(9500),
        fees: AssetFees::quote_fees(Decimal::ZERO),
    };
    let event = AccountEvent { exchange: ExchangeIndex(0), kind: AccountEventKind::Trade(trade) };
    EngineEvent::Account(AccountStreamEvent::Item(event))
}

/// It holds every instrument.
fn desk<Strategy, Risk>(strategy: Strategy, risk: Risk) -> (Desk<Strategy, Risk>, UnboundedRx<ExecutionRequest>)
where
    Desk<Strategy, Risk>: Processor<EngineEvent<DataKind>>,
{
    let stock = |number: usize| {
        let name = format!("s{number:03}");
        Instrument::spot(EXCHANGE, name.as_str(), name.as_str(), Underlying::new(name.as_str(), "cny"), None)
    };
    let instruments = IndexedInstruments::new((0..INSTRUMENTS).map(stock));
    let state = EngineState::builder(&instruments, Latest::default(), |_| DefaultInstrumentMarketData::default());
    let state = state.time_engine_start(time(0)).trading_state(TradingState::Enabled).build();
    let (sender, orders) = mpsc_unbounded();
    let mut desk = Engine::new(LiveClock, state, [(EXCHANGE, Some(sender))].into_iter().collect(), strategy, risk);
    (0..INSTRUMENTS).for_each(|instrument| _ = desk.process(trade(instrument, Side::Buy)));
    (desk, orders)
}

fn quotes() {
    let (mut rates, mut marks) = (Vec::new(), Decimal::ZERO);
    for _ in 0..7 {
        let (mut desk, _orders) = desk(DefaultStrategy::<State>::default(), DefaultRiskManager::<State>::default());
        let (mut spent, mut batch) = (Duration::ZERO, Vec::new());
        for first in (0..4800).step_by(10) {
            let snapshot = |step| (0..INSTRUMENTS).map(move |index| quote(index, step, cents(index, step)));
            batch.extend((first..first + 10).flat_map(snapshot));
            let began = Instant::now();
            batch.drain(..).for_each(|event| _ = hint::black_box(desk.process(event)));
            spent += began.elapsed();
        }
        rates.push((4800 * INSTRUMENTS) as f64 / spent.as_secs_f64());
        marks = desk.state.instruments.0.values().filter_map(|stock| stock.data.price()).sum();
    }
    rates.sort_by(f64::total_cmp);
    println!(r#"{{"per_second": {}, "marks_cents": {}}}"#, rates[3], (marks * Decimal::ONE_HUNDRED).normalize());
}

fn decide() {
    let mut latencies = Histogram::<u64>::new_with_max(3_600_000_000_000, 3).expect("the bounds are valid");
    for _ in 0..100 {
        let risk = OrderValue(CheckHigherThan::new(Decimal::from(1_000_000)));
        let (mut desk, mut orders) = desk(Stops::new(Decimal::new(97, 2)), risk);
        (0..INSTRUMENTS).for_each(|index| _ = desk.process(quote(index, 0, cents(index, 0))));
        let mut due = Instant::now();
        for step in 1..=INSTRUMENTS * 10 {
            let is_stop = step % 10 == 0;
            let index = if is_stop { step / 10 - 1 } else { step % INSTRUMENTS };
            let event = quote(index, step, if is_stop { 960 } else { cents(index, step) });
            due += Duration::from_micros(50);
            while Instant::now() < due {
                hint::spin_loop();
            }
            let _audit = desk.process(event);
            if is_stop {
                latencies.saturating_record(due.elapsed().as_nanos() as u64);
                desk.process(trade(index, Side::Sell));
            }
            assert_eq!(orders.rx.try_recv().is_ok(), is_stop, "quote {step}");
        }
    }
    let [p50, p99, max] = [0.5, 0.99, 1.0].map(|quantile| latencies.value_at_quantile(quantile) as f64 / 1000.0);
    println!(r#"{{"samples": {}, "p50_us": {p50}, "p99_us": {p99}, "max_us": {max}}}"#, latencies.len());
}

fn main() {
    if env::args().any(|argument| argument == "decide") { decide() } else { quotes() }
}
