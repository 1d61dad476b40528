//! Works the open plans. Each step follows from the durable state and the latest quotes alone, so a restart
//! carries on where the last run stopped and repeats nothing.

use qlive_contracts::{
    Fact, LineEnd, Money, Movement, MovementKind, OpenPlan, OrderId, Plan, PlanId, Price, Quote, Refusal, RefusalCode,
    ShareMovement, Shares, Size,
};
use qlive_execution::sizing;
use qlive_policies::ExecutionPolicy;
use qlive_risk::{Account, CheckedOrder, Gate, Intent};

use crate::{
    Turn,
    lines::{Next, Release},
    wishes::Wish,
};

impl Turn<'_> {
    pub(crate) fn work_plans(&mut self) {
        let plans: Vec<(PlanId, usize)> =
            self.state.plans.iter().map(|(id, open)| (id.clone(), open.progress.len())).collect();
        for (plan, lines) in plans {
            for line in 1..=lines as u32 {
                while self.step(&plan, line) {}
            }
            if self.state.plans[&plan].progress.iter().all(|line| line.end.is_some()) {
                self.record(Fact::PlanClosed { plan });
            }
        }
    }

    /// Returns whether the line may have more to do at once.
    fn step(&mut self, plan: &PlanId, line: u32) -> bool {
        match self.next(&self.gate(plan, line)) {
            Next::Nothing => {}
            Next::End(end) => self.record(Fact::LineEnded { plan: plan.clone(), line, end }),
            Next::Blocked(refusal) => self.report_obstacle(plan, line, refusal),
            Next::AskAgain { price, rest } => self.ask_again(plan, line, price, rest),
            Next::Send(release) => self.send(plan, line, release),
            Next::Start { volume } => {
                self.record(Fact::LineStarted { plan: plan.clone(), line, volume });
                return true;
            }
            Next::HandOver { shares, price } => {
                self.hand_over(plan, line, shares, price);
                return true;
            }
            Next::FixCash(cash) => {
                self.record(Fact::BuysSized { plan: plan.clone(), cash });
                return true;
            }
            Next::Trigger { size, base } => {
                self.record(Fact::LineSized { plan: plan.clone(), line, size, base });
                return true;
            }
            Next::Cancel(reason) => {
                let open = self.state.orders_of_line(plan, line).filter(|order| order.state.is_open());
                open.map(|order| order.terms.id).collect::<Vec<_>>().into_iter().for_each(|id| self.cancel(id, reason));
                return self.state.orders_of_line(plan, line).all(|order| !order.state.is_open());
            }
        }
        false
    }

    fn gate(&self, plan: &PlanId, line: u32) -> Gate<'_> {
        let plan = &self.state.plans[plan];
        let (line, rules) = (&plan.plan.lines[line as usize - 1], &self.instance_rules[&plan.plan.instance]);
        Gate {
            now: self.now,
            account: Account {
                state: self.state,
                instance: &self.state.instances[&plan.plan.instance],
                broker: &self.today.link.view,
            },
            plan,
            line,
            details: self.today.details.get(line.symbol),
            quote: self.today.quotes.get(line.symbol),
            market: &self.rules.market,
            cost: &rules.cost,
            limits: &rules.risk,
        }
    }

    pub(crate) fn execution_policy(&self, gate: &Gate<'_>) -> &ExecutionPolicy {
        &self.instance_rules[&gate.plan.plan.instance].execution
    }

    /// Sends `quantity` in as many orders as the size limits require, each through risk.
    fn send(&mut self, plan: &PlanId, line: u32, mut release: Release) {
        loop {
            match self.checked_slice(&self.gate(plan, line), release) {
                Ok(None) => return,
                Ok(Some((order, quote))) => {
                    release.quantity -= order.terms().quantity;
                    self.place(order, &quote);
                }
                Err(refusal) => return self.report_obstacle(plan, line, refusal),
            }
        }
    }

    fn checked_slice(
        &self,
        gate: &Gate<'_>,
        Release { quantity: wanted, limit, completes_line }: Release,
    ) -> Result<Option<(CheckedOrder, Quote)>, Refusal> {
        let market = gate.tradable()?;
        let quantity = sizing::next_slice(gate, &market, wanted, limit);
        if !quantity.is_positive() {
            return Ok(None);
        }
        let most = self.execution_policy(gate).max_orders_per_line as usize;
        if self.state.orders_of_line(&gate.plan.plan.id, gate.line.number).count() >= most {
            return Err(Refusal::new(RefusalCode::OrderCount, most, most + 1));
        }
        let id = OrderId { epoch: self.state.epoch, number: self.state.orders_placed + 1 };
        Ok(Some((gate.check(Intent { id, quantity, limit, completes_line })?, *market.quote)))
    }

    /// The exchange would never take these shares, as they are not the account's odd remainder.
    fn hand_over(&mut self, plan: &PlanId, line: u32, shares: Shares, price: Price) {
        let Gate { plan, line, .. } = self.gate(plan, line);
        let (owner, moved) =
            (Some(plan.plan.instance.clone()), ShareMovement::settled(line.symbol, -shares, price, self.now.day()));
        let cash = price.value_of(shares);
        self.move_from_unassigned(
            Movement { kind: MovementKind::Reassignment, owner, cash, shares: Some(moved) },
            None,
        );
    }

    fn report_obstacle(&mut self, plan: &PlanId, line: u32, refusal: Refusal) {
        let known = self.state.plans[plan].line(line).and_then(|(_, progress)| progress.obstacle.as_ref());
        if known.is_none_or(|known| known.code != refusal.code) {
            self.record(Fact::LineBlocked { plan: plan.clone(), line, refusal });
        }
    }

    /// Plans never change, so a line whose price has left its band comes back as a plan of its own.
    fn ask_again(&mut self, plan: &PlanId, number: u32, price: Price, rest: Size) {
        let Gate { account, plan: OpenPlan { plan: parent, .. }, line, .. } = self.gate(plan, number);
        let reason = format!("{price} is outside the approved {} to {}", line.lowest_price, line.highest_price);
        let wish = Wish { symbol: line.symbol, side: line.side, size: rest, reason };
        let (id, line) =
            (PlanId(format!("{plan}-L{number}")), self.estimate(account.instance, wish, price, Money::ZERO));
        let follow_up = Plan { id, follows: Some(plan.clone()), lines: vec![line], ..parent.clone() };
        self.record(Fact::LineEnded { plan: plan.clone(), line: number, end: LineEnd::Returned });
        self.record_plan(follow_up);
    }
}
