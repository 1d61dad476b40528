//! The table of a plan's lines.

use maud::{Markup, html};
use qlive_contracts::{Line, LineEnd, LineProgress, OpenPlan, Side, Verdict};
use qlive_reports::{i18n, tr};

use super::{answers, estimate::Estimate, status::is_waiting};
use crate::{
    hindrances::is_open,
    parts::{grouped, table, text, yuan},
    view::View,
};

/// Returns the check that last refused an open line, or failing that the one that the plan warned of.
pub(super) fn own_trouble(view: &View<'_>, line: &Line, progress: &LineProgress) -> Option<String> {
    let warning = line.warning.as_ref().filter(|_| !progress.filled.is_positive());
    view.conditions().own(progress).or_else(|| Some(i18n::full_refusal(view.language, warning?)))
}

pub(super) fn list(view: &View<'_>, open: &OpenPlan, estimate: &Estimate) -> Markup {
    let row = |(line, progress): (&Line, &LineProgress)| {
        let quantity = estimate.cut_buys.get(&line.number).copied().unwrap_or(progress.quantity_of(line));
        let trouble = match &progress.obstacle {
            _ if is_open(progress) => own_trouble(view, line, progress),
            Some(refusal) if progress.end == Some(LineEnd::Expired) => Some(i18n::full_refusal(view.language, refusal)),
            _ => None,
        };
        // Bounds are the terms of an approval, so a line that needs none has none.
        let is_bound = progress.verdict == Some(Verdict::Approved) || is_waiting(view, open, progress);
        let cells = [
            html! { span.quiet { (line.number) } " " (view.trade(line.side, line.symbol)) },
            html! { @if quantity < line.quantity { s { (grouped(line.quantity)) } " " } (grouped(quantity)) },
            html! { (line.price) @if is_bound { br; small { (line.lowest_price) "–" (line.highest_price) } } },
            html! { (yuan(line.price.value_of(quantity))) @if is_bound && line.side == Side::Buy { br; small { "≤ " (yuan(line.max_value)) } } },
            html! { (i18n::reason(view.language, &line.reason)) @if let Some(trouble) = trouble { br; span.trouble { (trouble) } } },
            standing(view, open, progress),
            if is_open(progress) { answers::for_line(view, open, line, progress) } else { text("") },
        ];
        (format!("line-{}-{}", open.plan.id, line.number), cells)
    };
    let columns = [
        (view.t("Line", "调仓"), "wide first"),
        (view.t("Shares, about", "预计数量"), "number"),
        (view.t("Price and bounds", "参考价与范围"), "number"),
        (view.t("Value", "金额"), "number"),
        (view.t("Reason", "原因"), "wide"),
        (view.t("State", "状态"), "bare"),
        ("", "actions"),
    ];
    table(columns, open.lines().map(row), view.t("Nothing to trade.", "无需调仓。"))
}

fn standing(view: &View<'_>, open: &OpenPlan, progress: &LineProgress) -> Markup {
    let word = progress.end.map(|end| end.word()).or(progress.verdict.map(Verdict::word));
    let approvals = progress.approved_by.len();
    html! {
        @match word {
            Some(word) => span.tag.good[word == "approved" || word == "done"].bad[word == "rejected"].warn[word == "expired"] { (view.term(word)) },
            None if approvals > 0 => span.tag.warn { (approvals) "/" (open.plan.approvers) " " (progress.approved_by.join(", ")) },
            None if is_waiting(view, open, progress) => span.tag { (view.t("Waiting", "待审批")) },
            None => {}
        }
        @if progress.filled.is_positive() { " " small { (tr!(view.language, "{} filled", "已成交 {}", grouped(progress.filled))) } }
    }
}
