//! Exchange rules: the daemon's own engine, fed by a simulated market with no socket or disk between.

use std::sync::Arc;

use qlive_contracts::{
    Actor, Admission, BadInput, Command, Day, Event, Fact, Hash, Input, InstanceName, InstanceSpec, Locate, Money,
    Order, PolicyRef, Record, ScoreOutcome, ScoreRequest, ScoreResult, Scores, Stage, State, Timestamp, Trade, Venue,
    cents,
};
use qlive_engine::{Effects, Engine, Rules};
use qlive_market::{NotAvailable, Provider, SimulatedMarket};
use qlive_policies::ids;
use qlive_strategies::{
    Strategy,
    targets::{DecisionError, UserClass},
};
use rust_decimal::Decimal;

use super::{
    benchmark::benchmark_returns,
    decision::decide,
    period::Period,
    results::{Close, DayScores, OrderRow, PositionRow, Replay},
    steps::StepScorer,
};
use crate::{ledger::Ledger, statistics::float};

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

/// It gets the instance's fills so far with each request.
pub(crate) type ScoreProvider<'a> = Box<dyn FnMut(&ScoreRequest, &[Trade]) -> Result<ScoreOutcome, BadInput> + 'a>;

/// An engine with one instance at `auto`, whose score requests are answered at once.
pub(crate) struct Simulation<'a> {
    engine: Engine,
    answer: ScoreProvider<'a>,
    last_signal_day: Day,
    inputs: u64,
    fills: Vec<Trade>,
}

/// Answers as the daemon's scoring worker does, for an instance under the standard risk policy.
pub(crate) fn from_history<'a>(
    strategy: &'a Strategy,
    provider: &Provider,
    rules: &'a Rules,
) -> Result<ScoreProvider<'a>, BadInput> {
    let standard = rules.library.risk(ids::RISK).at("the policies")?.reference().clone();
    deciding((strategy, None), provider, rules, standard)
}

/// An optimiser takes its bounds from the risk policy `bounds`. A replay's own policy has none, so that no monitor
/// halts it.
pub(crate) fn deciding<'a>(
    (strategy, mut class): (&'a Strategy, Option<&'a mut (dyn UserClass + 'static)>),
    provider: &Provider,
    rules: &'a Rules,
    bounds: PolicyRef,
) -> Result<ScoreProvider<'a>, BadInput> {
    let (history, mut scorer) = strategy.start(provider)?;
    let as_of = &rules.as_of;
    Ok(Box::new(move |request, fills| {
        let row = history.as_of(request.as_of, as_of).day(request.day);
        let scored = row.and_then(|row| Ok((row, scorer.score(row, as_of.membership_carry_days, request.as_of)?)));
        let (row, scores) = match scored {
            Err(late @ (NotAvailable::Table(_) | NotAvailable::NotYet(_))) => {
                return Ok(ScoreOutcome::Unavailable(late.to_string()));
            }
            scored => scored.at("the data")?,
        };
        let Some(mut snapshot) = request.snapshot.clone() else { return Ok(ScoreOutcome::Scores(scores)) };
        snapshot.policies.risk = bounds.clone();
        match decide((strategy, class.as_deref_mut()), rules, (row, &scores), (&snapshot, fills))? {
            // The instance holds on such a day, as it would in the daemon. A fault in a user's code ends the backtest.
            Err(unsolved @ DecisionError::Optimiser(..)) => Ok(ScoreOutcome::Unavailable(unsolved.to_string())),
            decided => decided.map(ScoreOutcome::Scores).at("the strategy"),
        }
    }))
}

/// Answers with scores that have been computed already.
pub(crate) fn from_scores(known: &DayScores) -> ScoreProvider<'_> {
    Box::new(|request, _| {
        let scores = known.get(&request.day).cloned().unwrap_or_default();
        Ok(ScoreOutcome::Scores(Scores::from_history(scores)))
    })
}

impl<'a> Simulation<'a> {
    /// Returns with the facts of starting and deploying.
    pub(crate) fn start(
        answer: ScoreProvider<'a>,
        spec: InstanceSpec,
        period: &Period,
        rules: &Rules,
    ) -> Result<(Self, Vec<Record>), BadInput> {
        let engine = Engine::new(rules.clone(), State::default()).at("the policies")?;
        let last_signal_day = if spec.deal.step.is_day() { period.last_signal_day } else { period.last_day() };
        let mut simulation = Self { engine, answer, last_signal_day, inputs: 0, fills: Vec::new() };
        let dawn = SimulatedMarket::dawn(period.first_day());
        let mut records = simulation.step(dawn, Event::Start { epoch: 1 })?;
        let command = Command::Deploy {
            spec: Box::new(spec),
            stage: Stage::Auto,
            admission: Some(Admission::Simulation),
            gates: Vec::new(),
        };
        records.extend(simulation.step(dawn, Event::Command { command, by: Actor::default() })?);
        Ok((simulation, records))
    }

    pub(crate) fn step(&mut self, at: Timestamp, event: Event) -> Result<Vec<Record>, BadInput> {
        let mut effects = Effects::default();
        let mut events = vec![event];
        while let Some(event) = events.pop() {
            self.inputs += 1;
            self.engine.handle(&Input { number: self.inputs, at, event }, &mut effects).at("the replay")?;
            for request in effects.score_requests.drain(..).filter(|request| request.day <= self.last_signal_day) {
                events.push(Event::Scored(ScoreResult { outcome: (self.answer)(&request, &self.fills)?, request }));
            }
        }
        Ok(effects.records)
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
) -> Result<Replay, BadInput> {
    trade(strategy, (spec, from_history(strategy, provider, rules)?), provider, period, rules, progress)
}

pub(crate) fn trade(
    strategy: &Strategy,
    (spec, answer): (InstanceSpec, ScoreProvider<'_>),
    provider: &Provider,
    period: &Period,
    rules: &Rules,
    progress: &mut dyn FnMut(usize),
) -> Result<Replay, BadInput> {
    let first = period.first_day();
    let last = period.last_day();
    let market = SimulatedMarket::from_daily_bars(provider, first, last, Arc::clone(&rules.market), &rules.as_of)?;
    let bench = benchmark_returns(&strategy.manifest().research.benchmark, provider, period, &rules.as_of)?;
    let name = spec.name.clone();
    let capital = float(spec.capital);
    let answer: ScoreProvider<'_> = if spec.deal.step.is_day() {
        answer
    } else {
        let (mut steps, mut answer) = (StepScorer::new(strategy, provider, period, rules)?, answer);
        Box::new(move |request, fills| steps.answer(request, |request| answer(request, fills)))
    };
    let (mut simulation, mut records) = Simulation::start(answer, spec, period, rules)?;
    let mut ledger = Ledger::default();
    let mut replay = Replay::default();
    for (&date, bench) in period.days.iter().zip(bench) {
        for step in market.steps(date) {
            records.extend(simulation.step(step.at, step.event)?);
            for record in records.drain(..) {
                ledger.add(&record).expect("the engine has applied it already");
                note_decision(&mut replay, record.fact, last);
            }
            let known = simulation.fills.len();
            simulation.fills.extend(ledger.fills[known..].iter().map(|fill| fill.trade.clone()));
        }
        let book = &ledger.state.instances[&name].book;
        let account = float(book.equity());
        replay.positions.extend(book.positions.iter().map(|(&instrument, position)| PositionRow {
            date,
            instrument,
            amount: position.quantity.0 as f64,
            price: position.mark.as_f64(),
            weight: float(position.value()) / account,
            count_day: rules.calendar.between(position.opened_on, date).len() as u32,
        }));
        let total = |part: fn(&Order) -> Money| float(ledger.orders().map(part).sum());
        let total_turnover = total(|order| order.filled_value);
        let total_cost = total(|order| order.fees);
        let close = Close {
            date,
            account,
            value: float(book.stock_value()),
            cash: float(book.cash),
            total_turnover,
            total_cost,
        };
        replay.add_close(close, capital, bench);
        progress(period.days.len());
    }
    replay.idle.retain(|(day, _)| !replay.scores.contains_key(day));
    replay.idle.dedup_by_key(|(day, _)| *day);
    replay.orders = ledger.orders().map(order_row).collect();
    replay.fills = Some(ledger.fills);
    Ok(replay)
}

fn note_decision(replay: &mut Replay, fact: Fact, last_day: Day) {
    match fact {
        Fact::ScoresUsed { day, scores, .. } => {
            replay.targets.0.extend(scores.targets.map(|targets| (day, *targets)));
            replay.scores.insert(day, scores.scores);
        }
        Fact::PlanDelayed { day, reason, .. } if day < last_day => replay.idle.push((day, reason)),
        _ => {}
    }
}

/// The price is the mean of the fills, or the limit if there were none.
fn order_row(order: &Order) -> OrderRow {
    OrderRow {
        date: order.placed_at.day(),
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
