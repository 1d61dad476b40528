//! Works the open plans. Each step follows from the durable state and the latest quotes alone, so a restart
//! carries on where the last run stopped and repeats nothing.

use qlive_contracts::{
    Fact, LineEnd, Money, OpenPlan, Order, OrderId, OrderState, Plan, PlanId, Price, Quote, Refusal, RefusalCode,
    Shares, Side, Size, Verdict,
};
use qlive_execution::sizing;
use qlive_policies::{ExecutionPolicy, Phase};
use qlive_risk::{Account, CheckedOrder, Gate, Intent, Tradable, is_cleared};

use crate::{
    Turn,
    wishes::{Wish, settle_by_gain, share_of},
};

/// What a line needs next.
enum Next {
    Nothing,
    End(LineEnd),
    Cancel(&'static str),
    Blocked(Refusal),
    FixCash(Money),
    Trigger { size: Size, base: Option<Shares> },
    AskAgain { price: Price, rest: Size },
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
            Next::AskAgain { price, rest } => self.ask_again(plan, line, price, rest),
            Next::Send { quantity, limit } => self.send(plan, line, quantity, limit),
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
        // What the sell that it waits for came to.
        let funder = match line.size {
            Size::BuyBack { after, .. } => gate.plan.line(after).map(|(_, progress)| progress.end),
            _ => None,
        };
        match funder {
            Some(Some(end)) if !matches!(end, LineEnd::Done | LineEnd::Expired) => {
                return Next::End(LineEnd::NotTriggered);
            }
            _ if is_expired => return Next::End(LineEnd::Expired),
            Some(None) => return Next::Nothing,
            _ => {}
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
        let (market, side, book) = (gate.tradable()?, gate.line.side, &gate.account.instance.book);
        let (symbol, price) = (gate.line.symbol, market.quote.touch(side));
        let spent: Money = orders.iter().map(|order| order.filled_value).sum();
        let rest = match (gate.plan.size_of(gate.line), gate.plan.buying_cash) {
            (Size::ByGain { is_wanted }, _) => {
                let (rule, whole_lots) =
                    (&gate.account.instance.spec.rule, |shares| market.board.lot.round_down(shares));
                let settled = settle_by_gain(rule, book, (symbol, is_wanted), price, whole_lots);
                return Ok(
                    settled.map_or(Next::End(LineEnd::NotTriggered), |(size, base)| Next::Trigger { size, base })
                );
            }
            (Size::Holding, _) => Size::Holding,
            (Size::Shares(shares), _) => Size::Shares(shares - orders.iter().map(|order| order.filled).sum()),
            (Size::CashShare(share), Some(cash)) => Size::Value(share_of(cash, share) - spent),
            (Size::CashShare(_), None) if self.awaits_sells(gate) => return Ok(Next::Nothing),
            (Size::CashShare(_), None) => return Ok(Next::FixCash(gate.account.free_cash())),
            (Size::Value(value) | Size::BuyBack { value, .. }, _) => {
                if value - spent > gate.account.free_cash() && self.awaits_sells(gate) {
                    return Ok(Next::Nothing);
                }
                Size::Value(value - spent)
            }
        };
        if sizing::binding_band(gate, &market).is_some_and(|band| !band.contains(price)) {
            return Ok(Next::AskAgain { price, rest });
        }
        let (limit, free) =
            (sizing::limit_price(gate, &market, self.execution_policy(gate)), gate.account.free_shares(symbol));
        let has_filled = orders.iter().any(|order| order.filled.is_positive());
        let quantity = match rest {
            Size::Value(budget) => match sizing::buy_quantity(gate, &market, budget, limit) {
                Err(_) if has_filled => return Ok(Next::End(LineEnd::Done)),
                quantity => quantity?,
            },
            // Partial fills can leave less than any order may be.
            Size::Shares(shares) if has_filled && !market.board.lot.largest_sell(shares, free).is_positive() => {
                return Ok(Next::End(LineEnd::Done));
            }
            Size::Shares(shares) => shares.min(free),
            _ => free,
        };
        if !quantity.is_positive() {
            return Err(Refusal::new(RefusalCode::SellableShares, quantity, book.held(symbol)));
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

/// A sell is complete when its shares are gone, and a buy when the orders that were last sent for it all filled.
fn is_complete(gate: &Gate<'_>, orders: &[&Order]) -> bool {
    match (gate.line.side, orders.last()) {
        (Side::Sell, _) => {
            let sold: Shares = orders.iter().map(|order| order.filled).sum();
            matches!(gate.plan.size_of(gate.line), Size::Shares(shares) if sold >= shares)
                || !gate.account.instance.book.held(gate.line.symbol).is_positive()
        }
        (Side::Buy, None) => false,
        (Side::Buy, Some(last)) => orders
            .iter()
            .filter(|order| order.placed_at == last.placed_at)
            .all(|order| order.state == OrderState::Filled),
    }
}
