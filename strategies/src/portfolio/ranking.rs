//! A day's scores in order, which is what every portfolio rule chooses from.

use std::collections::BTreeSet;

use qlive_contracts::{Score, Symbol};

/// An instrument that a rule has chosen to buy, hold or sell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pick {
    pub symbol: Symbol,
    /// The rank among all scores, from 1, and the score. `None` for a holding that has left the universe.
    pub standing: Option<(usize, f64)>,
}

/// A day's scores, best first, and then the holdings that have none.
#[derive(Debug, Clone)]
pub struct Ranking(Vec<Pick>);

impl Ranking {
    /// Qlib leaves the order of equals to an unstable sort. Here the lower `precedence` comes first, and then
    /// the lower symbol.
    pub fn new<P: Ord>(scores: &[Score], held: impl Iterator<Item = Symbol>, precedence: impl Fn(Symbol) -> P) -> Self {
        let among_equals = |symbol: Symbol| (precedence(symbol), symbol);
        let mut order: Vec<(i64, &Score)> = scores.iter().map(|score| (!sort_key(score.value), score)).collect();
        order.sort_unstable_by_key(|&(key, _)| key);
        for equals in order.chunk_by_mut(|(one, _), (next, _)| one == next) {
            equals.sort_by_cached_key(|(_, score)| among_equals(score.symbol));
        }
        let best_first = order.into_iter().map(|(_, score)| score);
        let mut unscored: BTreeSet<Symbol> = held.collect();
        for score in scores {
            unscored.remove(&score.symbol);
        }
        let mut unscored = Vec::from_iter(unscored);
        unscored.sort_by_key(|&symbol| among_equals(symbol));
        let pick = |(rank, score): (usize, &Score)| Pick { symbol: score.symbol, standing: Some((rank, score.value)) };
        let picks = (1..).zip(best_first).map(pick);
        Self(picks.chain(unscored.into_iter().map(|symbol| Pick { symbol, standing: None })).collect())
    }

    /// The others keep their ranks.
    pub fn without(mut self, is_out: impl Fn(Symbol) -> bool) -> Self {
        self.0.retain(|pick| !is_out(pick.symbol));
        self
    }

    /// With no scores, a rule does nothing at all.
    pub fn is_empty(&self) -> bool {
        self.scored().next().is_none()
    }

    pub(super) fn all(&self) -> &[Pick] {
        &self.0
    }

    pub fn scored(&self) -> impl Iterator<Item = (Pick, f64)> {
        self.0.iter().map_while(|pick| Some((*pick, pick.standing?.1)))
    }

    pub fn pick(&self, symbol: Symbol) -> Pick {
        self.0.iter().copied().find(|pick| pick.symbol == symbol).unwrap_or(Pick { symbol, standing: None })
    }
}

/// A whole number that sorts as the value does, and far faster. Both zeros have the same one.
#[inline]
pub fn sort_key(value: f64) -> i64 {
    let bits = (value + 0.0).to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
