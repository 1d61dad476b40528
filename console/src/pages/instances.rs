//! Each instance's stage, the gates above it, and its equity against its benchmark.

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::{Admission, GateResult, Instance, Stage, Venue};
use qlive_reports::{i18n, tr};

use super::bundles::kind_tag;
use crate::{
    forms::Fields,
    parts::{change, instance_path, no_default_button, table, text, yuan},
    review_cache::Promotions,
    view::View,
};

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let mut instances: Vec<&Instance> = view.state.instances.values().collect();
    instances.sort_by_key(|instance| instance.is_retired);
    let content = html! {
        @if instances.is_empty() { (super::deploy::first_steps(view)) }
        @else if view.visitor.is_admin() { p { a href="/deploy" { (view.t("Deploy an instance", "部署实例")) } } }
        @for instance in instances {
            (card(view, instance, &html! { p { a href=(instance_path(&instance.spec.name)) { (view.t("Its charts and settings", "净值曲线与设置")) } } }))
        }
    };
    view.page(view.t("Instances", "实例"), &content)
}

/// `more` stands between the instance's figures and its gates.
pub(super) fn card(view: &View<'_>, instance: &Instance, more: &Markup) -> Markup {
    let spec = &instance.spec;
    let language = view.language;
    let equity = view.book(instance).equity();
    let overridden: Vec<String> = instance.overridden.iter().map(|gate| view.term(gate)).collect();
    html! {
        section.card.(spec.venue) id={ "instance-" (spec.name) } {
            h2 { (view.instance(&spec.name)) " " span.tag { @if instance.is_retired { (view.t("Retired", "已退役")) } @else { (view.term(instance.stage)) } } }
            dl.figures {
                div { dt { (view.t("Capital", "本金")) } dd { (yuan(instance.capital())) } }
                div { dt { (view.t("Equity", "总资产")) } dd { (yuan(equity)) } }
                div { dt { (view.t("Total profit", "累计盈亏")) } dd { (change(equity - instance.capital(), None)) } }
                div { dt { (view.t("Bundle", "策略包")) } dd { a href={ "/bundles#bundle-" (spec.bundle) } { (spec.bundle.short()) } } }
                @if let Some(certificate) = instance.admission.as_ref().and_then(Admission::certificate) {
                    div { dt { (view.t("Certificate", "证书")) } dd { (kind_tag(view, certificate)) } }
                }
            }
            p.quiet {
                (i18n::rule(language, &spec.rule)) " · " code { (spec.policies.risk.id) } " · " code { (spec.policies.execution.id) }
                @if let Some(paper) = &spec.paper_record { " · " (tr!(language, "went live on the record of {paper}", "依据 {paper} 的模拟盘记录转为实盘")) }
            }
            @if !overridden.is_empty() { p.note.warn { (tr!(language, "An admin has overridden failed gates: {}", "管理员曾强制越过未通过的门槛：{}", overridden.join(", "))) } }
            (more)
            div { @match view.promotions(instance) {
                None => (view.pending()),
                Some(Err(cause)) => (view.failure(cause)),
                Some(Ok(promotions)) => (steps(view, &promotions)),
            } }
            @if view.visitor.may_trade() && !instance.is_retired { (stage_form(view, instance)) }
        }
    }
}

fn steps(view: &View<'_>, promotions: &Promotions) -> Markup {
    let row = |result: &GateResult| {
        let verdict = html! { @if result.has_passed { span.tag.good { (view.t("Passed", "通过")) } } @else { span.tag.bad { (view.t("Not met", "未达标")) } } };
        let observed = result.observed.as_deref().unwrap_or(view.t("too little", "记录不足"));
        (String::new(), [text(view.term(result.gate)), text(view.sentence(observed)), text(&result.limit), verdict])
    };
    let columns = [
        (view.t("Gate", "门槛"), ""),
        (view.t("Observed", "实际"), "number"),
        (view.t("Limit", "要求"), "number"),
        ("", "number"),
    ];
    html! {
        div.columns { @for ((venue, stage), gates) in promotions { div.compact {
            h3 { (tr!(view.language, "To {} · {}", "晋级至{} · {}", view.term(venue), view.term(stage))) }
            (table(columns, gates.iter().map(row), view.t("It needs only a certificate.", "只需要证书。")))
        } } }
    }
}

/// Every stage keeps its place, so the button that was tapped never turns into another.
fn stage_form(view: &View<'_>, instance: &Instance) -> Markup {
    let name = &instance.spec.name;
    let language = view.language;
    let confirm =
        tr!(language, "Let {name} trade LIVE money with nobody asked?", "让 {name} 在无人审批的情况下进行实盘交易？");
    let fields = html! {
        (no_default_button())
        input type="hidden" name="instance" value=(name);
        (view.reason_field(false))
        @if view.visitor.is_admin() {
            @if instance.admission.is_none() { (super::deploy::certificate_field(view, false)) }
            label.check { input type="checkbox" name="override" disabled[instance.stage == Stage::Auto]; (view.t("Override failed gates", "越过未通过的门槛")) }
        }
        div.stages { @for &stage in Stage::ALL {
            @let is_grave = stage == Stage::Auto && instance.spec.venue == Venue::Live;
            button id={ "stage-" (name) "-" (stage) } name="stage" value=(stage) disabled[stage == instance.stage] data-confirm=[is_grave.then_some(&confirm)] {
                @if stage > instance.stage { (tr!(language, "Raise to {}", "升为{}", view.term(stage))) }
                @else if stage < instance.stage { (tr!(language, "Lower to {}", "降为{}", view.term(stage))) }
                @else { (tr!(language, "Now at {}", "当前为{}", view.term(stage))) }
            }
        } }
    };
    view.form("stage", "row answer slow", &fields)
}
