//! Research rules: each research tool's own arithmetic, faults included, on the scorer and rules that trade.

mod account;
mod kernel;
mod qlib;
mod quotes;
mod trade_day;

use qlive_contracts::{BadInput, Calendar, Day, Locate, Stamp, TimeOfDay, Timestamp, bundle};
use qlive_market::{NotAvailable, Provider, Row};
use qlive_policies::AsOfPolicy;
use qlive_strategies::{Strategy, step_scores};

pub use self::kernel::{KernelPosition, KernelReplay, Trade};
pub(crate) use self::{
    account::{Account, QlibOrder},
    kernel::{Action, Segment},
    qlib::{Backtest, Market, cash_after, deal, ranking, signal_scores},
    quotes::Quotes,
    trade_day::{QlibStrategy, TradeDay},
};
use super::{
    period::Period,
    results::{BarScores, DayScores, Replay},
};

/// A replay in the shape of its research tool's results.
#[derive(Debug, Clone)]
pub enum ResearchReplay {
    Qlib(Replay<Stamp>),
    QuantEam(KernelReplay),
}

/// `progress` is told of each day scored, with the number that there are. The kernel's capital is always 1.
pub fn replay_research(
    strategy: &Strategy,
    provider: &Provider,
    period: &Period,
    capital: f64,
    as_of: &AsOfPolicy,
    progress: &mut dyn FnMut(usize),
) -> Result<ResearchReplay, BadInput> {
    let manifest = strategy.manifest();
    if manifest.rule.follows_targets() {
        return Err(BadInput::new("the strategy", "it has no research tool's rules to repeat; use `qlive backtest`"));
    }
    match &manifest.research.backtest {
        bundle::Backtest::Qlib(settings) => {
            let (scores, idle) = score(strategy, provider, period, as_of, progress)?;
            let market = Market::load((&manifest.research, settings), provider, period, as_of)?;
            let replay = market.backtest(settings)?.run(manifest.rule, capital, &scores);
            Ok(ResearchReplay::Qlib(Replay { scores, idle, ..replay }))
        }
        bundle::Backtest::QuantEam(run) => {
            let segment = Segment::load(strategy, run, provider, period, as_of)?;
            segment.run(segment.dsl, 1.0).map(ResearchReplay::QuantEam)
        }
    }
}

/// A signal day's data must have come before the next trading day's auction.
pub(crate) fn deadline(provider: &Provider, signal_day: Day) -> Timestamp {
    provider.day_after(signal_day).unwrap_or(Day::MAX).at(TimeOfDay::hms(9, 15, 0))
}

/// What trading would rank on the evening of each of the period's signal days. That is the day's own scores, unless the
/// run has longer steps.
pub(crate) fn ranked_scores(
    strategy: &Strategy,
    provider: &Provider,
    period: &Period,
    (as_of, calendar): (&AsOfPolicy, &Calendar),
) -> Result<DayScores, BadInput> {
    let manifest = strategy.manifest();
    let step = manifest.research.time_step();
    if step.is_day() {
        return Ok(by_day(score(strategy, provider, period, as_of, &mut |_| ())?.0));
    }
    let first = period.first_signal_day;
    let earliest = step.signal_days(provider.days(), first).first().copied().unwrap_or(first);
    let first_signal_day = earliest.max(manifest.research.first_signal_day).min(first);
    let (scored, _) = score(strategy, provider, &Period { first_signal_day, ..period.clone() }, as_of, &mut |_| ())?;
    let scored = by_day(scored);
    let prices = provider.load(&manifest.universe, &["factor"], provider.row_from(first_signal_day))?;
    let mut ranked = DayScores::new();
    for &day in provider.days_between(first, period.last_signal_day).unwrap_or_default() {
        if let Some(deal_day) = provider.day_after(day).filter(|&next| step.ends_on(next, calendar)) {
            let today = prices.at_close(day, as_of).at("the data")?;
            ranked.insert(day, step_scores(step.signal_days(provider.days(), deal_day), &scored, today).scores);
        }
    }
    Ok(ranked)
}

fn by_day(scores: BarScores) -> DayScores {
    scores.into_iter().map(|(stamp, scores)| (stamp.day, scores)).collect()
}

/// Scores the period, and also returns the bars that have no scores for lack of a table or a bar, and why.
pub(crate) fn score(
    strategy: &Strategy,
    provider: &Provider,
    period: &Period,
    as_of: &AsOfPolicy,
    progress: &mut dyn FnMut(usize),
) -> Result<(BarScores, Vec<(Stamp, String)>), BadInput> {
    strategy.pipeline().map_or(Ok(()), |pipeline| pipeline.tables().check())?;
    let (history, mut scorer) = strategy.start(provider)?;
    let research = &strategy.manifest().research;
    let mut stamps = provider.stamps_for(research)?;
    stamps.retain(|stamp| period.scored(research).contains(stamp));
    let mut scored = BarScores::new();
    let mut idle = Vec::new();
    let rows: Vec<Row<'_>> = stamps.iter().filter_map(|&stamp| history.at_close(stamp, as_of).ok()).collect();
    for &stamp in &stamps {
        scorer.expect(&rows[rows.partition_point(|row| row.stamp() < stamp)..]);
        let day = stamp.day;
        // Inside the run's own period a day with no members is idle, as it was in Qlib.
        let is_researched = day <= research.last_signal_day;
        let carry_days = if is_researched { 0 } else { as_of.membership_carry_days };
        let row = history.at_close(stamp, as_of).map_err(|_| NotAvailable::BeforeStream(day));
        match row.and_then(|row| scorer.score(row, carry_days, deadline(provider, day))) {
            Err(NotAvailable::Membership { .. }) if is_researched => {}
            Err(late @ (NotAvailable::Table(_) | NotAvailable::NotYet(_))) => idle.push((stamp, late.to_string())),
            scores => _ = scored.insert(stamp, scores.at(provider.root().display())?.scores),
        }
        progress(stamps.len());
    }
    Ok((scored, idle))
}
