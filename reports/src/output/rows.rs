//! The rows of the listings. Their field names are part of the command line's contract.

use qlive_contracts::{Instance, LineEnd, LineProgress, Money, OpenPlan, Order, Stage, State, cents};
use qlive_replay::{DayEnd, FillSource, LedgerFill, LedgerMovement};
use serde_json::{Value, json};

use super::{escape::printable, table::table};

pub const FILL_COLUMNS: &str = "date time order_id instance instrument side quantity price fees source";

/// Writes an amount with two decimals, or three where a fund's tick makes them.
pub fn money(amount: Money) -> String {
    if cents(amount) == amount { cents(amount) } else { amount.normalize() }.to_string()
}

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

pub fn fill(LedgerFill { owner, source, line, trade, fees }: &LedgerFill) -> Value {
    json!({
        "date": trade.at.day(),
        "time": trade.at.time(),
        "order_id": source.order_id(),
        "fill_number": if let FillSource::Order { number, .. } = source { *number } else { 1 },
        "instance": owner,
        "instrument": trade.symbol,
        "side": trade.side,
        "quantity": trade.quantity,
        "price": trade.price.to_string(),
        "fees": money(*fees),
        "source": source.word(),
        "simulated": source.is_simulated(),
        "trade_id": (!trade.id.is_empty()).then_some(&trade.id),
        "plan_id": line.as_ref().map(|(plan, _)| plan),
        "line": line.as_ref().map(|(_, line)| line),
    })
}

pub fn equity(instance: &Instance, close: &DayEnd) -> Value {
    json!({
        "date": close.day,
        "instance": instance.spec.name,
        "venue": instance.spec.venue,
        "equity": money(close.equity),
        "capital": money(close.capital),
        "unit_value": close.unit_value.normalize().to_string(),
    })
}

pub fn movement(movement: &LedgerMovement) -> Value {
    json!({
        "date": movement.at.day(),
        "time": movement.at.time(),
        "instance": movement.owner,
        "cause": movement.kind,
        "cash": money(movement.cash),
        "instrument": movement.symbol,
        "quantity": movement.symbol.map(|_| movement.shares),
        "who": movement.by.as_ref().map(|by| &by.who),
        "reason": movement.by.as_ref().map(|by| &by.reason),
    })
}

pub fn order(order: &Order) -> Value {
    let terms = &order.terms;
    json!({
        "date": order.placed_at.day(),
        "time": order.placed_at.time(),
        "order_id": terms.id,
        "instance": terms.instance,
        "venue": terms.venue,
        "plan_id": terms.plan,
        "line": terms.line,
        "instrument": terms.symbol,
        "side": terms.side,
        "quantity": terms.quantity,
        "limit_price": terms.limit.to_string(),
        "state": order.state,
        "filled_quantity": order.filled,
        "filled_value": money(order.filled_value),
        "fees": money(order.fees),
        "reason": order.reason,
        "from_daily_bar": terms.missed_at.is_some(),
    })
}

pub fn positions(instance: &Instance) -> impl Iterator<Item = Value> {
    instance.book.positions.iter().map(|(symbol, position)| {
        json!({
            "instance": instance.spec.name,
            "instrument": symbol,
            "quantity": position.quantity,
            "sellable": position.sellable,
            "price": position.mark.to_string(),
            "value": money(position.value()),
            "cost": money(position.cost),
            "opened": position.opened_on,
        })
    })
}

fn plan_state(open: &OpenPlan, state: &State) -> &'static str {
    let count = |end: LineEnd| open.progress.iter().filter(|line| line.end == Some(end)).count();
    match state.instances[&open.plan.instance].stage {
        _ if count(LineEnd::Done) + count(LineEnd::NotTriggered) == open.progress.len() => "done",
        _ if count(LineEnd::Rejected) == open.progress.len() => "rejected",
        _ if !state.plans.contains_key(&open.plan.id) => {
            if count(LineEnd::Done) > 0 || open.progress.iter().any(|line| line.filled.is_positive()) {
                "partly_done"
            } else {
                "expired"
            }
        }
        Stage::Advice => "advice",
        _ if open.progress.iter().any(LineProgress::awaits_bar) => "awaiting_bar",
        _ if state.is_waiting(open) => "waiting",
        _ => "cleared",
    }
}

pub fn plan(open: &OpenPlan, state: &State) -> Value {
    let plan = &open.plan;
    let lines = open.lines().map(|(line, progress)| {
        json!({
            "line": line.number,
            "side": line.side,
            "instrument": line.symbol,
            "conditional": line.size.is_conditional(),
            "quantity": line.quantity,
            "price": line.price.to_string(),
            "max_value": money(line.max_value),
            "lowest_price": line.lowest_price.to_string(),
            "highest_price": line.highest_price.to_string(),
            "reason": line.reason.to_string(),
            "warning": text(line.warning.as_ref()),
            "verdict": progress.verdict,
            "approved_by": progress.approved_by,
            "shrunk_to": progress.shrunk_to,
            "filled_quantity": progress.filled,
            "outcome": progress.end,
            "missed_window": progress.missed_after_days.is_some(),
            "obstacle": text(progress.obstacle.as_ref()),
        })
    });
    json!({
        "plan_id": plan.id,
        "instance": plan.instance,
        "purpose": plan.purpose,
        "date": plan.trade_day,
        "signal_date": plan.signal_day,
        "state": plan_state(open, state),
        "expires_at": plan.expires_at.to_string(),
        "bars_from": plan.source,
        "members_as_of": plan.members_as_of,
        "follows": plan.follows,
        "hash": open.hash,
        "approvers": plan.approvers,
        "passed_over": plan.passed_over.iter().map(|(symbol, refusal)| json!({"instrument": symbol, "reason": refusal.to_string()})).collect::<Vec<Value>>(),
        "line_count": plan.lines.len(),
        "lines": lines.collect::<Vec<Value>>(),
    })
}

/// Lays a plan out with its lines, for a person.
pub fn plan_in_full(open: &OpenPlan, state: &State) -> String {
    let row = plan(open, state);
    let plan = &open.plan;
    let carried = plan.members_as_of.map(|day| format!(", index members as of {day}")).unwrap_or_default();
    let origin =
        plan.source.map_or(plan.purpose.to_string(), |source| format!("from the {source} bars of {}", plan.signal_day));
    let people = if plan.approvers > 1 { "; it needs two people" } else { "" };
    let mut heading = format!(
        "Plan {} ({}): {origin}{carried}; expires {}{people}",
        plan.id,
        plan_state(open, state),
        plan.expires_at
    );
    for (symbol, refusal) in &plan.passed_over {
        heading += &format!("\nPassed over {symbol}: {}", printable(&refusal.to_string()));
    }
    let columns = "line side instrument quantity price lowest_price highest_price max_value reason shrunk_to verdict filled_quantity outcome warning obstacle";
    match row["lines"].as_array().filter(|lines| !lines.is_empty()) {
        Some(lines) => format!("{heading}\n{}", table(lines, columns)),
        None => format!("{heading}\nNothing to trade."),
    }
}
