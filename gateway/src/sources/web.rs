//! A source that is asked over HTTP.

use std::time::{Duration, Instant};

use chrono::DateTime;
use encoding_rs::Encoding;
use qlive_config::{HttpUrl, SourceUrl};
use qlive_contracts::{BadInput, Locate, Timestamp};
use ureq::{Agent, Body, http::Response};

use super::error::SourceError;
use crate::http;

pub(super) struct WebSource {
    pub(super) origin: HttpUrl,
    agent: Agent,
    max_reply_bytes: u64,
}

pub(super) struct WebReply {
    pub(super) body: Vec<u8>,
    /// The encoding that the reply names, if it names one.
    pub(super) encoding: Option<&'static Encoding>,
    /// The server's clock.
    pub(super) date: Option<Timestamp>,
    pub(super) read_at: Instant,
}

impl WebSource {
    pub(super) fn new(
        own: &str,
        url: Option<&SourceUrl>,
        timeout: Duration,
        max_reply_bytes: u64,
    ) -> Result<Self, BadInput> {
        let origin = url.map_or_else(|| own.parse(), SourceUrl::http).at("the source's url")?;
        Ok(Self { agent: http::agent(&origin, timeout), origin, max_reply_bytes })
    }

    pub(super) fn get(&self, path: &str, referer: Option<&str>) -> Result<WebReply, SourceError> {
        let call = || {
            let mut request = self.agent.get(format!("{}{path}", self.origin.0));
            if let Some(referer) = referer {
                request = request.header("Referer", referer);
            }
            request.call()
        };
        // A server may close an idle connection just as it is used again.
        self.read(call().or_else(|error| if matches!(error, ureq::Error::Io(_)) { call() } else { Err(error) }))
    }

    pub(super) fn post_json(&self, body: &str) -> Result<WebReply, SourceError> {
        self.read(self.agent.post(&self.origin.0).content_type("application/json").send(body))
    }

    fn read(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<WebReply, SourceError> {
        let mut response = sent.map_err(|error| SourceError::Unreachable(error.to_string()))?;
        if response.status() != 200 {
            return Err(SourceError::Refused(format!("HTTP {}", response.status().as_u16())));
        }
        let date =
            response.headers().get("date").and_then(|date| DateTime::parse_from_rfc2822(date.to_str().ok()?).ok());
        let encoding = response.body().charset().and_then(|label| Encoding::for_label(label.as_bytes()));
        let body = response.body_mut().with_config().limit(self.max_reply_bytes).read_to_vec();
        let body = body.map_err(|error| match error {
            ureq::Error::BodyExceedsLimit(bytes) => SourceError::Garbled(format!("it is over {} MiB", bytes >> 20)),
            other => SourceError::Unreachable(other.to_string()),
        })?;
        let date = date.map(|date| Timestamp::from_millis(date.timestamp_millis()));
        Ok(WebReply { body, encoding, date, read_at: Instant::now() })
    }
}
