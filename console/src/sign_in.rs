//! Signs a browser in and out, and turns away one that is not signed in.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Extension, Form,
    extract::{FromRequestParts, Query, State},
    http::{HeaderMap, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Redirect, Response},
};

use crate::{
    forms::{Fields, field, local_path},
    layout,
    preferences::Preferences,
    session::Visitor,
    state::{Console, Shared},
};

impl FromRequestParts<Arc<Console>> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, Response> {
        console.sessions.visitor(parts, &console.service.access).ok_or_else(|| {
            let asked = parts.uri.path_and_query().filter(|_| parts.method == Method::GET);
            let back = asked.map_or("/", |path| local_path(path.as_str()));
            (StatusCode::UNAUTHORIZED, layout::sign_in(Preferences::of(&parts.headers), None, back)).into_response()
        })
    }
}

fn sign_in(console: &Console, peer: SocketAddr, headers: &HeaderMap, fields: &Fields) -> Response {
    let back = local_path(field(fields, "back"));
    let preferences = Preferences::of(headers);
    let refuse = |status, english, chinese| {
        (status, layout::sign_in(preferences, Some(preferences.language.pick(english, chinese)), back)).into_response()
    };
    if !console.sessions.allows_attempt(peer.ip()) {
        return refuse(
            StatusCode::TOO_MANY_REQUESTS,
            "Too many attempts. Wait a minute.",
            "尝试次数过多，请一分钟后再试。",
        );
    }
    let Some(caller) = console.service.access.sign_in(field(fields, "token")) else {
        // A link works once, but the browser that used it may open it again.
        if console.sessions.caller(headers, &console.service.access).is_some() && !fields.contains_key("back") {
            return Redirect::to("/").into_response();
        }
        tracing::warn!(%peer, "a sign-in to the console failed");
        return refuse(
            StatusCode::UNAUTHORIZED,
            "That token is wrong, or the link has lapsed or been used.",
            "令牌不正确，或链接已过期、已被使用。",
        );
    };
    tracing::info!(%peer, who = caller.name, "signed in to the console");
    match console.sessions.begin(&caller) {
        Ok(cookie) => ([(header::SET_COOKIE, cookie)], Redirect::to(back)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

pub(crate) async fn by_link(
    State(console): Shared,
    Extension(peer): Extension<SocketAddr>,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Response {
    match fields.get("token") {
        Some(_) => sign_in(&console, peer, &headers, &fields),
        None => layout::sign_in(Preferences::of(&headers), None, "/").into_response(),
    }
}

pub(crate) async fn by_form(
    State(console): Shared,
    Extension(peer): Extension<SocketAddr>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Response {
    sign_in(&console, peer, &headers, &fields)
}

pub(crate) async fn sign_out(State(console): Shared, visitor: Visitor, Form(fields): Form<Fields>) -> Redirect {
    if visitor.has_sent(&fields) {
        console.sessions.end(&visitor);
    }
    Redirect::to("/")
}
