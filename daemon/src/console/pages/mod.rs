//! The pages, and their addresses.

mod audit;
mod bundles;
mod gap;
mod health;
mod instances;
mod orders;
mod plan;
mod positions;
mod research;
mod risk;
mod today;
mod why;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Query, State},
    http::header,
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};

use super::{
    Console, Shared,
    reader::View,
    session::{Fields, Visitor},
};
use crate::output::spreadsheet_text;

fn page<R: IntoResponse + 'static>(render: fn(&View<'_>, &Fields) -> R) -> MethodRouter<Arc<Console>> {
    get(move |State(console): Shared, visitor: Visitor, Query(query): Query<Fields>| async move {
        console.reader.render(visitor, move |view| render(view, &query)).await
    })
}

pub(super) fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/", page(today::page))
        .route("/orders", page(orders::page))
        .route("/orders.csv", page(orders::sheet))
        .route("/orders/{order}", get(why::page))
        .route("/positions", page(positions::page))
        .route("/risk", page(risk::page))
        .route("/instances", page(instances::page))
        .route("/gap", page(gap::page))
        .route("/research", page(research::page))
        .route("/bundles", page(bundles::page))
        .route("/bundles/report/{dossier}", get(bundles::report))
        .route("/audit", page(audit::page))
        .route("/audit.csv", page(audit::sheet))
}

/// With the mark by which Excel knows UTF-8.
fn download(rows: impl IntoIterator<Item = Vec<String>>) -> Response {
    let mut sheet = csv::Writer::from_writer("\u{feff}".as_bytes().to_vec());
    for row in rows {
        sheet
            .write_record(row.iter().map(|cell| spreadsheet_text(cell)))
            .expect("rows are equally long, and in memory");
    }
    let headers = [(header::CONTENT_TYPE, "text/csv; charset=utf-8"), (header::CONTENT_DISPOSITION, "attachment")];
    (headers, sheet.into_inner().expect("it is in memory")).into_response()
}
