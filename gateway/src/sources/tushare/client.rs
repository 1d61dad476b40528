//! Makes Tushare's calls, within the account's rate.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::Path,
    thread,
    time::Duration,
};

use qlive_config::SourceUrl;
use qlive_contracts::{BadInput, Symbol};
use serde_json::{Map, Value, json};

use super::table::{Table, read_reply};
use crate::{
    sources::{error::SourceError, pace::Pace, web::WebSource},
    token::read_token,
};

const ORIGIN: &str = "https://api.tushare.pro";
const TOKEN_VARIABLE: &str = "TUSHARE_TOKEN";
const TIMEOUT: Duration = Duration::from_secs(60);
/// The largest reply that is asked for has about 3 MB.
const MAX_REPLY_BYTES: u64 = 32 << 20;
const MOST_PAGES: usize = 50;
/// Each call has a quota of its own. The free tier may make only one of them.
const FREE_CALLS_A_MINUTE: u32 = 50;
const PAID_CALLS_A_MINUTE: u32 = 200;
/// These are the waits after each refusal in a row. Together they outlast a minute's quota.
const WAIT_SECONDS: [u64; 5] = [1, 4, 15, 45, 60];
/// A request that is lost is tried again only so often.
const RETRIES_IF_LOST: usize = 2;

pub struct Tushare {
    web: WebSource,
    token: String,
    paces: BTreeMap<&'static str, Pace>,
    /// Whether the account has been allowed any call that the free tier is not.
    is_paid: bool,
    denied: BTreeSet<&'static str>,
}

impl Tushare {
    pub fn new(url: Option<&SourceUrl>, token_file: Option<&Path>) -> Result<Self, BadInput> {
        let web = WebSource::new(ORIGIN, url, TIMEOUT, MAX_REPLY_BYTES)?;
        if !web.origin.is_private() {
            return Err(BadInput::new("the source's url", "the token would travel in clear; use https://"));
        }
        let from_environment = || env::var(TOKEN_VARIABLE).unwrap_or_default().trim().to_owned();
        let token = token_file.map(read_token).transpose()?.unwrap_or_else(from_environment);
        if token.is_empty() {
            return Err(BadInput::new(TOKEN_VARIABLE, "is not set; your token is on your profile page at tushare.pro"));
        }
        Ok(Self { web, token, paces: BTreeMap::new(), is_paid: false, denied: BTreeSet::new() })
    }

    /// The calls that the account has too few points for.
    pub fn denied(&self) -> &BTreeSet<&'static str> {
        &self.denied
    }

    /// Returns `None` if the account has too few points for the call.
    pub(super) fn call_if_allowed(
        &mut self,
        api: &'static str,
        parameters: &[(&str, &str)],
    ) -> Result<Option<Table>, SourceError> {
        if self.denied.contains(api) {
            return Ok(None);
        }
        match self.call(api, parameters) {
            Err(SourceError::NoPermission(_)) => {
                self.denied.insert(api);
                Ok(None)
            }
            table => table.map(Some),
        }
    }

    /// Follows a reply that was cut. Pages may overlap, and some calls ignore the offset.
    pub(super) fn call(&mut self, api: &'static str, parameters: &[(&str, &str)]) -> Result<Table, SourceError> {
        let mut parameters: Map<String, Value> =
            parameters.iter().map(|&(name, value)| (name.to_owned(), value.into())).collect();
        let mut whole = self.page(api, &parameters)?;
        let mut offset = whole.items.len();
        for _ in 0..MOST_PAGES {
            if whole.has_more != Some(true) {
                return Ok(whole);
            }
            parameters.insert("offset".to_owned(), offset.into());
            let page = self.page(api, &parameters)?;
            offset += page.items.len();
            let key = |row: &Vec<Value>| Value::from(row.clone()).to_string();
            let known: BTreeSet<String> = whole.items.iter().map(key).collect();
            let count = whole.items.len();
            whole.items.extend(page.items.into_iter().filter(|row| !known.contains(&key(row))));
            whole.has_more = page.has_more;
            if page.fields != whole.fields || (whole.items.len() == count && whole.has_more == Some(true)) {
                break;
            }
        }
        Err(SourceError::Garbled(format!("{api} was cut, and its other pages could not be had")))
    }

    fn page(&mut self, api: &'static str, parameters: &Map<String, Value>) -> Result<Table, SourceError> {
        let request = json!({"api_name": api, "token": self.token, "params": parameters, "fields": ""}).to_string();
        let mut failures = 0;
        loop {
            let rate = if self.is_paid || api != "daily" { PAID_CALLS_A_MINUTE } else { FREE_CALLS_A_MINUTE };
            self.paces.entry(api).or_insert_with(|| Pace::per_minute(rate)).wait();
            // A message may quote the request, so the token is taken out before anything reads it.
            let reply = self.web.post_json(&request).and_then(|reply| {
                read_reply(
                    str::from_utf8(&reply.body).map_err(SourceError::garbled)?.replace(&self.token, "***").as_bytes(),
                )
            });
            let retries = match &reply {
                Err(SourceError::Refused(cause)) if cause.starts_with("too fast") || cause == "HTTP 429" => {
                    WAIT_SECONDS.len()
                }
                Err(SourceError::Refused(_) | SourceError::Unreachable(_)) => RETRIES_IF_LOST,
                _ => 0,
            };
            if failures >= retries {
                self.is_paid |= reply.is_ok() && api != "daily";
                return reply;
            }
            thread::sleep(Duration::from_secs(WAIT_SECONDS[failures]));
            failures += 1;
        }
    }
}

/// Tushare's spelling, such as `600000.SH`.
pub(super) fn code_of(symbol: Symbol) -> String {
    let text = symbol.to_string();
    format!("{}.{}", &text[2..], &text[..2])
}
