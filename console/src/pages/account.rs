//! The broker's account: whether the books agree with it, and the forms that settle a break.

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::{Disagreement, Order, OrderState, Venue};
use qlive_reports::tr;

use crate::{
    forms::Fields,
    parts::{figures, grouped, no_default_button, text, yuan},
    view::View,
};

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let account = &view.state.account;
    let books = || view.state.live_books().map(|(_, book)| book);
    let content = html! {
        @if let Some(id) = &account.id {
            section #account .card.live {
                (figures([
                    (view.t("Account", "账户"), html! { span translate="no" { (id) } }),
                    (view.t("Equity in the books", "账面总资产"), text(yuan(books().map(|book| book.equity()).sum()))),
                    (view.t("Cash in the books", "账面现金"), text(yuan(books().map(|book| book.cash).sum()))),
                    (view.t("Last found equal", "最近核对一致"), text(account.agreed_on.map_or("–".to_owned(), |day| day.to_string()))),
                ]))
                @if account.disagreement.is_none() { p.quiet { (view.t("No break is open.", "没有未处理的账目差异。")) } }
            }
        } @else {
            p.quiet { (view.t("No broker's account is linked.", "尚未连接券商账户。")) }
        }
        @if let Some(found) = &account.disagreement { (disagreement(view, found)) }
        @for order in view.state.orders.open().filter(|order| order.state == OrderState::Unknown) { (unknown(view, order)) }
    };
    view.page(view.t("Account", "账户"), &content)
}

fn settle_form(view: &View<'_>, fields: &Markup) -> Markup {
    html! {
        @if view.visitor.is_admin() { (view.form("settle", "row answer", &html! { (no_default_button()) (fields) })) }
        @else { p.quiet { (view.t("Only an admin can settle this.", "只有管理员可以处理。")) } }
    }
}

fn disagreement(view: &View<'_>, disagreement: &Disagreement) -> Markup {
    let live = view.state.active_instances().filter(|instance| instance.spec.venue == Venue::Live);
    let fields = html! {
        input type="hidden" name="disagreement" value=(disagreement.number);
        label { (view.t("Whose book takes the differences", "由哪个账簿承担差异")) select name="instance" {
            option value="" { (view.t("Unassigned", "未分配")) }
            @for instance in live { option value=(instance.spec.name) { (instance.spec.name) } }
        } }
        (view.reason_field(true))
        button.primary data-confirm=(view.t("Take the broker's figures into the books?", "以券商的数据为准调整账目？")) { (view.t("Settle", "处理")) }
    };
    html! {
        section #disagreement .card {
            h2 { (tr!(view.language, "Break since {}", "账目差异（自 {} 起）", disagreement.since)) }
            ul { @for difference in &disagreement.differences { li { (view.sentence(difference)) } } }
            @if disagreement.differences.is_empty() { p { (view.t("The differences have gone, but a person must still settle the break.", "差异已经消失，但仍需人工确认。")) } }
            p.quiet { (view.t("Find the cause in the broker's statement first. Settling takes the broker's figures.", "请先在券商的对账单中查明原因。处理后以券商的数据为准。")) }
            (settle_form(view, &fields))
        }
    }
}

fn unknown(view: &View<'_>, order: &Order) -> Markup {
    let terms = &order.terms;
    let fields = html! {
        input type="hidden" name="order" value=(terms.id);
        (view.reason_field(true))
        button data-confirm=(view.t("Have you seen that the broker does not have this order?", "已确认券商端没有这笔委托？")) { (view.t("It is not at the broker", "券商端没有此委托")) }
    };
    html! {
        section.card id={ "unknown-" (terms.id) } {
            h2 { (view.t("Unknown outcome: ", "状态未知：")) a href={ "/orders/" (terms.id) } { (terms.id) } }
            p { (view.trade(terms.side, terms.symbol)) " " (grouped(terms.quantity)) " × " (terms.limit) " · " (order.placed_at) }
            p.quiet { (view.t("Look for it in the broker's own program. If it is there, qlive learns of it once the link is back.", "请在券商的客户端中查找。若委托存在，连接恢复后 qlive 会自行得知。")) }
            (settle_form(view, &fields))
        }
    }
}
