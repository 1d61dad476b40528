//! Fills the paper lines whose window passed while the daemon was off.
//!
//! Such a line waits for its day's real bar. It is then sized and checked by the same code as any other line, against
//! a quote at the price that research dealt at, and its orders fill at that price.

use std::collections::BTreeMap;

use qlive_contracts::{
    Bar, Day, Fact, FeedKind, InstanceName, InstrumentDay, Level, Line, LineEnd, OpenPlan, OrderEvent, OrderId, PlanId,
    Price, Purpose, Quote, Refusal, RefusalCode, ScoreRequest, Shares, Side, Symbol, SymbolMap, Timestamp, Timing,
    Trade, Venue,
};
use qlive_execution::{Action, ChildOrder, ParentOrder};
use qlive_policies::Window;
use qlive_risk::{Account, BrokerView, PreTrade, is_cleared};
use rust_decimal::{Decimal, RoundingStrategy::MidpointAwayFromZero};

use crate::{
    booking::book_fill,
    corporate_actions::booking::{book_missed, on_news},
    session::Session,
    step::Step,
    trading::plans::{judge_condition, report_obstacle},
};

/// A running engine looks over its plans each second, so one that has not for this long was off.
const LEAST_ABSENCE_SECONDS: i32 = 60;
const REASON: &str = "filled afterwards from the day's bar";

/// Finds the cleared lines whose window has ended since `last_review`, if the daemon was off in between.
pub(crate) fn note(step: &mut Step<'_>, last_review: Timestamp) {
    if step.rules.feed == FeedKind::Simulated || step.now < last_review.plus_seconds(LEAST_ABSENCE_SECONDS) {
        return;
    }
    let mut facts = Vec::new();
    for open in step.state().plans.values() {
        let instance = &step.state().instances[&open.plan.instance];
        let is_wanted = step.instance_rules[&open.plan.instance].execution.paper.fill_missed_windows;
        // A day's bar says nothing of the price at which an intraday plan would have traded.
        let is_daily = open.plan.purpose == Purpose::Strategy && open.plan.bar.is_none();
        if instance.spec.venue != Venue::Paper || !is_daily || !is_wanted {
            continue;
        }
        let mut lines = Vec::new();
        for (line, progress) in open.lines().filter(|(_, progress)| progress.missed_after_days.is_none()) {
            let ended_at = open.plan.trade_day.at(window(step, open, line).until);
            if (last_review..=step.now).contains(&ended_at) && is_cleared(instance.stage, &open.plan, progress) {
                lines.push(line.number);
            }
        }
        if !lines.is_empty() {
            facts.push(Fact::WindowMissed { plan: open.plan.id.clone(), lines });
        }
    }
    for fact in facts {
        step.record(fact);
    }
}

fn window(step: &Step<'_>, open: &OpenPlan, line: &Line) -> Window {
    let name = &open.plan.instance;
    step.instance_rules[name].execution.window(&step.state().instances[name].spec.deal, line.side)
}

/// Takes the bars of the day that an instance missed.
pub(crate) fn on_bars(
    step: &mut Step<'_>,
    session: &mut Session,
    request: &ScoreRequest,
    bars: &[(InstrumentDay, Option<Bar>)],
) {
    let ScoreRequest { instance: name, day, .. } = request;
    if step.state().missed_day(name) != Some(*day) {
        return;
    }
    let equity_before = step.state().instances[name].book.equity();
    let mut missed = MissedDay::default();
    for (details, bar) in bars {
        book_missed(step, name, details);
        missed.details.insert(details.symbol, details.clone());
        missed.bars.extend(bar.map(|bar| (bar.symbol, bar)));
    }
    let mut bought_for = None;
    for (due_at, is_buy, plan, line) in missed_lines(step, name, *day) {
        // Buying may have begun before the daemon stopped, with less cash than the sells have raised by now.
        if is_buy
            && bought_for.replace(plan.clone()).as_ref() != Some(&plan)
            && let Some(cash) = missed.parent_order(step, &plan, line, due_at).grown_cash()
        {
            step.record(Fact::BuysSized { plan: plan.clone(), cash });
        }
        missed.fill_line(step, &plan, line, due_at);
    }
    let held = step.state().instances[name].book.positions.keys();
    let marks = held.filter_map(|symbol| Some((*symbol, missed.bars.get(symbol)?.close))).collect();
    step.record(Fact::CaughtUp { instance: name.clone(), day: *day, marks, equity_before });
    step.notice(format!("the daemon was off when {name} was to trade on {day}, so its lines were {REASON}"));
    session.score_requests.forget(name);
    on_news(step, &mut session.announcements, &session.feed, &session.link);
}

/// Each line with the time at which it was due and whether it buys, in the order in which they would have traded.
fn missed_lines(step: &Step<'_>, name: &InstanceName, day: Day) -> Vec<(Timestamp, bool, PlanId, u32)> {
    let deal = step.state().instances[name].spec.deal;
    let mut lines = Vec::new();
    for open in step.state().plans.values().filter(|open| open.plan.instance == *name && open.plan.trade_day == day) {
        for (line, _) in open.lines().filter(|(_, progress)| progress.awaits_bar()) {
            let window = window(step, open, line);
            let due_at = match deal.timing(line.side) {
                Timing::Open => day.at(window.leg(line.side).from),
                Timing::Close | Timing::Vwap => day.at(window.until).plus_seconds(-1),
            };
            lines.push((due_at, line.side == Side::Buy, open.plan.id.clone(), line.number));
        }
    }
    lines.sort();
    lines
}

/// The market of a missed day, in the form in which risk and execution read it.
#[derive(Default)]
struct MissedDay {
    details: SymbolMap<InstrumentDay>,
    bars: BTreeMap<Symbol, Bar>,
    /// The quote of the line that is being filled.
    quotes: SymbolMap<Quote>,
    /// Paper has no broker, so this stays empty.
    broker: BrokerView,
}

impl MissedDay {
    fn fill_line(&mut self, step: &mut Step<'_>, plan: &PlanId, line: u32, due_at: Timestamp) {
        let mut end = LineEnd::Expired;
        match self.quote(step, plan, line, due_at) {
            Ok(quote) => {
                self.quotes.insert(quote.symbol, quote);
                end = self.trade(step, plan, line, due_at);
            }
            Err(refusal) => report_obstacle(step, plan, line, refusal),
        }
        if step.state().plans[plan].progress[line as usize - 1].end.is_none() {
            step.record(Fact::LineEnded { plan: plan.clone(), line, end });
        }
    }

    /// Nothing trades against a limit, where the queue is far longer than what trades.
    fn quote(&self, step: &Step<'_>, plan: &PlanId, line: u32, due_at: Timestamp) -> Result<Quote, Refusal> {
        let plan = &step.state().plans[plan].plan;
        let Line { symbol, side, .. } = plan.lines[line as usize - 1];
        let found = self.bars.get(&symbol).zip(step.rules.market.board(symbol));
        let (bar, board) = found.ok_or_else(|| Refusal::new(RefusalCode::Suspended, "a bar of the day", "none"))?;
        let price = match step.state().instances[&plan.instance].spec.deal.timing(side) {
            Timing::Open => bar.open,
            Timing::Vwap if bar.amount_cents > 0 && bar.volume.is_positive() => {
                let mean = Price(bar.amount_cents * 10 / bar.volume.0);
                mean.scaled(Decimal::ONE, board.tick, MidpointAwayFromZero).max(bar.low).min(bar.high)
            }
            Timing::Close | Timing::Vwap => bar.close,
        };
        let limits = self.details.get(symbol).and_then(|details| details.limits);
        // History has no ST flags, so a day with one price counts as sealed whatever its limit.
        let is_one_price_against = bar.high == bar.low && !side.accepts(bar.reference, price);
        if is_one_price_against || limits.is_some_and(|limits| price == limits.edge(side)) {
            return Err(Refusal::new(RefusalCode::PriceLimit, "a price short of the day's limit", price));
        }
        let mut quote = Quote { last: price, volume: bar.volume, ..Quote::untraded(symbol, due_at, bar.reference) };
        quote.bids[0] = Level { price, size: Shares(1) };
        quote.asks[0] = quote.bids[0];
        Ok(quote)
    }

    fn trade(&self, step: &mut Step<'_>, plan: &PlanId, line: u32, due_at: Timestamp) -> LineEnd {
        loop {
            let goes_on = match self.parent_order(step, plan, line, due_at).next_action() {
                Action::End(end) => return end,
                Action::Send(child) => self.fill(step, plan, line, due_at, child),
                Action::SizeBuys(cash) => {
                    step.record(Fact::BuysSized { plan: plan.clone(), cash });
                    true
                }
                Action::JudgeCondition { is_wanted, price, lot } => {
                    judge_condition(step, plan, line, is_wanted, price, lot)
                }
                Action::Blocked(refusal) => {
                    report_obstacle(step, plan, line, refusal);
                    false
                }
                // Nobody can be asked again for a day that has passed.
                _ => false,
            };
            if !goes_on {
                return LineEnd::Expired;
            }
        }
    }

    /// Returns whether an order passed risk, and so filled.
    fn fill(&self, step: &mut Step<'_>, plan: &PlanId, line: u32, due_at: Timestamp, child: ChildOrder) -> bool {
        let id = OrderId { epoch: step.state().epoch, number: step.state().orders_placed + 1 };
        let (order, checks) = match self.parent_order(step, plan, line, due_at).check_order(child, id) {
            Ok(Some(checked)) => checked,
            Ok(None) => return false,
            Err(refusal) => {
                report_obstacle(step, plan, line, refusal);
                return false;
            }
        };
        let terms = order.terms();
        step.record(Fact::OrderPlaced(terms.clone()));
        step.record(Fact::OrderChecked { order: id, checks });
        step.update_order(id, OrderEvent::Accepted, Some(REASON.to_owned()));
        let (symbol, side, quantity, price) = (terms.symbol, terms.side, terms.quantity, terms.arrival.touch);
        book_fill(step, id, &Trade { id: String::new(), at: due_at, symbol, side, quantity, price }, None);
        true
    }

    fn parent_order<'s>(&'s self, step: &'s Step<'_>, plan: &PlanId, line: u32, due_at: Timestamp) -> ParentOrder<'s> {
        let state = step.state();
        let plan = &state.plans[plan];
        let line = &plan.plan.lines[line as usize - 1];
        let policies = &step.instance_rules[&plan.plan.instance];
        let context = PreTrade {
            now: due_at,
            account: Account { state, instance: &state.instances[&plan.plan.instance], broker: &self.broker },
            plan,
            line,
            instruments: &self.details,
            quote: self.quotes.get(line.symbol),
            cost: &policies.cost,
            limits: step.rules.limits(&policies.risk),
            rate: None,
        };
        let policy = &policies.execution;
        ParentOrder { context, policy, quotes: &self.quotes, is_daemon_stopping: false, awaits_ex_dates: false }
    }
}
