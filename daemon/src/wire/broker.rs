//! Orders, trades and the account.

use std::collections::BTreeSet;

use qlive_contracts::{
    AccountReport, Holding, MAX_CAPITAL, Money, OrderId, OrderReport, OrderTerms, Query, Shares, Timestamp, Trade,
    TradeReport,
};
use qlive_engine::CheckedOrder;

use super::market::price;
use crate::proto::gateway::{self as wire, daemon_frame::Body};

/// They go into the journal.
const MAX_ID_BYTES: usize = 64;
const MAX_REASON_CHARS: usize = 300;

pub(crate) fn place(order: &CheckedOrder, valid_until: Timestamp) -> Body {
    let terms = order.terms();
    Body::Place(wire::Place {
        client_id: terms.id.to_string(),
        symbol: terms.symbol.to_string(),
        side: terms.side.to_string(),
        quantity: terms.quantity.0,
        limit_price: terms.limit.as_f64(),
        valid_until_ms: valid_until.millis(),
    })
}

pub(crate) fn cancel(order: OrderId) -> Body {
    Body::Cancel(wire::Cancel { client_id: order.to_string() })
}

pub(crate) fn query(query: &Query) -> Body {
    fn texts(items: &[impl ToString]) -> Vec<String> {
        items.iter().map(ToString::to_string).collect()
    }
    match query {
        Query::Account { id, since, orders } => Body::QueryAccount(wire::QueryAccount {
            id: *id,
            since_day: since.map(|day| day.to_string()).unwrap_or_default(),
            client_ids: texts(orders),
        }),
        Query::Actions { id, symbols, first_day, last_day } => Body::QueryHistory(wire::QueryHistory {
            id: *id,
            symbols: texts(symbols),
            first_day: first_day.to_string(),
            last_day: last_day.to_string(),
            with_bars: false,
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

impl TryFrom<&wire::OrderReport> for OrderReport {
    type Error = String;

    fn try_from(report: &wire::OrderReport) -> Result<Self, String> {
        let terms = || {
            let (quantity, limit) =
                (shares("quantity", report.quantity, 0)?, price("limit_price", report.limit_price)?);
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

impl TryFrom<&wire::TradeReport> for TradeReport {
    type Error = String;

    fn try_from(report: &wire::TradeReport) -> Result<Self, String> {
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

impl TryFrom<&wire::Holding> for Holding {
    type Error = String;

    fn try_from(holding: &wire::Holding) -> Result<Self, String> {
        Ok(Self {
            symbol: holding.symbol.parse()?,
            quantity: shares("quantity", holding.quantity, 0)?,
            sellable: shares("sellable", holding.sellable, 0)?,
            price: price("price", holding.price)?,
        })
    }
}

fn each<W, T: for<'a> TryFrom<&'a W, Error = String>>(kind: &str, items: &[W]) -> Result<Vec<T>, String> {
    (1..)
        .zip(items)
        .map(|(number, item)| T::try_from(item).map_err(|cause| format!("{kind} {number}: {cause}")))
        .collect()
}

/// One bad item refuses it all, since an account with a part missing would look like another account.
pub(crate) fn account_report(report: &wire::AccountReport, time_ms: i64) -> Result<AccountReport, String> {
    let mut holdings: Vec<Holding> = each("holding", &report.holdings)?;
    holdings.retain(|holding| holding.quantity.is_positive());
    let mut symbols = BTreeSet::new();
    if let Some(again) = holdings.iter().find(|holding| !symbols.insert(holding.symbol)) {
        return Err(format!("{} is among the holdings twice", again.symbol));
    }
    Ok(AccountReport {
        query: report.id,
        at: Timestamp::checked(time_ms).ok(),
        cash: money("cash", &report.cash)?,
        lent: if report.lent_cash.is_empty() { Money::ZERO } else { money("lent_cash", &report.lent_cash)? },
        holdings,
        orders: each("order", &report.orders)?,
        trades: each("trade", &report.trades)?,
    })
}
