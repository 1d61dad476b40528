//! Asks one vendor for quotes.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use encoding_rs::GBK;
use qlive_config::{QuoteVendor, SourceUrl};
use qlive_contracts::{BadInput, Day, Symbol, Timestamp};

use super::{
    error::SourceError,
    pace::Pace,
    sina,
    snapshot::Snapshots,
    tdx::{self, Tdx},
    tencent,
    text_reply::key_of,
    web::WebSource,
};

/// A slower answer is of no use, since the exchanges publish every three seconds.
const TIMEOUT: Duration = Duration::from_millis(2500);
/// A full batch takes about 250 kB.
const MAX_REPLY_BYTES: u64 = 4 << 20;
/// Other clients ask for this many at once, and the real limit is not known.
const MOST_QUOTES: usize = 500;

pub struct QuoteClient {
    pub vendor: QuoteVendor,
    transport: Transport,
}

enum Transport {
    Web(WebSource, Pace),
    Tdx(Tdx),
}

pub struct Reply {
    pub snapshots: Snapshots,
    pub read_at: Instant,
    /// The server's clock, if it gave it.
    pub server_time: Option<Timestamp>,
}

impl QuoteClient {
    pub fn new(vendor: QuoteVendor, url: Option<&SourceUrl>) -> Result<Self, BadInput> {
        let web =
            |origin| Ok(Transport::Web(WebSource::new(origin, url, TIMEOUT, MAX_REPLY_BYTES)?, Pace::per_second(2, 6)));
        let transport = match vendor {
            QuoteVendor::Tencent => web(tencent::ORIGIN),
            QuoteVendor::Sina => web(sina::ORIGIN),
            QuoteVendor::Tdx => Ok::<_, BadInput>(Transport::Tdx(Tdx::new(url))),
        };
        Ok(Self { vendor, transport: transport? })
    }

    /// The most instruments that one request may name.
    pub fn batch_size(&self) -> usize {
        if self.vendor == QuoteVendor::Tdx { tdx::MOST_QUOTES } else { MOST_QUOTES }
    }

    /// An instrument that the vendor does not know has no snapshot. `symbols` must be sorted.
    pub fn ask(&mut self, symbols: &[Symbol], now: Timestamp) -> Result<Reply, SourceError> {
        let mut reply = match &mut self.transport {
            Transport::Tdx(tdx) => {
                Reply { snapshots: tdx.quotes(symbols, now)?, read_at: Instant::now(), server_time: tdx.greeted_at }
            }
            Transport::Web(web, pace) => {
                pace.wait();
                let keys = symbols.iter().copied().map(key_of).collect::<Vec<String>>().join(",");
                let is_sina = self.vendor == QuoteVendor::Sina;
                let path = if is_sina { sina::PATH } else { tencent::PATH };
                let sent = web.get(&format!("{path}{keys}"), is_sina.then_some(sina::REFERER))?;
                let (text, ..) = sent.encoding.unwrap_or(GBK).decode(&sent.body);
                let snapshots = if is_sina { sina::read_quotes(&text) } else { tencent::read_quotes(&text) };
                Reply { snapshots: snapshots?, read_at: sent.read_at, server_time: sent.date }
            }
        };
        // TDX may answer an unknown code with another's data.
        reply.snapshots.usable.retain(|snapshot| symbols.binary_search(&snapshot.quote.symbol).is_ok());
        Ok(reply)
    }

    /// Makes the next reply carry the server's clock.
    pub fn ask_for_time(&mut self) {
        if let Transport::Tdx(tdx) = &mut self.transport {
            tdx.disconnect();
        }
    }

    /// The names that this vendor's quotes lack.
    pub fn names(&mut self, today: Day) -> Result<BTreeMap<Symbol, Option<Arc<str>>>, SourceError> {
        match &mut self.transport {
            Transport::Tdx(tdx) => tdx.list(today),
            Transport::Web(..) => Ok(BTreeMap::new()),
        }
    }
}
