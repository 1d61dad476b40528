//! One instance that holds the best two of a few stocks, driven by hand.

mod account;
mod algorithms;
mod approvals;
mod checks;
mod clock;
mod deal_terms;
mod escapes;
mod evening_data;
mod ex_dates;
mod floor;
mod funds;
mod intraday;
mod life;
mod live;
mod marks;
mod missed_windows;
mod monitors;
mod other_rules;
mod quotes;
mod steps;
mod switches;
mod targets;

use std::sync::Arc;

use qlive_contracts::{bundle::*, *};
use qlive_policies::{Library, Listing, built_in_calendar, ids};
use qlive_risk::Account;
use qlive_testkit::{day, moment, price, symbol};
use rust_decimal::dec;

use crate::*;

const A: &str = "SH600001";
const B: &str = "SZ300002";
const C: &str = "SH600003";

const TOP_TWO: Rule = Rule::TopkDropout(TopkDropout {
    topk: 2,
    n_drop: 1,
    hold_thresh: 1,
    risk_degree: 0.95,
    only_tradable: false,
    forbid_all_trade_at_limit: true,
});

struct Harness {
    engine: Engine,
    records: Vec<Record>,
    requests: Vec<ScoreRequest>,
    /// What has gone to the broker.
    sent: Vec<NewOrder>,
    cancels: Vec<OrderId>,
    queries: Vec<Query>,
    bars: Option<DayBars>,
    date: &'static str,
    volume: i64,
    /// Signs its commands.
    who: &'static str,
}

fn rules() -> Rules {
    Rules::new(Arc::new(Library::built_in()), ids::MARKET, ids::AS_OF, built_in_calendar()).unwrap()
}

fn rules_with(changes: &[(&str, &str)]) -> Rules {
    let mut text = include_str!("../../../policies/frozen/risk_research_v1.yaml").replace("risk_research_v1", "own");
    for (setting, value) in changes {
        let start =
            text.find(&format!(" {setting}: ")).or(text.find(&format!("{{{setting}: "))).unwrap() + setting.len() + 3;
        let is_inline = text[..start].rsplit('\n').next().unwrap().contains('{');
        let length = text[start..].find(if is_inline { &[',', '}'][..] } else { &['\n'] }).unwrap();
        text.replace_range(start..start + length, value);
    }
    Rules { library: Arc::new(qlive_policies::Library::with(&text).unwrap()), ..rules() }
}

fn name() -> InstanceName {
    "alpha".parse().unwrap()
}

fn spec(timing: Timing, algorithm: &str) -> InstanceSpec {
    InstanceSpec {
        name: name(),
        bundle: Hash::default(),
        capital: dec!(100_000),
        venue: Venue::Paper,
        policies: rules().pin(ids::COST, ids::RESEARCH_RISK, &format!("execution_{algorithm}_v1")).unwrap(),
        rule: TOP_TWO,
        deal: DealTerms::at(timing),
        first_signal_day: None,
        paper_record: None,
    }
}

impl Harness {
    /// On the evening of Tuesday 2025-06-03, with a plan to buy A and B.
    fn new(stage: Stage, timing: Timing) -> Self {
        let mut desk = Self::unscored(stage, timing, "2025-06-03");
        desk.score("16:00:00", [A, B, C]);
        desk
    }

    fn unscored(stage: Stage, timing: Timing, date: &'static str) -> Self {
        Self::with_rule(TOP_TWO, stage, timing, date)
    }

    fn with_rule(rule: Rule, stage: Stage, timing: Timing, date: &'static str) -> Self {
        let mut desk = Self::empty(date);
        desk.deploy("16:00:00", InstanceSpec { rule, ..spec(timing, "standard") }, stage).unwrap();
        desk
    }

    /// As [`Harness::new`], at the open and under a risk policy that is the research one with these changes to its text.
    fn under(changes: &[(&str, &str)], stage: Stage) -> Self {
        let mut desk = Self::with_rules(rules_with(changes), "2025-06-03");
        desk.deploy("16:00:00", desk.own(spec(Timing::Open, "standard")), stage).unwrap();
        desk.score("16:00:00", [A, B, C]);
        desk
    }

    fn own(&self, spec: InstanceSpec) -> InstanceSpec {
        InstanceSpec { policies: self.engine.rules.pin(ids::COST, "own", &spec.policies.execution.id).unwrap(), ..spec }
    }

    /// At 09:31 on 2025-06-05, with 4,700 of A and of B that were bought at 10.00 the day before, and no plan.
    fn holding(changes: &[(&str, &str)]) -> Self {
        let mut desk = Self::under(changes, Stage::Auto);
        desk.trade_the_open("2025-06-04");
        desk.score("15:05:00", [A, B, C]);
        desk.open("2025-06-05");
        desk.quote("09:31:00", [10.0; 3]);
        desk
    }

    fn trade_the_open(&mut self, date: &'static str) {
        self.open(date);
        ["09:20:00", "09:25:00"].into_iter().for_each(|time| self.quote(time, [10.0; 3]));
    }

    fn instance(&self) -> &Instance {
        &self.engine.state.instances[&name()]
    }

    fn throw(&mut self, time: &str, strength: Strength, scope: HaltScope) {
        self.command(time, Command::Halt(Switch { scope, strength })).unwrap();
    }

    fn switches(&self) -> Vec<String> {
        self.engine.state.halts.iter().map(|halt| halt.switch.to_string()).collect()
    }

    fn set_stage(&mut self, time: &str, stage: Stage) -> Result<(), CommandError> {
        self.command(time, Command::SetStage { instance: name(), stage, admission: None, gates: Some(Vec::new()) })
    }

    fn shrink(&mut self, time: &str, lines: &[u32], to: ShrinkTo) -> Result<(), CommandError> {
        let (plan, plan_hash) = self.last_plan();
        self.command(time, Command::Shrink(Shrink { plan: plan.id, plan_hash, lines: lines.to_vec(), to }))
    }

    fn empty(date: &'static str) -> Self {
        Self::with_rules(rules(), date)
    }

    fn with_rules(rules: Rules, date: &'static str) -> Self {
        let engine = Engine::new(rules, State::default()).unwrap();
        let (records, requests, sent, cancels, queries, bars) = Default::default();
        let mut desk = Self { engine, records, requests, sent, cancels, queries, bars, date, volume: 0, who: "" };
        desk.send("15:50:00", Event::Start { epoch: 1 }).unwrap();
        desk
    }

    fn deploy(&mut self, time: &str, spec: InstanceSpec, stage: Stage) -> Result<(), CommandError> {
        let certificate = Certificate {
            dossier: Hash::default(),
            bundle: spec.bundle,
            decision_version: DECISION_VERSION,
            overridden: Vec::new(),
            kind: None,
        };
        let admission =
            Some(if spec.venue == Venue::Live { Admission::Certified(certificate) } else { Admission::Simulation });
        self.command(time, Command::Deploy { spec: Box::new(spec), stage, admission, gates: Vec::new() })
    }

    fn at(&self, time: &str) -> Timestamp {
        moment(&format!("{} {time}", self.date))
    }

    fn send(&mut self, time: &str, event: Event) -> Result<(), CommandError> {
        let mut effects = Effects::default();
        let input = Input { number: (self.records.len() + self.queries.len()) as u64, at: self.at(time), event };
        let answer = self.engine.handle(&input, &mut effects);
        self.records.extend(effects.records);
        self.requests.extend(effects.score_requests);
        self.sent.extend(effects.orders.iter().map(|order| order.terms().clone()));
        self.cancels.extend(effects.cancels);
        self.queries.extend(effects.queries);
        self.bars = effects.day_bars.or(self.bars.take());
        answer
    }

    fn command(&mut self, time: &str, command: Command) -> Result<(), CommandError> {
        self.send(time, Event::Command { command, by: Actor { who: self.who.into(), reason: String::new() } })
    }

    fn decide(&mut self, time: &str, verdict: Verdict, lines: &[u32]) -> Result<(), CommandError> {
        let (plan, plan_hash) = self.last_plan();
        self.command(time, Command::Decide(Decision { plan: plan.id, plan_hash, lines: lines.to_vec(), verdict }))
    }

    fn last_plan(&self) -> (Plan, Hash) {
        let made = |record: &Record| match &record.fact {
            Fact::PlanMade { plan, hash } => Some((plan.clone(), *hash)),
            _ => None,
        };
        self.records.iter().rev().find_map(made).unwrap()
    }

    fn score(&mut self, time: &str, best_first: [&str; 3]) {
        self.score_as(time, [0, 1, 2].map(|place| (best_first[place], -(place as f64))), 10.0);
    }

    fn score_as(&mut self, time: &str, values: [(&str, f64); 3], close: f64) {
        self.send(time, Event::Tick).unwrap();
        let score =
            |(name, value)| Score { symbol: symbol(name), value, close: price(close), suspended: false, factor: None };
        let scores = Scores::from_history(values.map(score).to_vec());
        let request = self.requests.last().unwrap().clone();
        self.send(time, Event::Scored(ScoreResult { request, outcome: ScoreOutcome::Scores(scores) })).unwrap();
    }

    fn details(&self, name: &str) -> InstrumentDay {
        let (symbol, day, reference) = (symbol(name), day(self.date), price(10.0));
        let limits = self.engine.rules.market.board(symbol).unwrap().price_limits(day, reference, Listing::default());
        InstrumentDay {
            symbol,
            day,
            reference,
            limits,
            suspended: false,
            distribution: None,
            profile: Profile::default(),
        }
    }

    fn open(&mut self, date: &'static str) {
        (self.date, self.volume) = (date, 0);
        self.send("09:00:00", Event::Instruments([A, B, C].map(|name| self.details(name)).to_vec())).unwrap();
    }

    /// Quotes A, B and C with deep books, their asks at these prices.
    fn quote(&mut self, time: &str, prices: [f64; 3]) {
        self.volume += if time < "09:25:00" { 0 } else { 100_000 };
        let quote = |(name, yuan)| {
            let mut quote = Quote::untraded(symbol(name), self.at(time), price(10.0));
            (quote.last, quote.volume) = (price(yuan), Shares(self.volume));
            quote.asks[0] = Level { price: price(yuan), size: Shares(50_000) };
            quote.bids[0] = Level { price: price(yuan - 0.01), size: Shares(50_000) };
            quote
        };
        let quotes = [A, B, C].into_iter().zip(prices).map(quote).collect();
        self.send(time, Event::Quotes(quotes)).unwrap();
    }

    fn trade_the_close(&mut self, date: &'static str) {
        self.open(date);
        ["14:50:00", "14:51:00", "14:58:00", "15:00:00"].into_iter().for_each(|time| self.quote(time, [10.0; 3]));
    }

    fn restart(&mut self, time: &str) {
        let mut state = State::default();
        self.records.iter().for_each(|record| apply(&mut state, record).unwrap());
        assert_eq!(&state, self.engine.state());
        let epoch = state.epoch + 1;
        self.engine = Engine::new(Rules { calendar: built_in_calendar(), ..self.engine.rules.clone() }, state).unwrap();
        self.send(time, Event::Start { epoch }).unwrap();
        self.send(time, Event::Instruments([A, B, C].map(|name| self.details(name)).to_vec())).unwrap();
    }

    fn book(&self) -> &Book {
        &self.engine.state.instances[&name()].book
    }

    fn orders(&self) -> Vec<String> {
        let shown = |order: &Order| {
            let NewOrder { side, quantity, symbol, limit, .. } = order.terms;
            format!("{side} {quantity} {symbol} {limit} {}", order.state)
        };
        self.engine.state.orders.all().iter().map(shown).collect()
    }

    fn obstacles(&self) -> Vec<Option<RefusalCode>> {
        let progress = &self.engine.state.plans.values().next().unwrap().progress;
        progress.iter().map(|line| line.obstacle.as_ref().map(|refusal| refusal.code)).collect()
    }
}

#[test]
fn a_close_plan_sells_before_the_auction_and_buys_in_it_with_the_proceeds() {
    let mut desk = Harness::new(Stage::Auto, Timing::Close);
    desk.trade_the_close("2025-06-04");
    assert_eq!(desk.orders(), ["buy 4700 SH600001 10.20 filled", "buy 4700 SZ300002 10.20 filled"]);
    assert_eq!(desk.book().cash, dec!(100_000) - dec!(2) * (dec!(47_000) + dec!(11.75) + dec!(0.47)));
    assert_eq!(desk.book().sellable(symbol(A)), Shares::ZERO);

    desk.score("15:05:00", [C, B, A]);
    desk.trade_the_close("2025-06-05");
    assert_eq!(desk.orders(), ["sell 4700 SH600001 9.90 filled", "buy 5000 SH600003 10.20 filled"]);
    assert_eq!(desk.book().cash, dec!(5975.56) + dec!(46_953) - dec!(35.69) - dec!(50_013));
    assert!(desk.engine.state.plans.is_empty());
}

#[test]
fn an_open_plan_buys_only_after_its_sells_have_filled() {
    let mut desk = Harness::new(Stage::Auto, Timing::Open);
    desk.open("2025-06-04");
    ["09:20:00", "09:25:00"].into_iter().for_each(|time| desk.quote(time, [10.0; 3]));
    assert_eq!(desk.book().positions.len(), 2);

    desk.score("15:05:00", [C, B, A]);
    desk.open("2025-06-05");
    ["09:20:00", "09:25:00"].into_iter().for_each(|time| desk.quote(time, [10.0; 3]));
    assert_eq!(desk.orders(), ["sell 4700 SH600001 9.80 filled"]);
    desk.quote("09:30:00", [10.0; 3]);
    desk.quote("09:30:10", [10.0, 10.0, 10.5]);
    assert_eq!(desk.orders()[1..], ["buy 5000 SH600003 10.10 working"]);
    desk.quote("09:30:20", [10.0, 10.0, 10.5]);
    assert_eq!(desk.orders()[1..], ["buy 5000 SH600003 10.10 cancelled", "buy 4700 SH600003 10.60 working"]);
}

#[test]
fn advice_and_an_unanswered_plan_send_nothing_and_expire() {
    for stage in [Stage::Advice, Stage::Approve] {
        let mut desk = Harness::new(stage, Timing::Close);
        desk.trade_the_close("2025-06-04");
        assert!(desk.orders().is_empty() && desk.engine.state.plans.is_empty());
        assert!(matches!(desk.decide("15:00:01", Verdict::Approved, &[]), Err(CommandError::PlanNotOpen(_))));
    }
    let refusal = Harness::new(Stage::Advice, Timing::Close).decide("17:00:00", Verdict::Approved, &[]);
    assert!(matches!(refusal, Err(CommandError::NotAtApprove { .. })));
}

#[test]
fn approval_is_by_line_bound_to_the_hash_and_safe_to_repeat() {
    let mut desk = Harness::new(Stage::Approve, Timing::Close);
    let stale =
        Decision { plan: desk.last_plan().0.id, plan_hash: Hash::default(), lines: vec![], verdict: Verdict::Approved };
    assert!(matches!(desk.command("17:00:00", Command::Decide(stale)), Err(CommandError::WrongHash(_))));
    assert!(matches!(
        desk.decide("17:00:00", Verdict::Approved, &[1, 3]),
        Err(CommandError::UnknownLine { line: 3, .. })
    ));
    desk.decide("17:00:00", Verdict::Rejected, &[1]).unwrap();
    assert!(matches!(desk.decide("17:00:00", Verdict::Approved, &[1]), Err(CommandError::LineIsOver { .. })));
    desk.decide("17:00:00", Verdict::Approved, &[]).unwrap();
    let recorded = desk.records.len();
    desk.decide("17:00:00", Verdict::Approved, &[]).unwrap();
    assert_eq!(desk.records.len(), recorded);
    desk.trade_the_close("2025-06-04");
    assert_eq!(desk.orders(), ["buy 4700 SZ300002 10.20 filled"]);
}

#[test]
fn a_change_of_stage_voids_unused_approvals() {
    let mut desk = Harness::new(Stage::Approve, Timing::Close);
    desk.decide("17:00:00", Verdict::Approved, &[]).unwrap();
    for stage in [Stage::Advice, Stage::Approve] {
        desk.command("18:00:00", Command::SetStage { instance: name(), stage, admission: None, gates: None }).unwrap();
    }
    desk.trade_the_close("2025-06-04");
    assert!(desk.orders().is_empty());
}

#[test]
fn a_price_outside_the_approved_band_returns_to_the_person() {
    let mut desk = Harness::new(Stage::Approve, Timing::Close);
    desk.decide("17:00:00", Verdict::Approved, &[]).unwrap();
    desk.open("2025-06-04");
    desk.quote("14:58:00", [10.0, 11.5, 10.0]);
    assert_eq!(desk.orders(), ["buy 4700 SH600001 10.20 working"]);
    assert_eq!(desk.last_plan().0.id.as_str(), "alpha-20250604-L2");
    desk.decide("14:58:30", Verdict::Approved, &[]).unwrap();
    assert_eq!(desk.orders()[1], "buy 4100 SZ300002 11.73 working");
}

#[test]
fn an_ex_date_is_booked_once_and_rescales_the_approved_band() {
    let mut desk = Harness::new(Stage::Approve, Timing::Close);
    desk.decide("17:00:00", Verdict::Approved, &[]).unwrap();
    desk.trade_the_close("2025-06-04");
    desk.score("15:05:00", [C, B, A]);
    desk.decide("17:00:00", Verdict::Approved, &[1]).unwrap();
    let equity = desk.book().equity();
    desk.open("2025-06-05");
    let distribution = Some(Distribution { cash: dec!(0.25), bonus_shares: dec!(0.3), ..Distribution::default() });
    let ex_date = InstrumentDay { reference: price(7.5), limits: None, distribution, ..desk.details(A) };
    for _ in 0..2 {
        desk.restart("09:10:00");
        desk.send("09:10:00", Event::Instruments(vec![ex_date.clone()])).unwrap();
    }
    assert_eq!((desk.book().equity(), desk.book().sellable(symbol(A))), (equity, Shares(6110)));
    desk.quote("14:50:00", [7.5, 10.0, 10.0]);
    assert_eq!(desk.orders(), ["sell 6110 SH600001 7.42 working"]);
}

#[test]
fn a_halt_cancels_when_the_exchange_allows_and_survives_a_restart() {
    let mut desk = Harness::new(Stage::Auto, Timing::Open);
    desk.open("2025-06-04");
    desk.quote("09:20:00", [10.0; 3]);
    desk.command("09:21:00", Command::Halt(Switch::halt(HaltScope::Instance(name())))).unwrap();
    assert!(desk.orders().iter().all(|order| order.ends_with("working")), "no cancels from 09:20");
    desk.quote("09:25:00", [10.0, 10.5, 10.0]);
    desk.quote("09:30:00", [10.0; 3]);
    assert_eq!(desk.orders(), ["buy 4700 SH600001 10.20 filled", "buy 4700 SZ300002 10.20 cancelled"]);

    desk.restart("09:31:00");
    desk.quote("09:31:03", [10.0; 3]);
    assert_eq!(desk.obstacles(), [None, Some(RefusalCode::Halted)]);
    assert!(matches!(
        desk.command("09:31:04", Command::Resume(HaltScope::Everything, None)),
        Err(CommandError::OtherHalt(_))
    ));
    desk.command("09:31:05", Command::Resume(HaltScope::Instance(name()), None)).unwrap();
    assert_eq!(desk.orders()[2], "buy 4700 SZ300002 10.10 working");
    assert_eq!(desk.engine.state.orders.all().last().unwrap().terms.id.to_string(), "E2N3");
}

#[test]
fn suspended_and_stale_instruments_get_no_order_while_others_trade() {
    let mut desk = Harness::new(Stage::Auto, Timing::Close);
    desk.open("2025-06-04");
    desk.send("09:00:00", Event::Instruments(vec![InstrumentDay { suspended: true, ..desk.details(A) }])).unwrap();
    desk.quote("14:56:14", [10.0; 3]);
    desk.send("14:57:15", Event::Tick).unwrap();
    assert_eq!(desk.obstacles(), [Some(RefusalCode::Suspended), Some(RefusalCode::StaleQuote)]);
    desk.quote("14:57:18", [10.0; 3]);
    assert_eq!(desk.orders(), ["buy 4700 SZ300002 10.20 working"]);

    desk.send("15:05:00", Event::Tick).unwrap();
    assert_eq!(desk.orders(), ["buy 4700 SZ300002 10.20 expired"]);
    assert_eq!(
        Account {
            state: &desk.engine.state,
            instance: &desk.engine.state.instances[&name()],
            broker: &desk.engine.session.link.view
        }
        .free_cash(),
        dec!(100_000)
    );
}

#[test]
fn a_signal_waits_over_a_holiday_but_late_scores_are_discarded() {
    let mut desk = Harness::unscored(Stage::Auto, Timing::Close, "2025-09-30");
    desk.date = "2025-10-05";
    desk.score("10:00:00", [A, B, C]);
    assert_eq!((desk.last_plan().0.signal_day, desk.last_plan().0.trade_day), (day("2025-09-30"), day("2025-10-09")));

    let mut desk = Harness::unscored(Stage::Auto, Timing::Open, "2025-06-03");
    desk.open("2025-06-04");
    desk.score("10:00:00", [A, B, C]);
    assert!(desk.engine.state.plans.is_empty());
    assert!(desk.records.iter().any(|record| matches!(record.fact, Fact::PlanMissed { .. })));
}

#[test]
fn a_corrected_calendar_replaces_the_waiting_plan_and_its_approval() {
    let mut desk = Harness::unscored(Stage::Approve, Timing::Close, "2025-06-03");
    desk.engine.rules.calendar = Calendar::of_trading_days(&["2025-06-03", "2025-06-05"].map(day)).unwrap();
    desk.score("16:00:00", [A, B, C]);
    desk.decide("17:00:00", Verdict::Approved, &[]).unwrap();
    desk.date = "2025-06-04";
    desk.restart("16:00:00");
    desk.score("16:00:00", [C, B, A]);
    let open: Vec<_> = desk.engine.state.plans.values().map(|open| (open.plan.id.as_str(), open.undecided())).collect();
    assert_eq!(open, [("alpha-20250605-R", 2)]);
}

#[test]
fn a_plan_for_a_day_that_turns_out_closed_is_made_again_for_the_next() {
    let mut desk = Harness::unscored(Stage::Approve, Timing::Close, "2025-06-03");
    desk.score("16:00:00", [A, B, C]);
    desk.decide("17:00:00", Verdict::Approved, &[]).unwrap();
    let waiting = |desk: &Harness| -> Vec<(Day, usize)> {
        desk.engine.state.plans.values().map(|open| (open.plan.trade_day, open.undecided())).collect()
    };
    desk.send("17:30:00", Event::Calendar(built_in_calendar())).unwrap();
    assert_eq!(waiting(&desk), [(day("2025-06-04"), 0)]);

    let corrected = Calendar::of_trading_days(&["2025-06-03", "2025-06-05"].map(day)).unwrap();
    desk.send("18:00:00", Event::Calendar(corrected)).unwrap();
    desk.score("18:00:01", [A, B, C]);
    assert_eq!(waiting(&desk), [(day("2025-06-05"), 2)]);
}

#[test]
fn nothing_is_planned_past_the_calendar_until_it_is_extended() {
    let mut desk = Harness::unscored(Stage::Auto, Timing::Close, "2027-12-31");
    assert!(desk.requests.is_empty());
    let problem = desk.engine.state.instances[&name()].planning_problem.clone().unwrap();
    assert!(problem.contains("2028-01-01 is outside the trading calendar"), "{problem}");

    let extended = built_in_calendar().extended(&[day("2028-01-04")], day("2028-01-04"));
    desk.send("18:00:00", Event::Calendar(extended)).unwrap();
    desk.score("18:00:01", [A, B, C]);
    assert_eq!(desk.last_plan().0.trade_day, day("2028-01-04"));
}
