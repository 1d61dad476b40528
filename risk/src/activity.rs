//! Limits on how much, and how often, an instance and its account trade in a day.

use qlive_contracts::{Day, Money, Order, Purpose, Refusal, RefusalCode, Shares, Side};
use qlive_policies::Phase;
use rust_decimal::{Decimal, prelude::ToPrimitive};

use crate::{Account, Gate, Intent, Tradable, checklist::Checklist};

impl<'a> Account<'a> {
    /// Those of every instance on the same venue, finished ones included.
    fn shared_orders_on(self, day: Day) -> impl Iterator<Item = &'a Order> {
        let venue = self.instance.spec.venue;
        self.state.orders.values().filter(move |order| order.terms.venue == venue && order.placed_at.day() == day)
    }

    fn own_orders_on(self, day: Day) -> impl Iterator<Item = &'a Order> {
        self.shared_orders_on(day).filter(move |order| order.terms.instance == self.instance.spec.name)
    }

    pub(crate) fn turnover(self, day: Day) -> Money {
        self.own_orders_on(day).map(Order::committed_value).sum()
    }

    /// The instance's cancels and orders.
    pub(crate) fn cancels(self, day: Day) -> (u32, u32) {
        self.own_orders_on(day).fold((0, 0), |(cancels, all), order| (cancels + u32::from(order.is_withdrawn), all + 1))
    }

    /// The account's orders and cancels, with a cancel kept back for each order that is open.
    pub(crate) fn messages(self, day: Day) -> u32 {
        self.shared_orders_on(day).map(|order| 1 + u32::from(order.is_withdrawn || order.state.is_open())).sum()
    }
}

impl Gate<'_> {
    /// Stops and flattening only lower risk, so limits on activity for its own sake do not hold them back.
    fn is_exit(&self) -> bool {
        self.plan.plan.purpose != Purpose::Strategy
    }

    fn shares_committed(&self, side: Option<Side>) -> Shares {
        let orders = self.account.shared_orders_on(self.now.day());
        let counts =
            |order: &&Order| order.terms.symbol == self.line.symbol && side.is_none_or(|it| it == order.terms.side);
        orders.filter(counts).map(Order::committed_quantity).sum()
    }

    /// In an auction the size that would match counts as volume.
    fn volume_limit(&self, Tradable { phase, quote, .. }: &Tradable<'_>) -> Option<Decimal> {
        let matched =
            if *phase == Phase::Continuous { Shares::ZERO } else { quote.bids[0].size.min(quote.asks[0].size) };
        let share = self.limits.risk.max_volume_share.filter(|_| !self.is_exit())?;
        Some((share * Decimal::from((quote.volume + matched).0)).floor())
    }

    /// How many more shares the limit on the share of volume allows.
    pub fn volume_room(&self, market: &Tradable<'_>) -> Option<Shares> {
        Some(Shares(self.volume_limit(market)?.to_i64()?) - self.shares_committed(None))
    }

    fn check_counts(&self, checks: &mut Checklist) -> Result<(), Refusal> {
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
        self.check_counts(&mut Checklist::default()).is_ok()
    }

    pub(crate) fn check_activity(
        &self,
        market: &Tradable<'_>,
        Intent { quantity, limit, .. }: Intent,
        checks: &mut Checklist,
    ) -> Result<(), Refusal> {
        let (account, risk, day, line) = (self.account, self.limits.risk, self.now.day(), self.line);
        let turnover = self.limits.turnover(account.instance, day).filter(|_| !self.is_exit());
        checks.at_most(RefusalCode::DailyTurnover, turnover.map(|it| it * account.instance.book.equity()), || {
            account.turnover(day) + limit.value_of(quantity)
        })?;
        let shares_with = |side| Decimal::from((self.shares_committed(side) + quantity).0);
        checks.at_most(RefusalCode::VolumeShare, self.volume_limit(market), || shares_with(None))?;
        let is_capped = line.side == Side::Buy && market.details.profile.has_risk_warning();
        let cap = market.board.risk_warning_cap.filter(|_| is_capped).map(|cap| cap.0.into());
        checks.at_most(RefusalCode::RiskWarning, cap, || shares_with(Some(Side::Buy)))?;

        let is_twin = |order: &&Order| {
            let terms = &order.terms;
            (terms.symbol, terms.side, terms.quantity, terms.limit) == (line.symbol, line.side, quantity, limit)
                && (&terms.plan, terms.line) != (&self.plan.plan.id, line.number)
                && order.committed_quantity().is_positive()
                && self.now < order.placed_at.plus_seconds(risk.duplicate_seconds)
        };
        if let Some(twin) = account.own_orders_on(day).find(is_twin) {
            let window = format!("none in {} s", risk.duplicate_seconds);
            return Err(Refusal::new(RefusalCode::Duplicate, window, twin.terms.id));
        }
        checks.passed(&[RefusalCode::Duplicate]);
        let most = risk.max_working_orders.map(Decimal::from);
        checks.at_most(RefusalCode::WorkingOrders, most, || (account.own_orders().count() + 1).into())?;
        self.check_counts(checks)
    }
}
