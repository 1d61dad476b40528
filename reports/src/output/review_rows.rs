//! The rows of `gap`, `slippage` and `research`. Their field names are part of the command line's contract.

use std::path::Path;

use qlive_bridge::{
    catalogue::{Catalogue, Task},
    feedback::gap_totals,
};
use qlive_replay::{Dealt, FillSlippage, Ladder, StepLine, Summary};
use serde_json::{Map, Value, json};

use super::{escape::shell_word, rows};

const AGAINST: [&str; 4] = ["research", "decision", "arrival", "vwap"];

/// Writes an amount as decimal text, and never as minus zero.
pub fn yuan(amount: f64) -> String {
    format!("{:.2}", (amount * 100.0).round() / 100.0 + 0.0)
}

pub fn joined(parts: impl IntoIterator<Item = Value>) -> Value {
    parts
        .into_iter()
        .filter_map(|part| if let Value::Object(fields) = part { Some(fields) } else { None })
        .flatten()
        .collect::<Map<_, _>>()
        .into()
}

pub fn gap(ladder: &Ladder) -> Value {
    let days = ladder.daily().zip(&ladder.days).map(|(day, so_far)| {
        joined([json!({"date": day.date}), gap_totals(&day), json!({"cumulative": gap_totals(so_far)})])
    });
    let t_plus_one = ladder.t_plus_one.map_or(Value::Null, |amount| json!({"t_plus_one": rows::money(amount)}));
    joined([gap_totals(&ladder.total()), t_plus_one, json!({"days": days.collect::<Vec<Value>>()})])
}

pub fn step_line(line: &StepLine) -> Value {
    let price = |dealt: Dealt| (dealt.shares > 0.0).then(|| format!("{:.3}", dealt.value / dealt.shares));
    json!({
        "step": line.step.word(),
        "date": line.date,
        "instrument": line.symbol,
        "side": line.side,
        "quantity_before": line.before.shares as i64,
        "quantity_after": line.after.shares as i64,
        "price_before": price(line.before),
        "price_after": price(line.after),
        "fees_before": yuan(line.before.fees),
        "fees_after": yuan(line.after.fees),
        "order_ids": line.orders.join(" "),
        "cause": line.cause,
    })
}

fn against(summary: &Summary) -> Value {
    AGAINST.iter().zip(summary.slippage()).map(|(name, cost)| (format!("vs_{name}"), json!(cost))).collect()
}

pub fn fill_slippage(measured: &FillSlippage) -> Value {
    let prices = AGAINST
        .iter()
        .zip(measured.prices())
        .map(|(name, price)| (format!("{name}_price"), json!(price.map(|price| format!("{price:.4}")))));
    let algorithm = json!({"algorithm": measured.algorithm});
    joined([rows::fill(&measured.fill), algorithm, prices.collect(), against(&Summary::of([measured]))])
}

pub fn order_slippage(fills: &[&FillSlippage]) -> Value {
    let first = &fills[0].fill;
    let summary = Summary::of(fills.iter().copied());
    let own = json!({
        "date": first.trade.at.day(),
        "order_id": first.source.order_id(),
        "instance": first.owner,
        "instrument": first.trade.symbol,
        "side": first.trade.side,
        "quantity": summary.shares,
        "value": yuan(summary.value),
        "algorithm": fills[0].algorithm,
        "simulated": summary.is_simulated,
    });
    joined([own, against(&summary)])
}

pub fn group_slippage(group: &str, summary: &Summary) -> Value {
    let parts = &summary.shortfall;
    let shortfall = json!({
        "approval_delay": yuan(parts.approval_delay),
        "spread": yuan(parts.spread),
        "impact": yuan(parts.impact),
        "fees": yuan(parts.fees),
        "missed": yuan(parts.missed),
        "shortfall": yuan(parts.total()),
    });
    let own = json!({"group": group, "simulated": summary.is_simulated, "fills": summary.fills, "value": yuan(summary.value)});
    joined([own, against(summary), shortfall])
}

/// `None` if no sync has said where the loop is. More options can be added at its end.
pub fn export_command(task: &Task, id: &str, number: i64) -> Option<String> {
    let source = task.source(id, number)?;
    let api = task.api.as_ref().filter(|_| source == id).map(|url| format!(" --api {}", shell_word(Path::new(url))));
    // A source that starts like an option is written as a path.
    let source = Path::new(if source.starts_with('-') { "." } else { "" }).join(source);
    Some(format!("qlive-export --out export{} {}", api.unwrap_or_default(), shell_word(&source)))
}

/// Returns a row for each loop, with the latest tasks and loops first.
pub fn results(catalogue: &Catalogue) -> Vec<Value> {
    let mut rows = Vec::new();
    for (id, task) in catalogue.tasks.iter().rev() {
        for (&number, found) in task.loops.iter().rev() {
            let formula = |name: &String| json!({"factor": name, "formula": task.factors.get(name).and_then(|factor| factor.formula.as_ref())});
            rows.push(json!({
                "task": id,
                "loop": number,
                "new": catalogue.is_new(found),
                "kind": found.kind,
                "accepted": found.is_accepted,
                "ic": found.ic,
                "annual_return": found.annual_return,
                "max_drawdown": found.max_drawdown,
                "factors": found.factors.iter().map(formula).collect::<Vec<Value>>(),
                "export_command": export_command(task, id, number),
            }));
        }
    }
    rows
}
