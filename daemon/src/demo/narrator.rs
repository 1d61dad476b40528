//! Tells what the journal has recorded, and holds the simulated clock while a plan waits for a person.

use std::{
    io::{IsTerminal, stdin},
    thread,
    time::Instant,
};

use anyhow::Result;
use crossbeam::channel::{Receiver, bounded, never};
use qlive_config::Home;
use qlive_contracts::{Day, Fact, PlanId, Record};
use qlive_gateway::simulator::ClockControl;
use qlive_replay::Ledger;
use qlive_reports::{journal::LedgerReader, note, output::rows, say};

use super::approval::{self, Question};

pub(super) struct Narrator {
    home: Home,
    reader: LedgerReader,
    last_day: Day,
    link: String,
    shown: Vec<PlanId>,
    /// The latest question, and when it was asked.
    asked: Option<(Question, Instant)>,
    enter: Option<Receiver<()>>,
}

impl Narrator {
    pub(super) fn new(home: &Home, last_day: Day, link: String) -> Result<Self> {
        let enter = stdin().is_terminal().then(|| {
            let (pressed, enter) = bounded(1);
            thread::spawn(move || {
                for _line in stdin().lines().map_while(Result::ok) {
                    _ = pressed.try_send(());
                }
            });
            enter
        });
        Ok(Self {
            home: home.clone(),
            reader: LedgerReader::open(home)?,
            last_day,
            link,
            shown: Vec::new(),
            asked: None,
            enter,
        })
    }

    pub(super) fn after_step(&mut self) -> Result<ClockControl> {
        // Read before a new plan is shown, so that a key pressed earlier cannot approve it unseen.
        let is_pressed = self.enter.as_ref().unwrap_or(&never()).try_recv().is_ok();
        self.reader.catch_up(tell)?;
        let state = &self.reader.ledger.state;
        self.shown.retain(|id| state.plans.contains_key(id));
        let mut clock = ClockControl::Advance;
        for open in state.plans.values().filter(|open| open.plan.trade_day <= self.last_day) {
            let question = Question::of(open, state);
            let is_new = question.as_ref().is_some_and(|it| self.asked.as_ref().is_none_or(|(asked, _)| asked != it));
            if !self.shown.contains(&open.plan.id) {
                self.shown.push(open.plan.id.clone());
                // A table at each bar would bury the fills.
                if open.plan.bar.is_none() || is_new {
                    say!("\n{}", rows::plan_in_full(open, state));
                }
            }
            let Some(question) = question else { continue };
            if is_new {
                question.ask(&self.home, &self.link, self.enter.is_some());
                self.asked = Some((question, Instant::now()));
            } else if self.asked.as_ref().is_some_and(|(_, since)| since.elapsed() > approval::TIMEOUT) {
                continue;
            } else if is_pressed {
                _ = question.approve(&self.home).inspect_err(|error| note!("{error}"));
            }
            clock = ClockControl::Hold;
        }
        Ok(clock)
    }
}

fn tell(Record { at, fact, .. }: &Record, ledger: &Ledger) {
    let state = &ledger.state;
    match fact {
        Fact::Decided { decision, .. } => {
            say!("{at}  {} {} lines of {}", decision.verdict, decision.lines.len(), decision.plan)
        }
        Fact::BarDecided { decision, .. } => {
            let kept = match decision.unsettled.len() {
                0 => String::new(),
                count => format!("; T+1 keeps {count} that it would sell"),
            };
            say!("{at}  bar   {} stocks scored{kept}", decision.scored);
        }
        Fact::PlanMade { plan, .. } if plan.bar.is_some() => {
            let lines: Vec<String> = plan.lines.iter().map(|line| format!("{} {}", line.side, line.symbol)).collect();
            say!("{at}  plan  {}", lines.join(", "));
        }
        Fact::BarsSkipped { count, reason, .. } => say!("{at}  {count} bars skipped: {reason}"),
        Fact::MandateApproved { terms, .. } => say!("{at}  approved the mandate for {}", terms.day),
        Fact::Filled(fill) => {
            let order = &state.orders[fill.order].terms;
            say!(
                "{at}  fill  {:<4} {:>7} {} at {}, fees {}  ({})",
                order.side,
                fill.quantity,
                order.symbol,
                fill.price,
                fill.fees,
                order.id
            );
        }
        Fact::OrderUpdated { order, reason: Some(reason), .. } => {
            let order = &state.orders[*order];
            say!("{at}  order {} for {} is {}: {reason}", order.terms.id, order.terms.symbol, order.state);
        }
        Fact::LineBlocked { plan, line, refusal } => say!("{at}  line {line} of {plan} is blocked: {refusal}"),
        Fact::Distributed { symbol, cash, shares, .. } => {
            say!("{at}  {symbol} pays {cash} CNY and {} bonus shares", shares.unwrap_or_default())
        }
        Fact::Halted { switch, .. } => say!("{at}  {switch}"),
        Fact::Resumed { scope, .. } => say!("{at}  resumed {scope}"),
        Fact::DayClosed { day, .. } => {
            for instance in state.instances.values() {
                let equity = rows::money(instance.book.equity());
                let held = instance.book.positions.len();
                say!("{day} closed: {} is worth {equity} CNY and holds {held} stocks", instance.spec.name);
            }
        }
        _ => {}
    }
}
