//! Plans that only sell: for stops, and for a switch that flattens. What one day leaves is planned again for the next.

use qlive_contracts::{
    Day, Instance, InstanceName, Line, Money, Plan, PlanId, Purpose, Reason, Refusal, RefusalCode, Side, Size,
    Strength, Symbol, Timestamp,
};

use crate::{Turn, key_after, wishes::Wish};

impl Turn<'_> {
    pub(crate) fn plan_exits(&mut self) {
        if self.state.halts.is_empty() && self.state.instances.values().all(|it| it.exits.is_empty()) {
            return;
        }
        let Some(day) = self.exit_day() else { return };
        let mut next = key_after(&self.state.instances, None);
        while let Some(name) = next {
            for purpose in [Purpose::Flatten, Purpose::Stop] {
                if let Some(plan) = self.exit_plan(&self.state.instances[&name], purpose, day) {
                    let id = plan.id.clone();
                    self.record_plan(plan);
                    self.work(&id);
                }
            }
            next = key_after(&self.state.instances, Some(&name));
        }
    }

    /// Today while the market may still trade, and otherwise the next trading day.
    fn exit_day(&self) -> Option<Day> {
        // A gateway's simulated clock has no time until its first frame.
        let (calendar, today) =
            (&self.rules.calendar, Some(self.now).filter(|&now| now != Timestamp::default())?.day());
        let is_on = calendar.is_trading_day(today) == Ok(true) && self.now.time() < self.rules.market.sessions.close;
        if is_on { Some(today) } else { calendar.next_trading_day(today).ok() }
    }

    fn is_planned(&self, name: &InstanceName, purpose: Purpose, symbol: Symbol) -> bool {
        let plans =
            self.state.plans.values().filter(|open| open.plan.instance == *name && open.plan.purpose == purpose);
        plans.flat_map(|open| open.lines()).any(|(line, progress)| line.symbol == symbol && progress.end.is_none())
    }

    fn exit_plan(&self, instance: &Instance, purpose: Purpose, trade_day: Day) -> Option<Plan> {
        let may_flatten = || self.state.halts.iter().any(|halt| halt.switch.strength == Strength::Flatten);
        let is_possible = if purpose == Purpose::Flatten { may_flatten() } else { !instance.exits.is_empty() };
        if !is_possible {
            return None;
        }
        let (name, planner) = (&instance.spec.name, self.planner(instance));
        let (held, is_flattening) = (&instance.book.positions, |it| self.state.is_flattening(&instance.spec, Some(it)));
        let flattened = (purpose == Purpose::Flatten).then(|| held.keys()).into_iter().flatten();
        let flattened = flattened.filter(|&&symbol| is_flattening(symbol)).map(|&symbol| (symbol, Reason::Flatten));
        let stopped = instance.exits.iter().filter(|&(&symbol, _)| {
            purpose == Purpose::Stop
                && held.contains_key(&symbol)
                && instance.is_exiting(symbol)
                && !is_flattening(symbol)
        });
        let leaving = flattened.chain(stopped.map(|(&symbol, exit)| (symbol, Reason::Stop(exit.stop))));
        let unplanned = leaving.filter(|&(symbol, _)| !self.is_planned(name, purpose, symbol));
        let wanted = unplanned.map(|(symbol, reason)| {
            let price = self.price_of_holding(instance, symbol).unwrap_or(held[&symbol].mark);
            planner.estimate(Wish { symbol, side: Side::Sell, size: Size::Holding, reason }, price, Money::ZERO)
        });
        let line = |(number, line): (u32, Line)| Line {
            number,
            warning: self.hindrance(instance, line.symbol, trade_day),
            ..line
        };
        let lines: Vec<Line> = (1..).zip(wanted).map(line).collect();
        let is_authorised = purpose == Purpose::Flatten || planner.own.risk.stops.sell_without_approval;
        let (today, has_traded) = (self.now.day(), self.now.time() >= self.rules.market.sessions.opening_uncross);
        (!lines.is_empty()).then(|| Plan {
            id: PlanId::new(format!("{name}-{}-X{}", trade_day.compact(), instance.exit_plans + 1)),
            instance: name.clone(),
            purpose,
            signal_day: if has_traded { today } else { today.plus(-1) },
            trade_day,
            expires_at: trade_day.at(self.rules.market.sessions.close),
            approvers: if is_authorised { 0 } else { planner.approvers(&lines) },
            source: None,
            members_as_of: None,
            follows: None,
            lines,
            passed_over: Vec::new(),
        })
    }

    /// What can be seen now to keep some of a holding from being sold on `day`.
    fn hindrance(&self, instance: &Instance, symbol: Symbol, day: Day) -> Option<Refusal> {
        let (book, details) = (&instance.book, self.today.details.get(symbol).filter(|details| details.day == day));
        let sellable = if self.state.opened_day == Some(day) { book.sellable(symbol) } else { book.delivered(symbol) };
        let floor = details.and_then(|details| details.limits).map(|limits| limits.down);
        let quote = self.today.quotes.get(symbol).filter(|quote| quote.best(Side::Buy).is_none());
        if details.is_some_and(|details| details.suspended) {
            Some(Refusal::new(RefusalCode::Suspended, "trading", "suspended"))
        } else if sellable < book.held(symbol) {
            Some(Refusal::new(RefusalCode::SellableShares, sellable, book.held(symbol)))
        } else {
            let locked_at = floor.filter(|&floor| quote.is_some_and(|quote| quote.last == floor));
            locked_at.map(|floor| Refusal::new(RefusalCode::LimitLocked, floor, "no buyers"))
        }
    }
}
