//! The rows that each fact gives.

use std::collections::BTreeMap;

use qlive_config::Language::English;
use qlive_contracts::{Actor, CumulativeTrading, Fact, InstanceName, Money, OrderId, Record, Timestamp};
use qlive_replay::{FillSlippage, FillSource, Ledger, LedgerFill};
use qlive_reports::i18n;
use qlive_store::{Cell, Table};
use rust_decimal::prelude::ToPrimitive;

type Cells = Vec<(&'static str, Cell)>;
type Row = (Table, Timestamp, Cells);

fn text(value: impl ToString) -> Cell {
    Cell::Text(value.to_string())
}

fn maybe_text(value: Option<impl ToString>) -> Cell {
    value.map_or(Cell::Null, text)
}

fn money(amount: Money) -> Cell {
    amount.to_f64().map_or(Cell::Null, Cell::Number)
}

#[derive(Default)]
pub(super) struct Rows {
    /// The entered fills are kept by their numbers, since the ledger forgets one that is voided.
    entered: BTreeMap<u32, LedgerFill>,
}

impl Rows {
    /// `ledger` is after the record, which is fact `number` of the journal.
    pub(super) fn of(&mut self, number: u64, Record { at, fact, .. }: &Record, ledger: &Ledger) -> Vec<Row> {
        let at = *at;
        let latest = ledger.fills.last();
        let equity =
            |name: &InstanceName| if ledger.state.current_day().is_none() { equity_row(name, ledger) } else { None };
        let risk = |name: Option<&InstanceName>, kind: &str, detail: Option<String>| {
            let detail = detail.or_else(|| i18n::event(English, fact));
            vec![(
                Table::RiskEvents,
                at,
                vec![("instance", maybe_text(name)), ("kind", text(kind)), ("detail", maybe_text(detail))],
            )]
        };
        let mut rows: Vec<Row> = match fact {
            Fact::Filled(fill) => {
                let event = order_row(at, fill.order, "fill", None, ledger);
                let measured = latest.filter(|booked| booked.source.has_slippage());
                latest
                    .into_iter()
                    .map(|booked| fill_row(booked, 1))
                    .chain(measured.map(|booked| slippage_row(booked, fill.traded, ledger)))
                    .chain(event)
                    .collect()
            }
            Fact::ForeignTrade { .. } => latest.map(|booked| fill_row(booked, 1)).into_iter().collect(),
            Fact::FillEntered { instance, number, .. } => {
                self.entered.extend(latest.map(|booked| (*number, booked.clone())));
                latest
                    .into_iter()
                    .flat_map(|booked| [fill_row(booked, 1), slippage_row(booked, None, ledger)])
                    .chain(equity(instance))
                    .collect()
            }
            Fact::FillVoided { number, .. } => {
                self.entered.remove(number).iter().map(|voided| fill_row(voided, -1)).collect()
            }
            Fact::OrderPlaced(terms) => order_row(at, terms.id, "sent", None, ledger).into_iter().collect(),
            Fact::OrderUpdated { order, event, reason } => {
                order_row(at, *order, event.word(), reason.as_ref(), ledger).into_iter().collect()
            }
            Fact::DayClosed { .. } => {
                ledger.state.active_instances().filter_map(|instance| equity(&instance.spec.name)).collect()
            }
            Fact::Marked { instance, .. } | Fact::CloseCorrected { instance, is_from_history: true, .. } => {
                equity(instance).into_iter().collect()
            }
            Fact::LineBlocked { plan, line, refusal } => {
                let name = ledger.state.plans.get(plan).map(|open| &open.plan.instance);
                risk(name, "blocked", Some(format!("line {line} of {plan}: {refusal}")))
            }
            Fact::Breached { instance, .. } => risk(Some(instance), "breach", None),
            Fact::StopReached { instance, .. } => risk(Some(instance), "stop", None),
            Fact::StageChanged { instance, by, .. } if by.who == Actor::DAEMON => {
                risk(Some(instance), "demotion", None)
            }
            Fact::Halted { .. } => risk(None, "halt", None),
            Fact::Resumed { .. } => risk(None, "resume", None),
            Fact::Disagreed { .. } => risk(None, "disagreement", None),
            _ => Vec::new(),
        };
        for row in rows.iter_mut().filter(|row| row.0 != Table::Equity) {
            row.2.push(("fact", Cell::Whole(number as i64)));
        }
        rows
    }
}

fn trade_cells(LedgerFill { owner, source, trade, .. }: &LedgerFill) -> Cells {
    vec![
        ("instance", maybe_text(owner.as_ref())),
        ("simulated", Cell::Flag(source.is_simulated())),
        ("order_id", maybe_text(source.order_id())),
        ("instrument", text(trade.symbol)),
        ("side", text(trade.side)),
    ]
}

/// A `sign` of -1 cancels the fill's earlier row in every sum.
fn fill_row(fill @ LedgerFill { source, trade, fees, .. }: &LedgerFill, sign: i64) -> Row {
    let own = vec![
        ("source", text(source.word())),
        ("quantity", Cell::Whole(sign * trade.quantity.0)),
        ("price", Cell::Number(trade.price.as_f64())),
        ("fees", money(fees * Money::from(sign))),
    ];
    (Table::Fills, trade.at, [trade_cells(fill), own].concat())
}

fn slippage_row(fill: &LedgerFill, traded: Option<CumulativeTrading>, ledger: &Ledger) -> Row {
    let order = if let FillSource::Order { id, .. } = fill.source { ledger.order(id) } else { None };
    let open =
        fill.line.as_ref().and_then(|(plan, line)| ledger.plans().rfind(|open| open.plan.id == *plan)?.line(*line));
    let measured = FillSlippage {
        decision: open.map(|(line, _)| line.price.as_f64()),
        ..FillSlippage::of_order(fill.clone(), order, traded)
    };
    let [_, decision, arrival, vwap] =
        qlive_replay::Summary::of([&measured]).slippage().map(|cost| cost.map_or(Cell::Null, Cell::Number));
    let own = vec![
        ("value", money(fill.trade.value())),
        ("vs_decision", decision),
        ("vs_arrival", arrival),
        ("vs_vwap", vwap),
    ];
    (Table::Slippage, fill.trade.at, [trade_cells(fill), own].concat())
}

fn order_row(at: Timestamp, id: OrderId, event: &str, reason: Option<&String>, ledger: &Ledger) -> Option<Row> {
    let order = ledger.order(id)?;
    let cells = vec![
        ("instance", text(&order.terms.instance)),
        ("venue", text(order.terms.venue)),
        ("order_id", text(id)),
        ("instrument", text(order.terms.symbol)),
        ("side", text(order.terms.side)),
        ("event", text(event)),
        ("state", text(order.state)),
        ("quantity", Cell::Whole(order.terms.quantity.0)),
        ("filled_quantity", Cell::Whole(order.filled.0)),
        ("limit_price", Cell::Number(order.terms.limit.as_f64())),
        ("reason", maybe_text(reason)),
    ];
    Some((Table::OrderEvents, at, cells))
}

/// It has the time of the close, so that an evening's correction replaces it.
fn equity_row(name: &InstanceName, ledger: &Ledger) -> Option<Row> {
    let close = ledger.closes(name).last()?;
    let cells = vec![
        ("instance", text(name)),
        ("venue", text(ledger.state.instances[name].spec.venue)),
        ("equity", money(close.equity)),
        ("capital", money(close.capital)),
        ("unit_value", money(close.unit_value)),
    ];
    Some((Table::Equity, close.day.at(qlive_contracts::TimeOfDay::hms(15, 0, 0)), cells))
}
