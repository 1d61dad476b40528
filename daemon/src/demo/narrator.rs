//! Tells what the journal has recorded, and holds the simulated clock while a plan waits for a person.

use std::{
    env,
    io::{IsTerminal, stdin},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use crossbeam::channel::{Receiver, bounded, never};
use qlive_config::Home;
use qlive_contracts::{Day, Fact, PlanId, Record, Verdict};
use qlive_gateway::simulator::ClockControl;
use qlive_replay::Ledger;
use qlive_reports::{
    journal::LedgerReader,
    note,
    output::{rows, shell_word},
    say,
};
use qlive_runtime::control::Client;

const APPROVAL_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Narrator {
    home: Home,
    reader: LedgerReader,
    last_day: Day,
    link: String,
    /// The plans shown, and when.
    shown: Vec<(PlanId, Instant)>,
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
        Ok(Self { home: home.clone(), reader: LedgerReader::open(home)?, last_day, link, shown: Vec::new(), enter })
    }

    pub(super) fn after_step(&mut self) -> Result<ClockControl> {
        // Read before a new plan is shown, so that a key pressed earlier cannot approve it unseen.
        let is_pressed = self.enter.as_ref().unwrap_or(&never()).try_recv().is_ok();
        self.reader.catch_up(tell)?;
        let state = &self.reader.ledger.state;
        self.shown.retain(|(id, _)| state.plans.contains_key(id));
        let mut clock = ClockControl::Advance;
        for open in state.plans.values().filter(|open| open.plan.trade_day <= self.last_day) {
            let id = &open.plan.id;
            let is_waiting = state.is_waiting(open);
            match self.shown.iter().find(|(shown, _)| shown == id) {
                None => {
                    say!("\n{}", rows::plan_in_full(open, state));
                    if is_waiting {
                        self.explain_approval(id);
                    }
                    self.shown.push((id.clone(), Instant::now()));
                }
                Some((_, since)) if since.elapsed() > APPROVAL_TIMEOUT => continue,
                Some(_) if is_waiting && is_pressed => {
                    let approved = Client::connect(&self.home).and_then(|mut client| {
                        let plan = client.open_plan(id.as_str())?;
                        client.decide(plan, &[], Verdict::Approved, String::new())
                    });
                    _ = approved.inspect_err(|error| note!("{error}"));
                }
                Some(_) => {}
            }
            if is_waiting {
                clock = ClockControl::Hold;
            }
        }
        Ok(clock)
    }

    fn explain_approval(&self, plan: &PlanId) {
        let program = shell_word(&env::current_exe().unwrap_or(Path::new("qlive").to_owned()));
        let enter = if self.enter.is_some() { "press Enter, or " } else { "" };
        say!("\nThe plan is waiting. Answer it in the console: {}", self.link);
        say!("Or to approve it here, {enter}run in another terminal:");
        say!("  {program} approve {plan} --home {}", shell_word(self.home.root()));
        say!(
            "`reject` turns it down. The simulated clock waits {} s; unanswered, nothing is sent.",
            APPROVAL_TIMEOUT.as_secs()
        );
    }
}

fn tell(Record { at, fact, .. }: &Record, ledger: &Ledger) {
    let state = &ledger.state;
    match fact {
        Fact::Decided { decision, .. } => {
            say!("{at}  {} {} lines of {}", decision.verdict, decision.lines.len(), decision.plan)
        }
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
