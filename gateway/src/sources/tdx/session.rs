//! Asks a TDX server for quotes, bars and lists.

use std::{collections::BTreeMap, sync::Arc};

use qlive_config::SourceUrl;
use qlive_contracts::{Bar, BarLength, Day, Exchange, Symbol, Timestamp};
use qlive_market::is_index;

use super::{
    connection::Connection,
    cursor::{Cursor, MARKETS},
    ex_dates::set_references,
    replies,
};
use crate::sources::{error::SourceError, minute_client::MinuteRows, pace::Pace, snapshot::Snapshots};

/// Public servers come and go, so each failure moves on to the next one.
const SERVERS: [&str; 3] = ["116.205.183.150:7709", "110.41.147.114:7709", "124.71.9.153:7709"];
const GREET: u16 = 0x000d;
const ACTIONS: u16 = 0x000f;
const COUNT: u16 = 0x044e;
const LIST: u16 = 0x0450;
const BARS: u16 = 0x052d;
const QUOTES: u16 = 0x053e;
/// Of the two daily periods, this one counts shares.
const DAILY: u16 = 4;
/// Each length of bar in minutes, with its period's number.
const MINUTE_PERIODS: [(u32, u16); 5] = [(1, 7), (5, 0), (15, 1), (30, 2), (60, 3)];
const MOST_BARS: u16 = 800;
/// The exchanges have not traded on more days than this.
const LONGEST_HISTORY: u16 = 12_000;
pub(in crate::sources) const MOST_QUOTES: usize = 80;

pub(in crate::sources) struct Tdx {
    /// The first is the one in use.
    servers: Vec<String>,
    connection: Option<Connection>,
    pace: Pace,
    /// The server's clock, if the latest request has had to connect.
    pub(in crate::sources) greeted_at: Option<Timestamp>,
}

impl Tdx {
    pub(in crate::sources) fn new(url: Option<&SourceUrl>) -> Self {
        let with_port = |host: &str| if host.contains(':') { host.to_owned() } else { format!("{host}:7709") };
        let servers = url.map_or_else(|| SERVERS.map(str::to_owned).to_vec(), |url| vec![with_port(url.authority())]);
        Self { servers, connection: None, pace: Pace::per_second(40, 80), greeted_at: None }
    }

    /// Tries each server once. A connection that has been idle may have been closed, so that one gets a second try.
    fn ask<T>(
        &mut self,
        command: u16,
        body: &[u8],
        read: impl Fn(&[u8]) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        self.greeted_at = None;
        let mut servers_left = self.servers.len();
        loop {
            self.pace.wait();
            let was_open = self.connection.is_some();
            let error = match self.exchange(command, body).and_then(|reply| read(&reply)) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            self.connection = None;
            if was_open && matches!(error, SourceError::Unreachable(_)) {
                continue;
            }
            self.servers.rotate_left(1);
            servers_left -= 1;
            if servers_left == 0 {
                return Err(error);
            }
        }
    }

    fn exchange(&mut self, command: u16, body: &[u8]) -> Result<Vec<u8>, SourceError> {
        let connection = match &mut self.connection {
            Some(open) => open,
            None => {
                let mut connection = Connection::open(&self.servers[0])?;
                // Servers have turned away clients that greet with more than this one packet.
                self.greeted_at = replies::read_greeting(&connection.ask(GREET, &[1])?);
                self.connection.insert(connection)
            }
        };
        connection.ask(command, body)
    }

    /// The next request connects again, and so learns the server's clock.
    pub(in crate::sources) fn disconnect(&mut self) {
        self.connection = None;
    }

    pub(in crate::sources) fn quotes(&mut self, symbols: &[Symbol], now: Timestamp) -> Result<Snapshots, SourceError> {
        self.ask(QUOTES, &quotes_request(symbols), |body| replies::read_quotes(body, now))
    }

    /// The instruments of Shanghai and Shenzhen, with their names. Servers do not list Beijing's in this way.
    pub(in crate::sources) fn list(&mut self, today: Day) -> Result<BTreeMap<Symbol, Option<Arc<str>>>, SourceError> {
        let mut names = BTreeMap::new();
        for exchange in [Exchange::Shanghai, Exchange::Shenzhen] {
            let market = [market_of(exchange), 0];
            let date: u32 = today.compact().parse().unwrap_or_default();
            let request = [&market[..], &date.to_le_bytes()].concat();
            let count = self.ask(COUNT, &request, |body| Cursor(body).u16().map_err(SourceError::garbled))?;
            let mut start = 0;
            while start < count {
                let page =
                    self.ask(LIST, &[market, start.to_le_bytes()].concat(), |body| replies::read_list(body, exchange))?;
                start = start.saturating_add(page.len() as u16);
                names.extend(page.into_iter().filter_map(|entry| Some((entry.symbol?, entry.name))));
            }
        }
        Ok(names)
    }

    /// The bars from `first` on. Servers count back from their newest bar, so `today` says how many to ask for.
    pub(in crate::sources) fn bars(
        &mut self,
        symbol: Symbol,
        first: Day,
        today: Day,
    ) -> Result<BTreeMap<Day, Bar>, SourceError> {
        let count = (today.days_since_1970() - first.days_since_1970() + 1).clamp(1, MOST_BARS.into()) as u16;
        let mut bars: BTreeMap<Day, Bar> = BTreeMap::new();
        for back in (0..LONGEST_HISTORY).step_by(count.into()) {
            let (sent, page) = self.page_of_bars(symbol, [DAILY, back, count], replies::read_bars)?;
            bars.extend(page);
            if sent < count || bars.first_key_value().is_some_and(|(&day, _)| day <= first) {
                break;
            }
        }
        let mut actions = Vec::new();
        if !bars.is_empty() && !is_index(symbol) {
            let request = [&[1, 0, market_of(symbol.exchange())], &code_of(symbol)[..]].concat();
            actions = self.ask(ACTIONS, &request, replies::read_actions)?;
        }
        set_references(&mut bars, &actions).map_err(|cause| SourceError::garbled(format_args!("{symbol}: {cause}")))?;
        Ok(bars)
    }

    /// The bars from some time before `first` on, or all that the server has.
    pub(in crate::sources) fn minute_bars(
        &mut self,
        symbol: Symbol,
        frequency: BarLength,
        first: Day,
    ) -> Result<MinuteRows, SourceError> {
        let period = MINUTE_PERIODS.iter().find(|&&(minutes, _)| minutes == frequency.minutes());
        let &(_, period) = period.expect("only the offered frequencies are asked for");
        let mut rows = MinuteRows::new();
        for back in (0..u16::MAX - MOST_BARS).step_by(MOST_BARS.into()) {
            let (sent, page) = self.page_of_bars(symbol, [period, back, MOST_BARS], replies::read_minute_bars)?;
            rows.extend(page);
            if sent < MOST_BARS || rows.first_key_value().is_some_and(|(stamp, _)| stamp.day() < first) {
                break;
            }
        }
        Ok(rows)
    }

    /// Asks for `count` bars that end `back` bars before the newest. Returns them with the number of records sent.
    fn page_of_bars<T: Default>(
        &mut self,
        symbol: Symbol,
        [period, back, count]: [u16; 3],
        read: fn(&[u8], Symbol) -> Result<T, SourceError>,
    ) -> Result<(u16, T), SourceError> {
        let numbers = [period, 1, back, count].map(u16::to_le_bytes);
        let request =
            [&[market_of(symbol.exchange()), 0], &code_of(symbol)[..], numbers.as_flattened(), &[0; 10]].concat();
        // No bars are a fair answer for one instrument. The caller sees whether all of them have none.
        self.ask(BARS, &request, |body| match body {
            [0, 0] => Ok((0, T::default())),
            _ => Ok((Cursor(body).u16().unwrap_or(0), read(body, symbol)?)),
        })
    }
}

fn market_of(exchange: Exchange) -> u8 {
    MARKETS.iter().position(|&known| known == exchange).expect("every exchange is there") as u8
}

fn code_of(symbol: Symbol) -> Vec<u8> {
    format!("{:06}", symbol.code()).into_bytes()
}

pub(in crate::sources) fn quotes_request(symbols: &[Symbol]) -> Vec<u8> {
    let mut body = vec![5, 0, 0, 0, 0, 0, 0, 0];
    body.extend((symbols.len() as u16).to_le_bytes());
    for &symbol in symbols {
        body.push(market_of(symbol.exchange()));
        body.extend(code_of(symbol));
    }
    body
}
