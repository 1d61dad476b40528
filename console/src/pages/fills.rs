//! Every fill, with its value, fees and slippage.

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::Side;
use qlive_replay::{FillSlippage, FillSource, LedgerFill, Summary};
use qlive_reports::tr;

use crate::{
    forms::Fields,
    listing::{Choice, Listing, paged},
    parts::{grouped, table, text, yuan},
    view::View,
};

pub(crate) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let listing = Listing::new(view, query);
    let is_listed = |fill: &&LedgerFill| {
        listing.has_day(fill.trade.at.day())
            && listing.has_instance(fill.owner.as_ref())
            && listing.has("side", fill.trade.side.word())
            && (listing.finds_instrument(fill.trade.symbol)
                || listing.finds(|| fill.source.order_id().unwrap_or_default()))
    };
    let fills: Vec<&LedgerFill> = view.ledger.fills.iter().rev().filter(is_listed).collect();
    let (shown, paging) = paged(view, query, &fills);
    let value =
        |side: Side| yuan(fills.iter().filter(|fill| fill.trade.side == side).map(|fill| fill.trade.value()).sum());
    let fees = yuan(fills.iter().map(|fill| fill.fees).sum());
    let content = html! {
        (listing.filters(view.t("Code, name or order", "代码、名称或委托编号"), &[Choice::instance(view), Choice::side(view)]))
        section #fills .card {
            @if !fills.is_empty() { p.quiet { (tr!(view.language, "Bought {} CNY, sold {} CNY, fees {fees} CNY.", "买入 {} 元，卖出 {} 元，费用 {fees} 元。", value(Side::Buy), value(Side::Sell))) " " (slippage_note(view)) } }
            (list(view, shown, view.t("No fill matches.", "没有符合条件的成交。")))
            (paging)
        }
    };
    view.page(view.t("Fills", "成交"), &content)
}

pub(super) fn slippage_note(view: &View<'_>) -> &'static str {
    view.t(
        "Slippage is against the mid price as the order left, and a cost is positive.",
        "滑点相对于下单时的中间价，正数为成本。",
    )
}

pub(super) fn basis_points(fraction: Option<f64>) -> String {
    fraction.map_or("–".to_owned(), |fraction| format!("{:.1} bp", fraction * 1e4))
}

fn slippage(view: &View<'_>, fill: &LedgerFill) -> Option<f64> {
    let FillSource::Order { id, .. } = fill.source else { return None };
    let [_, _, arrival, _] =
        Summary::of([&FillSlippage::of_order(fill.clone(), view.ledger.order(id), None)]).slippage();
    arrival
}

pub(super) fn list(view: &View<'_>, fills: &[&LedgerFill], if_empty: &str) -> Markup {
    let row = |fill: &&LedgerFill| {
        let trade = &fill.trade;
        let cells = [
            view.trade(trade.side, trade.symbol),
            html! { small { (trade.at.day()) } " " (trade.at.time()) },
            fill.owner.as_ref().map_or(text(view.t("Unassigned", "未分配")), |name| view.instance(name)),
            text(grouped(trade.quantity)),
            text(trade.price),
            text(yuan(trade.value())),
            text(yuan(fill.fees)),
            text(basis_points(slippage(view, fill))),
            source(view, fill.source),
        ];
        (String::new(), cells)
    };
    let columns = [
        (view.t("Trade", "方向与证券"), "wide first"),
        (view.t("Time", "时间"), ""),
        (view.t("Instance", "实例"), ""),
        (view.t("Shares", "数量"), "number"),
        (view.t("Price", "成交价"), "number"),
        (view.t("Value", "金额"), "number"),
        (view.t("Fees", "费用"), "number"),
        (view.t("Slippage", "滑点"), "number"),
        (view.t("Order", "委托"), ""),
    ];
    table(columns, fills.iter().map(row), if_empty)
}

fn source(view: &View<'_>, source: FillSource) -> Markup {
    let id = source.order_id().unwrap_or_default();
    let question =
        tr!(view.language, "Void {id}? Its cash and shares are undone.", "作废 {id}？其资金和股份变动将被撤销。");
    html! {
        @match source {
            FillSource::Order { .. } => a href={ "/orders/" (id) } { (id) },
            FillSource::DailyBar { .. } => { a href={ "/orders/" (id) } { (id) } " " span.tag.warn { (view.t("From the daily bar", "按日线补成交")) } }
            FillSource::Entered { .. } => {
                (id) " " span.tag { (view.t("By hand", "手工录入")) }
                @if view.visitor.may_trade() {
                    (view.form("void", "", &html! { input type="hidden" name="fill" value=(id); button.link data-confirm=(question) { (view.t("Void", "作废")) } }))
                }
            }
            FillSource::Foreign => span.tag { (view.t("Not qlive's", "非本系统委托")) },
        }
    }
}
