//! The forms that approve, reject and shrink a plan or one of its lines.

use maud::{Markup, html};
use qlive_contracts::{Line, LineProgress, OpenPlan, Purpose, Venue};
use qlive_reports::tr;

use super::status::is_waiting;
use crate::{hindrances::is_open, parts::no_default_button, view::View};

fn may_answer(view: &View<'_>, open: &OpenPlan) -> bool {
    let is_answerable = open.plan.purpose != Purpose::Flatten || view.state.is_waiting(open);
    view.visitor.may_trade() && is_answerable && view.state.plans.contains_key(&open.plan.id)
}

fn may_approve(view: &View<'_>, open: &OpenPlan, progress: &LineProgress) -> bool {
    is_waiting(view, open, progress) && !progress.approved_by.contains(&view.visitor.caller.name)
}

/// An answer is bound to the plan that this very page showed.
fn binding(open: &OpenPlan) -> Markup {
    html! { input type="hidden" name="plan" value=(open.plan.id); input type="hidden" name="hash" value=(open.hash); }
}

/// With a number typed in, approving would let the whole size through.
fn shrink_first(view: &View<'_>) -> &'static str {
    view.t("Shrink first, or clear this field.", "请先点击缩减，或清空此栏。")
}

pub(super) fn for_line(view: &View<'_>, open: &OpenPlan, line: &Line, progress: &LineProgress) -> Markup {
    if !may_answer(view, open) {
        return html! {};
    }
    let fields = html! {
        (no_default_button()) (binding(open)) input type="hidden" name="line" value=(line.number);
        (view.reason_field(false))
        label { (view.t("At most this many shares", "数量上限")) input name="quantity" type="number" min="1" inputmode="numeric" data-first=(shrink_first(view)); }
        div.row {
            button data-on-enter="quantity" { (view.t("Shrink", "缩减")) }
            button formaction="/act/reject" { (view.t("Reject", "拒绝")) }
            @if may_approve(view, open, progress) {
                button formaction="/act/approve" data-approves="form" { (view.t("Approve", "批准")) }
            }
        }
    };
    html! {
        details.popover {
            summary aria-label=(tr!(view.language, "Change line {}", "调整第 {} 行", line.number)) { (view.t("Change", "调整")) }
            (view.form("shrink", "stack", &fields))
        }
    }
}

/// Approve stands outside its form, so that it alone stays in reach while the lines scroll by.
pub(super) fn for_plan(view: &View<'_>, open: &OpenPlan) -> Markup {
    if !may_answer(view, open) || !open.progress.iter().any(is_open) {
        return html! {};
    }
    let language = view.language;
    let id = format!("answer-{}", open.plan.id);
    let venue = view.state.instances[&open.plan.instance].spec.venue;
    let count = open.progress.iter().filter(|progress| may_approve(view, open, progress)).count();
    let fields = html! {
        (no_default_button()) (binding(open))
        (view.reason_field(false))
        label { (view.t("To %", "缩减至 %")) input.short name="percent" type="number" min="1" max="99" inputmode="numeric" data-first=(shrink_first(view)); }
        button formaction="/act/shrink" { (view.t("Shrink all", "全部缩减")) }
        button formaction="/act/reject" data-confirm=(tr!(language, "Reject every open line of {}? That is final.", "拒绝 {} 所有未完成的行？此操作不可撤销。", open.plan.id)) { (view.t("Reject all", "全部拒绝")) }
    };
    html! {
        (view.form_with_id(Some(&id), "approve", "row answer", &fields))
        @if count > 0 {
            div.approve { button.primary.(venue) form=(id) data-approves=".plan" {
                @match venue {
                    Venue::Live => (tr!(language, "Approve {count} for LIVE money", "批准 {count} 行（实盘）")),
                    Venue::Paper => (tr!(language, "Approve {count} on paper", "批准 {count} 行（模拟盘）")),
                }
            } }
        } @else if view.state.is_waiting(open) {
            p.note.warn { (view.t("You have approved. A second person must approve before this trades.", "你已批准。还需要另一人批准才会交易。")) }
        }
    }
}
