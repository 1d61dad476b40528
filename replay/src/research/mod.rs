//! Research rules: Qlib's own backtest arithmetic, faults included, on the scorer and planner that trade.

mod account;
mod backtest;
mod quotes;

use std::sync::Arc;

use qlive_contracts::{BadInput, Day, Locate, Score};
use qlive_market::{NotAvailable, Provider};
use qlive_policies::AsOfPolicy;
use qlive_strategies::Strategy;

pub(crate) use self::{account::Account, backtest::Backtest, quotes::Quotes};
use crate::{Period, Replay, benchmark};

/// `progress` is told of each day scored, with the number that there are.
pub fn replay_research(
    strategy: &Arc<Strategy>,
    provider: &Provider,
    period: &Period,
    capital: f64,
    as_of: &AsOfPolicy,
    progress: &mut dyn FnMut(usize),
) -> Result<Replay, BadInput> {
    let manifest = strategy.manifest();
    let mut replay = Replay { scores: score(strategy, provider, period, as_of, progress)?, ..Replay::default() };
    let market = Backtest::load(manifest, provider, period)?;
    let backtest = Backtest::new(manifest, &market, period, as_of)?;
    let mut account = backtest.account(capital, &[]);
    for (quotes, bench) in
        backtest.days.iter().zip(benchmark::returns(&manifest.research.benchmark, provider, period, as_of)?)
    {
        let scores = replay.scores.iter().rfind(|(day, _)| Some(*day) == quotes.signal_day());
        let trades = backtest.choose(quotes, scores.map_or(&[], |(_, scores)| scores), &account);
        replay.orders.extend(trades.sells.iter().map(|quote| account.sell_all(quote)));
        let budget = trades.budget(account.cash());
        replay.orders.extend(trades.buys.iter().map(|quote| account.buy(quote, account.amount_for(quote, budget))));
        let close = account.close(quotes, &mut replay.positions);
        replay.add_close(close, capital, bench);
    }
    Ok(replay)
}

fn score(
    strategy: &Arc<Strategy>,
    provider: &Provider,
    period: &Period,
    as_of: &AsOfPolicy,
    progress: &mut dyn FnMut(usize),
) -> Result<Vec<(Day, Vec<Score>)>, BadInput> {
    let (history, mut scorer) = strategy.start(provider)?;
    let days = provider.days_between(period.first_signal_day, period.last_signal_day).unwrap_or_default();
    let mut scored = Vec::new();
    for &day in days {
        // Inside the run's own period a day with no members is idle, as it was in Qlib.
        let is_researched = day <= strategy.manifest().research.last_signal_day;
        let carry_days = if is_researched { 0 } else { as_of.membership_carry_days };
        let row = history.at_close(day, as_of).map_err(|_| NotAvailable::BeforeStream(day));
        match row.and_then(|row| scorer.score(row, carry_days)) {
            Err(NotAvailable::Membership { .. }) if is_researched => {}
            scores => scored.push((day, scores.at(provider.root().display())?.scores)),
        }
        progress(days.len());
    }
    Ok(scored)
}
