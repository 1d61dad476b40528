//! Research rules: Qlib's own backtest arithmetic, faults included, on the scorer and planner that trade.

mod account;
mod quotes;

use std::sync::Arc;

use qlive_contracts::{BadInput, Day, Locate, Score, Side, bundle::Rule};
use qlive_market::{NotAvailable, Provider};
use qlive_policies::AsOfPolicy;
use qlive_strategies::{Strategy, topk};

use self::{account::Account, quotes::Quotes};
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
    let (research, Rule::TopkDropout(rule)) = (&strategy.manifest().research, &strategy.manifest().rule);
    let mut replay = Replay { scores: score(strategy, provider, period, as_of, progress)?, ..Replay::default() };
    let fields = ["factor", "change", "volume", &research.buy_price_field, &research.sell_price_field];
    let history = provider.load(&research.quoted, &fields, provider.row_from(period.first_day()))?;
    let quotes_of = |&day: &Day| {
        // Qlib sizes and screens a day's orders with that day's own bar.
        let row = history.as_of(as_of.bar_available_at(day), as_of).day(day).at(provider.root().display())?;
        Ok(Quotes::new(row, research))
    };
    let days: Vec<Quotes<'_>> = period.days.iter().map(quotes_of).collect::<Result<_, BadInput>>()?;
    let trade_unit = research.trade_unit.filter(|_| !days.iter().any(Quotes::lacks_a_factor));
    let mut account = Account::new(capital, trade_unit, research);

    for (quotes, bench) in days.iter().zip(benchmark::returns(&research.benchmark, provider, period, as_of)?) {
        let signal_day = provider.row_from(quotes.day()).checked_sub(1).map(|row| provider.days()[row]);
        let scores =
            replay.scores.iter().rfind(|(day, _)| Some(*day) == signal_day).map_or(&[][..], |(_, scores)| scores);
        let selection =
            topk::select(rule, scores, &account.days_held(), |symbol| quotes.tradable(symbol, None).is_some());
        let tradable = |pick: &topk::Pick, side: Side| {
            quotes.tradable(pick.symbol, (!rule.forbid_all_trade_at_limit).then_some(side))
        };
        for quote in selection.sells.iter().filter_map(|pick| tradable(pick, Side::Sell)) {
            replay.orders.push(account.sell_all(&quote));
        }
        let budget = account.cash() * rule.risk_degree / selection.buys.len() as f64;
        for quote in selection.buys.iter().filter_map(|pick| tradable(pick, Side::Buy)) {
            replay.orders.push(account.buy(&quote, budget));
        }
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
        let row =
            history.as_of(as_of.bar_available_at(day), as_of).day(day).map_err(|_| NotAvailable::BeforeStream(day));
        match row.and_then(|row| scorer.score(row, carry_days)) {
            Err(NotAvailable::Membership { .. }) if is_researched => {}
            scores => scored.push((day, scores.at(provider.root().display())?.scores)),
        }
        progress(days.len());
    }
    Ok(scored)
}
