//! What a rule knows after the signal day's close, and what it answers.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{Book, LineTarget, Price, Rank, Reason, Side, Size, Symbol, Targets};
use qlive_policies::MarketPolicy;
use rust_decimal::Decimal;

use super::ranking::{Pick, Ranking};

/// A trade that a rule wants. It becomes a plan's line once it has prices, bounds and warnings.
#[derive(Clone, Copy)]
pub struct TradeIntent {
    pub symbol: Symbol,
    pub side: Side,
    pub size: Size,
    pub reason: Reason,
}

pub struct SignalDay<'a> {
    pub book: &'a Book,
    pub market: &'a MarketPolicy,
    pub ranking: Ranking,
    /// How many instruments have a score.
    pub scored: u32,
    /// The number of steps, usually days, since each holding was bought. Holdings with missing data are left out.
    pub days_held: BTreeMap<Symbol, u32>,
    /// Nothing is known of these today. They are not ranked, and one that is held keeps its place in the portfolio.
    pub missing: &'a BTreeSet<Symbol>,
    pub targets: Option<&'a Targets>,
    pub price_of: &'a dyn Fn(Symbol) -> Price,
    /// The adjustment factor, for a rule that divides its purchases by it.
    pub factor_of: &'a dyn Fn(Symbol) -> f64,
    /// Qlib looks at the trade day for this, which nobody can do when the plan is made.
    pub is_tradable: &'a dyn Fn(Symbol) -> bool,
}

impl SignalDay<'_> {
    /// An intent whose reason is the pick's rank.
    pub(super) fn intent(&self, pick: Pick, side: Side, size: Size, aim: Option<LineTarget>) -> TradeIntent {
        let standing = pick.standing.map(|(rank, score)| Rank { rank: rank as u32, of: self.scored, score });
        TradeIntent { symbol: pick.symbol, side, size, reason: Reason::Ranked { standing, aim } }
    }

    pub(super) fn holdings_without_data(&self) -> impl Iterator<Item = Symbol> {
        self.book.positions.keys().copied().filter(|symbol| self.missing.contains(symbol))
    }

    /// How many of the portfolio's `topk` places the rule may fill today.
    pub(super) fn open_places(&self, topk: u32) -> u32 {
        topk.saturating_sub(self.holdings_without_data().count() as u32)
    }
}

/// A rule's options are floats, as in Qlib, and money is exact. A value that is not finite gives zero.
pub(super) fn decimal(value: f64) -> Decimal {
    Decimal::try_from(value).unwrap_or_default()
}
