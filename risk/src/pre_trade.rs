//! The checks on each order as it is released.

use qlive_contracts::{
    Arrival, InstrumentDay, Line, LineProgress, Money, NewOrder, OpenPlan, Order, OrderGroup, OrderId, Passed, Price,
    Purpose, Quote, Refusal, RefusalCode, Shares, Side, Stage, Strength, SymbolMap, Timestamp, cents,
};
use qlive_policies::{Board, CostPolicy, Phase};
use rust_decimal::Decimal;

use crate::{
    Account, OrderRate, RiskLimits, approved_band, check_results::CheckResults, exposure::Exposure, is_cleared, names,
    reconciliation::check_certainty,
};

/// An order that has passed every check.
#[derive(Debug)]
pub struct CheckedOrder(NewOrder);

impl CheckedOrder {
    pub fn terms(&self) -> &NewOrder {
        &self.0
    }
}

/// An order that has yet to be checked.
#[derive(Debug, Clone, Copy)]
pub struct ProposedOrder {
    pub id: OrderId,
    pub quantity: Shares,
    pub limit: Price,
    pub completes_line: bool,
}

/// Everything that the checks on one line's orders read.
#[derive(Debug, Clone, Copy)]
pub struct PreTrade<'a> {
    pub now: Timestamp,
    pub account: Account<'a>,
    pub plan: &'a OpenPlan,
    pub line: &'a Line,
    pub instruments: &'a SymbolMap<InstrumentDay>,
    pub quote: Option<&'a Quote>,
    pub cost: &'a CostPolicy,
    pub limits: RiskLimits<'a>,
    /// `None` in a simulation, whose clock moves in jumps.
    pub rate: Option<&'a OrderRate>,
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

impl<'a> PreTrade<'a> {
    pub fn progress(&self) -> &'a LineProgress {
        &self.plan.progress[self.line.number as usize - 1]
    }

    pub fn is_cleared(&self) -> bool {
        is_cleared(self.account.instance.stage, &self.plan.plan, self.progress())
    }

    /// Whether a person's approval bounds the line. Elsewhere only risk limits bind.
    pub fn is_bound_by_approval(&self) -> bool {
        self.account.instance.stage == Stage::Approve && self.plan.plan.approvers > 0 && !self.progress().is_automatic
    }

    /// What holds back new orders and has working ones cancelled: a kill switch, a fall with the market, or a stop on
    /// the name.
    pub fn check_switches(&self) -> Result<(), Refusal> {
        let Account { state, instance, .. } = self.account;
        let Line { symbol, side, .. } = *self.line;
        if let Some(switch) = state.switch_against(&instance.spec, (symbol, side, self.plan.plan.purpose)) {
            let code =
                if switch.strength == Strength::ReduceOnly { RefusalCode::ReduceOnly } else { RefusalCode::Halted };
            return Err(Refusal::new(code, "no switch", switch));
        }
        require(side == Side::Sell || instance.buys_paused_on != Some(self.now.day()), || {
            Refusal::new(RefusalCode::MarketFall, "a loss within daily_loss", "a fall with the market")
        })?;
        let is_wanted = self.plan.plan.purpose != Purpose::Flatten || state.is_flattening(&instance.spec, Some(symbol));
        require(is_wanted, || Refusal::new(RefusalCode::NotApproved, "a switch that flattens it", "none"))?;
        require(side == Side::Sell || !instance.is_exiting(symbol), || {
            Refusal::new(RefusalCode::StoppedOut, "no stop", instance.exits[&symbol].stop.kind)
        })
    }

    fn quote_age_millis(&self, quote: &Quote) -> i64 {
        self.limits.market.sessions.trading_millis(quote.at.time(), self.now.time())
    }

    /// The checks that do not depend on an order's price or size.
    pub fn tradable(&self) -> Result<Tradable<'a>, Refusal> {
        let plan = &self.plan.plan;
        let symbol = self.line.symbol;
        let now = self.now;
        self.check_switches()?;
        require(self.is_cleared(), || {
            Refusal::new(RefusalCode::NotApproved, "an approved line", self.account.instance.stage)
        })?;
        let board = self.limits.board(symbol)?;
        let phase = self.limits.market.phase(board, now);
        require(now.day() == plan.trade_day && now < plan.expires_at && phase.takes_orders(), || {
            Refusal::new(RefusalCode::MarketClosed, format_args!("trading hours until {}", plan.expires_at), now)
        })?;
        check_certainty(self.account, symbol, self.line.side)?;
        let details = self.instruments.get(symbol);
        let details =
            details.ok_or_else(|| Refusal::new(RefusalCode::NoInstrumentDetails, "today's details", "none"))?;
        require(!details.suspended, || Refusal::new(RefusalCode::Suspended, "trading", "suspended"))?;
        if self.line.side == Side::Buy {
            self.limits.check_name(symbol, Some(&details.profile), now.day())?;
        }
        let max_age = self.limits.risk.max_quote_age_seconds;
        let stale = |age: String| Refusal::new(RefusalCode::StaleQuote, format_args!("{max_age} s"), age);
        let quote = self.quote.ok_or_else(|| stale("no quote".to_owned()))?;
        let age = self.quote_age_millis(quote);
        require(age <= i64::from(max_age) * 1000, || stale(format!("{} s", age / 1000)))?;
        Ok(Tradable { board, phase, details, quote })
    }

    /// Notes what [`PreTrade::tradable`] has found.
    fn passed_so_far(&self, market: &Tradable<'_>) -> CheckResults {
        use RefusalCode as Code;
        let mut checks = CheckResults(Vec::with_capacity(RefusalCode::ALL.len()));
        checks.passed(&[Code::Halted, Code::NotApproved, Code::MarketClosed, Code::NotTradable, Code::Suspended]);
        if self.account.is_live() {
            checks.passed(&[Code::NotReconciled, Code::OrderUnknown, Code::Disagreement]);
        }
        if self.line.side == Side::Buy {
            checks.passed(&[Code::ReduceOnly, Code::StoppedOut]);
            checks.passed(&names::CODES);
        }
        let age = Decimal::new(self.quote_age_millis(market.quote), 3).normalize();
        checks.0.push(Passed::Within(Code::StaleQuote, self.limits.risk.max_quote_age_seconds.into(), age));
        checks
    }

    /// Returns the order with each check that it passed. An order that passes counts against the account's rate.
    pub fn check(&self, proposed: ProposedOrder) -> Result<(CheckedOrder, Vec<Passed>), Refusal> {
        let market = self.tradable()?;
        let ProposedOrder { id, quantity, limit, completes_line } = proposed;
        let Line { symbol, side, .. } = *self.line;
        let instance = self.account.instance;
        let mut checks = self.passed_so_far(&market);
        self.check_threshold(&market)?;
        if self.threshold_prices(&market).is_some() {
            checks.passed(&[RefusalCode::LimitThreshold]);
        }
        self.check_terms(&market, proposed, &mut checks)?;
        self.check_approval(&market, proposed, &mut checks)?;

        let value = limit.value_of(quantity);
        let fee_reserve = self.cost.fees(market.board.class, market.details.day, side, value);
        let needed = fee_reserve + if side == Side::Buy { value } else { -value };
        let free = self.account.free_cash().max(Money::ZERO);
        checks.at_most(RefusalCode::Cash, Some(free), || needed.max(Money::ZERO))?;
        if side == Side::Buy {
            self.check_exposure(proposed, &mut checks)?;
        }
        self.check_activity(&market, proposed, &mut checks)?;
        if let Some(rate) = self.rate {
            rate.take(self.now)?;
            checks.passed(&[RefusalCode::OrderRate]);
        }
        let order = NewOrder {
            id,
            instance: instance.spec.name.clone(),
            venue: instance.spec.venue,
            plan: self.plan.plan.id.clone(),
            line: self.line.number,
            symbol,
            side,
            quantity,
            limit,
            arrival: Arrival {
                middle: market.quote.middle(),
                touch: market.quote.touch(self.line.side),
                traded: market.quote.totals(),
            },
            fee_reserve,
            same_day_resale: self.limits.market.allows_same_day_resale(symbol)
                || market.details.profile.same_day_resale == Some(true),
            completes_line,
            missed_at: self.progress().missed_after_days.map(|_| self.now),
        };
        Ok((CheckedOrder(order), checks.0))
    }

    fn check_terms(
        &self,
        market: &Tradable<'_>,
        proposed: ProposedOrder,
        checks: &mut CheckResults,
    ) -> Result<(), Refusal> {
        let Tradable { board, phase, details, quote } = *market;
        let ProposedOrder { quantity, limit, .. } = proposed;
        let Line { symbol, side, .. } = *self.line;
        let risk = self.limits.risk;
        board.check_price(side, limit, phase, details, quote)?;
        board.lot.check(side, quantity, self.account.account_free_shares(symbol))?;
        checks.passed(&[RefusalCode::Tick, RefusalCode::PriceLimit, RefusalCode::PriceCage, RefusalCode::Lot]);
        let base = quote.traded().filter(|_| phase == Phase::Continuous).unwrap_or(quote.touch(side));
        let reach = if side == Side::Buy { limit - base } else { base - limit };
        checks.at_most(
            RefusalCode::PriceDeviation,
            risk.max_price_deviation.map(|fraction| fraction * base.yuan()),
            || reach.yuan(),
        )?;
        let largest = risk.max_order_shares.map_or(board.lot.maximum, |most| most.min(board.lot.maximum));
        checks.at_most(RefusalCode::OrderSize, Some(largest.0.into()), || quantity.0.into())?;
        let sellable = (side == Side::Sell).then(|| self.account.free_shares(symbol).0.into());
        checks.at_most(RefusalCode::SellableShares, sellable, || quantity.0.into())?;
        if let Some(own) = self.account.resting(symbol, side.opposite()).find(|own| side.accepts(limit, own.limit)) {
            let resting = format!("short of the account's own {} at {}", own.side, own.limit);
            return Err(Refusal::new(RefusalCode::SelfTrade, resting, limit));
        }
        checks.passed(&[RefusalCode::SelfTrade]);
        checks.at_most(RefusalCode::OrderValue, Some(risk.max_order_value), || limit.value_of(quantity))
    }

    fn check_approval(
        &self,
        market: &Tradable<'_>,
        proposed: ProposedOrder,
        checks: &mut CheckResults,
    ) -> Result<(), Refusal> {
        let ProposedOrder { quantity, limit, .. } = proposed;
        let code = RefusalCode::OutsideApproval;
        checks.at_most(code, self.progress().shrunk_to.map(|most| most.0.into()), || {
            let working: Shares = self.orders().open().map(Order::open_quantity).sum();
            (self.progress().filled + working + quantity).0.into()
        })?;
        if !self.is_bound_by_approval() {
            return Ok(());
        }
        self.check_mandate(proposed, checks)?;
        let band = approved_band(&self.plan.plan, self.line, market.details, market.board.tick);
        require(band.contains(limit), || Refusal::new(code, format_args!("{} to {}", band.down, band.up), limit))?;
        match self.line.side {
            Side::Buy => checks.at_most(code, Some(self.approved_value_left()), || limit.value_of(quantity))?,
            // A sell is of the shares held, so the band bounds its value.
            Side::Sell => checks.passed(&[code]),
        }
        Ok(())
    }

    /// A mandate approves a line by its estimate, so the real orders are held to its limits too.
    fn check_mandate(&self, proposed: ProposedOrder, checks: &mut CheckResults) -> Result<(), Refusal> {
        let ProposedOrder { quantity, limit, .. } = proposed;
        let instance = self.account.instance;
        let mandate = instance.intraday.mandate.as_ref().filter(|_| self.progress().is_under_mandate);
        let Some(terms) = mandate.map(|mandate| &mandate.terms) else { return Ok(()) };
        let code = RefusalCode::OutsideApproval;
        let most = |share: Decimal| Some(cents(share * instance.book.equity()));
        let turnover = || self.account.turnover(self.now.day()) + limit.value_of(quantity);
        checks.at_most(code, most(terms.max_turnover), turnover)?;
        let gross = || self.with_exposure(quantity, limit, |exposure| exposure.values.values().sum());
        checks.at_most(code, most(terms.max_gross_exposure).filter(|_| self.line.side == Side::Buy), gross)
    }

    fn check_exposure(
        &self,
        ProposedOrder { quantity, limit, .. }: ProposedOrder,
        checks: &mut CheckResults,
    ) -> Result<(), Refusal> {
        self.with_exposure(quantity, limit, |exposure| exposure.check(self.line.symbol, checks))
    }

    /// How many more shares the limits on a name's weight and on gross exposure allow at this price.
    pub fn exposure_room(&self, limit: Price) -> Shares {
        limit.shares_for(self.with_exposure(Shares::ZERO, limit, |exposure| exposure.room(self.line.symbol)))
    }

    /// Asks about the exposure that there is if this buy and every working one trade at their limits.
    fn with_exposure<T>(&self, quantity: Shares, limit: Price, ask: impl FnOnce(&Exposure<'_>) -> T) -> T {
        let symbol = self.line.symbol;
        let book = &self.account.instance.book;
        let profiles = |symbol| self.instruments.get(symbol).map(|details| &details.profile);
        let mut exposure = Exposure::of(book, self.limits, &profiles);
        exposure.values.insert(symbol, limit.value_of(book.held(symbol) + quantity));
        for order in self.account.own_orders().filter(|order| order.terms.side == Side::Buy) {
            exposure.add(order.terms.symbol, order.terms.limit.value_of(order.open_quantity()));
        }
        ask(&exposure)
    }

    /// The line's orders so far.
    pub fn orders(&self) -> OrderGroup<'a> {
        self.account.state.orders.of_line(&self.plan.plan.id, self.line.number)
    }

    /// The line's maximum value, less what has been traded for it and what its orders may still trade.
    pub fn approved_value_left(&self) -> Money {
        self.line.max_value - self.progress().entered_value - self.orders().committed_value()
    }
}
