//! `qlive quote`: asks a public source once. It needs no home.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use clap::Args;
use qlive_config::{QuoteVendor, SourceUrl};
use qlive_contracts::{BadInput, Level, Price, Symbol};
use qlive_gateway::{
    Clock,
    sources::{QuoteClient, Snapshot, Status},
};
use qlive_market::user_files::parse_instrument;
use qlive_reports::{
    output::{self, table, warn},
    say,
};
use serde_json::{Value, json};

use super::options::vendor;

#[derive(Args)]
pub(super) struct Options {
    /// As SH600519, 600519.SH or 600519
    #[arg(value_name = "INSTRUMENT", required = true, value_parser = parse_instrument)]
    instruments: Vec<Symbol>,
    /// The public source to ask
    #[arg(long, value_parser = vendor::<QuoteVendor>())]
    source: QuoteVendor,
    /// Another scheme, host and port for the source
    #[arg(long)]
    url: Option<SourceUrl>,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

impl Options {
    pub(super) fn run(self, clock: Clock) -> Result<()> {
        let source = self.source;
        let mut client = QuoteClient::new(source, self.url.as_ref())?;
        let mut asked = self.instruments.clone();
        asked.sort();
        asked.dedup();
        let mut found = BTreeMap::new();
        let mut skipped = Vec::new();
        for batch in asked.chunks(client.batch_size()) {
            let snapshots = client.ask(batch, clock.now()).map_err(|error| anyhow!("{source} {error}"))?.snapshots;
            found.extend(snapshots.usable.into_iter().map(|snapshot| (snapshot.quote.symbol, snapshot)));
            skipped.extend(snapshots.skipped);
        }
        let absent: Vec<String> =
            asked.iter().filter(|symbol| !found.contains_key(symbol)).map(Symbol::to_string).collect();
        match skipped.first() {
            Some(first) if found.is_empty() => {
                return Err(anyhow!("{source} sent a reply that cannot be read: {first}"));
            }
            None if found.is_empty() => {
                return Err(BadInput::new(absent.join(", "), format!("{source} has no quote of it")).into());
            }
            _ => {}
        }
        warn(
            skipped
                .into_iter()
                .chain((!absent.is_empty()).then(|| format!("{source} has no quote of {}", absent.join(", ")))),
        );
        let rows: Vec<Value> =
            self.instruments.iter().filter_map(|symbol| found.remove(symbol)).map(|it| row(&it)).collect();
        if self.json {
            say!("{}", output::json(&rows));
        } else {
            say!(
                "{}",
                table(&rows, "instrument name time status reference last bid ask volume amount limit_down limit_up")
            );
        }
        Ok(())
    }
}

/// A price that there is not, such as the open of a suspended stock, is null.
fn row(Snapshot { quote, has_time, name, status, limits }: &Snapshot) -> Value {
    let price = |price: Price| price.is_positive().then(|| price.as_f64());
    let side = |levels: &[Level]| -> Vec<Value> {
        levels.iter().filter_map(|level| Some(json!([price(level.price)?, level.size]))).collect()
    };
    json!({
        "instrument": quote.symbol,
        "name": name,
        "time": has_time.then(|| quote.at.to_string()),
        "suspended": *status != Status::Trading,
        "status": match status {
            Status::Trading => "trading",
            Status::Suspended => "suspended",
            Status::NotListed => "not_listed",
        },
        "reference": price(quote.reference),
        "last": price(quote.last),
        "open": price(quote.open),
        "high": price(quote.high),
        "low": price(quote.low),
        "volume": quote.volume,
        "amount": quote.amount_cents as f64 / 100.0,
        "limit_down": limits.map(|limits| limits.down.as_f64()),
        "limit_up": limits.map(|limits| limits.up.as_f64()),
        "bid": price(quote.bids[0].price),
        "ask": price(quote.asks[0].price),
        "bids": side(&quote.bids),
        "asks": side(&quote.asks),
    })
}
