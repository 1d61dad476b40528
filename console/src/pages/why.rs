//! One order, explained.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use qlive_contracts::{Order, Passed, Rank, Stage};
use qlive_reports::{
    i18n, tr,
    why::{Factor, Factors, Why},
};
use qlive_strategies::Method;

use super::orders::{fill_price, slippage_cell, state_tag};
use crate::{
    forms::Fields,
    parts::{figures, grouped, plan_path, table, text, yuan},
    view::View,
};

const FACTORS_SHOWN: usize = 12;
/// The program's own notes start like these. The others are the strategy's, and stand as they were written.
const OWN_NOTES: [&str; 2] = ["as in the run, ", "it was decided on the market"];

pub(crate) fn page(view: &View<'_>, id: &str, _: &Fields) -> Response {
    let Some(order) = id.parse().ok().and_then(|id| view.ledger.order(id)) else {
        let cause = view.t("There is no such order.", "没有这笔委托。");
        return view.refusal_page(StatusCode::NOT_FOUND, view.t("Order", "委托"), cause);
    };
    let events = view.events.order_events.get(&order.terms.id).map_or(&[][..], Vec::as_slice);
    let content = html! {
        section #order .card { (summary(view, order)) }
        section #life .card { h2 { (view.t("Life cycle and fills", "过程与成交")) " " small { (order.placed_at.day()) } } (view.life_cycle(events)) }
        @match view.why(order.terms.id) {
            None => (view.pending()),
            Some(Err(cause)) => (view.failure(cause)),
            Some(Ok(why)) => { (reasons(view, &why)) (permission(view, &why)) (checks(view, &why)) }
        }
    };
    view.page(&tr!(view.language, "Why {id}", "委托 {id} 的来龙去脉"), &content).into_response()
}

fn summary(view: &View<'_>, order: &Order) -> Markup {
    let terms = &order.terms;
    html! {
        h2 { (view.trade(terms.side, terms.symbol)) " · " (view.instance(&terms.instance)) " " (state_tag(view, order)) }
        (figures([
            (view.t("Filled", "成交 / 委托"), text(format!("{} / {}", grouped(order.filled), grouped(terms.quantity)))),
            (view.t("Limit", "委托价"), text(terms.limit)),
            (view.t("Fill price", "成交均价"), text(fill_price(order))),
            (view.t("Value", "金额"), text(yuan(order.filled_value))),
            (view.t("Fees", "费用"), text(yuan(order.fees))),
            (view.t("Slippage", "滑点"), slippage_cell(order)),
        ]))
        p { a href=(plan_path(&terms.plan)) { (tr!(view.language, "Line {} of {}", "第 {} 行，计划 {}", terms.line, terms.plan)) } }
    }
}

fn reasons(view: &View<'_>, why: &Why) -> Markup {
    let language = view.language;
    html! {
        section #reasons .card {
            h2 { (view.t("What drove the score", "得分的来源")) }
            @if let Some(Rank { rank, of, score }) = why.standing {
                (figures([(view.t("Rank", "排名"), text(format!("{rank} / {of}"))), (view.t("Score", "得分"), text(format!("{score:.5}")))]))
            }
            p { (tr!(language, "Reason: {}. Rule: {}. Bundle {}.", "原因：{}。规则：{}。策略包 {}。", i18n::reason(language, &why.line.reason), i18n::rule(language, &why.rule), why.bundle.short())) }
            @for note in &why.notes { p { @if OWN_NOTES.iter().any(|start| note.starts_with(start)) { (view.sentence(note)) } @else { (note) } } }
            @match &why.factors {
                Ok(factors) => (contributions(view, factors)),
                Err(_) if why.standing.is_none() => p.quiet { (view.t("No model's score led to this order.", "这笔委托不是由模型得分产生的。")) },
                Err(cause) => p.note.warn { (view.sentence(cause)) },
            }
        }
    }
}

fn permission(view: &View<'_>, why: &Why) -> Markup {
    let language = view.language;
    html! {
        section.card {
            h2 { (view.t("Who allowed it", "审批")) }
            @if why.stage == Stage::Auto { p { (view.t("The instance was at stage Auto.", "实例当时处于全自动阶段。")) } }
            @else if why.plan.approvers == 0 { p { (view.t("It was authorised in advance, by a kill switch or by policy.", "已由熔断开关或风控规则预先授权。")) } }
            ol.life { @for record in &why.decisions {
                @let by = i18n::full_author(language, &record.fact).unwrap_or_default();
                li { time { (record.at) } " " b { (by.who) } " " (i18n::event(language, &record.fact).unwrap_or_default()) @if !by.reason.is_empty() { " · " (by.reason) } }
            } }
        }
    }
}

fn checks(view: &View<'_>, why: &Why) -> Markup {
    let mut measured = Vec::new();
    let mut plain = Vec::new();
    for passed in &why.checks {
        match passed {
            Passed::Within(code, limit, observed) => {
                measured.push((String::new(), [text(view.term(code)), text(grouped(observed)), text(grouped(limit))]));
            }
            Passed::Plainly(code) => plain.push(view.term(code)),
        }
    }
    let columns =
        [(view.t("Check", "检查项"), ""), (view.t("Observed", "实际"), "number"), (view.t("Limit", "限额"), "number")];
    html! {
        section.card {
            h2 { (view.t("Risk checks passed", "已通过的风控检查")) " " small { code { (why.risk_policy) } } }
            div.compact { (table(columns, measured, "")) }
            p.tags { @for name in plain { span.tag.good { (name) } " " } }
        }
    }
}

fn contributions(view: &View<'_>, Factors { method, base, revised_score, all, .. }: &Factors) -> Markup {
    let (shown, rest) = all.split_at(all.len().min(FACTORS_SHOWN));
    let sum = |factors: &[Factor]| factors.iter().map(|factor| factor.contribution).sum::<f64>();
    let largest = shown.first().map_or(1.0, |factor| factor.contribution.abs()).max(f64::MIN_POSITIVE);
    let row = |name: Markup, value: f64, has_bar: bool| {
        let width = 50.0 * value.abs() / largest;
        let bar = html! { @if has_bar { svg.bar viewBox="0 0 100 8" preserveAspectRatio="none" aria-hidden="true" {
            rect .up[value > 0.0] .down[value < 0.0] x=(if value < 0.0 { 50.0 - width } else { 50.0 }) width=(width) height="8" {}
        } } };
        (String::new(), [name, bar, text(format!("{value:+.5}"))])
    };
    let named = shown.iter().map(|factor| {
        row(
            html! { b translate="no" { (factor.name) } " " small { (format!("= {:.4}", factor.input)) } br; code.quiet { (factor.expression) } },
            factor.contribution,
            true,
        )
    });
    let others = (!rest.is_empty())
        .then(|| row(text(tr!(view.language, "The other {}", "其余 {} 个", rest.len())), sum(rest), false));
    let total = if *method == Method::ShapleyOfLogOdds {
        view.t("Log-odds of the score", "得分的对数几率")
    } else {
        view.t("Score", "得分")
    };
    let totals =
        [row(text(view.t("Base", "基准值")), *base, false), row(html! { b { (total) } }, base + sum(all), false)];
    html! {
        @if let Some(score) = revised_score {
            p.note.warn { (tr!(view.language, "The history has been revised since. These explain the score that it gives now, {score:.5}.", "历史数据此后已修订，以下解释的是现在得到的得分 {score:.5}。")) }
        }
        @if *method == Method::Stepwise { p.quiet { (view.t("This model has no exact attribution, so these are approximate.", "该模型无法精确归因，以下为近似值。")) } }
        div.compact.drivers { (table([(view.t("Factor", "因子"), ""), ("", "bars"), (view.t("Contribution", "贡献"), "number")], named.chain(others).chain(totals), "")) }
    }
}
