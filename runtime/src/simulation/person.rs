//! The trader, who looks in a few times a day. They see what is on disk, as the command line does.

use qlive_contracts::{bundle::*, *};
use qlive_engine::DECISION_VERSION;
use qlive_policies::ids;

use super::world::{Plant, World};

pub(super) const INTRADAY: &str = "bars";
const NAMES: [&str; 5] = ["a", "b", "c", INTRADAY, "paper"];

impl World {
    fn tell(&mut self, command: Command) {
        self.commands.push(command.clone());
        self.input(Event::Command { command, by: Actor::default() });
    }

    fn deploy(&mut self, name: &str) {
        let topk = TopkDropout {
            topk: 5,
            n_drop: 2,
            hold_thresh: 1,
            risk_degree: 0.95,
            only_tradable: false,
            forbid_all_trade_at_limit: true,
        };
        let algorithm = self.dice.pick(&["standard", "standard", "auction", "twap", "participation", "passive"]);
        let buy_timing = self.dice.pick(Timing::ALL);
        let sell_timing = if self.dice.one_in(4) { self.dice.pick(Timing::ALL) } else { buy_timing };
        let intraday =
            (name == INTRADAY).then(|| self.dice.pick(&["5min", "15min", "60min", "14:50"]).parse().unwrap());
        let mut deal = DealTerms::new(buy_timing, sell_timing, Some(Money::new(95, 3)));
        deal.intraday = intraday;
        let spec = InstanceSpec {
            name: name.parse().unwrap(),
            bundle: Hash::default(),
            capital: (self.dice.between(2, if intraday.is_some() { 5 } else { 18 }) * 100_000).into(),
            venue: if name == "paper" { Venue::Paper } else { Venue::Live },
            policies: self
                .rules
                .pin(
                    ids::COST,
                    if intraday.is_some() { ids::INTRADAY_RISK } else { ids::RISK },
                    &format!("execution_{algorithm}_v1"),
                )
                .unwrap(),
            rule: if name == "c" {
                Rule::TargetWeights(TargetWeights { topk: 6, weighting: Weighting::Equal, risk_degree: 0.9 })
            } else {
                Rule::TopkDropout(topk)
            },
            deal,
            first_signal_day: None,
            paper_record: None,
        };
        let certificate = Certificate {
            dossier: Hash::default(),
            bundle: spec.bundle,
            decision_version: DECISION_VERSION,
            overridden: Vec::new(),
            kind: None,
        };
        let stage = if name == "b" || (name == INTRADAY && self.dice.one_in(2)) { Stage::Approve } else { Stage::Auto };
        self.tell(Command::Deploy {
            spec: Box::new(spec),
            stage,
            admission: Some(Admission::Certified(certificate)),
            gates: Vec::new(),
        });
    }

    fn consider_mandate(&mut self, state: &State) {
        let instance: InstanceName = INTRADAY.parse().unwrap();
        let Some(day) = state.current_day() else { return };
        match self.dice.between(1, 12) {
            1 => self.tell(Command::WithdrawMandate { instance }),
            2..=7 => {
                let symbols = self.broker.exchange.details.keys().copied();
                let terms = MandateTerms {
                    day,
                    bundle: Hash::default(),
                    universe: self.dice.one_in(3).then(|| symbols.step_by(2).collect()),
                    max_gross_exposure: Money::new(self.dice.pick(&[6, 10, 10]), 1),
                    max_turnover: Money::new(self.dice.pick(&[5, 20, 20]), 1),
                    max_loss: Money::new(2, 2),
                };
                self.tell(Command::ApproveMandate { instance, terms });
            }
            _ => {}
        }
    }

    pub(super) fn person(&mut self) {
        let Some(state) = self.process.as_ref().map(|process| process.state()) else { return };
        self.end_excuses(&state);
        NAMES
            .into_iter()
            .filter(|name| !state.instances.contains_key(&name.parse().unwrap()))
            .for_each(|name| self.deploy(name));
        let instance: InstanceName = self.dice.pick(&NAMES[..4]).parse().unwrap();
        if state.account.disagreement.is_some() && !self.is_calm && self.dice.one_in(3) {
            // They sell out first, and settle when they next look in.
            return self
                .tell(Command::Halt(Switch { scope: HaltScope::Instance(instance), strength: Strength::Flatten }));
        }
        if let Some(disagreement) = &state.account.disagreement {
            let instance = Some(instance.clone())
                .filter(|_| disagreement.differences.iter().any(|it| matches!(it, Difference::Oversold { .. })));
            self.tell(Command::Settle { number: disagreement.number, instance });
        }
        for order in state.orders.open().filter(|order| order.state == OrderState::Unknown) {
            let id = order.terms.id.to_string();
            let is_absent = self
                .broker
                .exchange
                .tickets
                .iter()
                .rev()
                .any(|it| it.client_id == id && it.state == BrokerState::Rejected);
            if is_absent && self.dice.one_in(3) {
                self.tell(Command::Disown(order.terms.id));
            }
        }
        if self.is_calm {
            return self.tell(Command::Halt(Switch::halt(HaltScope::Everything)));
        }
        self.consider_mandate(&state);
        for open in state.plans.values().filter(|open| open.undecided() > 0) {
            let decide = |verdict, lines| {
                Command::Decide(Decision { plan: open.plan.id.clone(), plan_hash: open.hash, lines, verdict })
            };
            let line = self.dice.between(1, open.progress.len() as i64) as u32;
            match self.dice.between(1, 30) {
                1 => self.tell(decide(Verdict::Rejected, vec![line])),
                2..=6 if self.plant == Some(Plant::ApproveForThePerson) => {
                    self.input(Event::Command { command: decide(Verdict::Approved, Vec::new()), by: Actor::default() });
                }
                2..=6 => self.tell(decide(Verdict::Approved, vec![line])),
                7..=18 => self.tell(decide(Verdict::Approved, Vec::new())),
                19 => {
                    let (plan, plan_hash, to) = (open.plan.id.clone(), open.hash, ShrinkTo::Percent(50));
                    self.tell(Command::Shrink(Shrink { plan, plan_hash, lines: vec![line], to }));
                }
                _ => {}
            }
        }
        state.halts.iter().for_each(|halt| self.tell(Command::Resume(halt.switch.scope.clone(), None)));
        let spare: Vec<Symbol> = state
            .account
            .unassigned
            .positions
            .iter()
            .filter(|(_, it)| it.value() > Money::ZERO)
            .map(|(&symbol, _)| symbol)
            .collect();
        match self.dice.between(1, 60) {
            1..=3 => {
                let held = state.instances.get(&instance).and_then(|it| it.book.positions.keys().next());
                let scope = match (self.dice.between(1, 5), held) {
                    (1, _) => HaltScope::Everything,
                    (2, _) => HaltScope::Account,
                    (3, Some(&symbol)) => HaltScope::Instrument(symbol),
                    _ => HaltScope::Instance(instance),
                };
                let strength = self.dice.pick(Strength::ALL);
                self.tell(Command::Halt(Switch { scope, strength }));
            }
            7..=20
                if state
                    .instances
                    .get(&instance)
                    .is_some_and(|it| it.stage == Stage::Approve && &*instance.to_string() != "b") =>
            {
                self.tell(Command::SetStage { instance, stage: Stage::Auto, admission: None, gates: Some(Vec::new()) });
            }
            4 | 5 => {
                let stage = self.dice.pick(&[Stage::Advice, Stage::Approve, Stage::Auto, Stage::Auto, Stage::Auto]);
                self.tell(Command::SetStage { instance, stage, admission: None, gates: Some(Vec::new()) });
            }
            6 if !spare.is_empty() => {
                let holdings = vec![SetHolding { symbol: self.dice.pick(&spare), quantity: None, price: None }];
                self.tell(Command::Adopt { instance, holdings });
            }
            _ => {}
        }
    }
}
