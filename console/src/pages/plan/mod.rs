//! A plan: its summary and what is unusual in it first, then its lines, and the forms that answer it.

mod answers;
mod estimate;
mod lines;
mod status;

use maud::{Markup, html};
use qlive_contracts::{Book, Money, OpenPlan, Purpose, ScoreSource};
use qlive_reports::{i18n, tr};

use self::estimate::Estimate;
pub(super) use self::status::{status, unsent_lines};
use crate::{
    hindrances::is_open,
    parts::{figures, plan_path, share, table, text, yuan},
    view::View,
};

/// Among other things, a plan with more lines than this leaves them to its own page.
const MOST_LINES_INLINE: usize = 12;
const MOST_TROUBLES_SHOWN: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    AmongOthers,
    OwnPage,
}

pub(super) fn card(view: &View<'_>, open: &OpenPlan, place: Place) -> Markup {
    let plan = &open.plan;
    let language = view.language;
    let instance = &view.state.instances[&plan.instance];
    let is_current = view.state.plans.contains_key(&plan.id);
    let book = view.book(instance);
    let estimate = if is_current { Estimate::of(view, open, &book) } else { Estimate::default() };
    let count = plan.lines.len();
    html! {
        section.card.plan.(instance.spec.venue) id={ "plan-" (plan.id) } {
            h2 { (view.instance(&plan.instance)) " " (plan.trade_day) @if plan.purpose != Purpose::Strategy { " · " (view.term(plan.purpose)) } " " (status(view, open)) }
            p.quiet {
                a href=(plan_path(&plan.id)) { (plan.id) } (tr!(language, " · prices of {} · valid until {}", " · 参考价取自 {} · 有效期至 {}", plan.signal_day, plan.expires_at))
                @if plan.source == Some(ScoreSource::Feed) { " · " (view.t("scored from the feed's bars", "得分来自实时行情合成的日线")) }
                @if let Some(day) = plan.members_as_of { " · " (tr!(language, "index members as of {day}", "指数成分截至 {day}")) }
            }
            @if is_current { (summary(view, &book, &estimate)) }
            div.unusual { @for remark in unusual(view, open, &estimate) { p.note.warn { (remark) } } }
            // Approve floats only over this part, so it cannot be reached before the summary is in sight.
            div {
                @if place == Place::OwnPage || count <= MOST_LINES_INLINE {
                    (lines::list(view, open, &estimate))
                    @for (symbol, refusal) in &plan.passed_over { p.quiet { (view.t("Passed over: ", "已跳过：")) (view.instrument(*symbol)) " " (i18n::full_refusal(language, refusal)) } }
                    @if is_current { (weights(view, open, &book, &estimate)) }
                } @else {
                    p { a href=(plan_path(&plan.id)) { (tr!(language, "See all {count} lines", "查看全部 {count} 行")) } }
                }
                @if is_current { (super::by_hand::basket_link(view, open)) (answers::for_plan(view, open)) }
            }
        }
    }
}

fn summary(view: &View<'_>, book: &Book, estimate: &Estimate) -> Markup {
    let equity = book.equity();
    let names_after = estimate.values.values().filter(|(_, after)| *after > Money::ZERO).count();
    html! {
        (figures([
            (view.t("Sells", "卖出"), text(yuan(estimate.sells))),
            (view.t("Buys", "买入"), text(yuan(estimate.buys))),
            (view.t("Fees and tax", "预计费用"), text(yuan(estimate.fees))),
            (view.t("Turnover", "换手"), text(share(estimate.sells + estimate.buys, equity))),
            (view.t("Names", "持股数"), text(format!("{} → {names_after}", book.positions.len()))),
            (view.t("Cash", "现金比例"), text(format!("{} → {}", share(book.cash, equity), share(estimate.cash_after, equity)))),
        ]))
        p.quiet { small { (view.t(
            "These are estimates of what is left to trade. Each order is sized as it goes out, and an approval covers only its line's bounds.",
            "以上为剩余部分的估算。实际数量在下单时确定，批准只在各行的范围内有效。",
        )) } }
    }
}

/// Lists what a person should know before answering, or about a plan that is over.
fn unusual(view: &View<'_>, open: &OpenPlan, estimate: &Estimate) -> Vec<Markup> {
    let language = view.language;
    let mut remarks = Vec::new();
    for cause in view.conditions().of_plan(open) {
        remarks.push(text(tr!(language, "Held back: {cause}.", "暂不下单：{cause}。")));
    }
    if let count @ 1.. = unsent_lines(view, open).len() {
        remarks.push(text(tr!(
            language,
            "Lines that expired before they were done: {count}.",
            "{count} 行在完成之前已过期。"
        )));
    }
    if let count @ 1.. = estimate.cut_buys.len() {
        remarks.push(text(tr!(
            language,
            "The sells will raise less than planned, so the buys are estimated again. Buys that get smaller: {count}.",
            "卖出所得将少于计划，买入已重新估算，其中 {count} 行变小。"
        )));
    }
    let mut troubled = Vec::new();
    for (line, progress) in open.lines().filter(|(_, progress)| is_open(progress)) {
        if let Some(trouble) = lines::own_trouble(view, line, progress) {
            troubled.push(html! { (view.trade(line.side, line.symbol)) " · " (trouble) });
        }
    }
    let more = troubled.len().saturating_sub(MOST_TROUBLES_SHOWN);
    remarks.extend(troubled.into_iter().take(MOST_TROUBLES_SHOWN));
    if more > 0 {
        remarks.push(text(tr!(language, "More lines with a warning: {more}.", "另有 {more} 行有警告。")));
    }
    if let count @ 1.. = open.plan.passed_over.len() {
        remarks.push(text(tr!(
            language,
            "Names that could not be bought, and gave way to others: {count}.",
            "{count} 只证券无法买入，已由其他证券替代。"
        )));
    }
    remarks
}

fn weights(view: &View<'_>, open: &OpenPlan, book: &Book, estimate: &Estimate) -> Markup {
    let equity = book.equity();
    let rows = estimate.values.iter().map(|(&symbol, &(before, after))| {
        let after = html! { @if before == after { (share(after, equity)) } @else { b { (share(after, equity)) } } };
        (String::new(), [view.instrument(symbol), text(share(before, equity)), after])
    });
    let columns = [
        (view.t("Instrument", "证券"), ""),
        (view.t("Before", "调仓前"), "number"),
        (view.t("After", "调仓后"), "number"),
    ];
    html! {
        details id={ "weights-" (open.plan.id) } {
            summary { (view.t("The portfolio before and after", "调仓前后的组合")) }
            div.compact { (table(columns, rows, "–")) }
        }
    }
}
