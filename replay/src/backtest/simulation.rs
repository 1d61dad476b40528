//! An engine that is driven by hand, with the results that a replay keeps of it.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{
    Actor, Admission, BadInput, Command, Day, Event, Fact, Input, InstanceSpec, Intraday, Locate, Money, Price, Record,
    ScoreOutcome, ScoreRequest, ScoreResult, Stage, Stamp, State, Symbol, SymbolMap, Timestamp, Trade,
    bundle::Research,
};
use qlive_engine::{Effects, Engine, Rules};
use qlive_market::{LiveDay, Provider, SimulatedMarket};

use super::{
    answers::{ScoreProvider, SoFar, stamper},
    period::Period,
    results::{Close, PositionRow, Replay},
};
use crate::{ledger::Ledger, statistics::float};

/// An engine with one instance at `auto`, whose score requests are answered at once.
pub(crate) struct Simulation<'a> {
    engine: Engine,
    answer: ScoreProvider<'a>,
    stamp_of: Box<dyn Fn(&ScoreRequest) -> Stamp>,
    period: &'a Period,
    /// It is kept only if the execution policy follows volume curves.
    curves_from: Option<Provider>,
    pub(super) spec: InstanceSpec,
    inputs: u64,
    pub(super) ledger: Ledger,
    fills: Vec<Trade>,
    /// It is kept only for a strategy that decides on the day so far.
    today: Option<LiveDay>,
    /// The latest trades, which are kept only for a strategy that is valued at each bar.
    pub(super) prices: Option<SymbolMap<Price>>,
    total_turnover: Money,
    total_cost: Money,
    pub(super) replay: Replay<Stamp>,
}

impl<'a> Simulation<'a> {
    /// Returns with the facts of starting and deploying.
    pub(crate) fn start(
        (spec, answer): (InstanceSpec, ScoreProvider<'a>),
        (research, provider): (&Research, &Provider),
        period: &'a Period,
        rules: &Rules,
    ) -> Result<(Self, Vec<Record>), BadInput> {
        let command = Command::Deploy {
            spec: Box::new(spec.clone()),
            stage: Stage::Auto,
            admission: Some(Admission::Simulation),
            gates: Vec::new(),
        };
        let execution = rules.library.execution(&spec.policies.execution.id).at("the policies")?;
        let mut simulation = Self {
            curves_from: execution.follows_volume(&spec.deal).then(|| provider.clone()),
            engine: Engine::new(rules.clone(), State::default()).at("the policies")?,
            answer,
            stamp_of: Box::new(stamper(research, provider)?),
            period,
            spec,
            inputs: 0,
            ledger: Ledger::default(),
            fills: Vec::new(),
            today: None,
            prices: None,
            total_turnover: Money::ZERO,
            total_cost: Money::ZERO,
            replay: Replay::default(),
        };
        let dawn = SimulatedMarket::dawn(period.first_day());
        let mut records = simulation.step(dawn, Event::Start { epoch: 1 })?;
        records.extend(simulation.step(dawn, Event::Command { command, by: Actor::default() })?);
        Ok((simulation, records))
    }

    pub(crate) fn step(&mut self, at: Timestamp, event: Event) -> Result<Vec<Record>, BadInput> {
        self.watch(at, &event);
        let last_signal_day =
            if self.spec.deal.step.is_day() { self.period.last_signal_day } else { self.period.last_day() };
        let mut effects = Effects::default();
        let mut events = vec![event];
        while let Some(event) = events.pop() {
            self.inputs += 1;
            let earlier = effects.records.len();
            let input = Input { number: self.inputs, at, event };
            self.engine.handle(&input, &mut effects).at("the replay")?;
            for request in effects.score_requests.drain(..).filter(|request| request.day <= last_signal_day) {
                let mut outcome = (self.answer)(&request, SoFar { fills: &self.fills, today: self.today.as_ref() })?;
                if let (ScoreOutcome::Scores(scores), Some(provider)) = (&mut outcome, &self.curves_from) {
                    scores.volume_curves = provider.volume_curves(&scores.symbols(), request.day)?;
                }
                events.push(Event::Scored(ScoreResult { outcome, request }));
            }
            if let Event::Scored(result) = input.event {
                let is_used = |fact: &Fact| matches!(fact, Fact::ScoresUsed { .. } | Fact::BarDecided { .. });
                self.note_answer(result, effects.records[earlier..].iter().any(|record| is_used(&record.fact)));
            }
        }
        for record in &effects.records {
            self.ledger.add(record).expect("the engine has applied it already");
        }
        for fill in &self.ledger.fills[self.fills.len()..] {
            self.total_turnover += fill.trade.value();
            self.total_cost += fill.fees;
            self.fills.push(fill.trade.clone());
        }
        Ok(effects.records)
    }

    /// What the instance holds or plans to trade at the dawn of `day`. `None` if it may still choose others on that day.
    pub(super) fn symbols_in_use(&self, day: Day) -> Option<BTreeSet<Symbol>> {
        let state = self.engine.state();
        let instance = &state.instances[&self.spec.name];
        let eve = self.engine.calendar().previous_trading_day(day).ok()?;
        let planned = state.plans.values().flat_map(|open| &open.plan.lines).map(|line| line.symbol);
        let is_settled = self.spec.deal.intraday.is_none() && instance.last_signal_day == Some(eve);
        is_settled.then(|| instance.book.positions.keys().copied().chain(planned).collect())
    }

    fn watch(&mut self, at: Timestamp, event: &Event) {
        if let Some(Intraday::DaySoFar(_)) = self.spec.deal.intraday {
            self.today.take_if(|today| today.day() != at.day());
            self.today.get_or_insert_with(|| LiveDay::new(at.day())).take(at, event);
        }
        if let (Some(prices), Event::Quotes(quotes)) = (&mut self.prices, event) {
            for (symbol, price) in quotes.iter().filter_map(|quote| Some((quote.symbol, quote.traded()?))) {
                prices.insert(symbol, price);
            }
        }
    }

    fn note_answer(&mut self, ScoreResult { request, outcome }: ScoreResult, is_used: bool) {
        let stamp = (self.stamp_of)(&request);
        match outcome {
            ScoreOutcome::Scores(scores) if is_used => {
                self.replay.targets.extend(scores.targets.map(|targets| (stamp, *targets)));
                self.replay.scores.insert(stamp, scores.scores);
            }
            ScoreOutcome::Unavailable(reason) if stamp.day < self.period.last_day() => {
                self.replay.idle.push((stamp, reason))
            }
            _ => {}
        }
    }

    /// Values the account, at today's latest trades if it is valued at each bar.
    pub(super) fn close(&mut self, (date, bench): (Stamp, f64), rules: &Rules) {
        let book = &self.ledger.state.instances[&self.spec.name].book;
        let price = |symbol, mark| self.prices.as_ref().and_then(|prices| prices.get(symbol).copied()).unwrap_or(mark);
        let values: BTreeMap<_, Money> = book
            .positions
            .iter()
            .map(|(&symbol, held)| (symbol, price(symbol, held.mark).value_of(held.quantity)))
            .collect();
        let value: Money = values.values().sum();
        let account = float(book.cash + book.cash_due() + value);
        self.replay.positions.extend(book.positions.iter().map(|(&instrument, position)| PositionRow {
            date,
            instrument,
            amount: position.quantity.0 as f64,
            price: price(instrument, position.mark).as_f64(),
            weight: float(values[&instrument]) / account,
            count_day: rules.calendar.between(position.opened_on, date.day).len() as u32,
        }));
        let (total_turnover, total_cost) = (float(self.total_turnover), float(self.total_cost));
        let close = Close { date, account, value: float(value), cash: float(book.cash), total_turnover, total_cost };
        self.replay.add_close(close, float(self.spec.capital), bench);
    }
}
