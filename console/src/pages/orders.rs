//! Every order with its life and its cost, and the lines that never became orders.

use axum::response::{Html, Response};
use maud::{Markup, html};
use qlive_contracts::{Day, Money, Order, OrderState, Side};
use qlive_reports::{i18n, output::rows};
use rust_decimal::prelude::ToPrimitive;

use super::{
    download::download,
    fills::{basis_points, slippage_note},
};
use crate::{
    forms::{Fields, field},
    listing::{Choice, Listing, paged},
    parts::{grouped, plan_path, table, text, yuan},
    view::View,
};

pub(crate) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let listing = Listing::new(view, query);
    let is_listed = |order: &&Order| {
        let terms = &order.terms;
        listing.has_day(order.placed_at.day())
            && listing.has_instance(Some(&terms.instance))
            && listing.has("side", terms.side.word())
            && listing.has("state", order.state.word())
            && listing.has("plan", terms.plan.as_str())
            && (listing.finds_instrument(terms.symbol) || listing.finds(|| terms.id.to_string()))
    };
    let mut orders: Vec<&Order> = view.ledger.orders().rev().filter(is_listed).collect();
    if field(query, "sort") == "cost" {
        orders.sort_by_cached_key(|order| -(slippage(order).unwrap_or_default() + order.fees));
    }
    let (shown, paging) = paged(view, query, &orders);
    let states = OrderState::ALL.iter().map(|state| (state.to_string(), view.term(state)));
    let sorts = [("", view.t("Latest first", "最新在前")), ("cost", view.t("Costliest first", "成本最高在前"))];
    let sorts = sorts.map(|(word, label)| (word.to_owned(), label.to_owned())).into();
    let choices = [
        Choice::instance(view),
        Choice::side(view),
        Choice::among(view, "state", view.t("State", "状态"), states),
        Choice { name: "sort", label: view.t("Sort", "排序"), options: sorts },
    ];
    let content = html! {
        (listing.filters(view.t("Code, name or order", "代码、名称或委托编号"), &choices))
        section #orders .card {
            p.quiet { (slippage_note(view)) " " a href="/orders.csv" { (view.t("All as CSV", "导出全部（CSV）")) } }
            (list(view, shown))
            (paging)
        }
        @if let Some(today) = view.state.opened_day { (blocked(view, &listing, today.min(listing.last_day))) }
    };
    view.page(view.t("Orders", "委托"), &content)
}

/// Returns what the order's fills cost against the mid price as it left, in CNY.
fn slippage(order: &Order) -> Option<Money> {
    let terms = &order.terms;
    if !order.filled.is_positive() || terms.missed_at.is_some() || !terms.arrival.middle.is_positive() {
        return None;
    }
    let excess = order.filled_value - terms.arrival.middle.value_of(order.filled);
    Some(if terms.side == Side::Buy { excess } else { -excess })
}

pub(super) fn slippage_cell(order: &Order) -> Markup {
    let Some(cost) = slippage(order) else { return text("–") };
    let fraction = cost.checked_div(order.terms.arrival.middle.value_of(order.filled));
    html! { (yuan(cost)) br; small { (basis_points(fraction.and_then(|fraction| fraction.to_f64()))) } }
}

pub(super) fn fill_price(order: &Order) -> String {
    order
        .filled_value
        .checked_div(order.filled.0.into())
        .map_or("–".to_owned(), |price| format!("{:.3}", price.round_dp(3)))
}

pub(super) fn state_tag(view: &View<'_>, order: &Order) -> Markup {
    let is_bad = matches!(order.state, OrderState::Rejected | OrderState::Unknown);
    let reason = order.reason.as_ref().filter(|reason| !reason.is_empty() && order.state != OrderState::Filled);
    html! {
        span.tag.good[order.state == OrderState::Filled].bad[is_bad].warn[order.state.is_open() && !is_bad] { (view.term(order.state)) }
        @if order.terms.missed_at.is_some() { " " span.tag.warn { (view.t("From the daily bar", "按日线补成交")) } }
        @if let Some(reason) = reason { " " small { (view.order_reason(reason)) } }
    }
}

fn list(view: &View<'_>, orders: &[&Order]) -> Markup {
    let row = |order: &&Order| {
        let terms = &order.terms;
        let cells = [
            html! { (view.trade(terms.side, terms.symbol)) " " (state_tag(view, order)) },
            html! { a href={ "/orders/" (terms.id) } { (terms.id) } br; small { (order.placed_at) } },
            view.instance(&terms.instance),
            text(format!("{} / {}", grouped(order.filled), grouped(terms.quantity))),
            text(terms.limit),
            text(fill_price(order)),
            text(yuan(order.filled_value)),
            text(yuan(order.fees)),
            slippage_cell(order),
        ];
        (format!("order-{}", terms.id), cells)
    };
    let columns = [
        (view.t("Trade", "方向与证券"), "wide first"),
        (view.t("Order", "委托"), ""),
        (view.t("Instance", "实例"), ""),
        (view.t("Filled", "成交 / 委托"), "number"),
        (view.t("Limit", "委托价"), "number"),
        (view.t("Fill price", "成交均价"), "number"),
        (view.t("Value", "金额"), "number"),
        (view.t("Fees", "费用"), "number"),
        (view.t("Slippage", "滑点"), "number"),
    ];
    table(columns, orders.iter().map(row), view.t("No order matches.", "没有符合条件的委托。"))
}

fn blocked(view: &View<'_>, listing: &Listing<'_>, day: Day) -> Markup {
    let mut rows = Vec::new();
    for open in view.ledger.plans().filter(|open| open.plan.trade_day == day) {
        for (line, progress) in open.lines() {
            if let Some(refusal) = &progress.obstacle
                && listing.has_instance(Some(&open.plan.instance))
                && listing.finds_instrument(line.symbol)
            {
                let plan = html! { a href=(plan_path(&open.plan.id)) { (open.plan.id) } };
                let check = text(i18n::full_refusal(view.language, refusal));
                rows.push((String::new(), [view.trade(line.side, line.symbol), plan, check]));
            }
        }
    }
    let columns = [
        (view.t("Trade", "方向与证券"), "wide first"),
        (view.t("Plan", "计划"), ""),
        (view.t("The check that last refused it", "最近一次未通过的检查"), "wide"),
    ];
    html! {
        section #blocked .card {
            h2 { (view.t("Held back by risk", "被风控拦截")) " " small { (day) } }
            (table(columns, rows, view.t("Nothing.", "无。")))
        }
    }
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
