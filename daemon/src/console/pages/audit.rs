//! Who did what, when and why.

use axum::response::{Html, Response};
use maud::html;
use qlive_contracts::{Record, Timestamp};

use crate::{
    console::{
        parts::{table, text},
        reader::View,
        session::{Fields, field},
    },
    words,
};

const PAGE_ROWS: usize = 100;

fn cells(view: &View<'_>, Record { at, fact, .. }: &Record) -> [String; 4] {
    let by = words::author(view.language, fact).unwrap_or_default();
    // A gateway's simulated clock has no time until its first frame.
    let when = if *at == Timestamp::default() { String::new() } else { at.to_string() };
    [when, by.who, words::event(view.language, fact).unwrap_or_default(), by.reason]
}

pub(super) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let trail = &view.past.trail;
    let end = field(query, "before").parse().map_or(trail.len(), |end: usize| end.min(trail.len()));
    let start = end.saturating_sub(PAGE_ROWS);
    let rows = (start..end).rev().map(|at| (format!("event-{at}"), cells(view, &trail[at]).map(text)));
    let columns = [
        (view.t("When", "时间"), "fixed"),
        (view.t("Who", "操作人"), "fixed"),
        (view.t("What", "事件"), "wide first"),
        (view.t("Why", "原因"), "wide"),
    ];
    let content = html! {
        div #paging .row {
            @if start > 0 { a href={ "/audit?before=" (start) } { "← " (view.t("Earlier", "更早")) } }
            @if end < trail.len() { a href="/audit" { (view.t("Latest", "最新")) " →" } }
            a.end href="/audit.csv" { (view.t("All as CSV", "导出全部（CSV）")) }
        }
        section #trail .card { (table(columns, rows, "")) }
    };
    view.page(view.t("Audit", "审计"), true, &content)
}

pub(super) fn sheet(view: &View<'_>, _: &Fields) -> Response {
    let header = ["time", "who", "event", "reason"].map(str::to_owned);
    super::download([header].into_iter().chain(view.past.trail.iter().map(|record| cells(view, record))).map(Vec::from))
}
