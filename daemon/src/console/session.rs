//! Signing in and out, and a browser's preferences.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    num::NonZeroU32,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    Extension, Form,
    extract::{FromRequestParts, Query, State},
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use qlive_config::Language;
use qlive_contracts::Hash;

use super::{Console, Shared, layout};
use crate::{
    runtime::locked,
    users::{Caller, Role, new_token},
};

const SESSION_LIFE: Duration = Duration::from_secs(7 * 86_400);
const MAX_SESSIONS_A_USER: usize = 32;
const SIGN_INS_A_MINUTE: NonZeroU32 = NonZeroU32::new(10).unwrap();
const LANGUAGE: &str = "qlive_language";
const UP: &str = "qlive_up";

pub(super) type Fields = BTreeMap<String, String>;

pub(super) fn field<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).map_or("", |value| value.trim())
}

struct Session {
    id: Hash,
    credential: Hash,
    /// Each form carries it, and another site cannot read it.
    form_key: String,
    lapses: Instant,
}

pub(super) struct Sessions {
    /// With the port, since a browser shares cookies among the ports of a host.
    cookie: String,
    attributes: &'static str,
    /// Oldest first.
    open: Mutex<Vec<Session>>,
    attempts: DefaultKeyedRateLimiter<IpAddr>,
}

impl Sessions {
    pub(super) fn new(port: u16, has_tls: bool) -> Self {
        Self {
            cookie: format!("qlive_session_{port}"),
            attributes: if has_tls {
                "Path=/; HttpOnly; SameSite=Lax; Secure"
            } else {
                "Path=/; HttpOnly; SameSite=Lax"
            },
            open: Mutex::default(),
            attempts: RateLimiter::keyed(Quota::per_minute(SIGN_INS_A_MINUTE)),
        }
    }

    /// Returns the cookie.
    fn begin(&self, caller: &Caller) -> anyhow::Result<String> {
        let (id, form_key, mut open) = (new_token()?, new_token()?, locked(&self.open));
        open.retain(|session| Instant::now() < session.lapses);
        let own: Vec<usize> = (0..open.len()).filter(|&at| open[at].credential == caller.credential).collect();
        if own.len() >= MAX_SESSIONS_A_USER {
            open.remove(own[0]);
        }
        open.push(Session {
            id: Hash::of(&id),
            credential: caller.credential,
            form_key,
            lapses: Instant::now() + SESSION_LIFE,
        });
        Ok(format!("{}={id}; Max-Age={}; {}", self.cookie, SESSION_LIFE.as_secs(), self.attributes))
    }
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let all = headers.get_all(header::COOKIE).iter().filter_map(|line| std::str::from_utf8(line.as_bytes()).ok());
    all.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

/// A path of this console, whatever was asked for.
pub(super) fn local_path(asked: &str) -> &str {
    let is_plain = asked.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && asked.starts_with('/') && !asked.starts_with("//") { asked } else { "/" }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Preferences {
    pub(super) language: Language,
    pub(super) is_green_up: bool,
}

impl Preferences {
    fn of(headers: &HeaderMap) -> Self {
        let accepted = headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
        let is_chinese = cookie(headers, LANGUAGE).or(accepted).is_some_and(|it| it.starts_with("zh"));
        Self {
            language: if is_chinese { Language::Chinese } else { Language::English },
            is_green_up: cookie(headers, UP) == Some("green"),
        }
    }
}

/// Somebody who is signed in.
#[derive(Clone)]
pub(super) struct Visitor {
    pub(super) caller: Caller,
    pub(super) form_key: String,
    pub(super) preferences: Preferences,
    /// What they asked for, with its query.
    pub(super) path: String,
    session: Hash,
}

impl Visitor {
    pub(super) fn language(&self) -> Language {
        self.preferences.language
    }

    pub(super) fn may_trade(&self) -> bool {
        self.caller.role >= Role::Trader
    }

    pub(super) fn has_sent(&self, fields: &Fields) -> bool {
        Hash::of(field(fields, "form_key")) == Hash::of(&self.form_key)
    }
}

impl FromRequestParts<Arc<Console>> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, Response> {
        let (preferences, sessions) = (Preferences::of(&parts.headers), &console.sessions);
        let find = || {
            let session = Hash::of(cookie(&parts.headers, &sessions.cookie)?);
            let is_it = |it: &&Session| it.id == session && Instant::now() < it.lapses;
            let (credential, form_key) =
                locked(&sessions.open).iter().find(is_it).map(|it| (it.credential, it.form_key.clone()))?;
            let path = parts.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned();
            Some(Self { caller: console.service.access.caller(credential)?, form_key, preferences, path, session })
        };
        find().ok_or_else(|| (StatusCode::UNAUTHORIZED, layout::sign_in(preferences, None)).into_response())
    }
}

fn sign_in(console: &Console, peer: SocketAddr, headers: &HeaderMap, token: &str) -> Response {
    let (preferences, attempts) = (Preferences::of(headers), &console.sessions.attempts);
    let refuse = |status, english, chinese| {
        (status, layout::sign_in(preferences, Some(preferences.language.pick(english, chinese)))).into_response()
    };
    attempts.retain_recent();
    if attempts.check_key(&peer.ip()).is_err() {
        return refuse(
            StatusCode::TOO_MANY_REQUESTS,
            "Too many attempts. Wait a minute.",
            "尝试次数过多，请一分钟后再试。",
        );
    }
    let Some(caller) = console.service.access.sign_in(token) else {
        tracing::warn!(%peer, "a sign-in to the console failed");
        return refuse(
            StatusCode::UNAUTHORIZED,
            "That token is wrong, or the link has lapsed.",
            "令牌不正确，或链接已失效。",
        );
    };
    tracing::info!(%peer, who = caller.name, "signed in to the console");
    match console.sessions.begin(&caller) {
        Ok(cookie) => ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

pub(super) async fn by_link(
    State(console): Shared,
    Extension(peer): Extension<SocketAddr>,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Response {
    match fields.get("token") {
        Some(token) => sign_in(&console, peer, &headers, token),
        None => layout::sign_in(Preferences::of(&headers), None).into_response(),
    }
}

pub(super) async fn by_form(
    State(console): Shared,
    Extension(peer): Extension<SocketAddr>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Response {
    sign_in(&console, peer, &headers, field(&fields, "token"))
}

pub(super) async fn sign_out(State(console): Shared, visitor: Visitor, Form(fields): Form<Fields>) -> Redirect {
    locked(&console.sessions.open).retain(|session| session.id != visitor.session || !visitor.has_sent(&fields));
    Redirect::to("/")
}

pub(super) async fn prefer(Query(fields): Query<Fields>) -> Response {
    let chosen = [(LANGUAGE, "language", ["en", "zh"]), (UP, "up", ["red", "green"])].map(|(cookie, name, values)| {
        let value = values.into_iter().find(|&value| value == field(&fields, name))?;
        Some((header::SET_COOKIE, format!("{cookie}={value}; Path=/; Max-Age=31536000; SameSite=Lax")))
    });
    (AppendHeaders(chosen.into_iter().flatten()), Redirect::to(local_path(field(&fields, "back")))).into_response()
}
