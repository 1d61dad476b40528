//! Tells a person of the instruments in a universe that cannot be traded here.

use qlive_contracts::{BadInput, BarLength, Symbol, bundle::Universe};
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

/// Returns a warning if some members have no minute bars, since the universe is then smaller than it looks.
pub fn check_minute_bars(
    provider: &Provider,
    universe: &Universe,
    length: BarLength,
) -> Result<Option<String>, BadInput> {
    let folder = provider.minute_folder(length)?;
    // A list that only the minute folder has is of its own instruments.
    let members = provider.recent_members(universe).unwrap_or_default();
    let lacking: Vec<&Symbol> = members.iter().filter(|&&symbol| !folder.has(symbol) && !is_index(symbol)).collect();
    Ok(lacking.first().map(|first| {
        let (count, all) = (lacking.len(), members.len());
        format!("{count} of the universe's {all} members, such as {first}, have no minute bars, and so get no score")
    }))
}
