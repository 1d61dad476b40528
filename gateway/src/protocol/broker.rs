//! Orders, trades and the account.

use std::collections::BTreeSet;

use qlive_contracts::{
    AccountReport, Holding, MAX_CAPITAL, Money, OrderId, OrderReport, OrderTerms, Query, Shares, TimeOfDay, Timestamp,
    Trade, TradeReport,
};
use qlive_engine::CheckedOrder;

use super::market::price;
use crate::proto::{self, daemon_frame::Body};

/// Ids and reasons are bounded because they go into the journal.
const MAX_ID_BYTES: usize = 64;
const MAX_REASON_CHARS: usize = 300;

pub fn place(order: &CheckedOrder, valid_until: Timestamp) -> Body {
    let terms = order.terms();
    Body::Place(proto::Place {
        client_id: terms.id.to_string(),
        symbol: terms.symbol.to_string(),
        side: terms.side.to_string(),
        quantity: terms.quantity.0,
        limit_price: terms.limit.as_f64(),
        valid_until_ms: valid_until.millis(),
    })
}

pub fn cancel(order: OrderId) -> Body {
    Body::Cancel(proto::Cancel { client_id: order.to_string() })
}

pub fn query(query: &Query) -> Body {
    fn texts(items: &[impl ToString]) -> Vec<String> {
        items.iter().map(ToString::to_string).collect()
    }
    match query {
        Query::Account { id, since, orders } => Body::QueryAccount(proto::QueryAccount {
            id: *id,
            since_day: since.map(|day| day.to_string()).unwrap_or_default(),
            client_ids: texts(orders),
        }),
        Query::Actions { id, symbols, first_day, last_day } => Body::QueryHistory(proto::QueryHistory {
            id: *id,
            symbols: texts(symbols),
            first_day: first_day.to_string(),
            last_day: last_day.to_string(),
            with_bars: false,
            bar_minutes: 0,
        }),
    }
}

fn shares(field: &str, count: i64, least: i64) -> Result<Shares, String> {
    if (least..=Shares::MAX.0).contains(&count) {
        Ok(Shares(count))
    } else {
        Err(format!("{field}: {count} is not a number of shares"))
    }
}

fn money(field: &str, text: &str) -> Result<Money, String> {
    let amount = text.parse::<Money>().ok().filter(|amount| amount.abs() <= MAX_CAPITAL.into());
    amount.map(|amount| amount.round_dp(3)).ok_or_else(|| format!("{field}: {text:?} is not an amount"))
}

fn id(field: &str, text: &str) -> Result<String, String> {
    if text.len() > MAX_ID_BYTES {
        return Err(format!("{field} is longer than {MAX_ID_BYTES} bytes"));
    }
    Ok(text.to_owned())
}

impl TryFrom<&proto::OrderReport> for OrderReport {
    type Error = String;

    fn try_from(report: &proto::OrderReport) -> Result<Self, String> {
        let terms = || {
            let quantity = shares("quantity", report.quantity, 0)?;
            let limit = price("limit_price", report.limit_price)?;
            Ok::<_, String>(OrderTerms { symbol: report.symbol.parse()?, side: report.side.parse()?, quantity, limit })
        };
        Ok(Self {
            // Another program's client id makes it that program's order.
            order: report.client_id.parse().ok(),
            broker_id: id("broker_order_id", &report.broker_order_id)?,
            day: report.day.parse()?,
            terms: (!report.symbol.is_empty()).then(terms).transpose()?,
            state: report.state.parse().map_err(|cause| format!("state: {cause}"))?,
            filled: shares("filled_quantity", report.filled_quantity, 0)?,
            reason: report.reason.chars().take(MAX_REASON_CHARS).collect(),
        })
    }
}

impl TryFrom<&proto::TradeReport> for TradeReport {
    type Error = String;

    fn try_from(report: &proto::TradeReport) -> Result<Self, String> {
        let trade = Trade {
            id: id("trade_id", &report.trade_id)?,
            at: Timestamp::checked(report.time_ms).map_err(|cause| format!("time_ms: {cause}"))?,
            symbol: report.symbol.parse()?,
            side: report.side.parse()?,
            quantity: shares("quantity", report.quantity, 1)?,
            price: price("price", report.price)?,
        };
        if trade.id.is_empty() || !trade.price.is_positive() || trade.value() > MAX_CAPITAL.into() {
            return Err("a trade needs an id, a price, and a value that an account can have".to_owned());
        }
        Ok(Self { order: report.client_id.parse().ok(), trade })
    }
}

impl TryFrom<&proto::Holding> for Holding {
    type Error = String;

    fn try_from(holding: &proto::Holding) -> Result<Self, String> {
        Ok(Self {
            symbol: holding.symbol.parse()?,
            quantity: shares("quantity", holding.quantity, 0)?,
            sellable: shares("sellable", holding.sellable, 0)?,
            price: price("price", holding.price)?,
        })
    }
}

/// Returns the rows that can be read. Each other one is named in `set_aside`.
fn readable<W, T: for<'a> TryFrom<&'a W, Error = String>>(
    kind: &str,
    rows: &[W],
    symbol: fn(&W) -> &str,
    set_aside: &mut Vec<String>,
) -> Vec<T> {
    let mut read = Vec::with_capacity(rows.len());
    for (number, row) in (1..).zip(rows) {
        match T::try_from(row) {
            Ok(item) => read.push(item),
            Err(cause) => {
                let text = format!("{kind} {number}: {cause} (in {})", symbol(row));
                set_aside.push(text.chars().take(MAX_REASON_CHARS).collect());
            }
        }
    }
    read
}

/// Gives a trade with no time the day of its order, so that it is booked, and booked once. Its time is then the
/// reading's, or the close of an earlier day.
fn with_a_time(trade: &proto::TradeReport, orders: &[OrderReport], read_at: Option<Timestamp>) -> proto::TradeReport {
    let mut trade = trade.clone();
    if Timestamp::checked(trade.time_ms).is_err()
        && let Ok(id) = trade.client_id.parse()
        && let Some(order) = orders.iter().find(|order| order.order == Some(id))
    {
        let close = order.day.at(TimeOfDay::hms(15, 0, 0));
        let read_that_day = read_at.filter(|read_at| read_at.day() == order.day);
        trade.time_ms = read_that_day.map_or(close, |read_at| read_at.min(close)).millis();
    }
    trade
}

/// A row that cannot be read is set aside. If it bears on the books, the rest shows a difference that a person can settle.
pub fn account_report(report: &proto::AccountReport, time_ms: i64) -> Result<AccountReport, String> {
    let at = Timestamp::checked(time_ms).ok();
    let mut set_aside = Vec::new();
    let mut holdings: Vec<Holding> = readable("holding", &report.holdings, |row| &row.symbol, &mut set_aside);
    holdings.retain(|holding| holding.quantity.is_positive());
    let mut symbols = BTreeSet::new();
    for repeat in holdings.extract_if(.., |holding| !symbols.insert(holding.symbol)) {
        set_aside.push(format!("{} is among the holdings twice", repeat.symbol));
    }
    let orders = readable("order", &report.orders, |row| &row.symbol, &mut set_aside);
    let trades: Vec<proto::TradeReport> = report.trades.iter().map(|trade| with_a_time(trade, &orders, at)).collect();
    let trades = readable("trade", &trades, |row| &row.symbol, &mut set_aside);
    Ok(AccountReport {
        query: report.id,
        at,
        cash: money("cash", &report.cash)?,
        lent: if report.lent_cash.is_empty() { Money::ZERO } else { money("lent_cash", &report.lent_cash)? },
        holdings,
        orders,
        trades,
        set_aside,
    })
}

#[cfg(test)]
mod tests {
    use qlive_testkit::moment;

    use super::*;

    #[test]
    fn an_odd_row_is_set_aside_and_named_and_the_rest_of_the_account_is_read() {
        let holding =
            |symbol: &str| proto::Holding { symbol: symbol.into(), quantity: 300, sellable: 100, price: 10.0 };
        let trade = |client_id: &str| proto::TradeReport {
            trade_id: "1".into(),
            client_id: client_id.into(),
            symbol: "SH600001".into(),
            side: "buy".into(),
            quantity: 100,
            price: 10.0,
            ..Default::default()
        };
        let order = proto::OrderReport {
            client_id: "E1N1".into(),
            day: "2025-06-04".into(),
            state: "filled".into(),
            ..Default::default()
        };
        let report = proto::AccountReport {
            cash: "1000".into(),
            holdings: ["00700.HK", "SH600001", "SH600001"].map(holding).into(),
            orders: vec![order],
            trades: vec![trade(""), trade("E1N1")],
            ..Default::default()
        };
        for (read_at, traded_at) in
            [("2025-06-04 10:00:00", "2025-06-04 10:00:00"), ("2025-06-05 09:10:00", "2025-06-04 15:00:00")]
        {
            let read = account_report(&report, moment(read_at).millis()).unwrap();
            let holdings: Vec<_> =
                read.holdings.iter().map(|holding| (holding.quantity.0, holding.sellable.0)).collect();
            assert_eq!(holdings, [(300, 100)]);
            assert_eq!(read.trades.iter().map(|report| report.trade.at).collect::<Vec<_>>(), [moment(traded_at)]);
            assert!(read.set_aside[0].contains("00700.HK") && read.set_aside[2].contains("time_ms"), "{read:?}");
        }
    }
}
