//! Asks a source that gives daily bars for one instrument at a time.

use std::{collections::BTreeMap, sync::Arc};

use qlive_config::{QuoteVendor, SourceUrl};
use qlive_contracts::{BadInput, Day, Exchange, Symbol, TimeOfDay};
use qlive_market::{SourceBar, is_index};
use qlive_policies::MarketPolicy;

use super::{error::SourceError, quote_client::QuoteClient, snapshot::Status, tdx::Tdx, tencent::TencentBars};

/// The first day's reference price comes from the bars before it, and Tencent's needs some weeks of them.
const LEAD_DAYS: i32 = 120;
/// Tencent has no list, so these ranges of codes are tried in its quotes.
const STOCK_CODES: [(Exchange, u32, u32); 5] = [
    (Exchange::Beijing, 920_000, 920_999),
    (Exchange::Shanghai, 600_000, 605_999),
    (Exchange::Shanghai, 688_000, 689_099),
    (Exchange::Shenzhen, 1, 3999),
    (Exchange::Shenzhen, 300_000, 302_999),
];

pub struct BarClient(Transport);

enum Transport {
    Tdx(Tdx),
    Tencent(TencentBars, QuoteClient),
}

impl BarClient {
    pub fn tdx(url: Option<&SourceUrl>) -> Self {
        Self(Transport::Tdx(Tdx::new(url)))
    }

    pub fn tencent(url: Option<&SourceUrl>) -> Result<Self, BadInput> {
        Ok(Self(Transport::Tencent(TencentBars::new(url)?, QuoteClient::new(QuoteVendor::Tencent, url)?)))
    }

    /// The unadjusted bars from `first` to `last`, oldest first. `last` must be a recent day that has closed.
    pub fn bars(&mut self, symbol: Symbol, first: Day, last: Day) -> Result<Vec<SourceBar>, SourceError> {
        let from = first.plus(-LEAD_DAYS);
        let bars = match &mut self.0 {
            Transport::Tdx(tdx) => tdx.bars(symbol, from, last)?,
            Transport::Tencent(tencent, _) => tencent.bars(symbol, from, last)?,
        };
        let wanted = bars.into_iter().filter(|(day, _)| (first..=last).contains(day));
        Ok(wanted.map(|(day, bar)| SourceBar::new(day, bar)).collect())
    }

    /// The instruments that are listed today and can be traded, with their names. Only TDX's has funds.
    pub fn list(
        &mut self,
        market: &MarketPolicy,
        today: Day,
    ) -> Result<BTreeMap<Symbol, Option<Arc<str>>>, SourceError> {
        let mut names = BTreeMap::new();
        match &mut self.0 {
            Transport::Tdx(tdx) => names = tdx.list(today)?,
            Transport::Tencent(_, quotes) => {
                let ranges = STOCK_CODES.iter();
                let codes = ranges
                    .flat_map(|&(exchange, first, last)| (first..=last).map(move |code| Symbol::new(exchange, code)));
                for batch in codes.collect::<Vec<Symbol>>().chunks(quotes.batch_size()) {
                    let snapshots = quotes.ask(batch, today.at(TimeOfDay::hms(15, 0, 0)))?.snapshots.usable;
                    let listed = snapshots.into_iter().filter(|snapshot| snapshot.status != Status::NotListed);
                    names.extend(listed.map(|snapshot| (snapshot.quote.symbol, snapshot.name)));
                }
            }
        }
        names.retain(|&symbol, _| market.board(symbol).is_some() && !is_index(symbol));
        if names.is_empty() {
            return Err(SourceError::Refused("it lists no instrument".to_owned()));
        }
        Ok(names)
    }
}
