//! What `qlive doctor` checks about a public source of quotes.

use anyhow::{Result, anyhow};
use qlive_config::QuoteVendor;
use qlive_contracts::{Symbol, Timestamp};
use qlive_gateway::{conformance::CheckResults, sources::Failover};
use qlive_reports::AppContext;
use qlive_runtime::control::Client;

const PROBED: [&str; 2] = ["SH600000", "SZ000001"];

pub(super) fn check_feed(context: &AppContext, vendor: QuoteVendor, now: Timestamp, results: &mut CheckResults) {
    // A daemon that is leaving a source alone must not have that undone from here.
    let found = match Client::connect(&context.home).and_then(|mut client| client.health()) {
        Ok(health) if health.feed_connected && !health.feed_stale => {
            Ok((health.feed_source.clone(), health.quote_age_seconds(), Some(health.feed_problem)))
        }
        Ok(health) if health.feed_connected => {
            Err(anyhow!("{} has sent no new quote for a minute", health.feed_source))
        }
        Ok(health) if !health.feed_problem.is_empty() => Err(anyhow!(health.feed_problem)),
        _ => probe(context, vendor, now),
    };
    match found {
        Ok((source, age, problem)) => {
            let age = age.map_or(String::new(), |seconds| format!(", and its latest quote is {seconds} s old"));
            match problem.filter(|problem| !problem.is_empty()) {
                Some(problem) => results.warn("feed", &format!("{problem}{age}")),
                None => _ = results.add("feed", Ok(format!("{source} answers{age}"))),
            }
        }
        Err(cause) => _ = results.add("feed", Err(cause)),
    }
}

/// Returns the source that answers, the age of its quote, and what is wrong with any other.
fn probe(context: &AppContext, vendor: QuoteVendor, now: Timestamp) -> Result<(String, Option<i64>, Option<String>)> {
    let mut vendors = Failover::new(vendor, context.config.feed.url.as_ref())?;
    let symbols: [Symbol; 2] = PROBED.map(|symbol| symbol.parse().expect("it is a symbol"));
    let reply = vendors.ask(&symbols, true, now).zip(vendors.answering());
    let (reply, answering) = reply.ok_or_else(|| anyhow!(vendors.problem().unwrap_or_default()))?;
    let latest =
        reply.snapshots.usable.iter().filter(|snapshot| snapshot.has_time).map(|snapshot| snapshot.quote.at).max();
    Ok((answering.to_string(), latest.map(|at| (now.millis() - at.millis()).max(0) / 1000), vendors.problem()))
}
