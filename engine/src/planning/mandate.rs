//! Approves the lines of an intraday plan that are inside the day's mandate. The others wait for a person.

use qlive_contracts::{Day, Fact, Instance, InstanceName, MandateTerms, Money, OpenPlan, Quote, Side, Stage, State};

use crate::{feed::Feed, step::Step};

/// Without a mandate, a person is told once that every plan of the day will wait.
pub(crate) fn apply_or_ask(step: &mut Step<'_>, feed: &Feed, name: &InstanceName, trade_day: Day) {
    let state = step.state();
    let instance = &state.instances[name];
    if instance.stage != Stage::Approve {
        return;
    }
    let Some(mandate) = instance.intraday.mandate.as_ref().filter(|mandate| mandate.is_in_force_on(trade_day)) else {
        return step.notice(format!(
            "{name} has no mandate for {trade_day}, so each of its plans waits for approval; `qlive mandate {name}` \
             shows one to approve"
        ));
    };
    let mut facts = Vec::new();
    for open in state.plans.values().filter(|open| open.plan.instance == *name && open.plan.bar.is_some()) {
        let is_current = open.plan.trade_day == trade_day && step.now < open.plan.expires_at;
        let lines = if is_current { inside(state, feed, instance, &mandate.terms, open) } else { Vec::new() };
        if !lines.is_empty() {
            facts.push(Fact::MandateApplied { plan: open.plan.id.clone(), lines });
        }
    }
    for fact in facts {
        step.record(fact);
    }
}

/// Judges each line by its estimate, as if the approved ones before it had traded. Risk holds each order to the same
/// limits again. Only turnover holds back a sell.
fn inside(state: &State, feed: &Feed, instance: &Instance, terms: &MandateTerms, open: &OpenPlan) -> Vec<u32> {
    let book = &instance.book;
    let price = |symbol, mark| feed.quotes.get(symbol).and_then(Quote::traded).unwrap_or(mark);
    let mut gross: Money = book.positions.iter().map(|(&it, held)| price(it, held.mark).value_of(held.quantity)).sum();
    let equity = book.cash + book.cash_due() + gross;
    let profit = instance.performance.day_profit(equity);
    let has_lost_too_much = state.current_day() == Some(terms.day) && -profit > terms.max_loss * (equity - profit);
    let mut turnover = state.orders.of_instance(terms.day, &instance.spec.name).committed_value();

    let mut lines = Vec::new();
    for (line, progress) in open.lines() {
        // What a person has answered, or has been asked about again, stays with the person.
        if progress.verdict.is_some() || progress.end.is_some() || progress.is_returned {
            continue;
        }
        let value = line.price.value_of(progress.quantity_of(line));
        let gross_after = if line.side == Side::Buy { gross + value } else { gross - value };
        let may_buy = terms.universe.as_ref().is_none_or(|universe| universe.contains(&line.symbol))
            && !has_lost_too_much
            && gross_after <= terms.max_gross_exposure * equity;
        if turnover + value <= terms.max_turnover * equity && (line.side == Side::Sell || may_buy) {
            (turnover, gross) = (turnover + value, gross_after);
            lines.push(line.number);
        }
    }
    lines
}
