//! Works the open plans. Each step follows from the durable state and the latest quotes alone, so a restart
//! carries on where the last run stopped and repeats nothing.

use qlive_contracts::{
    Fact, Line, LineEnd, Money, OpenPlan, Order, OrderId, OrderState, Plan, PlanId, Price, Quote, Refusal, RefusalCode,
    Shares, Side, Verdict,
};
use qlive_execution::sizing;
use qlive_policies::{ExecutionPolicy, Phase};
use qlive_risk::{Account, CheckedOrder, Gate, Intent, Tradable, is_cleared};

use crate::{Turn, planning::buy_budget};

/// What a line needs next.
enum Next {
    Nothing,
    End(LineEnd),
    Cancel(&'static str),
    Blocked(Refusal),
    FixBudget(Money),
    AskAgain { price: Price, budget: Money },
    Send { quantity: Shares, limit: Price },
}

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
            Next::AskAgain { price, budget } => self.ask_again(plan, line, price, budget),
            Next::Send { quantity, limit } => self.send(plan, line, quantity, limit),
            Next::FixBudget(budget) => {
                self.record(Fact::BuysSized { plan: plan.clone(), budget });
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
            account: Account { state: self.state, instance: &self.state.instances[&plan.plan.instance] },
            plan,
            line,
            details: self.today.details.get(line.symbol),
            quote: self.today.quotes.get(line.symbol),
            market: &self.rules.market,
            cost: &rules.cost,
            limits: &rules.risk,
        }
    }

    fn execution_policy(&self, gate: &Gate<'_>) -> &ExecutionPolicy {
        &self.instance_rules[&gate.plan.plan.instance].execution
    }

    fn next(&self, gate: &Gate<'_>) -> Next {
        let (plan, line, instance) = (&gate.plan.plan, gate.line, gate.account.instance);
        let progress = &gate.plan.progress[line.number as usize - 1];
        if progress.end.is_some() {
            return Next::Nothing;
        }
        let orders: Vec<&Order> = self.state.orders_of_line(&plan.id, line.number).collect();
        let (is_expired, is_cleared) = (self.now >= plan.expires_at, is_cleared(instance.stage, progress));
        if orders.iter().any(|order| order.state.is_open()) {
            let is_behind = |market: Tradable<'_>| {
                let mut open = orders.iter().filter(|order| order.state.is_open());
                open.any(|order| sizing::needs_new_price(order, gate, &market, self.execution_policy(gate)))
            };
            let reasons = [
                (self.state.halt_of(&plan.instance).is_some(), "halted"),
                (!is_cleared, "the line was rejected, or the stage changed"),
                (is_expired, "the plan expired"),
                (orders.iter().any(|order| order.state == OrderState::Cancelling), "a cancel was held over a pause"),
                (gate.tradable().is_ok_and(is_behind), "priced again"),
            ];
            return reasons
                .iter()
                .find(|(applies, _)| *applies)
                .map_or(Next::Nothing, |(_, reason)| Next::Cancel(reason));
        }
        if is_complete(gate, &orders) {
            return Next::End(LineEnd::Done);
        }
        if progress.verdict == Some(Verdict::Rejected) {
            return Next::End(LineEnd::Rejected);
        }
        if is_expired {
            return Next::End(LineEnd::Expired);
        }
        let window = self.execution_policy(gate).window(instance.spec.timing);
        let from = if line.side == Side::Sell { window.sells_from } else { window.buys_from };
        let takes_orders = self.rules.market.sessions.phase(self.now.time()).takes_orders();
        if !is_cleared || self.now < plan.trade_day.at(from) || !takes_orders {
            return Next::Nothing;
        }
        self.next_orders(gate, &orders).unwrap_or_else(Next::Blocked)
    }

    /// For a line that is cleared, inside its window, and has no open order.
    fn next_orders(&self, gate: &Gate<'_>, orders: &[&Order]) -> Result<Next, Refusal> {
        let (market, side) = (gate.tradable()?, gate.line.side);
        let budget = match (side, gate.plan.buy_budget) {
            (Side::Sell, _) => Money::ZERO,
            (Side::Buy, Some(budget)) => budget - orders.iter().map(|order| order.filled_value).sum::<Money>(),
            (Side::Buy, None) if self.awaits_sells(gate) => return Ok(Next::Nothing),
            (Side::Buy, None) => {
                let buys = gate.plan.plan.lines.iter().filter(|line| line.side == Side::Buy).count();
                return Ok(Next::FixBudget(buy_budget(
                    &gate.account.instance.spec.rule,
                    gate.account.free_cash(),
                    buys,
                )));
            }
        };
        let price = market.quote.touch(side);
        if sizing::binding_band(gate, &market).is_some_and(|band| !band.contains(price)) {
            return Ok(Next::AskAgain { price, budget });
        }
        let limit = sizing::limit_price(gate, &market, self.execution_policy(gate));
        let quantity = match side {
            Side::Sell => gate.account.free_shares(gate.line.symbol),
            Side::Buy => match sizing::buy_quantity(gate, &market, budget, limit) {
                Err(_) if orders.iter().any(|order| order.filled.is_positive()) => return Ok(Next::End(LineEnd::Done)),
                quantity => quantity?,
            },
        };
        if !quantity.is_positive() {
            let held = gate.account.instance.book.held(gate.line.symbol);
            return Err(Refusal::new(RefusalCode::SellableShares, quantity, held));
        }
        Ok(Next::Send { quantity, limit })
    }

    /// Buys are sized from the cash that sells really raised, so they wait a while for sells that can trade.
    fn awaits_sells(&self, gate: &Gate<'_>) -> bool {
        let (open, sessions) = (gate.plan, &self.rules.market.sessions);
        // What sells in the closing auction cannot pay for what is bought in it.
        if sessions.phase(self.now.time()) == Phase::ClosingAuction {
            return false;
        }
        let is_hopeless = |refusal: &Refusal| matches!(refusal.code, RefusalCode::Suspended | RefusalCode::NotTradable);
        open.lines().filter(|(line, _)| line.side == Side::Sell).any(|(line, progress)| {
            let first_order = self.state.orders_of_line(&open.plan.id, line.number).next().map(|order| order.placed_at);
            let since = first_order.or(progress.decided_at).unwrap_or(open.made_at);
            let since = since.max(open.plan.trade_day.at(sessions.morning));
            is_cleared(gate.account.instance.stage, progress)
                && !progress.obstacle.as_ref().is_some_and(is_hopeless)
                && self.now < since.plus_seconds(self.execution_policy(gate).funding_wait_seconds)
        })
    }

    /// Sends `quantity` in as many orders as the size limits require, each through risk.
    fn send(&mut self, plan: &PlanId, line: u32, mut quantity: Shares, limit: Price) {
        loop {
            match self.checked_slice(&self.gate(plan, line), quantity, limit) {
                Ok(None) => return,
                Ok(Some((order, quote))) => {
                    quantity -= order.terms().quantity;
                    self.place(&order, &quote);
                }
                Err(refusal) => return self.report_obstacle(plan, line, refusal),
            }
        }
    }

    fn checked_slice(
        &self,
        gate: &Gate<'_>,
        wanted: Shares,
        limit: Price,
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
        Ok(Some((gate.check(Intent { id, quantity, limit })?, *market.quote)))
    }

    fn report_obstacle(&mut self, plan: &PlanId, line: u32, refusal: Refusal) {
        let known = self.state.plans[plan].line(line).and_then(|(_, progress)| progress.obstacle.as_ref());
        if known.is_none_or(|known| known.code != refusal.code) {
            self.record(Fact::LineBlocked { plan: plan.clone(), line, refusal });
        }
    }

    /// Plans never change, so a line whose price has left its band comes back as a plan of its own.
    fn ask_again(&mut self, plan: &PlanId, number: u32, price: Price, budget: Money) {
        let Gate { account, plan: OpenPlan { plan: parent, .. }, line, .. } = self.gate(plan, number);
        let reason = format!("{price} is outside the approved {} to {}", line.lowest_price, line.highest_price);
        let line = Line { reason, ..self.estimate(account.instance, line.symbol, line.side, price, budget) };
        let (id, side) = (PlanId(format!("{plan}-L{number}")), line.side);
        let follow_up = Plan { id: id.clone(), follows: Some(plan.clone()), lines: vec![line], ..parent.clone() };
        self.record(Fact::LineEnded { plan: plan.clone(), line: number, end: LineEnd::Returned });
        self.record_plan(follow_up);
        if side == Side::Buy {
            self.record(Fact::BuysSized { plan: id, budget });
        }
    }
}

/// A sell is complete when nothing is left, and a buy when the orders that were last sent for it all filled.
fn is_complete(gate: &Gate<'_>, orders: &[&Order]) -> bool {
    match (gate.line.side, orders.last()) {
        (Side::Sell, _) => !gate.account.instance.book.held(gate.line.symbol).is_positive(),
        (Side::Buy, None) => false,
        (Side::Buy, Some(last)) => orders
            .iter()
            .filter(|order| order.placed_at == last.placed_at)
            .all(|order| order.state == OrderState::Filled),
    }
}
