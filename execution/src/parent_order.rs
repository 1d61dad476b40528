//! A plan's line as a parent order: what it needs next, from its first child order to its end.
//!
//! Each answer follows from the durable state and the latest quotes alone, so a restart carries on where the last run
//! stopped and repeats nothing.

use std::collections::BTreeSet;

use qlive_contracts::{
    LineEnd, LineProgress, Money, Order, OrderGroup, OrderId, OrderState, Passed, Price, Purpose, Quote, Refusal,
    RefusalCode, Shares, Side, Size, SymbolMap, Timestamp, Venue, Verdict,
};
use qlive_policies::{ExecutionPolicy, Lot, Window};
use qlive_risk::{CheckedOrder, PreTrade, ProposedOrder, Tradable};

use crate::{amount::Amount, funding::Funding, schedule::Schedule, sizing};

/// The wait after a refused order grows by this factor, so that a passing obstacle does not use up the line's tries.
const REFUSAL_BACKOFF: u32 = 12;
const LONGEST_REFUSAL_WAIT_SECONDS: u32 = 300;
/// A missed line expires at this close after it was found, so that it has had one whole evening for its bar to come.
const CLOSES_TO_WAIT: u32 = 2;

/// What the engine should do for a line now.
pub enum Action {
    Wait,
    End(LineEnd),
    /// Cancel its open orders, for this reason.
    Cancel(&'static str),
    /// Cancel them only to make way for another order, and so only if that could be sent.
    Replace(&'static str),
    Blocked(Refusal),
    /// Its time has come at this price, and no person has approved it.
    AwaitApproval(Price),
    /// Fix the cash that the plan's buys share.
    SizeBuys(Money),
    /// Its algorithm begins, when the instrument has traded this volume.
    Start(Shares),
    /// Ask the portfolio rule whether the conditional sell holds at this price.
    JudgeCondition {
        is_wanted: bool,
        price: Price,
        lot: Lot,
    },
    /// The price has left the approved band, so the rest needs a new approval.
    AskAgain {
        price: Price,
        rest: Amount,
    },
    /// The exchange would never take these odd shares, so the unassigned book buys them.
    HandOver {
        shares: Shares,
        price: Price,
    },
    Send(ChildOrder),
}

/// Shares that should go to the exchange now. Limits on size may split them into several orders.
#[derive(Clone, Copy)]
pub struct ChildOrder {
    pub quantity: Shares,
    pub limit: Price,
    pub completes_line: bool,
}

/// One line of an open plan, with all that its execution reads.
pub struct ParentOrder<'a> {
    pub context: PreTrade<'a>,
    pub policy: &'a ExecutionPolicy,
    /// A buy looks at the quotes of the sells that pay for it.
    pub quotes: &'a SymbolMap<Quote>,
    pub is_daemon_stopping: bool,
    /// Until today's ex-dates are known, a dividend would look like a loss to a conditional sell.
    pub awaits_ex_dates: bool,
}

impl ParentOrder<'_> {
    pub fn next_action(&self) -> Action {
        let context = &self.context;
        if context.progress().end.is_some() {
            return Action::Wait;
        }
        let orders = context.orders();
        if self.is_daemon_stopping && context.account.instance.spec.venue == Venue::Live {
            return if orders.has_open() { Action::Cancel("the daemon is stopping") } else { Action::Wait };
        }
        let window = self.window();
        if orders.has_open() {
            return self.while_working(orders, &window);
        }
        if self.awaits_bar(&window) {
            return Action::Wait;
        }
        if let Some(action) = self.end_if_over(orders, &window) {
            return action;
        }
        let schedule = Schedule::of(context, &window);
        if !self.is_time_to_trade(&window, schedule) {
            return Action::Wait;
        }
        if !context.is_cleared() {
            let is_first_look = context.progress().awaited_at.is_none() && orders.count() == 0;
            return match context.quote {
                Some(quote) if is_first_look => Action::AwaitApproval(quote.middle()),
                _ => Action::Wait,
            };
        }
        if let Some(action) = self.after_refusals(orders) {
            return action;
        }
        self.next_child(orders, schedule).unwrap_or_else(Action::Blocked)
    }

    /// The cash that the plan's buys should share from now on, if it has grown since they were sized.
    pub fn grown_cash(&self) -> Option<Money> {
        self.funding().grown_cash()
    }

    /// Takes as much of `child` through risk as one order may be. `None` if no order fits.
    pub fn check_order(&self, child: ChildOrder, id: OrderId) -> Result<Option<(CheckedOrder, Vec<Passed>)>, Refusal> {
        let market = self.context.tradable()?;
        let quantity = sizing::next_slice(&self.context, &market, child.quantity, child.limit);
        if !quantity.is_positive() {
            return Ok(None);
        }
        let most = self.policy.max_orders_per_line;
        if self.context.orders().count() >= most {
            return Err(Refusal::new(RefusalCode::OrderCount, most, most + 1));
        }
        // A later slice may be refused, and then the line must go on.
        let completes_line = child.completes_line && child.quantity - quantity < market.board.lot.minimum;
        self.context.check(ProposedOrder { id, quantity, limit: child.limit, completes_line }).map(Some)
    }

    fn funding(&self) -> Funding<'_> {
        Funding { context: &self.context, policy: self.policy }
    }

    fn window(&self) -> Window {
        let context = &self.context;
        let deal = &context.account.instance.spec.deal;
        let of_strategy = || match deal.intraday.zip(context.plan.plan.bar) {
            Some((schedule, bar)) => self.policy.window_within(deal, context.line.side, schedule.trade_minutes(bar)),
            None => self.policy.window(deal, context.line.side),
        };
        match context.plan.plan.purpose {
            // A bar has one price for the whole window.
            Purpose::Strategy if context.progress().missed_after_days.is_some() => of_strategy().crossing(),
            Purpose::Strategy => of_strategy(),
            Purpose::Stop | Purpose::Flatten => Window::of_exits(&context.limits.market.sessions),
        }
    }

    /// Where each side has a window of its own, the earlier side expires before its plan does.
    fn expiry(&self, window: &Window) -> Timestamp {
        let plan = &self.context.plan.plan;
        plan.expires_at.min(plan.trade_day.at(window.until))
    }

    /// Whether a missed line outlives its window. A person who stops it, or a switch, ends the wait.
    fn awaits_bar(&self, window: &Window) -> bool {
        let context = &self.context;
        let is_in_time = |missed_after: u32| context.account.state.days_closed < missed_after + CLOSES_TO_WAIT;
        context.progress().missed_after_days.is_some_and(is_in_time)
            && context.now >= self.expiry(window)
            && context.is_cleared()
            && context.check_switches().is_ok()
    }

    fn is_time_to_trade(&self, window: &Window, schedule: Schedule) -> bool {
        let PreTrade { now, line, plan, limits, .. } = self.context;
        let phase = match limits.market.board(line.symbol) {
            Some(board) => limits.market.phase(board, now),
            None => limits.market.sessions.phase(now.time()),
        };
        now >= plan.plan.trade_day.at(window.leg(line.side).from) && phase.takes_orders() && schedule.trades_in(phase)
    }

    /// For a line with no open order. `None` if it has more to trade.
    fn end_if_over(&self, orders: OrderGroup<'_>, window: &Window) -> Option<Action> {
        let PreTrade { now, line, plan, account, .. } = self.context;
        let progress = self.context.progress();
        let is_rejected = progress.verdict == Some(Verdict::Rejected);
        let has_expired = now >= self.expiry(window);
        if self.is_complete(orders) {
            if !self.funding().grows_with_cash() || is_rejected || has_expired {
                return Some(Action::End(LineEnd::Done));
            }
            if !self.funding().is_undersized() {
                return Some(self.end_buy());
            }
        }
        if is_rejected || progress.shrunk_to == Some(Shares::ZERO) {
            return Some(Action::End(LineEnd::Rejected));
        }
        // A flatten takes over from a stop, and ends when it is lifted.
        let purpose = plan.plan.purpose;
        let is_flattening = account.state.is_flattening(&account.instance.spec, Some(line.symbol));
        if purpose != Purpose::Strategy && is_flattening != (purpose == Purpose::Flatten) {
            return Some(Action::End(LineEnd::Expired));
        }
        if let Size::BuyBack { after, .. } = line.size
            && let Some((_, sell)) = plan.line(after)
        {
            return follow_sell(sell, has_expired);
        }
        has_expired.then_some(Action::End(LineEnd::Expired))
    }

    /// A sell is complete when its shares are gone, and a buy when the last orders that it needed all filled.
    fn is_complete(&self, orders: OrderGroup<'_>) -> bool {
        let PreTrade { line, plan, account, .. } = self.context;
        let progress = self.context.progress();
        if progress.filled.is_positive() && progress.shares_allowed() == Some(Shares::ZERO) {
            return true;
        }
        if line.side == Side::Sell {
            let has_sold_enough = matches!(plan.size_of(line), Size::Shares(shares) if progress.filled >= shares);
            return has_sold_enough || !account.instance.book.held(line.symbol).is_positive();
        }
        let Some(last) = orders.iter().next_back() else { return false };
        let mut batch = orders.iter().rev().take_while(|order| order.placed_at == last.placed_at);
        last.terms.completes_line && batch.all(|order| order.state == OrderState::Filled)
    }

    /// A buy that has spent its share of the cash stays open while sells may add to that cash.
    fn end_buy(&self) -> Action {
        if self.funding().grows_with_cash() && self.funding().may_get_more_cash() {
            return Action::Wait;
        }
        Action::End(LineEnd::Done)
    }

    fn while_working(&self, orders: OrderGroup<'_>, window: &Window) -> Action {
        if let Some(reason) = self.reason_to_cancel(orders, window) {
            return Action::Cancel(reason);
        }
        let context = &self.context;
        let Ok(market) = context.tradable() else { return Action::Wait };
        let end = context.plan.plan.trade_day.at(window.end());
        let is_slice = orders.open().next().is_some_and(|last| last.placed_at < end && !last.terms.completes_line);
        if context.now >= end && is_slice && market.phase.takes_cancels() {
            return Action::Replace("to send the remainder");
        }
        let schedule = Schedule::of(context, window);
        if orders.open().any(|order| sizing::needs_new_price(order, context, &market, self.policy, schedule)) {
            return Action::Replace("priced again");
        }
        Action::Wait
    }

    fn reason_to_cancel(&self, orders: OrderGroup<'_>, window: &Window) -> Option<&'static str> {
        let context = &self.context;
        if let Err(refusal) = context.check_switches() {
            return Some(match refusal.code {
                RefusalCode::ReduceOnly | RefusalCode::MarketFall => "only sells are allowed",
                RefusalCode::StoppedOut => "a stop is selling it",
                RefusalCode::NotApproved => "the flatten was lifted",
                _ => "halted",
            });
        }
        let working: Shares = orders.open().map(Order::open_quantity).sum();
        if !context.is_cleared() {
            Some("the line was rejected, or the stage changed")
        } else if context.progress().shares_allowed().is_some_and(|allowed| working > allowed) {
            Some("the line was shrunk")
        } else if context.now >= self.expiry(window) {
            Some("the plan expired")
        } else if orders.open().any(|order| order.is_withdrawn) {
            Some("cancelled with the rest of its line")
        } else {
            None
        }
    }

    /// A line does not answer the broker's no with a stream of orders. Only an exit never gives up.
    fn after_refusals(&self, orders: OrderGroup<'_>) -> Option<Action> {
        let progress = self.context.progress();
        // A person who approves a returned line knows of what came before.
        let known_until = if progress.is_returned { progress.decided_at } else { None };
        let refused: Vec<&Order> = orders.refused().filter(|order| Some(order.placed_at) >= known_until).collect();
        let latest = refused.iter().max_by_key(|order| (order.updated_at, order.terms.id))?;
        let tries = refused.iter().map(|order| order.placed_at).collect::<BTreeSet<_>>().len() as u32;

        let policy = self.policy;
        let wait = policy.refusal_wait_seconds.saturating_mul(REFUSAL_BACKOFF.saturating_pow(tries - 1));
        let wait = wait.min(LONGEST_REFUSAL_WAIT_SECONDS).max(policy.refusal_wait_seconds);
        let is_waiting = self.context.now < latest.updated_at.plus_seconds(wait);
        let gives_up = self.context.plan.plan.purpose == Purpose::Strategy;
        if tries >= policy.max_refusals_per_line && (is_waiting || gives_up) {
            let reason = latest.reason.as_deref().unwrap_or_default();
            let refusal = Refusal::new(RefusalCode::BrokerRefusals, policy.max_refusals_per_line, reason);
            return Some(Action::Blocked(refusal));
        }
        is_waiting.then_some(Action::Wait)
    }

    /// For a line that is cleared, inside its window, and has no open order.
    fn next_child(&self, orders: OrderGroup<'_>, schedule: Schedule) -> Result<Action, Refusal> {
        let context = &self.context;
        let market = context.tradable()?;
        let price = market.quote.touch(context.line.side);
        let size = context.plan.size_of(context.line);
        let spent = orders.filled_value() + context.progress().entered_value;
        let rest =
            Amount::of(size, context.plan.buying_cash.unwrap_or_default()).after(context.progress().filled, spent);

        let funding = self.funding();
        let awaits_sells = || schedule.waits_for_sells() && funding.awaits_sells();
        match (size, rest) {
            (Size::ByGain { .. }, _) if self.awaits_ex_dates => return Ok(Action::Wait),
            (Size::ByGain { is_wanted }, _) => {
                return Ok(Action::JudgeCondition { is_wanted, price, lot: market.board.lot });
            }
            (Size::CashShare(_), _) if context.plan.buying_cash.is_none() => {
                if awaits_sells() {
                    return Ok(Action::Wait);
                }
                let to_come = if schedule.is_sliced() { funding.proceeds_to_come(self.quotes) } else { Money::ZERO };
                return Ok(Action::SizeBuys(funding.cash_for_buys() + to_come));
            }
            (Size::Value(_) | Size::BuyBack { .. }, Amount::Value(budget))
                if budget > context.account.free_cash() && awaits_sells() =>
            {
                return Ok(Action::Wait);
            }
            _ => {}
        }

        context.check_threshold(&market)?;
        if sizing::binding_band(context, &market).is_some_and(|band| !band.contains(price)) {
            return Ok(Action::AskAgain { price, rest });
        }
        if schedule.needs_start() && context.progress().started.is_none() {
            return Ok(Action::Start(market.quote.volume));
        }
        let limit = sizing::limit_price(context, &market, self.policy, schedule);
        match rest {
            Amount::Value(budget) => self.next_buy(&market, schedule, budget, limit),
            Amount::Shares(shares) => self.next_sell(&market, schedule, Some(shares), limit),
            Amount::Holding => self.next_sell(&market, schedule, None, limit),
        }
    }

    fn next_buy(
        &self,
        market: &Tradable<'_>,
        schedule: Schedule,
        budget: Money,
        limit: Price,
    ) -> Result<Action, Refusal> {
        let context = &self.context;
        let wanted = match sizing::shares_to_buy(context, market, budget, limit) {
            Err(_) if context.progress().filled.is_positive() => return Ok(self.end_buy()),
            wanted => wanted?,
        };
        let allowed = sizing::within_volume(context, market, schedule.child_size(context, market, wanted));
        if !allowed.is_positive() {
            return Ok(Action::Wait);
        }
        let affordable = sizing::affordable(context, market, limit);
        let awaits_cash = affordable < wanted && self.funding().may_get_more_cash();
        // If the cash buys no lot, one lot goes to risk, which refuses it with the figures.
        let quantity = allowed.min(affordable.max(market.board.lot.minimum));
        Ok(Action::Send(ChildOrder { quantity, limit, completes_line: allowed == wanted && !awaits_cash }))
    }

    /// `rest` is `None` for the whole holding.
    fn next_sell(
        &self,
        market: &Tradable<'_>,
        schedule: Schedule,
        rest: Option<Shares>,
        limit: Price,
    ) -> Result<Action, Refusal> {
        let context = &self.context;
        let account = context.account;
        let symbol = context.line.symbol;
        let rest = rest.into_iter().chain(context.progress().shares_allowed()).min();
        let free = account.free_shares(symbol);
        let wanted = rest.map_or(free, |shares| shares.min(free));
        if !wanted.is_positive() {
            return Err(Refusal::new(RefusalCode::SellableShares, wanted, account.instance.book.held(symbol)));
        }
        let account_free = account.account_free_shares(symbol);
        if market.board.lot.largest_sell(wanted, account_free).is_positive() {
            let quantity = sizing::within_volume(context, market, schedule.child_size(context, market, wanted));
            return Ok(Action::Send(ChildOrder { quantity, limit, completes_line: quantity == wanted }));
        }
        // Less is left than any order may be.
        let price = market.quote.touch(Side::Sell);
        let is_paid_for = account.state.account.unassigned.cash >= price.value_of(wanted);
        match rest {
            Some(_) if context.progress().filled.is_positive() => Ok(Action::End(LineEnd::Done)),
            None if account.resting(symbol, Side::Sell).next().is_some() => Ok(Action::Wait),
            None if is_paid_for => Ok(Action::HandOver { shares: wanted, price }),
            _ => {
                let allowed = format_args!("whole lots, or all that is odd of {account_free}");
                Err(Refusal::new(RefusalCode::Lot, allowed, wanted))
            }
        }
    }
}

/// A buy-back follows what its sell came to. `None` if it may trade.
fn follow_sell(sell: &LineProgress, has_expired: bool) -> Option<Action> {
    match sell.end {
        Some(end) if !matches!(end, LineEnd::Done | LineEnd::Expired) => Some(Action::End(LineEnd::NotTriggered)),
        _ if has_expired => Some(Action::End(LineEnd::Expired)),
        None => Some(Action::Wait),
        Some(LineEnd::Expired) if !sell.filled.is_positive() => Some(Action::End(LineEnd::NotTriggered)),
        Some(_) => None,
    }
}
