//! Applies a fact to the durable state, live and in recovery alike. It decides nothing and reads no policy,
//! so that no upgrade can rewrite the past.

mod account;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use qlive_contracts::{
    Admission, Book, Fact, Halt, Instance, LineProgress, Money, Notice, OpenPlan, PlanId, Price, Record, State, Symbol,
    Venue, Verdict,
};
use qlive_execution::{Contradiction, books, orders};

const NOTICES_KEPT: usize = 32;

pub fn apply(state: &mut State, record: &Record) -> Result<(), Contradiction> {
    let at = record.at;
    match &record.fact {
        Fact::Started { epoch, .. } => state.epoch = *epoch,
        Fact::Stopped {} | Fact::ScoresUsed { .. } | Fact::Disowned { .. } => {}
        Fact::DayOpened { day } => {
            state.opened_day = Some(*day);
            state.orders.retain(|_, order| order.state.is_open() || order.terms.venue == Venue::Live);
            all_books(state).for_each(books::settle);
        }
        Fact::DayClosed { day, marks } => {
            (state.closed_day, state.days_closed) = (Some(*day), state.days_closed + 1);
            all_books(state).for_each(|book| mark(book, marks));
        }
        Fact::Marked { instance, marks } => mark(&mut find(&mut state.instances, instance)?.book, marks),
        Fact::Deployed { spec, stage, admission, .. } => {
            let mut instance = Instance {
                spec: (**spec).clone(),
                stage: *stage,
                admission: None,
                overridden: BTreeSet::new(),
                book: Book::with_cash(spec.capital),
                capital_added: Money::ZERO,
                last_signal_day: None,
                planning_problem: None,
                committed_on: None,
                replans: None,
            };
            if spec.venue == Venue::Live && state.account.opened_on.is_some() {
                state.account.unassigned.cash -= spec.capital;
            }
            admission.iter().for_each(|admission| admit(&mut instance, admission));
            insert_new(&mut state.instances, instance.spec.name.clone(), instance)?;
        }
        Fact::Admitted { instance, admission, .. } => admit(find(&mut state.instances, instance)?, admission),
        Fact::StageChanged { instance, stage, .. } => {
            find(&mut state.instances, instance)?.stage = *stage;
            let plans = state.plans.values_mut().filter(|open| open.plan.instance == *instance);
            for line in plans.flat_map(|open| &mut open.progress) {
                if line.end.is_none() && line.verdict == Some(Verdict::Approved) {
                    (line.verdict, line.decided_at) = (None, None);
                }
            }
        }
        Fact::Halted { scope, by } => state.halts.push(Halt { scope: scope.clone(), at, by: by.clone() }),
        Fact::Resumed { scope, .. } => state.halts.retain(|halt| halt.scope != *scope),
        Fact::PlanDelayed { instance, reason, .. } => {
            find(&mut state.instances, instance)?.planning_problem = Some(reason.clone());
        }
        Fact::PlanMissed { instance, day, reason } => {
            let instance = find(&mut state.instances, instance)?;
            (instance.last_signal_day, instance.planning_problem) = (Some(*day), Some(reason.clone()));
        }
        Fact::Replanned { instance, day } => {
            let instance = find(&mut state.instances, instance)?;
            let before = instance.replans.filter(|(of, _)| of == day).map_or(0, |(_, count)| count);
            (instance.last_signal_day, instance.replans) = (None, Some((*day, before + 1)));
        }
        Fact::PlanMade { plan, hash } => {
            let instance = find(&mut state.instances, &plan.instance)?;
            (instance.last_signal_day, instance.planning_problem) = (Some(plan.signal_day), None);
            let progress = vec![LineProgress::default(); plan.lines.len()];
            let open = OpenPlan { plan: plan.clone(), hash: *hash, made_at: at, progress, buying_cash: None };
            insert_new(&mut state.plans, plan.id.clone(), open)?;
        }
        Fact::Decided { decision, .. } => {
            for &number in &decision.lines {
                let line = progress(state, &decision.plan, number)?;
                (line.verdict, line.decided_at) = (Some(decision.verdict), Some(at));
            }
            if decision.verdict == Verdict::Rejected {
                commit(state, &decision.plan)?;
            }
        }
        Fact::BuysSized { plan, cash } => find(&mut state.plans, plan)?.buying_cash = Some(*cash),
        Fact::LineSized { plan, line, size, base } => {
            progress(state, plan, *line)?.size = Some(*size);
            let plan = &state.plans[plan].plan;
            let entries = &mut find(&mut state.instances, &plan.instance)?.book.entries;
            if let Some(entry) = entries.get_mut(&plan.lines[*line as usize - 1].symbol) {
                entry.base = entry.base.or(*base);
            }
        }
        Fact::LineStarted { plan, line, volume } => progress(state, plan, *line)?.started = Some((at, *volume)),
        Fact::LineBlocked { plan, line, refusal } => progress(state, plan, *line)?.obstacle = Some(refusal.clone()),
        Fact::LineEnded { plan, line, end } => progress(state, plan, *line)?.end = Some(*end),
        Fact::PlanClosed { plan } => _ = state.plans.remove(plan).ok_or_else(|| unknown(plan))?,
        Fact::OrderPlaced(terms) => {
            progress(state, &terms.plan, terms.line)?.obstacle = None;
            insert_new(&mut state.orders, terms.id, orders::place(terms.clone(), at))?;
            state.orders_placed += 1;
            commit(state, &terms.plan)?;
        }
        Fact::OrderUpdated { order, event, reason } => {
            let order = find(&mut state.orders, order)?;
            orders::update(order, *event, at)?;
            order.reason = reason.clone().or(order.reason.take());
        }
        Fact::Filled(fill) => account::fill(state, fill, at)?,
        Fact::ForeignTrade { trade, fees } => account::foreign_trade(state, trade, *fees, at),
        Fact::FillEntered { instance, fill, .. } => account::entered_fill(state, instance, fill)?,
        Fact::FillVoided { .. } => state.fill_entries += 1,
        Fact::Distributed { owner, symbol, day, cash, shares, mark, ratio } => {
            let book = account::book(state, owner)?;
            books::book_distribution(book, (*symbol, *day), (*cash, *shares), (*mark, *ratio))?;
            if let Some(expected) = account::expected(state, owner) {
                expected.taxable += cash + Money::from(shares.unwrap_or_default().0);
            }
        }
        Fact::Owed { owner, due } => books::owe(account::book(state, owner)?, *due),
        Fact::DueEnded { owner, due, is_paid } => {
            books::end_due(account::book(state, owner)?, due, *is_paid)?;
            if let Some(expected) = account::expected(state, owner).filter(|_| *is_paid) {
                expected.tax_paid -= due.cash.min(Money::ZERO);
            }
        }
        Fact::Moved { movement, .. } => account::movement(state, movement, at.day())?,
        Fact::Delisted { symbol } => _ = state.account.expected.delisted.insert(*symbol),
        Fact::Linked { account } => state.account.id = Some(account.clone()),
        Fact::AccountOpened { day, unassigned, seen } => {
            let account = &mut state.account;
            (account.opened_on, account.since, account.unassigned) = (Some(*day), Some(*day), unassigned.clone());
            account.seen.insert(*day, seen.iter().cloned().collect());
        }
        Fact::Lent { cash } => account::lent(&mut state.account, *cash, at.day()),
        Fact::Agreed { day } => account::agreed(state, *day),
        Fact::Disagreed { differences, report } => {
            account::disagreed(&mut state.account, differences, report.as_ref(), at)
        }
        Fact::Settled { .. } => state.account.disagreement = None,
        Fact::Noticed { text } => {
            state.notices.push(Notice { at, text: text.clone() });
            state.notices.drain(..state.notices.len().saturating_sub(NOTICES_KEPT));
        }
    }
    (state.last_input, state.last_at) = (record.input, at);
    Ok(())
}

fn all_books(state: &mut State) -> impl Iterator<Item = &mut Book> {
    state.instances.values_mut().map(|instance| &mut instance.book).chain([&mut state.account.unassigned])
}

fn mark(book: &mut Book, marks: &BTreeMap<Symbol, Price>) {
    for (symbol, position) in &mut book.positions {
        position.mark = marks.get(symbol).copied().unwrap_or(position.mark);
    }
}

fn commit(state: &mut State, plan: &PlanId) -> Result<(), Contradiction> {
    let plan = &find(&mut state.plans, plan)?.plan;
    let instance = find(&mut state.instances, &plan.instance)?;
    instance.committed_on = instance.committed_on.max(Some(plan.trade_day));
    Ok(())
}

fn admit(instance: &mut Instance, admission: &Admission) {
    if let Admission::Certified(certificate) = admission {
        instance.overridden.extend(certificate.overridden.iter().cloned());
    }
    instance.admission = Some(admission.clone());
}

fn unknown(key: impl Display) -> Contradiction {
    Contradiction(format!("{key} is unknown"))
}

fn find<'a, K: Ord + Display, V>(map: &'a mut BTreeMap<K, V>, key: &K) -> Result<&'a mut V, Contradiction> {
    map.get_mut(key).ok_or_else(|| unknown(key))
}

fn insert_new<K: Ord + Display, V>(map: &mut BTreeMap<K, V>, key: K, value: V) -> Result<(), Contradiction> {
    if map.contains_key(&key) {
        return Err(Contradiction(format!("{key} exists already")));
    }
    map.insert(key, value);
    Ok(())
}

fn progress<'a>(state: &'a mut State, plan: &PlanId, line: u32) -> Result<&'a mut LineProgress, Contradiction> {
    let lines = &mut find(&mut state.plans, plan)?.progress;
    lines.get_mut((line as usize).wrapping_sub(1)).ok_or_else(|| unknown(format_args!("line {line} of {plan}")))
}
