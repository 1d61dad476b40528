//! One instance: its charts and gates, its targets, and what a trader or an admin can change.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use qlive_contracts::{Instance, Venue, cents};
use qlive_reports::tr;

use super::deploy::{bundle_field, capital_field, certificate_field, name_field, preview_and};
use crate::{
    forms::Fields,
    parts::{no_default_button, table, text},
    view::View,
};

const TARGET_DATES_SHOWN: usize = 5;

pub(crate) fn page(view: &View<'_>, name: &str, query: &Fields) -> Response {
    let Some(instance) = name.parse().ok().and_then(|name| view.state.instances.get(&name)) else {
        let cause = view.t("There is no such instance.", "没有该实例。");
        return view.refusal_page(StatusCode::NOT_FOUND, view.t("Instance", "实例"), cause);
    };
    let charts = html! { div #performance { (super::performance::charts(view, &[instance], query)) } };
    let content = html! {
        (super::instances::card(view, instance, &charts))
        @if !instance.is_retired {
            (super::mandate::card(view, instance))
            @if instance.spec.rule.follows_targets() { (targets(view, instance)) }
            @if instance.spec.venue == Venue::Live && view.visitor.may_trade() { (super::by_hand::upload_form(view, instance)) }
            @if view.visitor.is_admin() { (administration(view, instance)) }
        }
    };
    view.page(name, &content).into_response()
}

fn targets(view: &View<'_>, instance: &Instance) -> Markup {
    let fields = html! {
        input type="hidden" name="instance" value=(instance.spec.name);
        label.grow { (view.t("A table with date, instrument and weight", "含日期、证券和权重的表格")) input type="file" name="file" required; }
        button { (view.t("Give it these targets", "提交目标权重")) }
    };
    let columns =
        [(view.t("Instrument", "证券"), ""), (view.t("Weight", "权重"), "number"), (view.t("Note", "备注"), "")];
    html! {
        section #targets .card {
            h2 { (view.t("Targets", "目标权重")) }
            @if instance.given_targets.is_empty() { p.quiet { (view.t("No targets have been sent to it for the days to come.", "尚未收到今后日期的目标权重。")) } }
            @for (day, targets) in instance.given_targets.0.iter().take(TARGET_DATES_SHOWN) {
                @let rows = targets.items.iter().map(|item| {
                    (String::new(), [view.instrument(item.symbol), text(format!("{:.2}%", item.weight * 100.0)), text(&item.note)])
                });
                details id={ "targets-" (day) } {
                    summary { (tr!(view.language, "Signal day {day}, names: {}", "信号日 {day}，{} 只", targets.items.len())) }
                    div.compact { (table(columns, rows, view.t("All cash.", "全部为现金。"))) }
                }
            }
            @if let later @ 1.. = instance.given_targets.0.len().saturating_sub(TARGET_DATES_SHOWN) {
                p.quiet { (tr!(view.language, "Later dates: {later}.", "另有 {later} 个更晚的日期。")) }
            }
            @if view.visitor.may_trade() { (view.form("upload/targets", "row answer slow", &fields)) }
        }
    }
}

fn administration(view: &View<'_>, instance: &Instance) -> Markup {
    let language = view.language;
    let name = &instance.spec.name;
    let panel = |action: &str, title: &str, fields: Markup| {
        let fields = html! { (no_default_button()) input type="hidden" name="instance" value=(name); (fields) };
        html! { details id=(action) { summary { (title) } (view.form(action, "row slow", &fields)) } }
    };
    let capital = html! {
        input type="hidden" name="from" value=(cents(instance.capital()));
        (capital_field(view)) (view.reason_field(false))
        button { (view.t("Change the capital", "修改本金")) }
    };
    let acknowledgement = html! {
        p.quiet.whole { (view.t("This lifts the switches that its breaches threw, and undoes a demotion that one caused.", "此操作会解除超限触发的熔断开关，并撤销由此造成的降级。")) }
        (view.reason_field(true))
        button { (view.t("Acknowledge", "确认")) }
    };
    let replacement = html! {
        (bundle_field(view)) (certificate_field(view, true))
        (preview_and(view, view.t("Replace", "更换"), &tr!(language, "Give {name} this bundle?", "为 {name} 更换策略包？")))
    };
    let going_live = html! {
        (name_field(view)) (capital_field(view))
        (preview_and(view, view.t("Go live", "转为实盘"), &tr!(language, "Trade the bundle of {name} with LIVE money?", "用实盘资金交易 {name} 的策略包？")))
    };
    let retirement = html! {
        (view.reason_field(false))
        label.check { input type="checkbox" name="release"; (view.t("Release its holdings unsold", "不卖出，直接交出持仓")) }
        button.danger data-confirm=(tr!(language, "Retire {name}? That is final.", "让 {name} 退役？此操作不可撤销。")) { (view.t("Retire", "退役")) }
    };
    html! {
        section #administration .card {
            h2 { (view.t("Change it", "变更")) }
            (panel("capital", view.t("Capital", "本金"), capital))
            @if view.ledger.breaches.iter().any(|(other, _)| other == name) { (panel("acknowledge", view.t("Acknowledge its breaches", "确认超限"), acknowledgement)) }
            (panel("replace", view.t("Replace its bundle", "更换策略包"), replacement))
            @if let Some(earlier) = instance.earlier.last() {
                (panel("roll-back", view.t("Go back to its earlier bundle", "回滚到上一个策略包"), html! {
                    input type="hidden" name="to" value=(earlier.bundle);
                    (view.reason_field(false))
                    button { (tr!(language, "Go back to {}", "回滚到 {}", earlier.bundle.short())) }
                }))
            }
            @if instance.spec.venue == Venue::Paper { (panel("go-live", view.t("Start a live instance from it", "据此建立实盘实例"), going_live)) }
            (panel("retire", view.t("Retire it", "让它退役"), retirement))
        }
    }
}
