//! Limits on how much, and how often, an instance and its account trade in a day.

use qlive_contracts::{Day, Money, Order, OrderGroup, Purpose, Refusal, RefusalCode, Shares, Side};
use qlive_policies::Phase;
use rust_decimal::{Decimal, prelude::ToPrimitive};

use crate::{Account, PreTrade, ProposedOrder, Tradable, check_results::CheckResults};

impl Account<'_> {
    pub(crate) fn turnover(self, day: Day) -> Money {
        self.state.orders.of_instance(day, &self.instance.spec.name).committed_value()
    }

    /// The instance's cancels and orders.
    pub(crate) fn cancels(self, day: Day) -> (u32, u32) {
        let own = self.state.orders.of_instance(day, &self.instance.spec.name);
        (own.cancels(), own.count())
    }

    /// The orders and cancels of every instance on the same venue.
    pub(crate) fn messages(self, day: Day) -> u32 {
        self.state.orders.of_venue(day, self.instance.spec.venue).messages()
    }
}

impl PreTrade<'_> {
    /// Stops and flattening only lower risk, so limits on activity for its own sake do not hold them back.
    fn is_exit(&self) -> bool {
        self.plan.plan.purpose != Purpose::Strategy
    }

    /// Today's orders in the line's instrument, of every instance on the same venue.
    fn orders_on(&self, side: Side) -> OrderGroup<'_> {
        let Account { state, instance, .. } = self.account;
        state.orders.of_symbol(self.now.day(), instance.spec.venue, self.line.symbol, side)
    }

    fn shares_committed(&self) -> Shares {
        self.orders_on(Side::Buy).committed_quantity() + self.orders_on(Side::Sell).committed_quantity()
    }

    /// In an auction the size that would match counts as volume.
    fn volume_limit(&self, Tradable { phase, quote, .. }: &Tradable<'_>) -> Option<Decimal> {
        let matched =
            if *phase == Phase::Continuous { Shares::ZERO } else { quote.bids[0].size.min(quote.asks[0].size) };
        let share = self.limits.risk.max_volume_share.filter(|_| !self.is_exit())?;
        Some((share * Decimal::from((quote.volume + matched).0)).trunc())
    }

    /// How many more shares the limit on the share of volume allows.
    pub fn volume_room(&self, market: &Tradable<'_>) -> Option<Shares> {
        Some(Shares(self.volume_limit(market)?.to_i64()?) - self.shares_committed())
    }

    fn check_counts(&self, checks: &mut CheckResults) -> Result<(), Refusal> {
        let day = self.now.day();
        if let Some(most) = self.limits.risk.max_cancel_ratio.filter(|_| !self.is_exit()) {
            let (cancels, orders) = self.account.cancels(day);
            let limit = (orders >= most.from_orders).then(|| most.ratio * Decimal::from(orders));
            checks.at_most(RefusalCode::CancelRatio, limit, || cancels.into())?;
        }
        let per_day = Some(self.limits.account.rate.per_day.into());
        checks.at_most(RefusalCode::DailyOrders, per_day, || (self.account.messages(day) + 2).into())
    }

    /// Whether an order that is cancelled for a new price could be sent again.
    pub fn may_replace(&self) -> bool {
        self.check_counts(&mut CheckResults::default()).is_ok()
    }

    pub(crate) fn check_activity(
        &self,
        market: &Tradable<'_>,
        ProposedOrder { quantity, limit, .. }: ProposedOrder,
        checks: &mut CheckResults,
    ) -> Result<(), Refusal> {
        let account = self.account;
        let risk = self.limits.risk;
        let day = self.now.day();
        let line = self.line;
        let turnover = self.limits.turnover(account.instance, day).filter(|_| !self.is_exit());
        checks.at_most(
            RefusalCode::DailyTurnover,
            turnover.map(|multiple| multiple * account.instance.book.equity()),
            || account.turnover(day) + limit.value_of(quantity),
        )?;
        let shares_with = |committed: Shares| Decimal::from((committed + quantity).0);
        checks.at_most(RefusalCode::VolumeShare, self.volume_limit(market), || shares_with(self.shares_committed()))?;
        let is_capped = line.side == Side::Buy && market.details.profile.has_risk_warning();
        let cap = market.board.risk_warning_cap.filter(|_| is_capped).map(|cap| cap.0.into());
        checks
            .at_most(RefusalCode::RiskWarning, cap, || shares_with(self.orders_on(Side::Buy).committed_quantity()))?;

        let is_twin = |order: &&Order| {
            let terms = &order.terms;
            (terms.quantity, terms.limit, &terms.instance) == (quantity, limit, &account.instance.spec.name)
                && (&terms.plan, terms.line) != (&self.plan.plan.id, line.number)
                && order.committed_quantity().is_positive()
        };
        let is_recent = |order: &&Order| self.now < order.placed_at.plus_seconds(risk.duplicate_seconds);
        if let Some(twin) = self.orders_on(line.side).iter().rev().take_while(is_recent).find(is_twin) {
            let window = format!("none in {} s", risk.duplicate_seconds);
            return Err(Refusal::new(RefusalCode::Duplicate, window, twin.terms.id));
        }
        checks.passed(&[RefusalCode::Duplicate]);
        let most = risk.max_working_orders.map(Decimal::from);
        checks.at_most(RefusalCode::WorkingOrders, most, || (account.own_orders().count() + 1).into())?;
        self.check_counts(checks)
    }
}
