//! nautilus's Rust engine on the work of `replay` in `benches/kernels/engine.rs`, with its risk engine on.
//!
//! It gets the best level alone. A process runs one round, since nautilus keeps its message bus and logger in globals.

use std::time::Instant;

use anyhow::Result;
use log::LevelFilter;
use nautilus_backtest::{
    config::{BacktestEngineConfig, SimulatedVenueConfig},
    engine::BacktestEngine,
};
use nautilus_common::{actor::DataActor, logging::logger::LoggerConfig};
use nautilus_model::{
    data::{Data, QuoteTick},
    enums::{AccountType, BookType, OmsType, OrderSide, OrderStatus},
    identifiers::{InstrumentId, Symbol, Venue},
    instruments::{Equity, InstrumentAny},
    orders::Order,
    types::{Currency, Money, Price, Quantity},
};
use nautilus_trading::{
    nautilus_strategy,
    strategy::{Strategy, StrategyConfig, StrategyCore},
};

const INSTRUMENTS: usize = 100;
const SNAPSHOTS: usize = 4600;
/// This many stocks are bought, in turn.
const LINES: usize = 20;
const SLICE_SHARES: u32 = 2000;

/// Buys one slice at the ask in each snapshot.
#[derive(Debug)]
struct Slices {
    core: StrategyCore,
    stocks: Vec<InstrumentId>,
    quotes_seen: usize,
}

nautilus_strategy!(Slices);

impl DataActor for Slices {
    fn on_start(&mut self) -> Result<()> {
        for stock in self.stocks.clone() {
            self.subscribe_quotes(stock, None, None);
        }
        Ok(())
    }

    fn on_quote(&mut self, quote: &QuoteTick) -> Result<()> {
        let (step, instrument) = (self.quotes_seen / INSTRUMENTS, self.quotes_seen % INSTRUMENTS);
        self.quotes_seen += 1;
        if instrument != step % LINES {
            return Ok(());
        }
        // nautilus copies the account's whole history at each order, which would take most of its time.
        self.core.cache_rc().borrow_mut().purge_account_events(quote.ts_init, 0);
        #[rustfmt::skip]
        let order = self.core.order_factory().limit(
            quote.instrument_id, OrderSide::Buy, Quantity::from(SLICE_SHARES), quote.ask_price,
            None, None, None, None, None, None, None, None, None, None, None, None,
        );
        self.submit_order(order, None, None, None)
    }
}

fn price(cents: usize) -> Price {
    Price::new(cents as f64 / 100.0, 2)
}

fn equity(stock: InstrumentId) -> InstrumentAny {
    let (lot, epoch) = (Some(Quantity::from(100)), 0.into());
    #[rustfmt::skip]
    let equity = Equity::new(
        stock, stock.symbol, None, Currency::CNY(), 2, price(1), lot,
        None, None, None, None, None, None, None, None, None, epoch, epoch,
    );
    InstrumentAny::Equity(equity)
}

/// The prices are those of `benches/src/market.rs`. A snapshot's quotes share one time, so the clocks move only once.
fn quote(stock: InstrumentId, instrument: usize, step: usize) -> Data {
    let last = 995 + (step * 7 + instrument * 13) % 11;
    let (size, at) = (Quantity::from(50_000), ((20_000 * 86_400 + 3 * step as u64) * 1_000_000_000).into());
    Data::Quote(QuoteTick::new(stock, price(last - 1), price(last + 1), size, size, at, at))
}

fn engine(venue: Venue) -> Result<BacktestEngine> {
    let logging = LoggerConfig::builder().stdout_level(LevelFilter::Off).bypass_logging(true).build();
    let config = BacktestEngineConfig::builder().logging(logging).bypass_logging(true).run_analysis(false).build();
    let mut engine = BacktestEngine::new(config)?;
    // Even when it is bypassed, nautilus's logger has each message's arguments computed. This stops that too.
    log::set_max_level(LevelFilter::Off);
    let account = SimulatedVenueConfig::builder()
        .venue(venue)
        .oms_type(OmsType::Netting)
        .account_type(AccountType::Cash)
        .book_type(BookType::L1_MBP)
        .base_currency(Currency::CNY())
        .starting_balances(vec![Money::new(100_000_000.0, Currency::CNY())]);
    engine.add_venue(account.build())?;
    Ok(engine)
}

fn main() -> Result<()> {
    let venue = Venue::from("SSE");
    let stock = |number: usize| InstrumentId::new(Symbol::new((600_000 + number).to_string()), venue);
    let stocks: Vec<InstrumentId> = (0..INSTRUMENTS).map(stock).collect();
    let mut engine = engine(venue)?;
    for &stock in &stocks {
        engine.add_instrument(&equity(stock))?;
    }
    let snapshot = |step| stocks.iter().enumerate().map(move |(index, &stock)| quote(stock, index, step));
    engine.add_data((0..SNAPSHOTS).flat_map(snapshot).collect(), None, false, true)?;
    let config = StrategyConfig::builder().log_events(false).log_commands(false).build();
    engine.add_strategy(Slices { core: StrategyCore::new(config), stocks, quotes_seen: 0 })?;

    // A streaming run leaves out the engine's shutdown, which qlive's side does not time either.
    let (is_streaming, began) = (true, Instant::now());
    engine.run(None, None, None, is_streaming)?;
    let seconds = began.elapsed().as_secs_f64();
    engine.end();

    let (quotes, cache) = (engine.iteration(), engine.kernel().cache.borrow());
    let orders = cache.orders(None, None, None, None, None);
    let filled = orders.iter().filter(|order| order.status() == OrderStatus::Filled).count();
    println!(r#"{{"per_second": {}, "quotes": {quotes}, "orders_filled": {filled}}}"#, quotes as f64 / seconds);
    Ok(())
}
