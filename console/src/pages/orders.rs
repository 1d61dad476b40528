//! A day's orders with their lives, and the lines that never became orders.

use std::collections::BTreeSet;

use axum::response::{Html, Response};
use maud::html;
use qlive_contracts::{Day, Line, LineProgress, OpenPlan, Order, OrderState};
use qlive_reports::{i18n, output::rows, tr};

use super::download::download;
use crate::{
    forms::{Fields, field},
    parts::{grouped, table, text},
    view::View,
};

const ORDERS_SHOWN: usize = 500;

pub(crate) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let planned = view.ledger.plans().map(|open| open.plan.trade_day).filter(|&day| Some(day) <= view.state.opened_day);
    let days: BTreeSet<Day> = planned.collect();
    let day = field(query, "day").parse().ok().or(days.last().copied()).unwrap_or(view.service.now().day());
    let orders: Vec<&Order> = view.ledger.orders().rev().filter(|order| order.placed_at.day() == day).collect();
    let row = |order: &Order| {
        let terms = &order.terms;
        let events = view.events.order_events.get(&order.terms.id);
        let is_bad = matches!(order.state, OrderState::Rejected | OrderState::Unknown);
        let cells = [
            html! { (view.side(terms.side)) " " (view.instrument(terms.symbol)) },
            html! { a href={ "/orders/" (terms.id) } { (terms.id) } " " small { (order.placed_at.time()) } },
            view.instance(&terms.instance),
            text(terms.limit),
            text(format!("{} / {}", grouped(order.filled), grouped(terms.quantity))),
            html! {
                details {
                    summary {
                        span.tag.good[order.state == OrderState::Filled].bad[is_bad].warn[order.state.is_open() && !is_bad] { (view.term(order.state)) }
                        @if terms.missed_at.is_some() { " " span.tag.warn { (view.t("From the daily bar", "按日线补成交")) } }
                        @if let Some(reason) = order.reason.as_ref().filter(|reason| !reason.is_empty() && order.state != OrderState::Filled) { " " (i18n::order_reason(view.language, reason)) }
                    }
                    (view.life_cycle(events.map_or(&[], Vec::as_slice)))
                }
            },
        ];
        (format!("order-{}", terms.id), cells)
    };
    let columns = [
        (view.t("Trade", "方向与证券"), "wide first"),
        (view.t("Order", "委托"), ""),
        (view.t("Instance", "实例"), ""),
        (view.t("Limit", "委托价"), "number"),
        (view.t("Filled", "成交 / 委托"), "number"),
        (view.t("State and life cycle", "状态与过程"), "wide"),
    ];
    let blocked_row = |(open, (line, progress)): (&OpenPlan, (&Line, &LineProgress))| {
        let refusal = i18n::refusal(view.language, progress.obstacle.as_ref()?);
        Some((
            String::new(),
            [
                html! { (view.side(line.side)) " " (view.instrument(line.symbol)) },
                view.instance(&open.plan.instance),
                text(refusal),
            ],
        ))
    };
    let plans = view.ledger.plans().filter(|open| open.plan.trade_day == day);
    let blocked = plans.flat_map(|open| open.lines().map(move |line| (open, line))).filter_map(blocked_row);
    let content = html! {
        div #days .row {
            @if let Some(earlier) = days.range(..day).next_back() { a href={ "/orders?day=" (earlier) } { "← " (earlier) } }
            b { (day) }
            @if let Some(later) = days.range(day.plus(1)..).next() { a href={ "/orders?day=" (later) } { (later) " →" } }
            a.end href="/orders.csv" { (view.t("All as CSV", "导出全部（CSV）")) }
        }
        section #orders .card {
            (table(columns, orders.iter().copied().take(ORDERS_SHOWN).map(row), view.t("No orders on this day.", "当日没有委托。")))
            @if orders.len() > ORDERS_SHOWN { p.quiet { (tr!(view.language, "The latest {ORDERS_SHOWN} of {}.", "共 {} 笔，仅显示最近 {ORDERS_SHOWN} 笔。", orders.len())) } }
        }
        section #blocked .card {
            h2 { (view.t("Held back by risk", "被风控拦截")) }
            (table([columns[0], columns[2], (view.t("Check", "检查项"), "wide")], blocked, view.t("Nothing.", "无。")))
        }
    };
    view.page(view.t("Orders", "委托"), true, &content)
}

pub(crate) fn sheet(view: &View<'_>, _: &Fields) -> Response {
    let columns: Vec<&str> = "date time order_id instance venue plan_id line instrument side quantity limit_price state filled_quantity filled_value fees reason".split(' ').collect();
    let cell = |value: &serde_json::Value| {
        value.as_str().map_or_else(|| if value.is_null() { String::new() } else { value.to_string() }, str::to_owned)
    };
    let rows =
        view.ledger.orders().map(rows::order).map(|row| columns.iter().map(|&column| cell(&row[column])).collect());
    download([columns.iter().map(|&column| column.to_owned()).collect()].into_iter().chain(rows))
}
