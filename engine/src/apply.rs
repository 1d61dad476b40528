//! Applies a fact to the durable state, live and in recovery alike. It decides nothing and reads no policy,
//! so that no upgrade can rewrite the past.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use qlive_contracts::{Admission, Book, Fact, Halt, Instance, LineProgress, OpenPlan, PlanId, Record, State, Verdict};
use qlive_execution::{Contradiction, books, orders};

pub fn apply(state: &mut State, record: &Record) -> Result<(), Contradiction> {
    let at = record.at;
    match &record.fact {
        Fact::Started { epoch, .. } => state.epoch = *epoch,
        Fact::Stopped {} | Fact::ScoresUsed { .. } => {}
        Fact::DayOpened { day } => {
            state.opened_day = Some(*day);
            state.orders.retain(|_, order| order.state.is_open());
            state.instances.values_mut().for_each(|instance| books::settle(&mut instance.book));
        }
        Fact::DayClosed { day, marks } => {
            (state.closed_day, state.days_closed) = (Some(*day), state.days_closed + 1);
            for (symbol, position) in state.instances.values_mut().flat_map(|instance| &mut instance.book.positions) {
                position.mark = marks.get(symbol).copied().unwrap_or(position.mark);
            }
        }
        Fact::Deployed { spec, stage, admission, .. } => {
            let mut instance = Instance {
                spec: (**spec).clone(),
                stage: *stage,
                admission: None,
                overridden: BTreeSet::new(),
                book: Book::with_cash(spec.capital),
                last_signal_day: None,
                planning_problem: None,
            };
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
        Fact::LineBlocked { plan, line, refusal } => progress(state, plan, *line)?.obstacle = Some(refusal.clone()),
        Fact::LineEnded { plan, line, end } => progress(state, plan, *line)?.end = Some(*end),
        Fact::PlanClosed { plan } => _ = state.plans.remove(plan).ok_or_else(|| unknown(plan))?,
        Fact::OrderPlaced(terms) => {
            progress(state, &terms.plan, terms.line)?.obstacle = None;
            insert_new(&mut state.orders, terms.id, orders::place(terms.clone(), at))?;
            state.orders_placed += 1;
        }
        Fact::OrderUpdated { order, event, reason } => {
            let order = find(&mut state.orders, order)?;
            orders::update(order, *event)?;
            order.reason = reason.clone().or(order.reason.take());
        }
        Fact::Filled(fill) => {
            let order = find(&mut state.orders, &fill.order)?;
            orders::fill(order, fill)?;
            books::book_fill(&mut find(&mut state.instances, &order.terms.instance)?.book, &order.terms, fill)?;
        }
        Fact::Distributed { instance, symbol, day, cash, shares, mark } => {
            let book = &mut find(&mut state.instances, instance)?.book;
            books::book_distribution(book, *symbol, *day, (*cash, *shares), *mark)?;
        }
    }
    (state.last_input, state.last_at) = (record.input, at);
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
