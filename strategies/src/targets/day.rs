//! What a decision may know, and how it can fail.

use qlive_contracts::{BarEnd, Calendar, Day, InstanceSnapshot, Money, Price, Scores, Shares, Symbol, Targets, Trade};
use qlive_market::Row;
use qlive_policies::{CostPolicy, MarketPolicy, RiskPolicy};

pub struct DecisionDay<'a> {
    /// The signal day's bars, which also reach every earlier day.
    pub row: Row<'a>,
    /// The moment that an intraday decision is made from.
    pub bar: Option<BarEnd>,
    pub calendar: &'a Calendar,
    pub scores: &'a Scores,
    pub instance: &'a InstanceSnapshot,
    /// The instance's fills, oldest first. Only a user's class gets them.
    pub fills: &'a [Trade],
    pub market: &'a MarketPolicy,
    pub risk: &'a RiskPolicy,
    pub cost: &'a CostPolicy,
    /// Whether the risk policy and the account allow a name to be bought at all.
    pub may_buy: &'a dyn Fn(Symbol) -> bool,
}

impl DecisionDay<'_> {
    pub fn signal_day(&self) -> Day {
        self.row.day()
    }

    pub fn trade_day(&self) -> Day {
        if self.trades_on_signal_day() { self.signal_day() } else { self.day_after(self.signal_day()) }
    }

    fn trades_on_signal_day(&self) -> bool {
        self.bar.is_some_and(|bar| !bar.is_close())
    }

    /// The shares that it can sell on the trade day. Today's purchases settle overnight (T+1).
    pub fn sellable(&self, symbol: Symbol) -> Shares {
        let book = &self.instance.book;
        if self.trades_on_signal_day() { book.sellable(symbol) } else { book.held(symbol) }
    }

    pub(super) fn day_after(&self, day: Day) -> Day {
        self.calendar.next_trading_day(day).unwrap_or(day.plus(1))
    }

    /// The instrument's column in the bars.
    pub fn index_of(&self, symbol: Symbol) -> Option<usize> {
        self.row.symbols().binary_search(&symbol).ok()
    }

    /// The latest unadjusted close, or else the holding's mark. It is zero if neither is known.
    pub fn price(&self, symbol: Symbol) -> Price {
        let position = self.instance.book.positions.get(&symbol);
        // On the morning of an ex-date the book counts the new shares, so it needs their price.
        let has_gone_ex = position.is_some_and(|position| position.distributed_on > Some(self.signal_day()));
        let close = |index| self.row.last_traded(index)?.raw_price("close", index, Price(1));
        let close = self.index_of(symbol).and_then(close).filter(|_| !has_gone_ex);
        close.or(position.map(|position| position.mark)).unwrap_or_default()
    }

    pub fn value_held(&self, symbol: Symbol) -> Money {
        self.price(symbol).value_of(self.instance.book.held(symbol))
    }

    pub fn equity(&self) -> Money {
        let book = &self.instance.book;
        book.cash + book.cash_due() + book.positions.keys().map(|&symbol| self.value_held(symbol)).sum::<Money>()
    }
}

/// A user's class, in whatever process runs it.
pub trait UserClass {
    /// `None` means hold. An error says what went wrong, for a person to read.
    fn targets(&mut self, day: &DecisionDay<'_>) -> Result<Option<Targets>, String>;
}

/// There are no targets, so the instance holds what it has.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecisionError {
    #[error("the strategy's class gave no targets for {0}: {1}")]
    UserClass(Day, String),
    #[error("a Python class runs only in `qlive backtest` and in the daemon")]
    NoProcess,
    #[error("the optimiser gave no targets for {0}: {1}")]
    Optimiser(Day, String),
    #[error("the targets of {0} name {1}, {2}")]
    Untradable(Day, Symbol, &'static str),
}
