//! The form that deploys an instance, and what an empty home says.

use axum::response::Response;
use maud::{Markup, html};
use qlive_contracts::{Stage, Venue};

use crate::{forms::Fields, parts::no_default_button, view::View};

pub(super) fn first_steps(view: &View<'_>) -> Markup {
    html! {
        section #begin .card {
            h2 { (view.t("Nothing is deployed yet", "尚未部署任何实例")) }
            ol {
                li { (view.t("Prove a strategy on the daemon's machine. For your own rule or table of weights:", "在服务所在的电脑上验证一个策略。自己的规则或权重表：")) br;
                    code { "qlive backtest STRATEGY --data DATA --capital 1000000 --out proof" } br;
                    (view.t("For an exported research run:", "已导出的研究：")) br;
                    code { "qlive parity export --data DATA --out proof" } }
                li { @if view.visitor.is_admin() { a href="/deploy" { (view.t("Deploy it on paper", "部署到模拟盘")) } } @else { (view.t("Have an admin deploy it on paper", "请管理员把它部署到模拟盘")) }
                    (view.t(", with that folder as its certificate.", "，以该文件夹作为证书。")) }
                li { (view.t("Its first plan comes after the next close, and waits for you under Today.", "第一份计划在下一次收盘后生成，并在今日页面等待审批。")) }
            }
            p.quiet { (view.t("To look around first, run ", "如果想先体验一下，请运行 ")) code { "qlive demo" } }
        }
    }
}

pub(super) fn name_field(view: &View<'_>) -> Markup {
    html! { label { (view.t("Name", "名称")) input name="name" maxlength="64" required; } }
}

pub(super) fn capital_field(view: &View<'_>) -> Markup {
    html! { label { (view.t("Capital, CNY", "本金（元）")) input name="capital" inputmode="decimal" required; } }
}

pub(super) fn bundle_field(view: &View<'_>) -> Markup {
    html! { label.whole { (view.t("Full path of the strategy, on the daemon's machine", "策略在服务所在电脑上的完整路径")) input name="bundle" required; } }
}

pub(super) fn certificate_field(view: &View<'_>, is_required: bool) -> Markup {
    html! { label.whole { (view.t("Full path of its certificate, needed above advice", "证书的完整路径（高于仅建议阶段时必填）")) input name="certificate" required[is_required]; } }
}

/// Ends a form whose effect can be previewed.
pub(super) fn preview_and(view: &View<'_>, label: &str, question: &str) -> Markup {
    html! {
        (view.reason_field(false))
        label.check { input type="checkbox" name="override"; (view.t("Override failed gates", "越过未通过的门槛")) }
        button name="preview" value="1" { (view.t("Preview", "预览")) }
        button.primary data-confirm=(question) { (label) }
        output data-keep {}
    }
}

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Response {
    view.admin_page(view.t("Deploy an instance", "部署实例"), || {
        let ids = &view.service.context.config.policies;
        let policies = [
            ("risk", view.t("Risk policy", "风控规则"), &ids.risk),
            ("execution", view.t("Execution policy", "执行规则"), &ids.execution),
            ("cost", view.t("Cost policy", "费用规则"), &ids.cost),
        ];
        let fields = html! {
            (no_default_button())
            (bundle_field(view)) (certificate_field(view, false)) (name_field(view)) (capital_field(view))
            label { (view.t("Venue", "账户类型")) select name="venue" data-names-scope {
                @for &venue in Venue::ALL { option value=(venue) data-named=(view.term(venue)) { (view.term(venue)) } }
            } }
            label { (view.t("Stage", "阶段")) select name="stage" {
                @for &stage in Stage::ALL { option value=(stage) selected[stage == Stage::Approve] { (view.term(stage)) } }
            } }
            div.row.whole { @for (name, label, default) in policies { label.grow { (label) input name=(name) placeholder=(default); } } }
            (preview_and(view, view.t("Deploy", "部署"), view.t("Deploy it? Venue: {scope}.", "确认部署？账户类型：{scope}。")))
        };
        html! { section #deploy .card { (view.form("deploy", "row slow", &fields)) } }
    })
}
