//! Exchange rules: the daemon's own engine, fed by a simulated market with no socket or disk between.

use qlive_contracts::{
    Actor, BadInput, BarEnd, Command, Day, Event, Hash, Instance, InstanceName, InstanceSpec, Locate, Monitor, Order,
    Stamp, SymbolMap, Timestamp, Venue,
    bundle::{IntradayRun, Research},
    cents, minute_of,
};
use qlive_engine::Rules;
use qlive_market::{MinuteFolder, Provider, SimulatedMarket};
use qlive_policies::ids;
use qlive_strategies::Strategy;
use rust_decimal::Decimal;

use super::{
    answers::{ScoreProvider, from_history},
    benchmark::bars_with_benchmark,
    market::simulated_market,
    period::Period,
    results::{OrderRow, Replay},
    simulation::Simulation,
    steps::StepScorer,
};
use crate::statistics::float;

/// Gives the commands that an instance gets before a day opens.
type MorningCommands<'a> = dyn FnMut(Day, &Instance) -> Vec<Command> + 'a;

/// A paper instance that starts as its research run did, under policies wide enough to let it trade.
pub fn research_spec(
    name: InstanceName,
    bundle: Hash,
    strategy: &Strategy,
    period: &Period,
    rules: &Rules,
) -> InstanceSpec {
    let manifest = strategy.manifest();
    InstanceSpec {
        name,
        bundle,
        capital: cents(Decimal::try_from(manifest.research.capital).unwrap_or_default()),
        venue: Venue::Paper,
        policies: rules.pin(ids::COST, ids::RESEARCH_RISK, ids::EXECUTION).expect("they are built in"),
        rule: manifest.rule,
        deal: manifest.research.deal_terms(),
        first_signal_day: Some(period.first_signal_day),
        paper_record: None,
    }
}

/// `progress` is told of each day traded, with the number that there are.
pub fn replay_exchange(
    strategy: &Strategy,
    spec: InstanceSpec,
    provider: &Provider,
    period: &Period,
    rules: &Rules,
    progress: &mut dyn FnMut(usize),
) -> Result<Replay<Stamp>, BadInput> {
    trade(strategy, (spec, from_history(strategy, provider, rules)?), provider, period, rules, progress)
}

pub(crate) fn trade(
    strategy: &Strategy,
    instance: (InstanceSpec, ScoreProvider<'_>),
    provider: &Provider,
    period: &Period,
    rules: &Rules,
    progress: &mut dyn FnMut(usize),
) -> Result<Replay<Stamp>, BadInput> {
    trade_with(strategy, instance, provider, period, rules, (progress, &mut |_, _| Vec::new()))
}

/// `commands_of` may give the instance commands at each day's dawn.
pub(crate) fn trade_with(
    strategy: &Strategy,
    (spec, answer): (InstanceSpec, ScoreProvider<'_>),
    provider: &Provider,
    period: &Period,
    rules: &Rules,
    (progress, commands_of): (&mut dyn FnMut(usize), &mut MorningCommands<'_>),
) -> Result<Replay<Stamp>, BadInput> {
    let research = &strategy.manifest().research;
    let market = simulated_market(strategy, provider, (period.first_day(), period.last_day()), rules)?;
    // Only a strategy that reads minute bars has a row for each.
    let minutes = provider.minute_folder_for(research)?;
    let answer: ScoreProvider<'_> = if spec.deal.step.is_day() {
        answer
    } else {
        let (mut steps, mut answer) = (StepScorer::new(strategy, provider, period, rules)?, answer);
        Box::new(move |request, so_far| steps.answer(request, |request| answer(request, so_far)))
    };
    // A day's loss is held against the fall of every stock that is quoted.
    let risk = rules.library.risk(&spec.policies.risk.id).at("the policies")?;
    let watches_the_market = risk.monitors.alarm(Monitor::DailyLoss).is_some();
    let (mut simulation, _) = Simulation::start((spec, answer), (research, provider), period, rules)?;
    let whole_days = Research {
        intraday: research.intraday.map(|run| IntradayRun::of_whole_days(run.schedule)),
        ..research.clone()
    };
    let bars = bars_with_benchmark(&whole_days, provider, period, &rules.as_of)?;
    for of_day in bars.chunk_by(|(one, _), (next, _)| one.day == next.day) {
        let day = of_day[0].0.day;
        for command in commands_of(day, &simulation.ledger.state.instances[&simulation.spec.name]) {
            simulation.step(SimulatedMarket::dawn(day), Event::Command { command, by: Actor::default() })?;
        }
        simulation.prices = minutes.as_ref().map(|_| SymbolMap::default());
        let mut unclosed = of_day.iter().copied().peekable();
        let in_use = simulation.symbols_in_use(day).filter(|_| !watches_the_market);
        for step in market.each_step(day, in_use.as_ref()) {
            let stamp = stamp_at(minutes.as_ref(), step.at);
            while let Some(bar) = unclosed.next_if(|(earlier, _)| *earlier < stamp) {
                simulation.close(bar, rules);
            }
            simulation.step(step.at, step.event)?;
        }
        unclosed.for_each(|bar| simulation.close(bar, rules));
        progress(period.days.len());
    }

    let Simulation { mut replay, ledger, .. } = simulation;
    replay.idle.retain(|(stamp, _)| !replay.scores.contains_key(stamp));
    replay.idle.dedup_by_key(|(stamp, _)| *stamp);
    // An order that is sent at the very end of a bar can only trade in the next.
    let date = |order: &Order| stamp_at(minutes.as_ref(), order.placed_at.plus_millis(1));
    replay.orders = ledger.orders().map(|order| order_row(order, date(order))).collect();
    replay.fills = Some(ledger.fills);
    Ok(replay)
}

/// The stamp of the bar that a time belongs to.
pub(crate) fn stamp_at(minutes: Option<&MinuteFolder>, at: Timestamp) -> Stamp {
    let Some(minutes) = minutes else { return at.day().into() };
    let bar_minutes = (minute_of(at.time()) + 1).next_multiple_of(minutes.length().minutes());
    minutes.stamp_of(BarEnd { day: at.day(), minutes: bar_minutes })
}

/// The price is the mean of the fills, or the limit if there were none.
fn order_row(order: &Order, date: Stamp) -> OrderRow {
    OrderRow {
        date,
        instrument: order.terms.symbol,
        side: order.terms.side,
        amount: order.terms.quantity.0 as f64,
        deal_amount: order.filled.0 as f64,
        factor: 1.0,
        price: float(order.filled_value.checked_div(order.filled.0.into()).unwrap_or(order.terms.limit.yuan())),
        value: float(order.filled_value),
        cost: float(order.fees),
    }
}
