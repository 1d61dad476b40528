//! Prices and sizes a line's orders from the live quote. Risk checks whatever comes out of here.

use qlive_contracts::{Money, Order, Price, PriceLimits, Reason, Refusal, RefusalCode, Shares, Side};
use qlive_policies::{ExecutionPolicy, Phase};
use qlive_risk::{PreTrade, Tradable, approved_band};

use crate::{amount::Amount, schedule::Schedule};

/// The prices that bind a line: its approval's, if it needed one.
pub(crate) fn binding_band(context: &PreTrade<'_>, market: &Tradable<'_>) -> Option<PriceLimits> {
    context
        .is_bound_by_approval()
        .then(|| approved_band(&context.plan.plan, context.line, market.details, market.board.tick))
}

/// The price that an order has to reach: the other side's best, or for a passive order its own side's.
fn aim(context: &PreTrade<'_>, market: &Tradable<'_>, schedule: Schedule) -> Price {
    let side = context.line.side;
    market.quote.best(side).filter(|_| schedule.is_passive(context)).unwrap_or_else(|| market.quote.touch(side))
}

/// A limit that joins the queue or crosses the quote by the policy's margin, inside the cage, the day's limits,
/// the band and the run's threshold.
pub(crate) fn limit_price(
    context: &PreTrade<'_>,
    market: &Tradable<'_>,
    policy: &ExecutionPolicy,
    schedule: Schedule,
) -> Price {
    let side = context.line.side;
    let board = market.board;
    let details = market.details;
    let touch = market.quote.touch(side);
    let is_continuous = market.phase == Phase::Continuous;
    let margin = if is_continuous { policy.continuous_margin } else { policy.auction_margin };
    let wanted =
        if schedule.is_passive(context) { aim(context, market, schedule) } else { board.reach(side, touch, margin) };
    let edge = |range: PriceLimits| range.edge(side);
    let cage = board.cage_bound(details.day, side, touch).filter(|_| is_continuous);
    let threshold = context.threshold_prices(market).map(edge);
    let bounds = [cage, details.limits.map(edge), binding_band(context, market).map(edge), threshold];
    bounds.into_iter().flatten().fold(wanted, |limit, bound| side.tighter(limit, bound))
}

/// Whether the market has left an order behind, so that a new price is worth its place in the queue.
pub(crate) fn needs_new_price(
    order: &Order,
    context: &PreTrade<'_>,
    market: &Tradable<'_>,
    policy: &ExecutionPolicy,
    schedule: Schedule,
) -> bool {
    let side = order.terms.side;
    let limit = order.terms.limit;
    market.phase == Phase::Continuous
        && context.now >= order.placed_at.plus_seconds(policy.reprice_after_seconds)
        && !side.accepts(limit, aim(context, market, schedule))
        && !side.accepts(limit, limit_price(context, market, policy, schedule))
}

/// The shares that `budget` buys at the quoted price, as far as the approval reaches at `limit`.
pub(crate) fn shares_to_buy(
    context: &PreTrade<'_>,
    market: &Tradable<'_>,
    budget: Money,
    limit: Price,
) -> Result<Shares, Refusal> {
    let lot = market.board.lot;
    let touch = market.quote.touch(Side::Buy);
    let mut wanted = Amount::Value(budget)
        .shares(touch.yuan(), lot, Shares::ZERO)
        .min(context.progress().shares_allowed().unwrap_or(Shares::MAX));
    if binding_band(context, market).is_some() {
        wanted = wanted.min(limit.shares_for(context.approved_value_left()));
    }
    // Risk values a buy at its limit price, so a target that is right at a limit would be refused whole. It is cut to
    // fit. If no lot fits, one goes to risk, which refuses it with the figures.
    if matches!(context.line.reason, Reason::Target { .. }) {
        let least = if context.progress().filled.is_positive() { Shares::ZERO } else { lot.minimum };
        wanted = wanted.min(context.exposure_room(limit).max(least));
    }
    if wanted < lot.minimum {
        return Err(Refusal::new(RefusalCode::BelowOneLot, touch.value_of(lot.minimum), budget));
    }
    Ok(lot.round_down(wanted))
}

/// As many of `wanted` as the limit on the share of volume leaves room for. If that is no lot, one lot goes to risk,
/// which refuses it with the figures.
pub(crate) fn within_volume(context: &PreTrade<'_>, market: &Tradable<'_>, wanted: Shares) -> Shares {
    let lot = market.board.lot;
    context
        .volume_room(market)
        .filter(|&room| room < wanted)
        .map_or(wanted, |room| lot.round_down(room).max(lot.minimum).min(wanted))
}

/// What free cash buys at `limit`.
pub(crate) fn affordable(context: &PreTrade<'_>, market: &Tradable<'_>, limit: Price) -> Shares {
    let free = context.account.free_cash();
    let fees = context.cost.fees(market.board.class, market.details.day, Side::Buy, free);
    limit.shares_for(free - fees)
}

/// The size of the next order of a line that has `wanted` shares to go; zero when no order fits.
pub(crate) fn next_slice(context: &PreTrade<'_>, market: &Tradable<'_>, wanted: Shares, limit: Price) -> Shares {
    let lot = market.board.lot;
    let risk = context.limits.risk;
    let largest = limit.shares_for(risk.max_order_value).min(risk.max_order_shares.unwrap_or(Shares::MAX));
    let most = wanted.min(largest.max(lot.minimum));
    match context.line.side {
        Side::Buy => lot.largest_buy(most),
        Side::Sell => context.account.largest_sure_sell(lot, context.line.symbol, most),
    }
}
