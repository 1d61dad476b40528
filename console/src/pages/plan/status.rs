//! Where a plan stands, in a word or two.

use maud::{Markup, html};
use qlive_contracts::{Line, LineEnd, LineProgress, OpenPlan, Stage};

use crate::{hindrances::is_open, view::View};

/// Whether the line waits for somebody's approval.
pub(super) fn is_waiting(view: &View<'_>, open: &OpenPlan, progress: &LineProgress) -> bool {
    let stage = view.state.instances[&open.plan.instance].stage;
    stage > Stage::Advice
        && is_open(progress)
        && progress.verdict.is_none()
        && progress.needs_approval(&open.plan, stage)
}

/// Returns the lines that expired with shares still to trade.
pub(in crate::pages) fn unsent_lines<'a>(view: &View<'_>, open: &'a OpenPlan) -> Vec<(&'a Line, &'a LineProgress)> {
    let is_unsent = |(line, progress): &(&Line, &LineProgress)| {
        progress.end == Some(LineEnd::Expired) && progress.filled < progress.quantity_of(line)
    };
    if view.events.withdrawn.contains(&open.plan.id) { Vec::new() } else { open.lines().filter(is_unsent).collect() }
}

fn tag(tone: &str, label: &str) -> Markup {
    html! { span.tag.status.(tone) { (label) } }
}

pub(in crate::pages) fn status(view: &View<'_>, open: &OpenPlan) -> Markup {
    if !view.state.plans.contains_key(&open.plan.id) {
        return ending(view, open);
    }
    let conditions = view.conditions();
    let lines = || open.lines().filter(|(_, progress)| is_open(progress));
    let held = lines().filter(|(line, progress)| conditions.general(open, line).or(conditions.own(progress)).is_some());
    let hindrance = match held.count() {
        0 => None,
        held if held == lines().count() => Some(tag("bad", view.t("Held back", "暂不下单"))),
        _ => Some(tag("warn", view.t("Partly held back", "部分暂不下单"))),
    };
    let waiting = || lines().map(|(_, progress)| progress).filter(|progress| is_waiting(view, open, progress));
    let wait = if view.state.instances[&open.plan.instance].stage == Stage::Advice {
        Some(tag("plain", view.t("Advice: nothing is sent", "仅建议，不会下单")))
    } else if waiting().next().is_none() {
        None
    } else if waiting().all(|progress| !progress.approved_by.is_empty()) {
        Some(tag("warn", view.t("Waiting for a second person", "等待第二人审批")))
    } else if open.plan.approvers > 1 {
        Some(tag("warn", view.t("Waiting for two people", "等待两人审批")))
    } else {
        Some(tag("warn", view.t("Waiting for approval", "等待审批")))
    };
    match (wait, hindrance) {
        (None, None) if lines().next().is_none() => tag("plain", view.t("Nothing left to trade", "没有待交易的行")),
        (None, None) if lines().any(|(_, progress)| progress.awaits_bar()) => {
            tag("warn", view.t("Waiting for the day's bar", "等待按日线补成交"))
        }
        (None, None) => tag("good", view.t("Cleared to trade", "可以交易")),
        (wait, hindrance) => html! { @for tag in wait.into_iter().chain(hindrance) { (tag) " " } },
    }
}

fn ending(view: &View<'_>, open: &OpenPlan) -> Markup {
    let has_traded = open.progress.iter().any(|progress| progress.filled.is_positive());
    match (!unsent_lines(view, open).is_empty(), has_traded) {
        _ if view.events.withdrawn.contains(&open.plan.id) => tag("plain", view.t("Withdrawn", "已撤回")),
        (true, true) => tag("warn", view.t("Partly done", "部分完成")),
        (true, false) => tag("bad", view.t("Ended with nothing traded", "已结束，没有成交")),
        (false, true) => tag("good", view.t("Done", "已完成")),
        (false, false) if open.progress.iter().any(|progress| progress.end == Some(LineEnd::Rejected)) => {
            tag("plain", view.t("Rejected", "已拒绝"))
        }
        (false, false) => tag("plain", view.t("Nothing traded", "没有成交")),
    }
}
