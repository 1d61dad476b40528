//! The open sessions, and the visitor that each stands for.

use std::{net::IpAddr, num::NonZeroU32, sync::Arc};

use axum::http::{HeaderMap, request::Parts};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use qlive_config::{Home, Language};
use qlive_contracts::Hash;
use qlive_gateway::Clock;
use qlive_runtime::control::{Access, Caller, OWNER, Role, new_token};

use crate::{
    forms::{Fields, field},
    memory::{Memory, Session},
    preferences::{Preferences, cookie},
};

const SESSION_SECONDS: u32 = 7 * 86_400;
const MAX_SESSIONS_A_USER: usize = 32;
const SIGN_INS_A_MINUTE: NonZeroU32 = NonZeroU32::new(10).unwrap();

pub(crate) struct Sessions {
    /// Each home has its own name for the cookie, since a browser shares cookies among the ports of a host.
    cookie: String,
    attributes: &'static str,
    port: u16,
    memory: Arc<Memory>,
    attempts: DefaultKeyedRateLimiter<IpAddr>,
}

impl Sessions {
    pub(crate) fn new(home: &Home, memory: Arc<Memory>, port: u16, has_tls: bool) -> Self {
        let place = home.root().canonicalize().unwrap_or_else(|_| home.root().to_owned());
        Self {
            cookie: format!("qlive_session_{}", Hash::of(place.as_os_str().as_encoded_bytes()).short()),
            attributes: if has_tls {
                "Path=/; HttpOnly; SameSite=Lax; Secure"
            } else {
                "Path=/; HttpOnly; SameSite=Lax"
            },
            port,
            memory,
            attempts: RateLimiter::keyed(Quota::per_minute(SIGN_INS_A_MINUTE)),
        }
    }

    /// Counts an attempt to sign in, and returns whether that address is within its limit.
    pub(crate) fn allows_attempt(&self, peer: IpAddr) -> bool {
        self.attempts.retain_recent();
        self.attempts.check_key(&peer).is_ok()
    }

    /// Returns who is signed in, if the session is open and its user still exists.
    pub(crate) fn caller(&self, headers: &HeaderMap, access: &Access) -> Option<Caller> {
        let id = Hash::of(cookie(headers, &self.cookie)?);
        let is_open = |session: &&Session| session.id == id && Clock::HOST.now() < session.lapses;
        let session = self.memory.read(|remembered| remembered.sessions.iter().find(is_open).cloned())?;
        match session.credential {
            Some(credential) => access.caller(credential),
            None => Some(access.owner()),
        }
    }

    pub(crate) fn visitor(&self, request: &Parts, access: &Access) -> Option<Visitor> {
        let secret = cookie(&request.headers, &self.cookie)?;
        Some(Visitor {
            caller: self.caller(&request.headers, access)?,
            form_key: Hash::of_parts(["form key", secret]).to_string(),
            preferences: Preferences::of(&request.headers),
            path: request.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned(),
            session: Hash::of(secret),
        })
    }

    pub(crate) fn end(&self, visitor: &Visitor) {
        self.memory.change(|remembered| remembered.sessions.retain(|session| session.id != visitor.session));
    }

    /// Opens a session, and returns its cookie.
    pub(crate) fn begin(&self, caller: &Caller) -> anyhow::Result<String> {
        let secret = new_token()?;
        let now = Clock::HOST.now();
        let credential = (caller.name != OWNER).then_some(caller.credential);
        self.memory.change(|remembered| {
            remembered.port = Some(self.port);
            let open = &mut remembered.sessions;
            open.retain(|session| now < session.lapses);
            let own: Vec<usize> = (0..open.len()).filter(|&at| open[at].credential == credential).collect();
            if own.len() >= MAX_SESSIONS_A_USER {
                open.remove(own[0]);
            }
            open.push(Session { id: Hash::of(&secret), credential, lapses: now.plus_seconds(SESSION_SECONDS) });
        });
        Ok(format!("{}={secret}; Max-Age={SESSION_SECONDS}; {}", self.cookie, self.attributes))
    }
}

/// Somebody who is signed in.
#[derive(Clone)]
pub(crate) struct Visitor {
    pub(crate) caller: Caller,
    /// Each form carries this key, and another site cannot read it.
    pub(crate) form_key: String,
    pub(crate) preferences: Preferences,
    /// The path that the visitor asked for, with its query.
    pub(crate) path: String,
    session: Hash,
}

impl Visitor {
    pub(crate) fn language(&self) -> Language {
        self.preferences.language
    }

    pub(crate) fn may_trade(&self) -> bool {
        self.caller.role >= Role::Trader
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.caller.role == Role::Admin
    }

    pub(crate) fn has_sent(&self, fields: &Fields) -> bool {
        Hash::of(field(fields, "form_key")) == Hash::of(&self.form_key)
    }
}
