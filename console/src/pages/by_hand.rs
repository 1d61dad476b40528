//! For a person who trades by hand: a plan's basket goes out, and the broker's trade file comes back.

use axum::{http::StatusCode, response::Response};
use maud::{Markup, html};
use qlive_contracts::{Instance, OpenPlan, Stage};
use qlive_reports::{by_hand, tr};

use super::download::download;
use crate::{
    forms::Fields,
    parts::{no_default_button, plan_path},
    view::View,
};

/// Above advice qlive sends the orders itself, and a basket would trade them twice.
fn has_basket(view: &View<'_>, open: &OpenPlan) -> bool {
    view.state.instances[&open.plan.instance].stage == Stage::Advice && view.state.plans.contains_key(&open.plan.id)
}

pub(super) fn basket_link(view: &View<'_>, open: &OpenPlan) -> Markup {
    let left_out =
        open.lines().filter(|(line, progress)| by_hand::reason_to_leave_out(line, progress).is_some()).count();
    html! {
        @if has_basket(view, open) {
            p {
                a href={ (plan_path(&open.plan.id)) "/basket.csv" } { (view.t("Download the basket", "下载篮子文件")) } " "
                small {
                    (view.t("Sell first: the buys count on what the sells raise.", "请先卖后买：买入依赖卖出所得。"))
                    @if left_out > 0 { (tr!(view.language, " Lines left out as over, conditional or warned of: {left_out}.", "已结束、带条件或有警告的 {left_out} 行不在其中。")) }
                }
            }
        }
    }
}

pub(crate) fn basket(view: &View<'_>, id: &str, _: &Fields) -> Response {
    let Some(open) = view.plan(id).filter(|open| has_basket(view, open)) else {
        let cause = view.t(
            "Only an open plan of an instance at advice has a basket.",
            "只有仅建议阶段实例的进行中计划才有篮子文件。",
        );
        return view.refusal_page(StatusCode::NOT_FOUND, view.t("Basket", "篮子文件"), cause);
    };
    let book = &view.state.instances[&open.plan.instance].book;
    download(by_hand::basket(&view.service.context.rules.market, open, book))
}

pub(super) fn upload_form(view: &View<'_>, instance: &Instance) -> Markup {
    let fields = html! {
        (no_default_button())
        input type="hidden" name="instance" value=(instance.spec.name);
        label.grow { (view.t("The broker's trade file", "券商的成交文件")) input type="file" name="file" required; }
        label { (view.t("Day, if the file has none", "日期（文件中没有时）")) input type="date" name="day"; }
        label.check { input type="checkbox" name="unplanned"; (view.t("Also trades that no plan asked for", "包括计划之外的成交")) }
        button name="preview" value="1" { (view.t("Preview", "预览")) }
        button.primary { (view.t("Book the trades", "入账")) }
        output data-keep {}
    };
    html! {
        section #trades .card {
            h2 { (view.t("Trades made by hand", "手工成交")) }
            p.quiet { (view.t("Trades that are on record already are passed over. A mistake can be voided under Fills.", "已有记录的成交会被跳过。录错的成交可在成交页面作废。")) }
            (view.form("upload/trades", "row slow", &fields))
        }
    }
}
