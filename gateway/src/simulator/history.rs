//! The simulated gateway's calendar and history, which are the days that it serves.

use qlive_contracts::{Bar, Day, Event, Quote, Symbol, Timestamp};
use qlive_market::{SimulatedMarket, minute_bars};

use super::frames::failure;
use crate::{
    proto::{self, gateway_frame::Body},
    protocol,
};

fn days(market: &SimulatedMarket, first: &str, last: &str) -> Result<Vec<Day>, String> {
    let range = first.parse()?..=last.parse()?;
    Ok(market.days().iter().copied().filter(|day| range.contains(day)).collect())
}

pub(super) fn calendar(market: &SimulatedMarket, query: &proto::QueryCalendar) -> Body {
    let report = || {
        let trading_days = days(market, &query.first_day, &query.last_day)?.iter().map(Day::to_string).collect();
        let last_day = market.days()[market.days().len() - 1].min(query.last_day.parse()?).to_string();
        Ok(proto::CalendarReport { id: query.id, trading_days, last_day })
    };
    report().map_or_else(|cause: String| failure(query.id, cause), Body::Calendar)
}

pub(super) fn history(market: &SimulatedMarket, query: &proto::QueryHistory, now: Timestamp) -> Body {
    if query.bar_minutes > 0 {
        return minutes(market, query, now).map_or_else(|cause| failure(query.id, cause), Body::Minutes);
    }
    let report = || {
        let symbols: Vec<Symbol> = query.symbols.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let mut report = proto::HistoryReport { id: query.id, ..proto::HistoryReport::default() };
        for day in days(market, &query.first_day, &query.last_day)?.into_iter().filter(|&day| day <= now.day()) {
            report.actions.extend(symbols.iter().filter_map(|&symbol| {
                let paid = market.distribution(day, symbol)?;
                Some(proto::CorporateAction {
                    symbol: symbol.to_string(),
                    day: day.to_string(),
                    cash_per_share: paid.cash.to_string(),
                    bonus_shares_per_share: paid.bonus_shares.to_string(),
                    ..proto::CorporateAction::default()
                })
            }));
            if query.with_bars && day < now.day() {
                let quotes = quotes_of(market, day);
                report.bars.extend(
                    symbols.iter().filter_map(|&symbol| quotes.iter().rfind(|quote| quote.symbol == symbol)).map(bar),
                );
            }
        }
        Ok(report)
    };
    report().map_or_else(|cause: String| failure(query.id, cause), Body::History)
}

fn quotes_of(market: &SimulatedMarket, day: Day) -> Vec<Quote> {
    let steps = market.steps(day).into_iter();
    steps.flat_map(|step| if let Event::Quotes(all) = step.event { all } else { Vec::new() }).collect()
}

/// The bars are built from the quotes that it served, so they are those that a daemon saw.
fn minutes(
    market: &SimulatedMarket,
    query: &proto::QueryHistory,
    now: Timestamp,
) -> Result<proto::MinuteReport, String> {
    let length_ms = u64::from(protocol::check_minute_query(query)?.minutes()) * 60_000;
    let symbols: Vec<Symbol> = query.symbols.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    let mut bars: Vec<proto::MinuteBar> = Vec::new();
    for day in days(market, &query.first_day, &query.last_day)?.into_iter().filter(|&day| day < now.day()) {
        let quotes = quotes_of(market, day);
        for &symbol in &symbols {
            let own: Vec<Quote> = quotes.iter().copied().filter(|quote| quote.symbol == symbol).collect();
            let end_ms = |&(end, _): &(Timestamp, Bar)| (end.millis() as u64).next_multiple_of(length_ms) as i64;
            for parts in minute_bars(&own).chunk_by(|one, next| end_ms(one) == end_ms(next)) {
                let each = || parts.iter().map(|(_, bar)| bar);
                bars.push(proto::MinuteBar {
                    symbol: symbol.to_string(),
                    end_ms: end_ms(&parts[0]),
                    open: parts[0].1.open.as_f64(),
                    high: each().map(|bar| bar.high).max().unwrap_or_default().as_f64(),
                    low: each().map(|bar| bar.low).min().unwrap_or_default().as_f64(),
                    close: parts[parts.len() - 1].1.close.as_f64(),
                    volume: each().map(|bar| bar.volume.0).sum(),
                    amount: each().map(|bar| bar.amount_cents).sum::<i64>() as f64 / 100.0,
                });
            }
        }
    }
    Ok(proto::MinuteReport { id: query.id, bars })
}

fn bar(last: &Quote) -> proto::DailyBar {
    let proto::Quote { symbol, reference, open, high, low, last: close, volume, amount, .. } = last.into();
    proto::DailyBar { symbol, day: last.at.day().to_string(), reference, open, high, low, close, volume, amount }
}
