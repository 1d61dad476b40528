//! A seeded synthetic market, with suspensions, limit days, listings and dividends.
//!
//! Prices move by integer arithmetic on a ChaCha stream, and floats see only IEEE multiplication and
//! division, so a seed gives the same bits on every platform.

mod minutes;

use std::collections::BTreeMap;

use qlive_contracts::{Day, Distribution, Exchange, Price, Symbol};
use qlive_policies::{Board, Library, Listing, built_in_calendar, ex_rights_price, ids};
use rand_chacha::{
    ChaCha8Rng,
    rand_core::{RngCore, SeedableRng},
};
use rust_decimal::Decimal;

pub use self::minutes::minutes;
use crate::provider::{InstrumentData, ProviderData, Span};

/// The seed of the market that the demo's model was trained on.
pub const DEMO_SEED: u64 = 1;
/// Its minute bars cover only so many days, the last ones, because they are large.
pub const DAYS_OF_MINUTES: usize = 40;
const MARKET: &str = "synthetic";
const STOCKS: usize = 60;
const FIELDS: [&str; 8] = ["open", "high", "low", "close", "vwap", "volume", "factor", "change"];
/// Returns are in basis points.
const WHOLE: i64 = 10_000;

struct Rng(ChaCha8Rng);

impl Rng {
    fn new(seed: u64, stream: u64) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(stream);
        Self(generator)
    }

    fn between(&mut self, low: i64, high: i64) -> i64 {
        low + (self.0.next_u64() % (high - low + 1) as u64) as i64
    }

    fn one_in(&mut self, odds: i64) -> bool {
        self.between(1, odds) == 1
    }

    /// The noise is bell-shaped, with a standard deviation of about `deviation`.
    fn noise(&mut self, deviation: i64) -> i64 {
        (0..3).map(|_| self.between(-deviation, deviation)).sum()
    }
}

/// Sixty stocks and an index over the real trading days of 2025 and 2026.
pub fn generate(seed: u64) -> ProviderData {
    let year = |year, month, day| Day::from_ymd(year, month, day).expect("a valid date");
    let days = built_in_calendar().between(year(2025, 1, 1), year(2026, 12, 31)).to_vec();
    let rules = Library::built_in().market(ids::MARKET).expect("it is built in");
    let mut rng = Rng::new(seed, 0);
    let market_moves: Vec<i64> = days.iter().map(|_| 2 + rng.noise(90)).collect();

    let mut instruments = vec![index(&market_moves)];
    let mut members = Vec::new();
    for number in 0..STOCKS {
        let symbol = symbol(number);
        let mut rng = Rng::new(seed, number as u64 + 1);
        let late = |rng: &mut Rng| rng.between(60, days.len() as i64 - 60) as usize;
        let first_row = if number % 15 == 7 { late(&mut rng) } else { 0 };
        let joins = if first_row > 0 { first_row + 10 } else { 0 };
        let leaves = if number % 20 == 3 { late(&mut rng) } else { days.len() - 1 };
        members.push(Span { symbol, first: days[joins], last: days[leaves.max(joins)] });

        let mut stock = Stock::new(rules.board(symbol).expect("the codes are on real boards"), rng);
        let rows = (first_row..days.len()).map(|row| {
            stock.next_day(days[row], market_moves[row], (first_row > 0).then_some((row - first_row) as u32))
        });
        instruments.push(columns(symbol, first_row, rows));
    }
    ProviderData { days, instruments, markets: BTreeMap::from([(MARKET.to_owned(), members)]) }
}

/// Codes from the far end of each board's range, where no company is listed.
fn symbol(number: usize) -> Symbol {
    let (exchange, first) = match number % 6 {
        0 | 1 => (Exchange::Shanghai, 609_900),
        2 | 3 => (Exchange::Shenzhen, 4_900),
        4 => (Exchange::Shenzhen, 309_900),
        _ => (Exchange::Shanghai, 689_900),
    };
    Symbol::new(exchange, first + number as u32)
}

fn index(moves: &[i64]) -> InstrumentData {
    let mut level = 4_000_000;
    let rows = moves.iter().map(|change| {
        let previous = level;
        level = level * (WHOLE + change) / WHOLE;
        let close = level as f64 / 1000.0;
        [close, close, close, close, close, 1e9, 1.0, level as f64 / previous as f64 - 1.0]
    });
    columns(Symbol::new(Exchange::Shanghai, 999), 0, rows)
}

fn columns(symbol: Symbol, first_row: usize, rows: impl Iterator<Item = [f64; FIELDS.len()]>) -> InstrumentData {
    let rows: Vec<_> = rows.collect();
    let column = |(at, field)| (field, rows.iter().map(|row: &[f64; FIELDS.len()]| row[at] as f32).collect());
    InstrumentData { symbol, first_row, fields: FIELDS.into_iter().enumerate().map(column).collect() }
}

struct Stock<'a> {
    board: &'a Board,
    rng: Rng,
    close: Price,
    factor: f64,
    volatility: i64,
    usual_lots: i64,
    /// A slowly changing drift, which gives a model something to learn.
    trend: i64,
    suspended_for: i64,
}

impl<'a> Stock<'a> {
    fn new(board: &'a Board, mut rng: Rng) -> Self {
        let close = board.tick.ticks(rng.between(600, 6000));
        let volatility = rng.between(110, 240);
        let usual_lots = rng.between(40_000, 300_000);
        Self { board, rng, close, factor: 1.0, volatility, usual_lots, trend: 0, suspended_for: 0 }
    }

    fn next_day(&mut self, day: Day, market_move: i64, days_listed: Option<u32>) -> [f64; FIELDS.len()] {
        let seasoned = days_listed.is_none_or(|days| days > 20);
        if seasoned && self.rng.one_in(600) {
            self.suspended_for = self.rng.between(1, 12);
        }
        if self.suspended_for > 0 {
            self.suspended_for -= 1;
            return [f64::NAN; FIELDS.len()];
        }
        let reference = if seasoned && self.rng.one_in(240) { self.distribute() } else { self.close };
        let limits = self.board.price_limits(day, reference, Listing { days_listed, ..Listing::default() });
        let tick = self.board.tick;
        let moved = |from: Price, change: i64| {
            let price = tick.ticks((from.0 / tick.0 * (WHOLE + change) + WHOLE / 2) / WHOLE).max(tick);
            limits.map_or(price, |limits| price.clamp(limits.down, limits.up))
        };

        self.trend = self.trend * 19 / 20 + self.rng.noise(9);
        let mut change = market_move + self.trend + self.rng.noise(self.volatility);
        let mut gap = change / 4 + self.rng.noise(self.volatility / 3);
        let shock = if self.rng.one_in(2) { 2500 } else { -2100 };
        if days_listed == Some(0) {
            change += 6000;
            gap += 4500;
        } else if self.rng.one_in(150) {
            change = shock;
        } else if self.rng.one_in(500) {
            change = shock;
            gap = shock;
        }
        let open = moved(reference, gap);
        let close = moved(reference, change);
        let sealed = gap == shock;
        let reach = if sealed { 0 } else { self.volatility / 2 };
        let high = moved(open.max(close), self.rng.between(0, reach));
        let low = moved(open.min(close), -self.rng.between(0, reach));
        let activity = if sealed { 5 } else { self.rng.between(60, 140) + change.abs() / 8 };
        let shares = self.usual_lots * activity / 100 * 100;

        self.close = close;
        let typical = Price((open + high + low + close).0 / 4);
        let [open, high, low, adjusted, vwap] = [open, high, low, close, typical].map(|p| p.as_f64() * self.factor);
        let change = close.as_f64() / reference.as_f64() - 1.0;
        [open, high, low, adjusted, vwap, shares as f64 / self.factor, self.factor, change]
    }

    /// Pays a dividend, at times with bonus shares, and returns the ex-rights price.
    fn distribute(&mut self) -> Price {
        let cash = Decimal::new((self.close.0 / 10 * self.rng.between(50, 300) / WHOLE).max(1), 2);
        let tenths = if self.rng.one_in(4) { self.rng.between(1, 5) } else { 0 };
        let distribution = Distribution { cash, bonus_shares: Decimal::new(tenths, 1), ..Distribution::default() };
        let reference = ex_rights_price(self.close, distribution, self.board.tick).max(self.board.tick);
        self.factor *= self.close.as_f64() / reference.as_f64();
        reference
    }
}
