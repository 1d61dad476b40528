//! Tells a day's loss that the whole market shares from one that is the strategy's own.

use qlive_contracts::{Fact, Instance, InstanceName};
use qlive_policies::MarketPolicy;
use rust_decimal::Decimal;

use crate::{feed::Feed, step::Step};

/// Fewer stocks than this say nothing about the market.
const FEWEST_STOCKS: usize = 20;
/// A gateway quotes every stock as the daemon connects, and then only those in use. An older quote is one of the others.
const LONGEST_LAG_MS: i64 = 300_000;

/// For a daily loss that is past its limit. If the market explains it, buys stop for the day and this is true.
pub(super) fn pause_buys_if_shared(step: &mut Step<'_>, feed: &Feed, name: &InstanceName, loss: Decimal) -> bool {
    let instance = &step.state().instances[name];
    let Some(most) = step.instance_rules[name].risk.monitors.max_loss_beyond_market else { return false };
    let Some(market_fall) = median_fall(feed, &step.rules.market, instance) else { return false };
    if market_fall <= Decimal::ZERO || loss - market_fall > most {
        return false;
    }
    if instance.buys_paused_on != Some(step.today()) {
        step.record(Fact::BuysPaused { instance: name.clone(), loss, market_fall });
    }
    true
}

/// The median fall of the stocks that have traded today, as a fraction. The instance's own are left out, since a
/// feed may quote little else.
fn median_fall(feed: &Feed, market: &MarketPolicy, instance: &Instance) -> Option<Decimal> {
    let mut falls_in_millionths = Vec::new();
    for quote in feed.quotes.values() {
        let is_other = !instance.book.positions.contains_key(&quote.symbol);
        let is_recent = market.sessions.trading_millis(quote.at.time(), feed.latest_quote.time()) <= LONGEST_LAG_MS;
        if let Some(last) = quote.traded()
            && is_other
            && is_recent
            && market.board(quote.symbol).is_some()
        {
            falls_in_millionths.push((quote.reference - last).0 * 1_000_000 / quote.reference.0.max(1));
        }
    }
    if falls_in_millionths.len() < FEWEST_STOCKS {
        return None;
    }
    let middle = falls_in_millionths.len() / 2;
    let (_, median, _) = falls_in_millionths.select_nth_unstable(middle);
    Some(Decimal::new(*median, 6))
}
