//! Tells a person of the instruments in a universe that a cash account cannot trade here.

use qlive_contracts::{BadInput, Symbol, bundle::Universe};
use qlive_market::{Provider, is_index};
use qlive_policies::MarketPolicy;

/// Refuses a universe that has nothing else. Otherwise returns a warning, if one is due.
pub fn check_tradable(
    provider: &Provider,
    universe: &Universe,
    market: &MarketPolicy,
) -> Result<Option<String>, BadInput> {
    let members = provider.recent_members(universe)?;
    let (tradable, mut others): (Vec<Symbol>, Vec<Symbol>) =
        members.iter().partition(|&&it| market.board(it).is_some());
    // A list of everything has the benchmarks too, which nobody expects to trade.
    others.retain(|&symbol| tradable.is_empty() || !is_index(symbol));
    let Some(first) = others.first() else { return Ok(None) };
    let more = if others.len() > 1 { format!(" and {} more", others.len() - 1) } else { String::new() };
    let cause = format!(
        "{first}{more} cannot be traded: qlive trades A shares and ETFs, and no index, LOF or convertible bond"
    );
    if tradable.is_empty() { Err(BadInput::new("the universe", cause)) } else { Ok(Some(cause)) }
}
