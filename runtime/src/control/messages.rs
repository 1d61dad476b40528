//! Turns the engine's types, and the rows of users' files, into the messages of `control.proto`.

use qlive_contracts::{DatedTargets, GateResult, InstanceName, Line, LineProgress, OpenPlan, State};
use qlive_market::user_files::TradeRow;

use crate::proto;

pub(crate) fn line_message((line, progress): (&Line, &LineProgress)) -> proto::Line {
    proto::Line {
        line: line.number,
        instrument: line.symbol.to_string(),
        side: line.side.to_string(),
        quantity: line.quantity.0,
        price: line.price.to_string(),
        max_value: line.max_value.to_string(),
        lowest_price: line.lowest_price.to_string(),
        highest_price: line.highest_price.to_string(),
        reason: line.reason.to_string(),
        conditional: line.size.is_conditional(),
        warning: line.warning.as_ref().map(ToString::to_string).unwrap_or_default(),
        verdict: progress.verdict.map(|verdict| verdict.to_string()).unwrap_or_default(),
        approved_by: progress.approved_by.clone(),
        shrunk_to: progress.shrunk_to.map(|shares| shares.0),
    }
}

pub(crate) fn plan_message(open: &OpenPlan) -> proto::Plan {
    proto::Plan {
        plan_id: open.plan.id.to_string(),
        hash: open.hash.to_string(),
        instance: open.plan.instance.to_string(),
        trade_day: open.plan.trade_day.to_string(),
        expires_at_ms: open.plan.expires_at.millis(),
        lines: open.lines().map(line_message).collect(),
        purpose: open.plan.purpose.to_string(),
        approvers: open.plan.approvers.into(),
    }
}

pub(crate) fn gate_messages(gates: &[GateResult]) -> Vec<proto::Gate> {
    let message = |result: &GateResult| proto::Gate {
        gate: result.gate.to_string(),
        limit: result.limit.clone(),
        observed: result.observed.clone().unwrap_or_default(),
        passed: result.has_passed,
    };
    gates.iter().map(message).collect()
}

pub fn trade_message(row: &TradeRow) -> proto::Trade {
    proto::Trade {
        trade_id: row.id.clone(),
        day: row.day.to_string(),
        time: row.time.map(|time| time.to_string()).unwrap_or_default(),
        instrument: row.symbol.to_string(),
        side: row.side.to_string(),
        quantity: row.quantity.0,
        price: row.price.to_string(),
        fees: row.fees.map(|fees| fees.to_string()).unwrap_or_default(),
    }
}

/// The dates that are past for the instance are left out, since years of them would not fit in one request.
pub fn target_rows(table: DatedTargets, state: &State, name: &InstanceName) -> Vec<proto::TargetRow> {
    let planned = state.instances.get(name).and_then(|instance| instance.last_signal_day);
    let mut rows = Vec::new();
    for (date, targets) in &table.without_past(planned, state.last_at.day()).0 {
        rows.extend(targets.items.iter().map(|item| proto::TargetRow {
            date: date.to_string(),
            instrument: item.symbol.to_string(),
            weight: item.weight,
            note: item.note.clone(),
        }));
    }
    rows
}
