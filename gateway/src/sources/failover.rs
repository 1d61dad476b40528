//! Chooses which vendor to ask. One that fails is left alone for longer each time, and nothing is done to get round it.

use qlive_config::{QuoteVendor, SourceUrl};
use qlive_contracts::{BadInput, Symbol, Timestamp};

use super::{
    error::SourceError,
    quote_client::{QuoteClient, Reply},
};

/// One lost request is no reason to stop, but a refusal is.
const FIRST_WAIT_SECONDS: i32 = 3;
const FIRST_WAIT_AFTER_REFUSAL: i32 = 15;
const LONGEST_WAIT_SECONDS: i32 = 300;

pub struct Failover {
    /// The chosen vendor comes first.
    vendors: Vec<Vendor>,
}

struct Vendor {
    client: QuoteClient,
    failure: Option<Failure>,
}

struct Failure {
    cause: SourceError,
    at: Timestamp,
    wait_seconds: i32,
}

impl Failure {
    fn ends_at(&self) -> Timestamp {
        self.at.plus_seconds(self.wait_seconds)
    }
}

impl Failover {
    /// Sina stands in for Tencent. With a `url`, both are asked there.
    pub fn new(chosen: QuoteVendor, url: Option<&SourceUrl>) -> Result<Self, BadInput> {
        let fallback = (chosen == QuoteVendor::Tencent).then_some(QuoteVendor::Sina);
        let vendor = |vendor| Ok(Vendor { client: QuoteClient::new(vendor, url)?, failure: None });
        Ok(Self { vendors: [chosen].into_iter().chain(fallback).map(vendor).collect::<Result<_, BadInput>>()? })
    }

    pub fn chosen(&mut self) -> &mut QuoteClient {
        &mut self.vendors[0].client
    }

    /// The vendor whose latest request was answered.
    pub fn answering(&self) -> Option<QuoteVendor> {
        self.vendors.iter().find(|vendor| vendor.failure.is_none()).map(|vendor| vendor.client.vendor)
    }

    /// Returns `None` if no vendor that may be asked now has answered. If `is_quoted`, some of the instruments are
    /// known to have quotes, so an answer without any is a refusal.
    pub fn ask(&mut self, symbols: &[Symbol], is_quoted: bool, now: Timestamp) -> Option<Reply> {
        for vendor in &mut self.vendors {
            if vendor.failure.as_ref().is_some_and(|failure| (failure.at..failure.ends_at()).contains(&now)) {
                continue;
            }
            let cause = match vendor.client.ask(symbols, now) {
                Ok(reply) if is_quoted && reply.snapshots.usable.is_empty() => match reply.snapshots.skipped.first() {
                    Some(first) => SourceError::garbled(first),
                    None => SourceError::Refused("it sent no quote".to_owned()),
                },
                Ok(reply) => {
                    vendor.failure = None;
                    return Some(reply);
                }
                Err(cause) => cause,
            };
            let least =
                if matches!(cause, SourceError::Refused(_)) { FIRST_WAIT_AFTER_REFUSAL } else { FIRST_WAIT_SECONDS };
            let doubled = vendor.failure.as_ref().map_or(0, |failure| failure.wait_seconds * 2);
            vendor.failure = Some(Failure { cause, at: now, wait_seconds: doubled.clamp(least, LONGEST_WAIT_SECONDS) });
        }
        None
    }

    /// What is wrong with each vendor that is being left alone.
    pub fn problem(&self) -> Option<String> {
        let mut parts = Vec::new();
        for Vendor { client, failure } in &self.vendors {
            let Some(failure) = failure else {
                parts.extend((!parts.is_empty()).then(|| format!("{} stands in", client.vendor)));
                break;
            };
            parts.push(format!(
                "{} {}, and is left alone until {}",
                client.vendor,
                failure.cause,
                failure.ends_at().time()
            ));
        }
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}
