//! The checks on each order as it is released.

use qlive_contracts::{
    InstrumentDay, Line, LineProgress, Money, NewOrder, OpenPlan, OrderId, Price, Quote, Refusal, RefusalCode, Shares,
    Side, Stage, Timestamp,
};
use qlive_policies::{Board, CostPolicy, MarketPolicy, Phase, RiskPolicy};

use crate::{
    Account, approved_band,
    doubt::check_certainty,
    is_cleared,
    review::{check_weight, not_tradable},
};

/// An order that has passed every check.
#[derive(Debug)]
pub struct CheckedOrder(NewOrder);

impl CheckedOrder {
    pub fn terms(&self) -> &NewOrder {
        &self.0
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Intent {
    pub id: OrderId,
    pub quantity: Shares,
    pub limit: Price,
    pub completes_line: bool,
}

/// Everything that the checks on one line's orders read.
#[derive(Debug, Clone, Copy)]
pub struct Gate<'a> {
    pub now: Timestamp,
    pub account: Account<'a>,
    pub plan: &'a OpenPlan,
    pub line: &'a Line,
    pub details: Option<&'a InstrumentDay>,
    pub quote: Option<&'a Quote>,
    pub market: &'a MarketPolicy,
    pub cost: &'a CostPolicy,
    pub limits: &'a RiskPolicy,
}

/// A market in which an order may be placed now.
#[derive(Debug, Clone, Copy)]
pub struct Tradable<'a> {
    pub board: &'a Board,
    pub phase: Phase,
    pub details: &'a InstrumentDay,
    pub quote: &'a Quote,
}

fn require(holds: bool, refusal: impl FnOnce() -> Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal()) }
}

impl<'a> Gate<'a> {
    pub fn progress(&self) -> &'a LineProgress {
        &self.plan.progress[self.line.number as usize - 1]
    }

    /// The checks that do not depend on an order's price or size.
    pub fn tradable(&self) -> Result<Tradable<'a>, Refusal> {
        let (Account { state, instance, .. }, plan, now) = (self.account, &self.plan.plan, self.now);
        if let Some(halt) = state.halt_of(&instance.spec.name) {
            return Err(Refusal::new(RefusalCode::Halted, "no halt", format_args!("{} is halted", halt.scope)));
        }
        let cleared = is_cleared(instance.stage, self.progress());
        require(cleared, || Refusal::new(RefusalCode::NotApproved, "an approved line", instance.stage))?;
        let board = self.market.board(self.line.symbol).ok_or_else(|| not_tradable(self.line.symbol))?;
        let phase = self.market.phase(board, now);
        require(now.day() == plan.trade_day && now < plan.expires_at && phase.takes_orders(), || {
            Refusal::new(RefusalCode::MarketClosed, format_args!("trading hours until {}", plan.expires_at), now)
        })?;
        check_certainty(self.account)?;
        let details =
            self.details.ok_or_else(|| Refusal::new(RefusalCode::NoInstrumentDetails, "today's details", "none"))?;
        require(!details.suspended, || Refusal::new(RefusalCode::Suspended, "trading", "suspended"))?;
        let max_age = self.limits.max_quote_age_seconds;
        let stale = |age: String| Refusal::new(RefusalCode::StaleQuote, format_args!("{max_age} s"), age);
        let quote = self.quote.ok_or_else(|| stale("no quote".to_owned()))?;
        let age = self.market.sessions.trading_millis(quote.at.time(), now.time());
        require(age <= i64::from(max_age) * 1000, || stale(format!("{} s", age / 1000)))?;
        Ok(Tradable { board, phase, details, quote })
    }

    pub fn check(&self, Intent { id, quantity, limit, completes_line }: Intent) -> Result<CheckedOrder, Refusal> {
        let Tradable { board, phase, details, quote } = self.tradable()?;
        let (&Line { symbol, side, .. }, instance) = (self.line, self.account.instance);
        board.check_price(side, limit, phase, details, quote)?;
        board.lot.check(side, quantity, self.account.account_free_shares(symbol))?;
        if side == Side::Sell {
            let free = self.account.free_shares(symbol);
            require(quantity <= free, || Refusal::new(RefusalCode::SellableShares, free, quantity))?;
        }
        if let Some(own) = self.account.resting(symbol, side.opposite()).find(|own| side.accepts(limit, own.limit)) {
            let resting = format!("short of the account's own {} at {}", own.side, own.limit);
            return Err(Refusal::new(RefusalCode::SelfTrade, resting, limit));
        }
        let (value, most) = (limit.value_of(quantity), self.limits.max_order_value);
        require(value <= most, || Refusal::new(RefusalCode::OrderValue, most, value))?;
        if instance.stage == Stage::Approve {
            let band = approved_band(&self.plan.plan, self.line, details, board.tick);
            require(band.contains(limit), || {
                Refusal::new(RefusalCode::OutsideApproval, format_args!("{} to {}", band.down, band.up), limit)
            })?;
            // A sell is of the shares held, so the band bounds its value.
            let room = self.approved_value_left();
            require(side == Side::Sell || value <= room, || Refusal::new(RefusalCode::OutsideApproval, room, value))?;
        }

        let fee_reserve = self.cost.fees(board.class, details.day, side, value);
        let (needed, free) = (fee_reserve + if side == Side::Buy { value } else { -value }, self.account.free_cash());
        require(needed <= free.max(Money::ZERO), || Refusal::new(RefusalCode::Cash, free, needed))?;
        if side == Side::Buy {
            let shares = instance.book.held(symbol) + self.account.working(symbol, side) + quantity;
            check_weight(limit.value_of(shares), &instance.book, self.limits)?;
        }
        Ok(CheckedOrder(NewOrder {
            id,
            instance: instance.spec.name.clone(),
            venue: instance.spec.venue,
            plan: self.plan.plan.id.clone(),
            line: self.line.number,
            symbol,
            side,
            quantity,
            limit,
            fee_reserve,
            same_day_resale: self.market.allows_same_day_resale(symbol),
            completes_line,
        }))
    }

    /// The line's maximum value, less what its orders have traded and may still trade.
    pub fn approved_value_left(&self) -> Money {
        let orders = self.account.state.orders_of_line(&self.plan.plan.id, self.line.number);
        let used: Money =
            orders.map(|order| order.filled_value + order.terms.limit.value_of(order.open_quantity())).sum();
        self.line.max_value - used
    }
}
