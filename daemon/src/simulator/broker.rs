//! The broker's side of the protocol, over a simulated account. It keeps in memory what a real gateway keeps on disk.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Money, OrderTerms, Price, Shares, Timestamp, Trade};
use qlive_engine::Rules;
use qlive_market::Step;
use qlive_policies::ids;

use super::{exchange::Exchange, failure};
use crate::proto::gateway::{self as wire, daemon_frame::Body as Request, gateway_frame::Body};

pub(crate) const ACCOUNT: &str = "simulated";
const MAX_CLIENT_ID_BYTES: usize = 23;

#[derive(Debug)]
pub(crate) struct Broker {
    pub(crate) exchange: Exchange,
    pub(crate) epoch: u32,
    tickets: BTreeMap<String, usize>,
}

impl Broker {
    pub(crate) fn new(rules: &Rules, cash: Money) -> Self {
        let cost = rules.library.cost(ids::COST).expect("it is built in");
        Self { exchange: Exchange::new(rules.market.clone(), cost, cash), epoch: 0, tickets: BTreeMap::new() }
    }

    pub(crate) fn admit(&mut self, subscribe: &wire::Subscribe) -> Result<(), String> {
        if subscribe.account != ACCOUNT {
            return Err(format!("the account is {ACCOUNT:?}"));
        }
        if subscribe.epoch < self.epoch {
            return Err(format!("epoch {} is older than {}", subscribe.epoch, self.epoch));
        }
        self.epoch = subscribe.epoch;
        Ok(())
    }

    pub(crate) fn advance(&mut self, now: Timestamp) -> Vec<Body> {
        self.exchange.advance(now).into_iter().map(|at| Body::Order(self.order_report(at))).collect()
    }

    pub(crate) fn take_step(&mut self, step: &Step) -> Vec<Body> {
        let mut reports = self.advance(step.at);
        for (at, known) in self.exchange.take_step(step) {
            reports.extend(self.trade_reports(at).skip(known).map(Body::Trade));
            reports.push(Body::Order(self.order_report(at)));
        }
        reports
    }

    pub(crate) fn answer(&mut self, request: &Request, is_trading: bool, now: Timestamp) -> Vec<Body> {
        let mut reports = self.advance(now);
        reports.push(match request {
            Request::QueryAccount(query) => {
                self.account(query, is_trading).map_or_else(|cause| failure(query.id, cause), Body::Account)
            }
            Request::Place(place) if is_trading => {
                self.place(place).map_or_else(|cause| failure(0, cause), Body::Order)
            }
            Request::Cancel(cancel) if is_trading => {
                let at = self.ticket(&cancel.client_id);
                self.exchange.cancel(at);
                Body::Order(self.order_report(at))
            }
            _ => failure(0, "this connection only reads"),
        });
        reports
    }

    /// An id that has never been seen is refused for good.
    fn ticket(&mut self, client_id: &str) -> usize {
        let refuse = || self.exchange.place(client_id, None, Some("it never reached the gateway".to_owned()));
        *self.tickets.entry(client_id.to_owned()).or_insert_with(refuse)
    }

    fn place(&mut self, place: &wire::Place) -> Result<wire::OrderReport, String> {
        let id = &place.client_id;
        if !(1..=MAX_CLIENT_ID_BYTES).contains(&id.len()) || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(format!("a client id is 1 to {MAX_CLIENT_ID_BYTES} letters and digits"));
        }
        if !self.tickets.contains_key(id) {
            let limit = Price::from_yuan(place.limit_price).ok_or("the price is out of range")?;
            let terms = OrderTerms {
                symbol: place.symbol.parse()?,
                side: place.side.parse()?,
                quantity: Shares(place.quantity),
                limit,
            };
            let late = (self.exchange.now.millis() > place.valid_until_ms).then(|| "it came too late".to_owned());
            self.tickets.insert(id.clone(), self.exchange.place(id, Some(terms), late));
        }
        Ok(self.order_report(self.tickets[id]))
    }

    fn account(&mut self, query: &wire::QueryAccount, is_trading: bool) -> Result<wire::AccountReport, String> {
        let since: Day = if query.since_day.is_empty() { self.exchange.now.day() } else { query.since_day.parse()? };
        let first = self.exchange.tickets.partition_point(|ticket| ticket.placed_at.day() < since);
        let named = query
            .client_ids
            .iter()
            .filter_map(|id| if is_trading { Some(self.ticket(id)) } else { self.tickets.get(id).copied() });
        let mut listed: Vec<usize> = named.filter(|&at| at < first).collect();
        listed.extend(first..self.exchange.tickets.len());
        let exchange = &self.exchange;
        let holdings = exchange.holdings.keys().map(|&symbol| {
            let (quantity, sellable) = exchange.held(symbol);
            let price = exchange
                .quotes
                .get(&symbol)
                .and_then(|it| it.traded())
                .or(exchange.details.get(&symbol).map(|it| it.reference));
            wire::Holding {
                symbol: symbol.to_string(),
                quantity: quantity.0,
                sellable: sellable.0,
                price: price.unwrap_or_default().as_f64(),
            }
        });
        Ok(wire::AccountReport {
            id: query.id,
            cash: exchange.cash.to_string(),
            lent_cash: exchange.lent.to_string(),
            holdings: holdings.filter(|holding| holding.quantity > 0).collect(),
            orders: listed.iter().map(|&at| self.order_report(at)).collect(),
            trades: listed.iter().flat_map(|&at| self.trade_reports(at)).collect(),
        })
    }

    pub(crate) fn order_report(&self, at: usize) -> wire::OrderReport {
        let ticket = &self.exchange.tickets[at];
        let mut report = wire::OrderReport {
            client_id: ticket.client_id.clone(),
            day: ticket.placed_at.day().to_string(),
            state: ticket.state.to_string(),
            filled_quantity: ticket.filled().0,
            reason: ticket.reason.clone(),
            ..wire::OrderReport::default()
        };
        if let Some(OrderTerms { symbol, side, quantity, limit }) = ticket.terms {
            (report.broker_order_id, report.symbol, report.side) =
                (at.to_string(), symbol.to_string(), side.to_string());
            (report.quantity, report.limit_price) = (quantity.0, limit.as_f64());
        }
        report
    }

    pub(crate) fn trade_reports(&self, at: usize) -> impl Iterator<Item = wire::TradeReport> {
        let ticket = &self.exchange.tickets[at];
        ticket.trades.iter().map(|Trade { id, at, symbol, side, quantity, price }| wire::TradeReport {
            trade_id: id.clone(),
            client_id: ticket.client_id.clone(),
            symbol: symbol.to_string(),
            side: side.to_string(),
            quantity: quantity.0,
            price: price.as_f64(),
            time_ms: at.millis(),
        })
    }
}
