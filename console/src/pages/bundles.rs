//! The bundles that instances run or have run, with their parity reports.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::{Path, State},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use maud::{Markup, html};
use qlive_contracts::{
    Admission, Certificate, CertificateKind, Hash, Instance, Locate,
    bundle::{MANIFEST_FILE, Manifest, Model},
    files,
};
use qlive_reports::{
    dossier::{DossierFiles, Findings, PHONE_STYLE, meaning},
    i18n, tr,
};

use crate::{forms::Fields, parts::yuan, session::Visitor, state::Shared, view::View};

/// A report came from outside, so it gets no scripts and none of the console's rights.
const REPORT_POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";

/// One instance's use of a bundle, now or earlier.
struct Use<'a> {
    instance: &'a Instance,
    is_running: bool,
    certificate: Option<Certificate>,
}

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let mut bundles: BTreeMap<Hash, Vec<Use<'_>>> = BTreeMap::new();
    for instance in view.state.instances.values() {
        let earlier = instance.earlier.iter().map(|earlier| (earlier.clone(), false));
        for (edition, is_running) in [(instance.edition(), !instance.is_retired)].into_iter().chain(earlier) {
            let certificate = edition.admission.as_ref().and_then(Admission::certificate).cloned();
            bundles.entry(edition.bundle).or_default().push(Use { instance, is_running, certificate });
        }
    }
    let content = html! {
        @if bundles.is_empty() { (super::deploy::first_steps(view)) }
        @for (&hash, uses) in &bundles { (card(view, hash, uses)) }
    };
    view.page(view.t("Bundles", "策略包"), &content)
}

fn card(view: &View<'_>, hash: Hash, uses: &[Use<'_>]) -> Markup {
    let manifest = files::read_json::<Manifest>(&view.service.context.home.bundle(hash).join(MANIFEST_FILE));
    let mut by_dossier: BTreeMap<Option<Hash>, Vec<&Use<'_>>> = BTreeMap::new();
    for one in uses {
        by_dossier.entry(one.certificate.as_ref().map(|certificate| certificate.dossier)).or_default().push(one);
    }
    html! {
        section.card id={ "bundle-" (hash) } {
            h2 { (hash.short()) }
            @match &manifest {
                Ok(manifest) => (description(view, manifest)),
                Err(cause) => (view.failure(cause)),
            }
            @for uses in by_dossier.values() {
                div.certificate {
                    @match &uses[0].certificate {
                        Some(certificate) => (findings(view, certificate)),
                        None => p.quiet { (view.t("No certificate. ", "没有证书。")) code { "qlive parity" } (view.t(" or ", " 或 ")) code { "qlive backtest" } (view.t(" makes one.", " 可以生成。")) },
                    }
                    @for Use { instance, is_running, .. } in uses {
                        p {
                            (view.instance(&instance.spec.name)) " "
                            @if *is_running { (tr!(view.language, "runs it with {} CNY", "正以 {} 元运行", yuan(instance.capital()))) } @else { (view.t("ran it earlier", "曾经使用")) }
                        }
                    }
                }
            }
        }
    }
}

fn findings(view: &View<'_>, certificate: &Certificate) -> Markup {
    html! {
        h3 {
            (view.t("Certificate ", "证书 ")) (certificate.dossier.short()) " " (kind_tag(view, certificate)) " "
            a href={ "/bundles/report/" (certificate.dossier) } { (view.t("Report", "报告")) }
        }
        @if let Some(kind) = certificate.kind { p.quiet { (view.sentence(format!("The certificate is {kind}: {}.", meaning(kind)))) } }
        @match Findings::read(&view.service.context.home.dossier(certificate.dossier)) {
            Err(cause) => (view.failure(cause)),
            Ok(findings) => {
                p { (tr!(view.language, "Proved with {} CNY.", "验证所用本金 {} 元。", yuan(findings.capital))) }
                @for gate in findings.gates.iter().filter(|gate| gate.result != "pass") {
                    @let has_failed = gate.result == "fail";
                    p.note.bad[has_failed].warn[!has_failed] {
                        b { (view.term(&gate.gate)) " · " (view.term(&gate.result)) @if has_failed { (view.t(", and overridden", "，已强制越过")) } }
                        br; (view.sentence(&gate.finding))
                        @if has_failed { br; (remedy(view, &gate.gate)) }
                    }
                }
            }
        }
    }
}

/// Says what to do about a gate that failed.
fn remedy(view: &View<'_>, gate: &str) -> &'static str {
    match gate {
        "exchange_rules" => view.t(
            "Whole lots and price limits change the result. Prove it again with more capital, or with fewer names.",
            "整手和涨跌停改变了结果。请增加本金或减少持股数后重新验证。",
        ),
        "no_look_ahead" => view.t(
            "It uses data from the future. Mend the features or the training period, and research it again.",
            "它用到了未来数据。请修正因子或训练区间后重新研究。",
        ),
        "doubled_costs" => view.t(
            "Costs take its profit. Lower its turnover, and prove it again.",
            "成本吞噬了收益。请降低换手后重新验证。",
        ),
        "delay_one_bar" => view.t(
            "Its signal fades within a bar. Research a slower one.",
            "信号在一根 K 线内就会失效。请研究更慢的信号。",
        ),
        "perturbed_parameters" => view.t(
            "It depends on its exact settings. Choose ones whose neighbours work too.",
            "结果依赖于特定的参数。请选择邻近取值同样有效的参数。",
        ),
        _ => view.t("Mend what the finding names, and prove it again.", "请按上述结论修正后重新验证。"),
    }
}

pub(super) fn kind_tag(view: &View<'_>, certificate: &Certificate) -> Markup {
    let Some(kind) = certificate.kind else {
        return html! { span.tag { (view.t("From an earlier qlive", "旧版本的证书")) } };
    };
    let is_unproved = kind == CertificateKind::Unproved;
    html! { span.tag.good[!is_unproved].warn[is_unproved] { (view.term(kind)) } }
}

fn description(view: &View<'_>, Manifest { model, features, research, rule, provenance, .. }: &Manifest) -> Markup {
    html! {
        dl.figures {
            @if *model != Model::Given || !features.is_empty() {
                div { dt { (view.t("Model", "模型")) } dd { (model_name(view, model)) } }
            }
            div { dt { (view.t("Features", "因子数")) } dd { (features.len()) } }
            @if research.has_run() {
                div { dt { (view.t("Tested from", "回测开始")) } dd { (research.start) } }
                div { dt { (view.t("Tested to", "回测结束")) } dd { (research.end.unwrap_or(research.last_signal_day)) } }
            }
        }
        p.quiet { (i18n::rule(view.language, rule)) @for (tool, version) in provenance { " · " code { (tool) " " (version) } } }
    }
}

fn model_name(view: &View<'_>, model: &Model) -> String {
    let name = match model {
        Model::Lightgbm { .. } => "LightGBM",
        Model::Xgboost { .. } => "XGBoost",
        Model::Catboost { .. } => "CatBoost",
        Model::Ensemble { .. } => "DoubleEnsemble",
        Model::Rolling { periods } => {
            let latest = periods.last().map(|period| model_name(view, &period.model)).unwrap_or_default();
            return format!("{} {latest} × {}", view.t("Rolling", "滚动"), periods.len());
        }
        Model::Linear { .. } => view.t("Linear", "线性"),
        Model::Onnx { .. } => "ONNX",
        Model::Given => view.t("Given scores", "外部得分"),
        Model::SignalDsl { .. } => view.t("Signals", "信号"),
    };
    name.to_owned()
}

pub(crate) async fn report(State(console): Shared, Path(dossier): Path<String>, visitor: Visitor) -> Response {
    let language = visitor.language();
    let context = Arc::clone(&console.service.context);
    let read = move || {
        DossierFiles::open(&context.home.dossier(dossier.parse().at("dossier")?)).map(DossierFiles::into_report)
    };
    match tokio::task::spawn_blocking(read).await {
        Ok(Ok(Some(report))) => {
            let page = i18n::report(language, &String::from_utf8_lossy(&report));
            let page = page.replacen("</head>", &format!("<style>{PHONE_STYLE}</style></head>"), 1);
            ([(header::CONTENT_SECURITY_POLICY, REPORT_POLICY)], Html(page)).into_response()
        }
        _ => {
            let cause = language.pick("There is no such report, or it has been changed.", "没有该报告，或它已被改动。");
            (StatusCode::NOT_FOUND, cause).into_response()
        }
    }
}
