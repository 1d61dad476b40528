//! Qlib's exchange over a period.

use std::collections::BTreeMap;

use qlive_contracts::{
    BadInput, Day, Locate, Score, Symbol,
    bundle::{QlibBacktest, Research, Rule},
};
use qlive_market::{History, Provider};
use qlive_policies::AsOfPolicy;
use qlive_strategies::rules::Ranking;

use super::{Account, Ask, Morning, Quotes, Trader};
use crate::{DayScores, Period, PositionRow, Replay, benchmark_returns};

/// Which of equal scores comes first on a trade day: the lower. What it does not list counts as 0 or 1.
pub(crate) type Precedence = BTreeMap<(Day, Symbol), i64>;

/// The bars of a backtest.
pub(crate) struct Market {
    pub(crate) history: History,
    days: Vec<(Day, f64)>,
    as_of: AsOfPolicy,
}

impl Market {
    pub(crate) fn load(
        (research, settings): (&Research, &QlibBacktest),
        provider: &Provider,
        period: &Period,
        as_of: &AsOfPolicy,
    ) -> Result<Self, BadInput> {
        let fields = ["factor", "change", "volume", &settings.buy_price_field, &settings.sell_price_field];
        let first_row = provider.row_from(period.first_day()).saturating_sub(1);
        let bench = benchmark_returns(&research.benchmark, provider, period, as_of)?;
        Ok(Self {
            history: provider.load(&settings.quoted, &fields, first_row)?,
            days: period.days.iter().copied().zip(bench).collect(),
            as_of: as_of.clone(),
        })
    }

    pub(crate) fn backtest<'a>(&'a self, settings: &'a QlibBacktest) -> Result<Backtest<'a>, BadInput> {
        // Qlib sizes and screens a day's orders with that day's own bar.
        let quotes_of = |&(day, bench): &(Day, f64)| {
            Ok((Quotes::new(self.history.at_close(day, &self.as_of).at("the data")?, settings), bench))
        };
        let days: Vec<(Quotes<'a>, f64)> = self.days.iter().map(quotes_of).collect::<Result<_, BadInput>>()?;
        let trade_unit = settings.trade_unit.filter(|_| !days.iter().any(|(quotes, _)| quotes.lacks_a_factor()));
        Ok(Backtest { settings, days, trade_unit })
    }
}

pub(crate) struct Backtest<'a> {
    settings: &'a QlibBacktest,
    /// With the benchmark's return.
    days: Vec<(Quotes<'a>, f64)>,
    trade_unit: Option<u32>,
}

impl<'a> Backtest<'a> {
    pub(crate) fn quotes(&self, day: Day) -> Option<&Quotes<'a>> {
        Some(&self.days[self.days.binary_search_by_key(&day, |(quotes, _)| quotes.day()).ok()?].0)
    }

    pub(crate) fn account(&self, cash: f64, positions: &[PositionRow]) -> Account<'a> {
        Account::new(cash, positions, self.trade_unit, self.settings)
    }

    /// The replay that it returns has no scores.
    pub(crate) fn run(&self, rule: Rule, capital: f64, scores: &DayScores, precedence: &Precedence) -> Replay {
        let (mut replay, mut trader, mut account) = (Replay::default(), Trader::new(rule), self.account(capital, &[]));
        for (quotes, bench) in &self.days {
            let ranking = &ranking(quotes, scores, &account, precedence);
            let asks = trader
                .asks(Morning { quotes, ranking, account: &account }, |sells| cash_after(&account, quotes, sells));
            replay.orders.extend(asks.into_iter().map(|ask| account.execute(quotes, ask)));
            let close = account.close(quotes, &mut replay.positions);
            replay.add_close(close, capital, *bench);
        }
        replay
    }
}

pub(crate) fn ranking(
    quotes: &Quotes<'_>,
    scores: &DayScores,
    account: &Account<'_>,
    precedence: &Precedence,
) -> Ranking {
    let scores: &[Score] = quotes.signal_day().and_then(|day| scores.get(&day)).map_or(&[], Vec::as_slice);
    // A name that could trade and was not bought was not chosen. One that could not may have been.
    let unseen = |symbol| i64::from(!precedence.is_empty() && quotes.tradable(symbol, None).is_some());
    let among_equals = |symbol| precedence.get(&(quotes.day(), symbol)).copied().unwrap_or_else(|| unseen(symbol));
    Ranking::new(scores, account.days_held().into_keys(), among_equals)
}

pub(crate) fn cash_after(account: &Account<'_>, quotes: &Quotes<'_>, sells: &[Ask]) -> f64 {
    let mut account = account.clone();
    sells.iter().for_each(|&sell| _ = account.execute(quotes, sell));
    account.cash()
}
