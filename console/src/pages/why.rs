//! One order, explained.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    http::StatusCode,
    response::{Html, Response},
};
use maud::{Markup, html};
use qlive_contracts::{Passed, Rank, Stage};
use qlive_reports::{
    i18n, tr,
    why::{Factor, Factors, Why},
};
use qlive_strategies::Method;

use crate::{
    parts::{grouped, table, text},
    session::Visitor,
    state::Shared,
    view::View,
};

const FACTORS_SHOWN: usize = 12;

pub(crate) async fn page(State(console): Shared, Path(order): Path<String>, visitor: Visitor) -> Response {
    let turn = console.explaining.acquire().await;
    let context = Arc::clone(&console.service.context);
    let explain = move || Why::of(&context, order.parse()?).map_err(|error| error.to_string());
    let why = tokio::task::spawn_blocking(explain).await.unwrap_or_else(|error| Err(error.to_string()));
    drop(turn);
    let render = move |view: &View<'_>| match why {
        Ok(why) => (StatusCode::OK, explained(view, &why)),
        Err(cause) => {
            (StatusCode::NOT_FOUND, view.page(view.t("Order", "委托"), false, &html! { p.note.bad { (cause) } }))
        }
    };
    console.renderer.render(visitor, render).await
}

fn explained(view: &View<'_>, why: &Why) -> Html<String> {
    let terms = &why.order.terms;
    let language = view.language;
    let mut figures = vec![
        (view.t("Shares", "数量"), grouped(terms.quantity)),
        (view.t("Limit", "委托价"), terms.limit.to_string()),
        (view.t("State", "状态"), view.term(why.order.state)),
    ];
    if let Some(Rank { rank, of, score }) = why.standing {
        figures.extend([
            (view.t("Rank", "排名"), format!("{rank} / {of}")),
            (view.t("Score", "得分"), format!("{score:.5}")),
        ]);
    }
    let check = |passed: &Passed| match passed {
        Passed::Within(code, limit, observed) => {
            Some((String::new(), [text(view.term(code)), text(grouped(observed)), text(grouped(limit))]))
        }
        Passed::Plainly(_) => None,
    };
    let plain =
        why.checks.iter().filter_map(|passed| if let Passed::Plainly(code) = passed { Some(code) } else { None });
    let content = html! {
        section.card {
            h2 { (view.side(terms.side)) " " (view.instrument(terms.symbol)) " · " (view.instance(&terms.instance)) }
            dl.figures { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } }
            p { (tr!(language, "Line {} of {}: {}.", "第 {} 行，计划 {}：{}。", terms.line, why.plan.id, i18n::reason(language, &why.line.reason))) }
            @for note in &why.notes { p { (note) } }
            p { (tr!(language, "Rule: {}. Bundle {}.", "规则：{}。策略包 {}。", i18n::rule(language, &why.rule), why.bundle.short())) }
        }
        section.card {
            h2 { (view.t("What drove the score", "得分的来源")) }
            @match &why.factors {
                Ok(factors) => (contributions(view, factors)),
                Err(_) if why.standing.is_none() => p.quiet { (view.t("No model's score led to this order.", "这笔委托不是由模型得分产生的。")) },
                Err(cause) => p.note.warn { (cause) },
            }
        }
        section.card {
            h2 { (view.t("Who allowed it", "审批")) }
            @if why.stage == Stage::Auto { p { (view.t("The instance was at stage Auto.", "实例当时处于全自动阶段。")) } }
            @else if why.plan.approvers == 0 { p { (view.t("It was authorised in advance, by a kill switch or by policy.", "已由熔断开关或风控规则预先授权。")) } }
            ol.life { @for record in &why.decisions {
                @let by = i18n::author(language, &record.fact).unwrap_or_default();
                li { time { (record.at) } " " b { (by.who) } " " (i18n::event(language, &record.fact).unwrap_or_default()) @if !by.reason.is_empty() { " · " (by.reason) } }
            } }
        }
        section.card {
            h2 { (view.t("Risk checks passed", "已通过的风控检查")) " " small { (why.risk_policy) } }
            div.compact { (table([(view.t("Check", "检查项"), ""), (view.t("Observed", "实际"), "number"), (view.t("Limit", "限额"), "number")], why.checks.iter().filter_map(check), "")) }
            p.tags { @for code in plain { span.tag.good { (view.term(code)) } " " } }
        }
        section.card { h2 { (view.t("Life cycle and fills", "过程与成交")) " " small { (why.order.placed_at.day()) } } (view.life_cycle(&why.events)) }
    };
    view.page(&tr!(language, "Why {}", "委托 {} 的来龙去脉", terms.id), false, &content)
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
            html! { b { (factor.name) } " " small { (format!("= {:.4}", factor.input)) } br; code.quiet { (factor.expression) } },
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
