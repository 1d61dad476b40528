//! Finds the order in which a research run ranked equal scores.
//!
//! Qlib leaves that order to an unstable sort, and the order of unscored holdings to Python's hashing. The run's trades
//! show most of it. The rest is hidden, as when it chose a stock that was suspended, so each possibility is tried. Only
//! equal scores ever change places, so no order of them can excuse a real fault.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use qlive_contracts::{
    Score, Side, Stamp, Symbol,
    bundle::{Rule, TopkDropout},
};
use qlive_policies::Tolerance;
use qlive_strategies::portfolio::Ranking;

use super::evidence::{QlibEvidence, by_stamp};
use crate::backtest::{
    BarScores, OrderRow, PositionRow,
    research::{Account, QlibOrder, QlibStrategy, Quotes, TradeDay, cash_after, signal_scores},
};

/// What the run traded on each day.
pub(super) struct RunChoices {
    record: TradeRecord,
    tolerance: Tolerance,
}

enum TradeRecord {
    Orders(BTreeMap<Stamp, Vec<OrderRow>>),
    /// A run that kept no orders shows its trades in its holdings at each close.
    Holdings(BTreeMap<Stamp, Vec<PositionRow<Stamp>>>),
}

impl RunChoices {
    /// `None` if the run kept neither its orders nor its holdings.
    pub(super) fn new(evidence: &QlibEvidence, tolerance: Tolerance) -> Option<Self> {
        let record = match (&evidence.orders, &evidence.positions) {
            (Some(orders), _) => TradeRecord::Orders(by_stamp(orders, |order| order.date)),
            (None, Some(positions)) => TradeRecord::Holdings(by_stamp(positions, |position| position.date)),
            (None, None) => return None,
        };
        Some(Self { record, tolerance })
    }

    /// The ranking of the day's scores under which the rule comes closest to the run's trades.
    pub(super) fn ranking(
        &self,
        qlib_strategy: &QlibStrategy,
        quotes: &Quotes<'_>,
        account: &Account<'_>,
        scores: &BarScores,
    ) -> Ranking {
        let search = Search {
            qlib_strategy,
            quotes,
            account,
            scores: &signal_scores(quotes, scores),
            days_held: account.days_held(),
            trades: self.trades(quotes.stamp(), account),
            tolerance: self.tolerance,
        };
        let closest = match qlib_strategy.rule() {
            Rule::TopkDropout(rule) => search.for_dropout(&rule),
            Rule::EnhancedTopk(rule) => search.for_top(rule.topk as usize),
            Rule::TargetWeights(rule) => search.for_top(rule.topk as usize),
            Rule::Signals => unreachable!("signals run on the kernel's adapter"),
            Rule::Targets(_) => unreachable!("targets have no research rules"),
        };
        closest.ranking
    }

    fn trades(&self, day: Stamp, account: &Account<'_>) -> DayTrades {
        match &self.record {
            TradeRecord::Orders(days) => DayTrades::of_orders(days.get(&day).map_or(&[], Vec::as_slice)),
            TradeRecord::Holdings(days) => {
                DayTrades::of_holdings(days.get(&day).map_or(&[], Vec::as_slice), account, self.tolerance)
            }
        }
    }
}

/// Amounts by instrument, with the side for an order and no side for a holding.
type Amounts = BTreeMap<(Symbol, Option<Side>), f64>;

/// An order that the exchange turned away has no price, and runs differ in whether they list it.
fn order_amounts(orders: &[OrderRow]) -> Amounts {
    let priced = orders.iter().filter(|order| !order.price.is_nan());
    priced.map(|order| ((order.instrument, Some(order.side)), order.amount)).collect()
}

fn holding_amounts(positions: &[PositionRow<Stamp>]) -> Amounts {
    positions.iter().map(|position| ((position.instrument, None), position.amount)).collect()
}

/// What the run is seen to have done on one day.
struct DayTrades {
    has_orders: bool,
    amounts: Amounts,
    /// Each name that it bought, with its place among the buys if that is known.
    bought: BTreeMap<Symbol, usize>,
    sold: BTreeSet<Symbol>,
}

impl DayTrades {
    fn of_orders(orders: &[OrderRow]) -> Self {
        let names = |side: Side| orders.iter().filter(move |order| order.side == side).map(|order| order.instrument);
        Self {
            has_orders: true,
            amounts: order_amounts(orders),
            bought: names(Side::Buy).zip(0..).collect(),
            sold: names(Side::Sell).collect(),
        }
    }

    fn of_holdings(closing: &[PositionRow<Stamp>], opening: &Account<'_>, tolerance: Tolerance) -> Self {
        let mut bought = BTreeMap::new();
        let mut sold: BTreeSet<Symbol> = opening.days_held().into_keys().collect();
        for position in closing {
            sold.remove(&position.instrument);
            let before = opening.amount_held(position.instrument);
            if position.amount > before && !tolerance.accepts(before, position.amount) {
                bought.insert(position.instrument, 0);
            }
        }
        Self { has_orders: false, amounts: holding_amounts(closing), bought, sold }
    }
}

/// A name's place among equal scores under `TopkDropout`, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum DropoutPlace {
    Kept,
    /// The holding could not be sold, and the run is taken to have kept it by choice.
    Locked,
    Bought,
    /// The name could not be bought, so the run may have chosen it unseen.
    Blocked,
    NotBought,
    /// The holding could not be sold, and the run is taken to have dropped it unseen.
    LockedAndDropped,
    Sold,
}

/// A name's place among equal scores under a rule that holds the best few, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TopPlace {
    Bought,
    /// The run's trades differ from the rule's unless the name is chosen.
    Chosen,
    Kept,
    /// The name could not trade, so the run may have chosen it unseen.
    Blocked,
    NotBought,
    Sold,
    /// The run's trades differ from the rule's if the name is chosen.
    NotChosen,
}

/// One order of the equal scores, and what the rule does with it.
struct Attempt {
    ranking: Ranking,
    qlib_orders: Vec<QlibOrder>,
    /// The names in which the outcome is not the run's.
    differing: BTreeSet<Symbol>,
}

struct Search<'a> {
    qlib_strategy: &'a QlibStrategy,
    quotes: &'a Quotes<'a>,
    account: &'a Account<'a>,
    scores: &'a [Score],
    days_held: BTreeMap<Symbol, u32>,
    trades: DayTrades,
    tolerance: Tolerance,
}

impl Search<'_> {
    /// A holding that is dropped but cannot be sold still adds a buy, and so changes the size of every buy. How many
    /// such holdings there were is the one thing that the run's trades do not show, so each number is tried.
    fn for_dropout(&self, rule: &TopkDropout) -> Attempt {
        let can_trade = |symbol: Symbol, side: Side| {
            let either_limit_blocks = rule.forbid_all_trade_at_limit || rule.only_tradable;
            self.quotes.tradable(symbol, (!either_limit_blocks).then_some(side)).is_some()
        };
        let is_locked = |symbol: Symbol| self.days_held[&symbol] < rule.hold_thresh || !can_trade(symbol, Side::Sell);
        let place = |symbol: Symbol, dropped: &[Symbol]| {
            if self.trades.sold.contains(&symbol) {
                DropoutPlace::Sold
            } else if dropped.contains(&symbol) {
                DropoutPlace::LockedAndDropped
            } else if self.days_held.contains_key(&symbol) {
                if is_locked(symbol) { DropoutPlace::Locked } else { DropoutPlace::Kept }
            } else if self.trades.bought.contains_key(&symbol) {
                DropoutPlace::Bought
            } else if can_trade(symbol, Side::Buy) {
                DropoutPlace::NotBought
            } else {
                DropoutPlace::Blocked
            }
        };
        let mut closest = self.attempt(|symbol| place(symbol, &[]));
        if closest.differing.is_empty() {
            return closest;
        }

        let can_be_dropped = |symbol: Symbol| !rule.only_tradable || can_trade(symbol, Side::Sell);
        let mut locked: Vec<Symbol> = self.days_held.keys().copied().collect();
        locked.retain(|&symbol| is_locked(symbol) && can_be_dropped(symbol));
        locked.sort_by_cached_key(|&symbol| Reverse(rank(&closest.ranking, symbol)));
        locked.truncate(rule.n_drop.max(1) as usize);
        for count in 1..=locked.len() {
            let attempt = self.attempt(|symbol| place(symbol, &locked[..count]));
            if attempt.differing.len() < closest.differing.len() {
                closest = attempt;
            }
        }
        closest
    }

    /// Whether one of the equal names at the edge is chosen changes only that name's orders. So each one whose orders
    /// come out wrong is moved across the edge, once, until all are right.
    fn for_top(&self, topk: usize) -> Attempt {
        let first_guess = |symbol: Symbol| {
            if self.trades.bought.contains_key(&symbol) {
                TopPlace::Bought
            } else if self.trades.sold.contains(&symbol) {
                TopPlace::Sold
            } else if self.quotes.tradable(symbol, None).is_none() {
                TopPlace::Blocked
            } else if self.days_held.contains_key(&symbol) {
                TopPlace::Kept
            } else {
                TopPlace::NotBought
            }
        };
        let first = self.attempt(first_guess);
        let Some((_, edge)) = first.ranking.scored().take(topk).last() else { return first };
        let mut moved: BTreeMap<Symbol, TopPlace> = BTreeMap::new();
        let mut latest = None;
        loop {
            let attempt: &Attempt = latest.as_ref().unwrap_or(&first);
            let moved_before = moved.len();
            for &symbol in attempt.differing.iter().filter(|symbol| !self.trades.bought.contains_key(symbol)) {
                if let Some((rank, score)) = attempt.ranking.pick(symbol).standing
                    && score == edge
                {
                    moved.entry(symbol).or_insert(if rank <= topk { TopPlace::NotChosen } else { TopPlace::Chosen });
                }
            }
            if moved.len() == moved_before {
                break;
            }
            latest = Some(self.attempt(|symbol| moved.get(&symbol).copied().unwrap_or_else(|| first_guess(symbol))));
        }
        match latest {
            Some(latest) if latest.differing.len() < first.differing.len() => latest,
            _ => first,
        }
    }

    /// Ranks equal scores by `place`, and the buys of one place in the order in which the run made them.
    fn attempt<P: Ord>(&self, place: impl Fn(Symbol) -> P) -> Attempt {
        let first = self.trade(|symbol| (place(symbol), self.trades.bought.get(&symbol)));
        if self.trades.has_orders || first.differing.is_empty() {
            return first;
        }
        // Holdings do not show the order of the buys, but those that ran short of cash can be put after the others.
        let mut cut_short = BTreeSet::new();
        for ask in first.qlib_orders.iter().filter(|ask| ask.side == Side::Buy) {
            let wanted = self.account.amount_held(ask.symbol) + ask.amount;
            let closing = self.trades.amounts.get(&(ask.symbol, None)).copied().unwrap_or_default();
            if !self.tolerance.accepts(wanted, closing) {
                cut_short.insert(ask.symbol);
            }
        }
        let second = self.trade(|symbol| (place(symbol), cut_short.contains(&symbol)));
        if second.differing.len() < first.differing.len() { second } else { first }
    }

    fn trade<P: Ord>(&self, place: impl Fn(Symbol) -> P) -> Attempt {
        let Self { quotes, account, .. } = *self;
        // The dearest lot comes first among names of one place. It is the likeliest to have been chosen and rounded to
        // nothing, and a buy that was cut short left cash only for cheaper lots.
        let lot_price =
            |symbol: Symbol| quotes.quote(symbol).map(|quote| (quote.buy_price / quote.factor * 1e3) as u64);
        let held = self.days_held.keys().copied();
        let ranking = Ranking::new(self.scores, held, |symbol| (place(symbol), Reverse(lot_price(symbol))));
        let morning = TradeDay { quotes, ranking: &ranking, account };
        let qlib_orders = self.qlib_strategy.clone().qlib_orders(morning, |sells| cash_after(account, quotes, sells));

        let mut after = account.clone();
        let orders: Vec<OrderRow> = qlib_orders.iter().map(|&ask| after.execute(quotes, ask)).collect();
        let ours = if self.trades.has_orders {
            order_amounts(&orders)
        } else {
            let mut positions = Vec::new();
            after.close(quotes, &mut positions);
            holding_amounts(&positions)
        };
        let mut differing = BTreeSet::new();
        for key in ours.keys().chain(self.trades.amounts.keys()) {
            match (self.trades.amounts.get(key), ours.get(key)) {
                (Some(&theirs), Some(&ours)) if self.tolerance.accepts(theirs, ours) => {}
                _ => _ = differing.insert(key.0),
            }
        }
        Attempt { ranking, qlib_orders, differing }
    }
}

/// A holding with no score ranks below every score.
fn rank(ranking: &Ranking, symbol: Symbol) -> usize {
    ranking.pick(symbol).standing.map_or(usize::MAX, |(rank, _)| rank)
}

/// Whether the order of equal scores decides any of the day's trades.
pub(super) fn decide_a_trade(
    qlib_strategy: &QlibStrategy,
    quotes: &Quotes<'_>,
    account: &Account<'_>,
    scores: &BarScores,
) -> bool {
    let days_held = account.days_held();
    let trades = |holdings_first: bool, lower_symbol_first: bool| {
        let place = |symbol: Symbol| {
            let is_later = days_held.contains_key(&symbol) != holdings_first;
            (is_later, lower_symbol_first.then_some(symbol), Reverse(symbol))
        };
        let ranking = &Ranking::new(&signal_scores(quotes, scores), days_held.keys().copied(), place);
        let qlib_orders = qlib_strategy
            .clone()
            .qlib_orders(TradeDay { quotes, ranking, account }, |sells| cash_after(account, quotes, sells));
        let mut after = account.clone();
        let mut dealt = BTreeMap::new();
        for ask in qlib_orders {
            dealt.insert((ask.symbol, ask.side), after.execute(quotes, ask).deal_amount);
        }
        dealt
    };
    let first = trades(true, true);
    first != trades(true, false) || first != trades(false, true) || first != trades(false, false)
}
