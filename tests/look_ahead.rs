//! No intraday decision depends on a later quote, however far the building of bars has run ahead of it.

use std::{ops::Range, sync::Arc};

use proptest::{prelude::*, test_runner::TestRunner};
use qlive_contracts::*;
use qlive_engine::{Effects, Engine, Rules};
use qlive_market::{FeedBars, LiveDay, Provider, SimulatedMarket, Step};
use qlive_policies::{Library, ids};
use qlive_replay::{Period, decide, research_spec, simulated_market};
use qlive_strategies::{BarScorer, BarSource};
use qlive_testkit::{day, seeded};
use rand_chacha::{
    ChaCha8Rng,
    rand_core::{RngCore, SeedableRng},
};

use crate::support::Folder;

const DAY: &str = "2026-12-30";
const STRATEGY: &str = "universe: [SH609900, SH609901, SZ004902, SZ309904, SH689905]
factors: {range: 'Mean(($high - $low) / $open, 3)', dip: '$vwap / $close', busy: '$volume / Mean($volume, 20)'}
portfolio: {rule: top, count: 2}
schedule: 15min
";

struct Setup {
    strategy: Arc<qlive_strategies::Strategy>,
    provider: Provider,
    rules: Rules,
    spec: InstanceSpec,
}

/// It has the whole day's bars before the first is asked for.
struct WholeDay<'a>(&'a Setup, LiveDay);

impl BarSource for WholeDay<'_> {
    fn history(&self) -> Result<Provider, BadInput> {
        Ok(self.0.provider.clone())
    }

    fn calendar(&self) -> Calendar {
        self.0.rules.calendar.clone()
    }

    fn feed(&mut self, day: Day, minutes: Range<u32>, known: u32) -> Result<Option<FeedBars>, BadInput> {
        Ok((day == self.1.day()).then(|| self.1.bars(minutes, known)))
    }
}

/// Each decision, with the lines of its plan.
fn decisions(setup: &Setup, steps: &[Step]) -> Vec<(BarDecision, Vec<Line>)> {
    let mut source = WholeDay(setup, LiveDay::new(day(DAY)));
    steps.iter().for_each(|step| source.1.take(step.at, &step.event));
    let mut scorer = BarScorer::new(&setup.strategy).unwrap();
    let mut engine = Engine::new(setup.rules.clone(), State::default()).unwrap();
    let (spec, admission) = (Box::new(setup.spec.clone()), Some(Admission::Simulation));
    let command = Command::Deploy { spec, stage: Stage::Auto, admission, gates: Vec::new() };
    let first = [Event::Start { epoch: 1 }, Event::Command { command, by: Actor::default() }];
    let first = first.map(|event| Step { at: SimulatedMarket::dawn(day(DAY)), event });
    let (mut effects, mut number) = (Effects::default(), 0);
    for Step { at, event } in first.iter().chain(steps).cloned() {
        let mut events = vec![event];
        while let Some(event) = events.pop() {
            number += 1;
            engine.handle(&Input { number, at, event }, &mut effects).unwrap();
            for request in effects.score_requests.drain(..) {
                let outcome = match scorer.score(&mut source, request.bar.unwrap(), (5, at)) {
                    Ok(scores) => {
                        let seen = (scorer.latest().unwrap(), request.bar, &scores);
                        let own = (request.snapshot.as_deref().unwrap(), &[][..]);
                        ScoreOutcome::Scores(decide((&setup.strategy, None), &setup.rules, seen, own).unwrap().unwrap())
                    }
                    Err(cause) => ScoreOutcome::Unavailable(cause.to_string()),
                };
                events.push(Event::Scored(ScoreResult { request, outcome }));
            }
        }
    }
    let mut decided: Vec<(BarDecision, Vec<Line>)> = Vec::new();
    for record in effects.records {
        match record.fact {
            Fact::BarDecided { decision, .. } => decided.push((decision, Vec::new())),
            Fact::PlanMade { plan, .. } => decided.last_mut().unwrap().1 = plan.lines,
            _ => {}
        }
    }
    decided
}

/// Drops some of the quotes that are stamped after `moment`, and gives the others other prices and more volume.
fn changed_after(steps: &[Step], moment: Timestamp, seed: u64) -> Vec<Step> {
    let mut dice = ChaCha8Rng::seed_from_u64(seed);
    let mut steps = steps.to_vec();
    for (number, step) in (1..).zip(&mut steps) {
        let Event::Quotes(quotes) = &mut step.event else { continue };
        quotes.retain(|quote| quote.at <= moment || dice.next_u32() % 10 > 0);
        for quote in quotes.iter_mut().filter(|quote| quote.at > moment) {
            quote.last = quote.last + Price(10 * (i64::from(dice.next_u32() % 41) - 20));
            (quote.high, quote.low) = (quote.high.max(quote.last) + Price(10), quote.low.min(quote.last));
            quote.volume += Shares(1000 * number);
            quote.amount_cents += 100 * number * quote.last.0;
        }
    }
    steps
}

#[test]
fn changing_the_quotes_after_a_moment_changes_no_decision_up_to_it() {
    let folder = Folder::new();
    folder.run("data synthetic --freq 15min --out data");
    std::fs::write(folder.join("strategy.yaml"), STRATEGY).unwrap();
    let bundle = qlive_bridge::open(&folder.join("strategy.yaml")).unwrap();
    let strategy = qlive_strategies::Strategy::load(&bundle, None).unwrap();
    let provider = Provider::open(&folder.join("data")).unwrap();
    let rules =
        Rules::new(Arc::new(Library::built_in()), ids::MARKET, ids::AS_OF, provider.calendar().unwrap()).unwrap();
    let period = Period::of(&strategy, &provider, Some(day(DAY)), Some(day(DAY))).unwrap();
    let spec = research_spec("a".parse().unwrap(), bundle.hash(), &strategy, &period, &rules);
    let spec = InstanceSpec { capital: 1_000_000.into(), first_signal_day: Some(day(DAY)), ..spec };
    let steps = simulated_market(&strategy, &provider, (day(DAY), day(DAY)), &rules).unwrap().steps(day(DAY));
    let setup = Setup { strategy, provider, rules, spec };
    let unchanged = decisions(&setup, &steps);
    assert!(unchanged.len() == 16 && !unchanged[0].1.is_empty(), "{unchanged:?}");

    // A bar's very end is where a quote is most likely to leak in.
    let cases = (1..14_u32, prop_oneof![Just(0), 0..900], any::<u64>());
    let property = |(bars, seconds, seed): (u32, i32, u64)| {
        let moment = day(DAY).at(minute_end(15 * bars)).plus_seconds(seconds);
        // Prints that trail the morning belong to its last bar.
        let moment = if bars == 8 { moment.plus_seconds(300) } else { moment };
        let changed = decisions(&setup, &changed_after(&steps, moment, seed));
        let kept = bars as usize;
        prop_assert_eq!(&changed[..kept], &unchanged[..kept]);
        prop_assert_ne!(&changed[kept..], &unchanged[kept..]);
        Ok(())
    };
    TestRunner::new(seeded(24)).run(&cases, property).unwrap();
}
