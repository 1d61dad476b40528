//! The gap ladder's result: the profit after each step, and the trades that each step changed.

use qlive_contracts::{Day, Hash, Money, Side, Symbol};

/// One cause of the gap between research and trading, in the order in which the replays add them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    LiveData,
    ExchangeRules,
    Fees,
    Risk,
    People,
    Unfilled,
    Slippage,
    Residual,
}

impl Step {
    pub const ALL: [Self; 8] = [
        Self::LiveData,
        Self::ExchangeRules,
        Self::Fees,
        Self::Risk,
        Self::People,
        Self::Unfilled,
        Self::Slippage,
        Self::Residual,
    ];

    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// The gap between research's profit and the real one, split into steps.
#[derive(Debug, Clone, Default)]
pub struct Ladder {
    pub days: Vec<LadderDay>,
    pub lines: Vec<StepLine>,
    /// The hash of the bars that the replays read.
    pub history: Option<Hash>,
    /// For an intraday research run, what its own rules would have earned more, or less, had they kept to T+1. It is a
    /// part of the step of exchange rules.
    pub t_plus_one: Option<Money>,
}

/// Profit since the start, in whole cents: research's, and then that with each step added. The last is the real one.
#[derive(Debug, Clone, Copy, Default)]
pub struct LadderDay {
    pub date: Option<Day>,
    pub profits: [Money; Step::ALL.len() + 1],
}

impl LadderDay {
    pub fn research(&self) -> Money {
        self.profits[0]
    }

    pub fn actual(&self) -> Money {
        self.profits[Step::ALL.len()]
    }

    pub fn step(&self, step: Step) -> Money {
        self.profits[step as usize + 1] - self.profits[step as usize]
    }
}

impl Ladder {
    pub fn total(&self) -> LadderDay {
        self.days.last().copied().unwrap_or_default()
    }

    /// Whether the residual is too large to be rounding: over a tenth of all the steps' sizes, and over 100 CNY.
    pub fn is_unexplained(&self) -> bool {
        let size = |step: Step| self.total().step(step).abs();
        size(Step::Residual) > (Step::ALL.map(size).iter().sum::<Money>() / Money::TEN).max(Money::ONE_HUNDRED)
    }

    /// What each day added.
    pub fn daily(&self) -> impl Iterator<Item = LadderDay> {
        let before = [LadderDay::default()].into_iter().chain(self.days.iter().copied());
        self.days.iter().zip(before).map(|(day, before)| LadderDay {
            date: day.date,
            profits: std::array::from_fn(|at| day.profits[at] - before.profits[at]),
        })
    }
}

/// A trade that a step changed, without the step and with it.
#[derive(Debug, Clone)]
pub struct StepLine {
    pub step: Step,
    pub date: Day,
    pub symbol: Symbol,
    pub side: Side,
    pub before: Dealt,
    pub after: Dealt,
    /// The real orders of that day, instrument and side.
    pub orders: Vec<String>,
    pub cause: String,
}

/// What one replay traded of one instrument and side on one day.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Dealt {
    pub shares: f64,
    pub value: f64,
    pub fees: f64,
}
