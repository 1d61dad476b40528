//! Applies a fact to the durable state, live and in recovery alike. It decides nothing and reads no policy,
//! so that no upgrade can rewrite the past.

mod account;
mod clock;
mod instance;
mod intraday;
mod lookup;
mod marks;
mod plan;

use qlive_contracts::{
    Book, Exit, Fact, Halt, Money, Notice, Order, OrderEvent, OrderState, ReceivableKind, Record, Refusal, RefusalCode,
    Shares, Stage, State, Venue,
};
use qlive_execution::{Contradiction, books, orders};

use self::lookup::{find, progress, unknown};

const NOTICES_KEPT: usize = 32;
/// This is longer than any account policy looks back for missed ex-dates.
const REFUSALS_KEPT_DAYS: i32 = 366;

pub fn apply(state: &mut State, record: &Record) -> Result<(), Contradiction> {
    let at = record.at;
    match &record.fact {
        Fact::Started { epoch, .. } => state.epoch = *epoch,
        Fact::Stopped {} | Fact::Disowned { .. } | Fact::OrderChecked { .. } => {}
        Fact::DayOpened { day } => {
            state.opened_day = Some(*day);
            state.orders.retain(|order| order.state.is_open() || order.terms.venue == Venue::Live);
            state.refused_actions.retain(|&(ex_date, _)| ex_date.plus(REFUSALS_KEPT_DAYS) >= *day);
            for book in all_books(state) {
                books::settle(book);
            }
            for instance in state.instances.values_mut() {
                instance::open_day(instance, *day);
            }
        }
        Fact::DayClosed { day, marks } => {
            state.closed_day = Some(*day);
            state.days_closed += 1;
            for book in all_books(state) {
                marks::set(book, marks);
            }
        }
        Fact::Marked { instance, marks } => marks::set(&mut find(&mut state.instances, instance)?.book, marks),
        Fact::MarksDated { day, unfinished, steady_since } => {
            for book in all_books(state) {
                marks::date(book, *day, unfinished);
            }
            marks::extend_steady_days(state, *day, steady_since);
        }
        Fact::CloseCorrected { instance, day, marks, is_from_history } => {
            marks::correct_close(state, instance, *day, marks, *is_from_history)?;
        }
        Fact::ClockReset { signal_day, trade_day, .. } => clock::reset(state, at.day(), *signal_day, *trade_day),
        Fact::ActionRefused { symbol, day } => _ = state.refused_actions.insert((*day, *symbol)),
        Fact::Deployed { spec, stage, admission, .. } => instance::deploy(state, spec, *stage, admission.as_ref())?,
        Fact::Admitted { instance, admission, .. } => instance::admit(find(&mut state.instances, instance)?, admission),
        Fact::StageChanged { instance, stage, .. } => instance::change_stage(state, instance, *stage)?,
        Fact::StopsKeptAutomatic { instance } => instance::keep_stops_automatic(state, instance)?,
        Fact::GatesCited { instance, gates, .. } => {
            let failed = gates.iter().filter(|result| !result.has_passed).map(|result| result.gate.to_string());
            find(&mut state.instances, instance)?.overridden.extend(failed);
        }
        Fact::PoliciesChanged { instance, policies, .. } => {
            find(&mut state.instances, instance)?.spec.policies = policies.clone();
        }
        Fact::BundleReplaced { instance, edition, .. } => {
            instance::replace_bundle(find(&mut state.instances, instance)?, edition);
        }
        Fact::RolledBack { instance, .. } => instance::roll_back(find(&mut state.instances, instance)?)?,
        Fact::DealTermsUpdated { instance, bundle, deal } => {
            instance::update_deal_terms(find(&mut state.instances, instance)?, *bundle, *deal);
        }
        Fact::Retired { instance, .. } => {
            let instance = find(&mut state.instances, instance)?;
            instance.is_retired = true;
            instance.stage = Stage::Advice;
            instance.planning_problem = None;
        }
        Fact::Halted { switch, by } => {
            state.halts.retain(|halt| halt.switch != *switch);
            state.halts.push(Halt { switch: switch.clone(), at, by: by.clone() });
        }
        Fact::Resumed { scope, strength, .. } => {
            state.halts.retain(|halt| {
                halt.switch.scope != *scope || strength.is_some_and(|lifted| lifted != halt.switch.strength)
            });
        }
        Fact::Breached { instance, breach } => {
            find(&mut state.instances, instance)?.breaches.insert(breach.monitor, *breach);
        }
        Fact::BuysPaused { instance, .. } => find(&mut state.instances, instance)?.buys_paused_on = Some(at.day()),
        Fact::BreachesAcknowledged { .. } => {}
        Fact::Recovered { instance, monitor } => _ = find(&mut state.instances, instance)?.breaches.remove(monitor),
        Fact::PeakRaised { instance, symbol, price } => {
            find(&mut find(&mut state.instances, instance)?.book.entries, symbol)?.peak = price.yuan();
        }
        Fact::StopReached { instance, symbol, stop } => {
            find(&mut state.instances, instance)?.exits.insert(*symbol, Exit { stop: *stop, overruled_on: None });
        }
        Fact::TargetsGiven { instance, targets, sequence, .. } => {
            let instance = find(&mut state.instances, instance)?;
            instance.given_targets.0.extend(targets.0.clone());
            instance.targets_sequence = instance.targets_sequence.max(*sequence);
        }
        Fact::ScoresUsed { instance, day, scores, .. } => {
            let instance = find(&mut state.instances, instance)?;
            instance.given_targets.0.retain(|date, _| date >= day);
            if scores.targets.is_some() {
                instance.decided_on = Some(*day);
            }
        }
        Fact::BarDecided { instance, decision } => {
            intraday::decide(find(&mut state.instances, instance)?, decision.bar)
        }
        Fact::BarsSkipped { instance, through, trade_day, count, reason } => {
            intraday::skip(find(&mut state.instances, instance)?, *through, (*trade_day, *count), reason);
        }
        Fact::MandateApproved { instance, terms, approvers, by } => {
            intraday::approve_mandate(find(&mut state.instances, instance)?, terms, *approvers, by);
        }
        Fact::MandateApplied { plan, lines } => intraday::apply_mandate(state, plan, lines, at)?,
        Fact::MandateWithdrawn { instance, .. } => find(&mut state.instances, instance)?.intraday.mandate = None,
        Fact::PlanDelayed { instance, reason, .. } => {
            find(&mut state.instances, instance)?.planning_problem = Some(reason.clone());
        }
        Fact::PlanMissed { instance, day, reason } => {
            let instance = find(&mut state.instances, instance)?;
            instance.last_signal_day = Some(*day);
            instance.planning_problem = Some(reason.clone());
        }
        Fact::Replanned { instance, day } => {
            let instance = find(&mut state.instances, instance)?;
            let before = instance.replans.filter(|(of, _)| of == day).map_or(0, |(_, count)| count);
            instance.last_signal_day = None;
            instance.intraday.last_bar = None;
            instance.replans = Some((*day, before + 1));
        }
        Fact::PlanMade { plan, hash } => plan::make(state, plan, *hash, at)?,
        Fact::Decided { decision, by } => plan::decide(state, decision, by, at)?,
        Fact::Shrunk { plan, lines, .. } => plan::shrink(state, plan, lines)?,
        Fact::BuysSized { plan, cash } => plan::size_buys(state, plan, *cash)?,
        Fact::LineSized { plan, line, size, base } => {
            progress(state, plan, *line)?.size = Some(*size);
            let plan = &state.plans[plan].plan;
            let entries = &mut find(&mut state.instances, &plan.instance)?.book.entries;
            if let Some(entry) = entries.get_mut(&plan.lines[*line as usize - 1].symbol) {
                entry.base = entry.base.or(*base);
            }
        }
        Fact::LineStarted { plan, line, volume } => progress(state, plan, *line)?.started = Some((at, *volume)),
        Fact::LineAwaited { plan, line, price } => progress(state, plan, *line)?.awaited_at = Some(*price),
        Fact::LineBlocked { plan, line, refusal } => progress(state, plan, *line)?.obstacle = Some(refusal.clone()),
        Fact::LineReturned { plan, line, order } => {
            let cause = Refusal::new(RefusalCode::CancelledAtBroker, "a new approval", order);
            plan::return_line(progress(state, plan, *line)?, cause);
        }
        Fact::LineTradedByHand { plan, line, value } => progress(state, plan, *line)?.entered_value += value,
        Fact::LineTradeVoided { plan, line, quantity, value } => {
            let progress = progress(state, plan, *line)?;
            progress.filled -= *quantity;
            progress.entered_value -= value;
        }
        Fact::WindowMissed { plan, lines } => plan::miss_window(state, plan, lines)?,
        Fact::CaughtUp { instance, day, marks, equity_before } => {
            marks::catch_up(state, instance, *day, marks, *equity_before)?;
        }
        Fact::LineEnded { plan, line, end } => progress(state, plan, *line)?.end = Some(*end),
        Fact::PlanClosed { plan } => _ = state.plans.remove(plan).ok_or_else(|| unknown(plan))?,
        Fact::OrderPlaced(terms) => {
            progress(state, &terms.plan, terms.line)?.obstacle = None;
            if !state.orders.push(orders::place(terms.clone(), at)) {
                return Err(Contradiction(format!("{} or a later order exists already", terms.id)));
            }
            state.orders_placed += 1;
            plan::begin_trading(state, &terms.plan)?;
        }
        Fact::OrderUpdated { order: id, event, reason } => {
            let update = |order: &mut Order| {
                // An order that was lost or withdrawn on its way is reported as rejected too.
                let is_refused =
                    *event == OrderEvent::Rejected && matches!(order.state, OrderState::Sent | OrderState::Working);
                find(&mut state.instances, &order.terms.instance)?.rejects_in_a_row += u32::from(is_refused);
                orders::update(order, *event, at)?;
                order.reason = reason.clone().or(order.reason.take());
                Ok(())
            };
            state.orders.change(*id, update).ok_or_else(|| unknown(id))??;
        }
        Fact::Filled(fill) => account::fill(state, fill, at)?,
        Fact::ForeignTrade { trade, fees } => account::foreign_trade(state, trade, *fees, at),
        Fact::FillEntered { instance, fill, .. } => account::entered_fill(state, instance, fill)?,
        Fact::FillVoided { .. } => state.fill_entries += 1,
        Fact::Distributed { owner, symbol, day, cash, shares, stock_dividend, mark, ratio } => {
            let oversold = -state.account.unassigned.delivered(*symbol);
            let book = account::book(state, owner)?;
            let held = book.held(*symbol);
            let entitlement = books::Entitlement { cash: *cash, shares: *shares, stock_dividend: *stock_dividend };
            books::book_distribution(book, (*symbol, *day), entitlement, (*mark, *ratio))?;
            if let Some(expected) = account::expected(state, owner) {
                expected.taxable += cash + Money::from(shares.unwrap_or_default().0);
                if let Some(bonus) = shares.filter(|_| oversold.is_positive()) {
                    let unbacked = i128::from(oversold.0) * i128::from(bonus.0 + 1) / i128::from(held.0);
                    expected.unbacked.entry(*symbol).or_insert(Shares(unbacked as i64 + 1));
                }
            }
        }
        Fact::Owed { owner, due } => books::owe(account::book(state, owner)?, *due),
        Fact::DueEnded { owner, due, is_paid } => {
            books::end_due(account::book(state, owner)?, due, *is_paid)?;
            if let Some(expected) = account::expected(state, owner).filter(|_| *is_paid) {
                expected.tax_paid -= due.cash.min(Money::ZERO);
                expected.unbacked.retain(|&symbol, _| (symbol, ReceivableKind::BonusShares) != (due.symbol, due.kind));
            }
        }
        Fact::Moved { movement, .. } => account::movement(state, movement, at.day())?,
        Fact::Delisted { symbol } => _ = state.account.expected.delisted.insert(*symbol),
        Fact::Linked { account } => state.account.id = Some(account.clone()),
        Fact::AccountOpened { day, unassigned, seen } => {
            let account = &mut state.account;
            account.opened_on = Some(*day);
            account.since = Some(*day);
            account.unassigned = unassigned.clone();
            account.seen.insert(*day, seen.iter().cloned().collect());
        }
        Fact::Lent { cash } => account::lent(&mut state.account, *cash, at.day()),
        Fact::Presumed { dividends } => state.account.expected.presumed.clone_from(dividends),
        Fact::Agreed { day } => account::agreed(state, *day),
        Fact::Disagreed { differences, report } => {
            account::disagreed(&mut state.account, differences, report.as_ref(), at)
        }
        Fact::UnrecordedOrdersFound { day } => plan::return_plans_of(state, *day),
        Fact::Settled { .. } => state.account.disagreement = None,
        Fact::Noticed { text } => {
            state.notices.push(Notice { at, text: text.clone() });
            state.notices.drain(..state.notices.len().saturating_sub(NOTICES_KEPT));
        }
    }
    state.last_input = record.input;
    state.last_at = at;
    Ok(())
}

fn all_books(state: &mut State) -> impl Iterator<Item = &mut Book> {
    state.instances.values_mut().map(|instance| &mut instance.book).chain([&mut state.account.unassigned])
}
