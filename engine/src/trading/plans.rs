//! Works the open plans. Each line says what it needs next, and this records it or passes it to the router.

use qlive_contracts::{
    Actor, Fact, LineEnd, Money, Movement, MovementKind, OrderId, Plan, PlanId, Price, Reason, Refusal, ShareMovement,
    Shares, Side,
};
use qlive_execution::{Action, Amount, ChildOrder, ParentOrder};
use qlive_policies::Lot;
use qlive_risk::{Account, PreTrade};
use qlive_strategies::portfolio::{TradeIntent, TriggeredSell, trigger_by_gain};

use super::router::{Router, Venues};
use crate::{
    booking,
    broker::link::BrokerLink,
    corporate_actions::announcements::Announcements,
    feed::Feed,
    planning::{open_plans::record_plan, planner::Planner},
    step::{Step, key_after},
};

pub(crate) struct PlanWorker<'a> {
    pub(super) router: Router<'a>,
    awaits_ex_dates: bool,
}

impl<'a> PlanWorker<'a> {
    pub(crate) fn new(
        step: &Step<'_>,
        feed: &'a Feed,
        link: &'a mut BrokerLink,
        venues: &'a mut Venues,
        announcements: &Announcements,
    ) -> Self {
        let awaits_ex_dates = announcements.are_awaited(step.rules, step.now);
        Self { router: Router { feed, link, venues }, awaits_ex_dates }
    }

    pub(crate) fn work_open_plans(&mut self, step: &mut Step<'_>) {
        // A line that is asked for again makes a plan whose id sorts later, so this reaches it too.
        let mut next = key_after(&step.state().plans, None);
        while let Some(plan) = next {
            self.work_plan(step, &plan);
            next = key_after(&step.state().plans, Some(&plan));
        }
    }

    pub(super) fn work_plan(&mut self, step: &mut Step<'_>, plan: &PlanId) {
        let lines = &step.state().plans[plan].plan.lines;
        let first_buy = lines.iter().find(|line| line.side == Side::Buy).map(|line| line.number);
        for line in 1..=lines.len() as u32 {
            // The sells have been worked by now, so their cash counts.
            if first_buy == Some(line)
                && let Some(cash) = self.parent_order(step, plan, line).grown_cash()
            {
                step.record(Fact::BuysSized { plan: plan.clone(), cash });
            }
            while self.take_next_action(step, plan, line) {}
        }
        if step.state().plans[plan].progress.iter().all(|line| line.end.is_some()) {
            step.record(Fact::PlanClosed { plan: plan.clone() });
        }
    }

    /// Returns whether the line may have more to do at once.
    fn take_next_action(&mut self, step: &mut Step<'_>, plan: &PlanId, line: u32) -> bool {
        match self.parent_order(step, plan, line).next_action() {
            Action::Wait => {}
            Action::End(end) => step.record(Fact::LineEnded { plan: plan.clone(), line, end }),
            Action::AwaitApproval(price) => step.record(Fact::LineAwaited { plan: plan.clone(), line, price }),
            Action::Blocked(refusal) => report_obstacle(step, plan, line, refusal),
            Action::AskAgain { price, rest } => ask_again(step, self.router.feed, plan, line, price, rest),
            Action::Send(child) => self.send(step, plan, line, child),
            Action::Start(volume) => {
                step.record(Fact::LineStarted { plan: plan.clone(), line, volume });
                return true;
            }
            Action::HandOver { shares, price } => {
                hand_over(step, plan, line, shares, price);
                return true;
            }
            Action::SizeBuys(cash) => {
                step.record(Fact::BuysSized { plan: plan.clone(), cash });
                return true;
            }
            Action::JudgeCondition { is_wanted, price, lot } => {
                return judge_condition(step, plan, line, is_wanted, price, lot);
            }
            Action::Cancel(reason) => return self.router.cancel_line(step, plan, line, reason),
            Action::Replace(reason) => {
                let context = self.parent_order(step, plan, line).context;
                let has_room = context.may_replace() && context.rate.is_none_or(|rate| rate.take(step.now).is_ok());
                return has_room && self.router.cancel_line(step, plan, line, reason);
            }
        }
        false
    }

    fn parent_order<'s>(&'s self, step: &'s Step<'_>, plan: &PlanId, line: u32) -> ParentOrder<'s> {
        let Router { feed, link, venues } = &self.router;
        let state = step.state();
        let plan = &state.plans[plan];
        let line = &plan.plan.lines[line as usize - 1];
        let instance = &state.instances[&plan.plan.instance];
        let policies = &step.instance_rules[&plan.plan.instance];
        let context = PreTrade {
            now: step.now,
            account: Account { state, instance, broker: &link.view },
            plan,
            line,
            instruments: &feed.details,
            quote: feed.quotes.get(line.symbol),
            cost: &policies.cost,
            limits: step.rules.limits(&policies.risk),
            rate: venues.rate(step, instance),
        };
        ParentOrder {
            context,
            policy: &policies.execution,
            quotes: &feed.quotes,
            is_daemon_stopping: venues.is_stopping,
            awaits_ex_dates: self.awaits_ex_dates,
        }
    }

    /// Sends the shares in as many orders as the limits on size require, each through risk.
    fn send(&mut self, step: &mut Step<'_>, plan: &PlanId, line: u32, mut child: ChildOrder) {
        while child.quantity.is_positive() {
            let id = OrderId { epoch: step.state().epoch, number: step.state().orders_placed + 1 };
            match self.parent_order(step, plan, line).check_order(child, id) {
                Ok(Some((order, checks))) => {
                    child.quantity -= order.terms().quantity;
                    self.router.place(step, order, checks);
                }
                Ok(None) => return,
                Err(refusal) => return report_obstacle(step, plan, line, refusal),
            }
        }
    }
}

/// Only a new kind of obstacle is recorded, since a blocked line is tried again at every review.
pub(crate) fn report_obstacle(step: &mut Step<'_>, plan: &PlanId, line: u32, refusal: Refusal) {
    let known = &step.state().plans[plan].progress[line as usize - 1].obstacle;
    if known.as_ref().is_none_or(|known| known.code != refusal.code) {
        step.record(Fact::LineBlocked { plan: plan.clone(), line, refusal });
    }
}

/// Returns whether the conditional sell was triggered.
pub(crate) fn judge_condition(
    step: &mut Step<'_>,
    plan: &PlanId,
    line: u32,
    is_wanted: bool,
    price: Price,
    lot: Lot,
) -> bool {
    let planned = &step.state().plans[plan].plan;
    let instance = &step.state().instances[&planned.instance];
    let symbol = planned.lines[line as usize - 1].symbol;
    let triggered = trigger_by_gain(&instance.spec.rule, &instance.book, symbol, is_wanted, price, lot);
    step.record(match triggered {
        Some(TriggeredSell { size, base }) => Fact::LineSized { plan: plan.clone(), line, size, base },
        None => Fact::LineEnded { plan: plan.clone(), line, end: LineEnd::NotTriggered },
    });
    triggered.is_some()
}

fn hand_over(step: &mut Step<'_>, plan: &PlanId, line: u32, shares: Shares, price: Price) {
    let planned = &step.state().plans[plan].plan;
    let symbol = planned.lines[line as usize - 1].symbol;
    let movement = Movement {
        kind: MovementKind::Reassignment,
        owner: Some(planned.instance.clone()),
        cash: price.value_of(shares),
        shares: Some(ShareMovement::settled(symbol, -shares, price, step.today())),
    };
    booking::move_from_unassigned(step, movement, None);
}

/// Plans never change, so a line whose price has left its band comes back as a plan of its own.
fn ask_again(step: &mut Step<'_>, feed: &Feed, plan: &PlanId, number: u32, price: Price, rest: Amount) {
    let open = &step.state().plans[plan];
    let (line, progress) = open.line(number).expect("the line has just been worked");
    let reason = Reason::LeftBand { price, lowest: line.lowest_price, highest: line.highest_price };
    let intent = TradeIntent { symbol: line.symbol, side: line.side, size: rest.into(), reason };
    let shrunk_to = progress.shares_allowed();
    let id = PlanId::new(format!("{plan}-L{number}"));
    let follow_up = Plan {
        id: id.clone(),
        follows: Some(plan.clone()),
        lines: vec![Planner::of(step, feed, &open.plan.instance).estimate(intent, price, Money::ZERO)],
        passed_over: Vec::new(),
        ..open.plan.clone()
    };
    step.record(Fact::LineEnded { plan: plan.clone(), line: number, end: LineEnd::Returned });
    record_plan(step, follow_up);
    if let Some(most) = shrunk_to {
        let by = Actor::of_daemon(format_args!("as in {plan}"));
        step.record(Fact::Shrunk { plan: id, lines: vec![(1, most)], by });
    }
}
