//! Asks a gateway for minute bars, in queries whose answers fit into a frame.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use qlive_contracts::{BarLength, Day, Symbol};
use qlive_market::user_files::{StampedAt, StampedBar, Stamps};

use super::{queries::HISTORY_TIMEOUT, session::Session};
use crate::{
    proto::{QueryHistory, daemon_frame::Body as Request, gateway_frame::Body},
    protocol::{self, BAR_MINUTES, MAX_MINUTE_BARS},
};

const MAX_SYMBOLS: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MinuteQuery {
    frequency: BarLength,
    symbols: Vec<Symbol>,
    first: Day,
    last: Day,
}

impl MinuteQuery {
    /// The queries that cover each instrument's first to last day, with bars that add up to those of `wanted`.
    pub fn covering(days: &BTreeMap<Symbol, (Day, Day)>, wanted: BarLength) -> Vec<Self> {
        let frequency = wanted.longest_part(&BAR_MINUTES);
        let instrument_days = MAX_MINUTE_BARS / (frequency.bars_a_day() + 1);
        let mut by_period: BTreeMap<(Day, Day), Vec<Symbol>> = BTreeMap::new();
        for (&symbol, &period) in days {
            by_period.entry(period).or_default().push(symbol);
        }
        let mut queries = Vec::new();
        for ((mut first, end), symbols) in by_period {
            while first <= end {
                let last = first.plus(instrument_days as i32 - 1).min(end);
                let length = (last.days_since_1970() - first.days_since_1970() + 1) as usize;
                let batches = symbols.chunks((instrument_days / length).min(MAX_SYMBOLS));
                queries.extend(batches.map(|batch| Self { frequency, symbols: batch.to_vec(), first, last }));
                first = last.plus(1);
            }
        }
        queries
    }

    pub fn stamps(&self) -> Stamps {
        Stamps { frequency: self.frequency, stamped_at: StampedAt::End }
    }

    fn request(&self, id: u64) -> QueryHistory {
        QueryHistory {
            id,
            symbols: self.symbols.iter().map(Symbol::to_string).collect(),
            first_day: self.first.to_string(),
            last_day: self.last.to_string(),
            with_bars: false,
            bar_minutes: self.frequency.minutes(),
        }
    }

    pub async fn ask(&self, session: &mut Session) -> Result<BTreeMap<Symbol, Vec<StampedBar>>> {
        let answer = session.ask(HISTORY_TIMEOUT, |id| Request::QueryHistory(self.request(id))).await?;
        // An older gateway does not know the field, and answers as if only the actions were wanted.
        let Body::Minutes(report) = answer else { bail!("the gateway has no minute bars; upgrade it") };
        let mut bars: BTreeMap<Symbol, Vec<StampedBar>> = BTreeMap::new();
        for given in &report.bars {
            let (symbol, bar) =
                protocol::minute_bar(given).map_err(|cause| anyhow!("a minute bar of {}: {cause}", given.symbol))?;
            let is_wanted = (self.first..=self.last).contains(&bar.stamp.day()) && self.symbols.contains(&symbol);
            ensure!(is_wanted, "a bar of {symbol} at {} was not asked for", bar.stamp);
            bars.entry(symbol).or_default().push(bar);
        }
        Ok(bars)
    }
}

#[cfg(test)]
mod tests {
    use qlive_contracts::Exchange;
    use qlive_testkit::day;

    use super::*;

    #[test]
    fn the_queries_keep_to_the_limits_and_ask_for_each_day_once() {
        let last = day("2026-03-31");
        let days_of = |number: u32| if number < 3 { 1500 } else { 1 + number as i32 % 2 };
        let symbol = |number: u32| Symbol::new(Exchange::Shanghai, 600_000 + number);
        let wanted = (0..1200).map(|number| (symbol(number), (last.plus(1 - days_of(number)), last))).collect();
        for (frequency, asked) in [("1min", 1), ("3min", 1), ("30min", 5)] {
            let mut next: BTreeMap<Symbol, (Day, Day)> = BTreeMap::clone(&wanted);
            for query in MinuteQuery::covering(&wanted, frequency.parse().unwrap()) {
                assert_eq!(protocol::check_minute_query(&query.request(1)).map(BarLength::minutes), Ok(asked));
                assert!(query.symbols.len() <= 500);
                for symbol in &query.symbols {
                    assert_eq!(next.insert(*symbol, (query.last.plus(1), last)), Some((query.first, last)));
                }
            }
            assert!(next.values().all(|&(first, _)| first == last.plus(1)));
        }
    }
}
