//! Approves, rejects and shrinks a plan's lines.

use qlive_contracts::{OpenPlan, PlanId, Shares, State};
use qlive_reports::tr;
use qlive_runtime::{
    control::Role,
    proto::{self, control_server::Control, shrink_request::To},
};
use tonic::Status;

use super::{Action, Answer, Answered};
use crate::hindrances::{Conditions, is_open};

fn decision(action: &Action<'_>) -> Result<proto::DecisionRequest, Status> {
    action.require(Role::Trader)?;
    Ok(proto::DecisionRequest {
        plan_id: action.text("plan"),
        plan_hash: action.text("hash"),
        lines: action.number("line")?.into_iter().collect(),
        reason: action.text("reason"),
    })
}

fn plan_in<'s>(action: &Action<'_>, state: &'s State) -> Option<&'s OpenPlan> {
    state.plans.get(&PlanId::new(action.text("plan")))
}

/// Counts the lines that a person's answer has changed. A plan that has closed had all of its open lines changed.
fn answered_lines(action: &Action<'_>, before: &State, after: &State) -> usize {
    let Some(before) = plan_in(action, before) else { return 0 };
    let Some(after) = plan_in(action, after) else {
        return before.progress.iter().filter(|line| is_open(line)).count();
    };
    let pairs = before.progress.iter().zip(&after.progress);
    pairs.filter(|(old, new)| old.verdict != new.verdict || old.approved_by != new.approved_by).count()
}

pub(super) async fn approve(action: &Action<'_>) -> Answered {
    let language = action.language;
    let request = decision(action)?;
    if action.has("quantity") || action.has("percent") {
        return action
            .refuse("a limit is typed in; shrink first, or clear that field", "已填写上限；请先缩减，或清空该栏");
    }
    let before = action.state();
    let waiting = action.service.approve(action.request(request)).await?.into_inner().lines_waiting;
    let after = action.state();

    let plan = action.text("plan");
    let open = plan_in(action, &after);
    let lines = open.iter().flat_map(|open| &open.progress).filter(|line| is_open(line) && line.verdict.is_none());
    let halfway = lines.filter(|line| line.approved_by.contains(&action.visitor.caller.name)).count();
    if halfway > 0 {
        return Ok(Answer::Noted(tr!(
            language,
            "Your approval is recorded. A second person must approve too. Lines waiting for that: {halfway}.",
            "已记录你的批准。还需要另一人批准，{halfway} 行正在等待。"
        )));
    }
    if answered_lines(action, &before, &after) == 0 {
        return Ok(Answer::Unchanged(tr!(
            language,
            "Nothing changed: that was approved already.",
            "没有变化：此前已批准。"
        )));
    }
    let said = match waiting {
        0 => tr!(language, "Approved {plan}.", "已批准 {plan}。"),
        _ => tr!(
            language,
            "Approved in {plan}. Lines still waiting: {waiting}.",
            "已在 {plan} 中批准，还有 {waiting} 行待审批。"
        ),
    };
    let conditions = Conditions { language, state: &after, health: &action.service.metrics().health() };
    let causes = open.map(|open| conditions.of_plan(open)).unwrap_or_default();
    let held_back = |cause: &String| tr!(language, "Held back for now: {cause}", "暂时不会下单：{cause}");
    Ok(action.done(said, &causes.iter().map(held_back).collect::<Vec<_>>()))
}

pub(super) async fn reject(action: &Action<'_>) -> Answered {
    let language = action.language;
    let request = decision(action)?;
    let before = action.state();
    action.service.reject(action.request(request)).await?;
    let plan = action.text("plan");
    Ok(match answered_lines(action, &before, &action.state()) {
        0 => Answer::Unchanged(tr!(language, "Nothing changed: that was rejected already.", "没有变化：此前已拒绝。")),
        _ => Answer::Done(tr!(language, "Rejected in {plan}.", "已在 {plan} 中拒绝。")),
    })
}

pub(super) async fn shrink(action: &Action<'_>) -> Answered {
    let language = action.language;
    let proto::DecisionRequest { plan_id, plan_hash, lines, reason } = decision(action)?;
    let to = action.number("quantity")?.map(To::Quantity).or(action.number("percent")?.map(To::Percent));
    let before = action.state();
    let mut lost = Vec::new();
    if let (Some(To::Percent(percent @ 1..100)), Some(open), []) = (to, plan_in(action, &before), &lines[..]) {
        lost = under_one_lot(action, open, percent);
    }
    let numbers = lost.join(", ");
    if !lost.is_empty() && !action.has("confirmed") {
        return Ok(Answer::Question(tr!(
            language,
            "That leaves less than one lot of line {numbers}, which rejects each of those for good. Go ahead?",
            "这样第 {numbers} 行将不足一手，会被永久拒绝。是否继续？"
        )));
    }
    action.service.shrink(action.request(proto::ShrinkRequest { plan_id, plan_hash, lines, to, reason })).await?;

    let plan = action.text("plan");
    let sizes = |state: &State| -> Option<Vec<Shares>> {
        Some(plan_in(action, state)?.lines().map(|(line, progress)| progress.quantity_of(line)).collect())
    };
    Ok(if !lost.is_empty() {
        Answer::Noted(tr!(
            language,
            "Shrunk in {plan}. Line {numbers} will not trade.",
            "已在 {plan} 中缩减。第 {numbers} 行不再交易。"
        ))
    } else if sizes(&before) == sizes(&action.state()) {
        Answer::Unchanged(tr!(
            language,
            "No line got smaller: that is no less than its size now.",
            "没有任何一行变小：所填数量不小于现有数量。"
        ))
    } else {
        Answer::Done(tr!(language, "Shrunk in {plan}.", "已在 {plan} 中缩减。"))
    })
}

/// Returns the numbers of the open lines that have shares now, and would have none.
fn under_one_lot(action: &Action<'_>, open: &OpenPlan, percent: u32) -> Vec<String> {
    let mut numbers = Vec::new();
    for (line, _) in
        open.lines().filter(|(line, progress)| is_open(progress) && progress.quantity_of(line).is_positive())
    {
        let left = Shares(line.quantity.0 * i64::from(percent) / 100);
        let board = action.service.context.rules.market.board(line.symbol);
        if board.is_none_or(|board| !board.lot.round_down(left).is_positive()) {
            numbers.push(line.number.to_string());
        }
    }
    numbers
}
