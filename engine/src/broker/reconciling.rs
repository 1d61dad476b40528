//! What the engine does with a reading of the broker's account.

use std::collections::BTreeSet;

use qlive_contracts::{
    AccountReport, Book, BrokerState, Difference, Fact, Money, Movement, MovementKind, Order, OrderEvent, OrderState,
    ShareMovement, Shares, State, Symbol, Timestamp, TradeReport, cents,
};
use qlive_execution::{
    books,
    reconcile::{Comparison, Finding, shortfalls},
};
use qlive_risk::BrokerView;

use super::{
    link::{Balances, BrokerLink, FirstReading, FirstSeen, PendingBreak, open_live_orders},
    reports::{ReportHandler, order_key},
};
use crate::{
    booking,
    corporate_actions::{announcements::Announcements, booking as ex_dates},
    step::Step,
    trading::router::Router,
};

/// Each unreadable row of the account is a notice, up to this many.
const ROWS_TOLD: usize = 5;

/// An answer to one of this connection's queries.
#[derive(Clone, Copy)]
struct Reading<'a> {
    report: &'a AccountReport,
    asked_at: Timestamp,
}

impl Reading<'_> {
    fn first_seen(self, step: &Step<'_>) -> FirstSeen {
        FirstSeen { by_engine: step.now, by_gateway: self.report.at }
    }

    /// A broker's answers lag, so something counts only once it has stood for a while by both clocks.
    fn confirms(self, step: &Step<'_>, since: FirstSeen) -> bool {
        let is_long = |from: Timestamp, to: Timestamp| to >= from.plus_seconds(step.rules.account.confirm_seconds);
        let is_long_by_gateway = since.by_gateway.zip(self.report.at).is_none_or(|(from, to)| is_long(from, to));
        is_long(since.by_engine, self.asked_at) && is_long_by_gateway
    }
}

/// The differences that one reading shows.
#[derive(Default)]
struct Breaks {
    /// These have stood for long enough, and have no known cause.
    confirmed: Vec<Finding>,
    /// These have stood for long enough, and have a known cause.
    explained: Vec<Finding>,
    /// These may only be a reading that lags.
    pending: Vec<Finding>,
}

impl Breaks {
    /// What has no known cause, confirmed or not. `None` stands for cash.
    fn unexplained(&self) -> BTreeSet<Option<Symbol>> {
        let all = self.confirmed.iter().chain(&self.pending);
        all.filter(|finding| finding.explanation.is_none()).map(|finding| finding.symbol).collect()
    }
}

pub(crate) fn on_account(
    step: &mut Step<'_>,
    handler: &mut ReportHandler<'_>,
    announcements: &mut Announcements,
    report: &AccountReport,
) {
    let link = &mut *handler.router.link;
    let reading = link.awaited.get(&report.query).map(|&asked_at| Reading { report, asked_at });
    link.awaited.retain(|&query, _| query > report.query);
    for row in report.set_aside.iter().take(ROWS_TOLD) {
        step.notice(format!("a row of the broker's account cannot be read, and is set aside: {row}"));
    }
    if step.state().account.opened_on.is_none() && !reading.is_some_and(|reading| open_account(step, link, reading)) {
        return;
    }

    // An ex-date comes between earlier days' trades and today's.
    let mut trades: Vec<&TradeReport> = report.trades.iter().collect();
    trades.sort_by_key(|report| report.trade.at);
    let (earlier, todays) = trades.split_at(trades.partition_point(|report| report.trade.at.day() < step.today()));
    for trade in earlier {
        handler.on_trade(step, trade);
    }
    handler.router.link.has_read_account |= reading.is_some();
    ex_dates::on_news(step, announcements, handler.router.feed, handler.router.link);
    for trade in todays {
        handler.on_trade(step, trade);
    }
    for order in &report.orders {
        handler.on_order(step, order);
    }
    if let Some(reading) = reading {
        cancel_strays(step, handler.router.link, report);
        reconcile(step, &mut handler.router, announcements, reading);
    }
}

/// Returns whether the account is now open, which takes two equal readings.
fn open_account(step: &mut Step<'_>, link: &mut BrokerLink, reading: Reading<'_>) -> bool {
    let report = reading.report;
    let mut holdings: Vec<(Symbol, Shares)> = report.holdings.iter().map(|held| (held.symbol, held.quantity)).collect();
    holdings.sort();
    let balances = Balances { cash: report.cash + report.lent, holdings, trades: report.trades.len() };
    let first = match link.first_reading.take() {
        Some(earlier) if earlier.balances == balances => earlier,
        _ => FirstReading { since: reading.first_seen(step), balances },
    };
    if !reading.confirms(step, first.since) {
        link.first_reading = Some(first);
        return false;
    }
    let orders = report.orders.iter().filter_map(|order| order.order.map(order_key));
    let seen = report.trades.iter().map(|report| report.trade.key()).chain(orders).collect();
    step.record(Fact::AccountOpened { day: step.today(), unassigned: unassigned_book(step, report), seen });
    true
}

/// Whatever the account has that the instances do not hold.
fn unassigned_book(step: &Step<'_>, report: &AccountReport) -> Book {
    let today = step.today();
    let mut unassigned = Book::with_cash(report.cash + report.lent);
    for holding in &report.holdings {
        let moved = ShareMovement::settled(holding.symbol, holding.quantity, holding.price, today);
        let moved = ShareMovement { sellable: holding.sellable, ..moved };
        books::move_shares(&mut unassigned, moved, holding.price.value_of(holding.quantity));
    }
    for (_, book) in step.state().live_books() {
        unassigned.cash -= book.cash;
        for (&symbol, position) in &book.positions {
            let moved = ShareMovement::settled(symbol, -book.delivered(symbol), position.mark, today);
            books::move_shares(&mut unassigned, ShareMovement { sellable: -position.sellable, ..moved }, Money::ZERO);
        }
    }
    unassigned
}

/// Cancels any order that was given up for lost, and has turned up working.
fn cancel_strays(step: &mut Step<'_>, link: &mut BrokerLink, report: &AccountReport) {
    let working = report.orders.iter().filter(|order| order.state == BrokerState::Working);
    for id in working.filter_map(|order| order.order) {
        let is_stray = |order: &Order| order.state == OrderState::Rejected && order.placed_at.day() == step.today();
        if step.state().orders.get(id).is_some_and(is_stray) {
            link.send_cancel(step, id);
        }
    }
}

fn reconcile(step: &mut Step<'_>, router: &mut Router<'_>, announcements: &Announcements, reading: Reading<'_>) {
    let report = reading.report;
    let policy = &step.rules.account;
    if report.lent != step.state().account.lent {
        step.record(Fact::Lent { cash: report.lent });
    }
    let mut breaks = find_breaks(step, router.link, reading);
    // Brokers show odd balances overnight, and a dividend that comes before its ex-date would pass for a deposit.
    let are_balances_believed =
        policy.watches(step.now.time()) && router.feed.has_details() && !may_lack_an_ex_date(step, announcements);
    if are_balances_believed {
        for finding in breaks.explained.drain(..) {
            router.link.pending_breaks.remove(&finding.symbol);
            book_explanation(step, finding);
        }
    }
    let unexplained = breaks.unexplained();
    end_orders_of_past_days(step, router, reading, &unexplained);
    let shortfalls = shortfalls(step.state(), policy);
    update_disagreement(step, &breaks, &shortfalls, are_balances_believed);

    let link = &mut *router.link;
    find_doubted_holdings(&mut link.view, &breaks, &shortfalls);
    find_unsellable_shares(&mut link.view, step.state(), report);
    // While orders trade, a reading that lags is normal, so a pending break does not take trust away.
    let is_clear = shortfalls.is_empty() && breaks.confirmed.is_empty();
    link.view.is_reconciled = is_clear && (link.view.is_reconciled || unexplained.is_empty());
    link.last_read = reading.asked_at;

    let is_unsettled = |order: &Order| {
        let is_new = step.now < order.updated_at.plus_seconds(policy.interval_seconds);
        is_new && (order.state == OrderState::Unknown || link.endings.contains_key(&order.terms.id))
    };
    let is_in_doubt = !breaks.pending.is_empty() || open_live_orders(step.state()).any(is_unsettled);
    link.next_query = step.now.plus_seconds(if is_in_doubt { policy.retry_seconds } else { policy.interval_seconds });

    if is_clear && breaks.pending.is_empty() && breaks.explained.is_empty() {
        record_agreement(step);
    }
}

/// After a trading day away, the account may have bonus shares or a dividend that only the gateway's history explains.
fn may_lack_an_ex_date(step: &Step<'_>, announcements: &Announcements) -> bool {
    let yesterday = step.rules.calendar.previous_trading_day(step.today()).ok();
    let last_seen = step.state().account.agreed_on;
    announcements.may_yet_come() && last_seen.is_some() && last_seen < yesterday
}

fn find_breaks(step: &Step<'_>, link: &mut BrokerLink, reading: Reading<'_>) -> Breaks {
    let comparison = Comparison {
        state: step.state(),
        report: reading.report,
        today: step.today(),
        policy: &step.rules.account,
        market: &step.rules.market,
        cost: &booking::cost_policy(step, &None),
    };
    let mut earlier = std::mem::take(&mut link.pending_breaks);
    let mut breaks = Breaks::default();
    for finding in comparison.findings() {
        let since = match earlier.remove(&finding.symbol) {
            Some(known) if known.excess == finding.excess => known.since,
            _ => reading.first_seen(step),
        };
        link.pending_breaks.insert(finding.symbol, PendingBreak { excess: finding.excess, since });
        if !reading.confirms(step, since) {
            breaks.pending.push(finding);
        } else if finding.explanation.is_some() {
            breaks.explained.push(finding);
        } else {
            breaks.confirmed.push(finding);
        }
    }
    breaks
}

/// Small corrections and interest are routine. A person hears of whatever else came or went.
fn book_explanation(step: &mut Step<'_>, finding: Finding) {
    for fact in finding.explanation.into_iter().flatten() {
        let news = match &fact {
            Fact::Moved { movement, .. } => describe_movement(movement),
            _ => None,
        };
        step.record(fact);
        if let Some(news) = news {
            step.record(Fact::Noticed { text: format!("{news}. It is in the unassigned book; see `qlive movements`") });
        }
    }
}

fn describe_movement(movement: &Movement) -> Option<String> {
    let cause = match movement.kind {
        MovementKind::Transfer => "in a transfer",
        MovementKind::Unexplained | MovementKind::OtherSecurity => "with no trade or known cause",
        _ => return None,
    };
    let (amount, has_come) = match movement.shares {
        Some(moved) => (format!("{} {}", moved.quantity.0.abs(), moved.symbol), moved.quantity.is_positive()),
        None => (format!("{} CNY", cents(movement.cash.abs())), movement.cash > Money::ZERO),
    };
    Some(format!("{amount} {} the account {cause}", if has_come { "came into" } else { "left" }))
}

/// Every other holding may be sold, although the account as a whole may be in doubt.
fn find_doubted_holdings(view: &mut BrokerView, breaks: &Breaks, shortfalls: &[Difference]) {
    let mut doubted: BTreeSet<Symbol> = breaks.confirmed.iter().filter_map(|finding| finding.symbol).collect();
    doubted.extend(breaks.unexplained().into_iter().flatten().filter(|&symbol| !view.agrees_on(symbol)));
    for shortfall in shortfalls {
        if let Difference::Oversold { symbol, .. } = shortfall {
            doubted.insert(*symbol);
        }
    }
    view.doubted = Some(doubted);
}

fn find_unsellable_shares(view: &mut BrokerView, state: &State, report: &AccountReport) {
    for holding in &report.holdings {
        let delivered: Shares = state.live_books().map(|(_, book)| book.delivered(holding.symbol)).sum();
        let settled: Shares = state.live_books().map(|(_, book)| book.sellable(holding.symbol)).sum();
        // A row that lags behind a trade says nothing of what can be sold now.
        if holding.quantity == delivered {
            view.unsellable.insert(holding.symbol, (settled - holding.sellable).max(Shares::ZERO));
        }
    }
}

/// No order outlives its day. One has traded no more than is booked if the broker says so, or the shares do.
fn end_orders_of_past_days(
    step: &mut Step<'_>,
    router: &Router<'_>,
    reading: Reading<'_>,
    unexplained: &BTreeSet<Option<Symbol>>,
) {
    // Both clocks must say so, as this machine's may have jumped.
    let read_at = reading.report.at.map_or(reading.asked_at, |at| at.min(reading.asked_at));
    let is_past = |order: &&Order| read_at >= step.rules.as_of.bar_available_at(order.placed_at.day());
    let past: Vec<Order> = open_live_orders(step.state()).filter(is_past).cloned().collect();
    for order in past {
        let id = order.terms.id;
        let mut listed = reading.report.orders.iter();
        let working = listed.find(|listed| listed.order == Some(id) && listed.state == BrokerState::Working);
        if working.is_some_and(|listed| listed.filled <= order.filled) {
            step.update_order(id, OrderEvent::Expired, Some(router.why_unfilled(&order)));
        } else if !unexplained.contains(&Some(order.terms.symbol)) {
            let reason = "its end was never reported, and the shares agree";
            step.update_order(id, OrderEvent::Expired, Some(reason.to_owned()));
        } else if order.state != OrderState::Unknown {
            let reason = "its end was never reported, and the shares differ";
            step.update_order(id, OrderEvent::ContactLost, Some(reason.to_owned()));
        }
    }
}

/// Drops the differences that have gone. New ones are added only while the broker's balances are believed.
fn update_disagreement(step: &mut Step<'_>, breaks: &Breaks, shortfalls: &[Difference], may_add: bool) {
    let listed = step.state().account.disagreement.as_ref().map(|known| known.differences.clone()).unwrap_or_default();
    let mut differences = listed.clone();
    differences.retain(|difference| match subject(difference) {
        Some((symbol, excess)) => {
            breaks.confirmed.iter().any(|finding| finding.symbol == symbol && finding.excess == excess)
                || breaks.pending.iter().any(|finding| finding.symbol == symbol)
        }
        None => {
            matches!(difference, Difference::Report(_) | Difference::ReportAbout { .. })
                || shortfalls.contains(difference)
        }
    });
    if may_add {
        // A deposit or a dividend that is about to be booked may cover a shortfall.
        let shortfalls = if breaks.pending.is_empty() { shortfalls } else { &[] };
        for new in breaks.confirmed.iter().map(|finding| &finding.difference).chain(shortfalls) {
            let is_same =
                |known: &Difference| known == new || (subject(known).is_some() && subject(known) == subject(new));
            if !differences.iter().any(is_same) {
                differences.push(new.clone());
            }
        }
    }
    if differences != listed {
        step.record(Fact::Disagreed { differences, report: None });
    }
}

/// Which cash or holding a difference is about, and by how much. `None` for the other kinds.
fn subject(difference: &Difference) -> Option<(Option<Symbol>, Money)> {
    match *difference {
        Difference::Cash { excess } => Some((None, excess)),
        Difference::Shares { symbol, excess, .. } => Some((Some(symbol), excess.0.into())),
        _ => None,
    }
}

/// The day's first agreement lets the state forget older reports.
fn record_agreement(step: &mut Step<'_>) {
    let today = step.today();
    let account = &step.state().account;
    let is_first_today = step.is_day_open() && account.agreed_on < Some(today);
    let is_past_closed = open_live_orders(step.state()).all(|order| order.placed_at.day() == today);
    if is_first_today && is_past_closed && account.disagreement.is_none() {
        step.record(Fact::Agreed { day: today });
    }
}
