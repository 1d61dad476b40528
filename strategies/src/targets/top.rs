//! Equal weights in the names with the best scores.

use qlive_contracts::{Symbol, Target, Targets, bundle::Top};

use super::day::DecisionDay;
use crate::portfolio::Ranking;

pub(super) fn targets(rule: &Top, day: &DecisionDay<'_>) -> Targets {
    let book = &day.instance.book;
    let is_held = |symbol: Symbol| book.held(symbol).is_positive();
    let suspended: Vec<Symbol> =
        day.scores.scores.iter().filter(|score| score.suspended).map(|score| score.symbol).collect();
    // A suspended name cannot be bought, and one that has no board cannot be traded at all.
    let is_out = |symbol: Symbol| {
        day.scores.missing.contains(&symbol)
            || day.market.board(symbol).is_none()
            || (suspended.contains(&symbol) && !is_held(symbol))
    };
    let ranking = Ranking::new(&day.scores.scores, [].into_iter(), |_| 0).without(is_out);
    let qualified = ranking.scored().filter(|&(_, score)| rule.min_score.is_none_or(|least| score >= least));
    let mut chosen: Vec<Symbol> = qualified.take(rule.keep_within as usize).map(|(pick, _)| pick.symbol).collect();
    // The sort is stable, so holdings keep their places and the best of the others fill the rest.
    chosen.sort_by_key(|&symbol| !is_held(symbol));

    // A holding that has no data today, or that was bought today, is not sold. So it keeps its place too.
    let stays = |symbol: &Symbol| {
        day.scores.missing.contains(symbol) || (is_held(*symbol) && !day.sellable(*symbol).is_positive())
    };
    let untouched = book.positions.keys().copied().filter(stays);
    chosen.retain(|symbol| !stays(symbol));
    let weight = rule.invested / f64::from(rule.count);
    let items = untouched.chain(chosen).take(rule.count as usize).map(|symbol| Target::new(symbol, weight)).collect();
    Targets { items, note: String::new() }
}
