//! The settings of the public sources of quotes and history.

use std::{path::PathBuf, str::FromStr};

use serde::Deserialize;
use strum::{Display, EnumString, VariantNames};

use crate::address::HttpUrl;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QuoteVendor {
    Tencent,
    Sina,
    Tdx,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HistoryVendor {
    Tushare,
    Tdx,
    Tencent,
}

/// `feed` in `qlive.yaml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Feed {
    source: Option<FeedSource>,
    pub url: Option<SourceUrl>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FeedSource {
    Gateway,
    Tencent,
    Sina,
    Tdx,
}

impl Feed {
    /// `None` if quotes come from the gateway.
    pub fn vendor(&self) -> Option<QuoteVendor> {
        match self.source? {
            FeedSource::Gateway => None,
            FeedSource::Tencent => Some(QuoteVendor::Tencent),
            FeedSource::Sina => Some(QuoteVendor::Sina),
            FeedSource::Tdx => Some(QuoteVendor::Tdx),
        }
    }
}

/// `history_source` in `qlive.yaml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistorySource {
    pub source: Option<HistoryVendor>,
    pub url: Option<SourceUrl>,
    pub token_file: Option<PathBuf>,
}

/// A scheme, a host and a port to use in place of a source's own.
#[derive(Debug, Clone, Deserialize, derive_more::Display)]
#[serde(try_from = "String")]
#[display("{scheme}://{authority}")]
pub struct SourceUrl {
    scheme: String,
    authority: String,
}

impl SourceUrl {
    /// The host, with its port if one was given.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    pub fn http(&self) -> Result<HttpUrl, &'static str> {
        format!("{}://{}", self.scheme, self.authority).parse()
    }
}

impl FromStr for SourceUrl {
    type Err = &'static str;

    /// A bare host and port is TCP, which is how TDX's servers are listed.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (scheme, authority) = text.trim().trim_end_matches('/').split_once("://").unwrap_or(("tcp", text.trim()));
        let is_plain = authority.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
        if authority.is_empty() || !is_plain || !["http", "https", "tcp"].contains(&scheme) {
            return Err("give only a scheme, a host and a port, as in http://127.0.0.1:8000 or tcp://127.0.0.1:7709");
        }
        Ok(Self { scheme: scheme.to_owned(), authority: authority.to_owned() })
    }
}

impl TryFrom<String> for SourceUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
