//! The console's addresses, and what answers at each.

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, Path, Query, State},
    http::header::CONTENT_TYPE,
    middleware,
    response::IntoResponse,
    routing::{MethodRouter, get, post},
};

use crate::{
    actions,
    forms::Fields,
    guard, live, pages, preferences,
    session::Visitor,
    sign_in,
    state::{Console, Shared},
    view::View,
};

const MAX_FORM_BYTES: usize = 32 << 10;
/// This is room for a file of 2 MiB, which a form sends in Base64.
const MAX_UPLOAD_BYTES: usize = 4 << 20;

pub(crate) fn router(console: Arc<Console>) -> Router {
    let asset = |kind: &'static str, text: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], text) });
    Router::new()
        .merge(page_routes())
        .route("/act/{action}", post(actions::act))
        .route("/act/upload/{action}", post(actions::act).layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES)))
        .route("/events", get(live::events))
        .route("/sign-in", get(sign_in::by_link).post(sign_in::by_form))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/preferences", get(preferences::prefer))
        .route("/console.css", asset("text/css; charset=utf-8", include_str!("../assets/console.css")))
        .route("/console.js", asset("text/javascript; charset=utf-8", include_str!("../assets/console.js")))
        .route("/charts.js", asset("text/javascript; charset=utf-8", include_str!("../assets/charts.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::from_fn_with_state(Arc::clone(&console), guard::guard))
        .with_state(console)
}

fn page<R: IntoResponse + 'static>(render: fn(&View<'_>, &Fields) -> R) -> MethodRouter<Arc<Console>> {
    get(move |State(console): Shared, visitor: Visitor, Query(query): Query<Fields>| async move {
        console.renderer.render(visitor, move |view| render(view, &query)).await
    })
}

/// Serves a page about the one thing that its path names.
fn page_of<R: IntoResponse + 'static>(render: fn(&View<'_>, &str, &Fields) -> R) -> MethodRouter<Arc<Console>> {
    get(
        move |State(console): Shared, visitor: Visitor, Path(id): Path<String>, Query(query): Query<Fields>| async move {
            console.renderer.render(visitor, move |view| render(view, &id, &query)).await
        },
    )
}

fn page_routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/", page(pages::today::page))
        .route("/overview", page(pages::overview::page))
        .route("/plans", page(pages::plans::page))
        .route("/plans/{plan}", page_of(pages::plans::one))
        .route("/plans/{plan}/basket.csv", page_of(pages::by_hand::basket))
        .route("/orders", page(pages::orders::page))
        .route("/orders.csv", page(pages::orders::sheet))
        .route("/orders/{order}", page_of(pages::why::page))
        .route("/fills", page(pages::fills::page))
        .route("/positions", page(pages::positions::page))
        .route("/stocks/{instrument}", page_of(pages::stock::page))
        .route("/risk", page(pages::risk::page))
        .route("/account", page(pages::account::page))
        .route("/instances", page(pages::instances::page))
        .route("/instances/{instance}", page_of(pages::instance::page))
        .route("/deploy", page(pages::deploy::page))
        .route("/gap", page(pages::gap::page))
        .route("/research", page(pages::research::page))
        .route("/bundles", page(pages::bundles::page))
        .route("/bundles/report/{dossier}", get(pages::bundles::report))
        .route("/audit", page(pages::audit::page))
        .route("/audit.csv", page(pages::audit::sheet))
        .route("/users", page(pages::users::page))
}
