//! Every plan, open or past, and the page of one.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use maud::html;
use qlive_contracts::OpenPlan;

use super::plan::{Place, card, status, unsent_lines};
use crate::{
    forms::{Fields, encoded},
    listing::{Choice, Listing, paged},
    parts::{plan_path, table, text},
    view::View,
};

fn state_word(view: &View<'_>, open: &OpenPlan) -> &'static str {
    if view.state.plans.contains_key(&open.plan.id) {
        "open"
    } else if !unsent_lines(view, open).is_empty() {
        "expired"
    } else {
        "finished"
    }
}

pub(crate) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let listing = Listing::new(view, query);
    let is_listed = |open: &&OpenPlan| {
        let plan = &open.plan;
        listing.has_day(plan.trade_day)
            && listing.has_instance(Some(&plan.instance))
            && listing.has("state", state_word(view, open))
            && (listing.finds(|| plan.id.to_string())
                || plan.lines.iter().any(|line| listing.finds_instrument(line.symbol)))
    };
    let mut plans: Vec<&OpenPlan> = view.ledger.plans().rev().filter(is_listed).collect();
    plans.sort_by_key(|open| std::cmp::Reverse((open.plan.trade_day, open.made_at)));
    let (shown, paging) = paged(view, query, &plans);
    let row = |open: &&OpenPlan| {
        let plan = &open.plan;
        let cells = [
            html! { a href=(plan_path(&plan.id)) { (plan.id) } " " (status(view, open)) },
            text(plan.trade_day),
            view.instance(&plan.instance),
            text(view.term(plan.purpose)),
            text(plan.lines.len()),
            text(open.progress.iter().filter(|progress| progress.filled.is_positive()).count()),
            text(unsent_lines(view, open).len()),
        ];
        (String::new(), cells)
    };
    let columns = [
        (view.t("Plan", "计划"), "wide first"),
        (view.t("Day", "交易日"), "fixed"),
        (view.t("Instance", "实例"), ""),
        (view.t("For", "用途"), ""),
        (view.t("Lines", "行数"), "number"),
        (view.t("Traded", "有成交"), "number"),
        (view.t("Expired", "已过期"), "number"),
    ];
    let states = [
        ("open", view.t("Open", "进行中")),
        ("expired", view.t("With expired lines", "有过期的行")),
        ("finished", view.t("Finished", "已结束")),
    ];
    let states = states.map(|(word, label)| (word.to_owned(), label.to_owned()));
    let choices = [Choice::instance(view), Choice::among(view, "state", view.t("State", "状态"), states)];
    let content = html! {
        (listing.filters(view.t("Plan, code or name", "计划编号、代码或名称"), &choices))
        section #plan-list .card { (table(columns, shown.iter().map(row), view.t("No plan matches.", "没有符合条件的计划。"))) (paging) }
    };
    view.page(view.t("Plans", "计划"), &content)
}

pub(crate) fn one(view: &View<'_>, id: &str, _: &Fields) -> Response {
    let title = view.t("Plan", "计划");
    let Some(open) = view.plan(id) else {
        return view.refusal_page(StatusCode::NOT_FOUND, title, view.t("There is no such plan.", "没有该计划。"));
    };
    let content = html! {
        (card(view, open, Place::OwnPage))
        p { a href={ "/orders?plan=" (encoded(id)) } { (view.t("Its orders", "该计划的委托")) } }
    };
    view.page(title, &content).into_response()
}
