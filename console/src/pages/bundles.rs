//! The bundles that instances run or have run, with their parity reports.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::{Path, State},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use maud::{Markup, html};
use qlive_contracts::{
    Admission, Certificate, CertificateKind, Hash, InstanceName, Locate,
    bundle::{MANIFEST_FILE, Manifest, Model},
    files,
};
use qlive_reports::{dossier::DossierFiles, i18n};

use crate::{forms::Fields, session::Visitor, state::Shared, view::View};

/// A report came from outside, so it gets no scripts and none of the console's rights.
const REPORT_POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";

#[derive(Default)]
struct Uses {
    /// Each instance is listed with whether it runs the bundle now.
    instances: Vec<(InstanceName, bool)>,
    certificates: BTreeMap<Hash, Certificate>,
}

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let mut bundles: BTreeMap<Hash, Uses> = BTreeMap::new();
    for instance in view.state.instances.values() {
        for (edition, is_running) in [(instance.edition(), !instance.is_retired)]
            .into_iter()
            .chain(instance.earlier.iter().map(|earlier| (earlier.clone(), false)))
        {
            let uses = bundles.entry(edition.bundle).or_default();
            uses.instances.push((instance.spec.name.clone(), is_running));
            if let Some(Admission::Certified(certificate)) = edition.admission {
                uses.certificates.insert(certificate.dossier, certificate);
            }
        }
    }
    view.page(
        view.t("Bundles", "策略包"),
        false,
        &html! { @for (&hash, uses) in &bundles { (card(view, hash, uses)) } },
    )
}

fn card(view: &View<'_>, hash: Hash, uses: &Uses) -> Markup {
    let manifest = files::read_json::<Manifest>(&view.service.context.home.bundle(hash).join(MANIFEST_FILE));
    html! {
        section.card id={ "bundle-" (hash) } {
            h2 { (hash.short()) }
            @match &manifest {
                Ok(manifest) => (description(view, manifest)),
                Err(cause) => p.note.bad { (cause) },
            }
            p.tags { @for (name, is_running) in &uses.instances { (view.instance(name)) @if !is_running { " " small { (view.t("(earlier)", "（曾使用）")) } } " " } }
            @for certificate in uses.certificates.values() {
                p {
                    (kind_tag(view, certificate)) " "
                    @for gate in &certificate.overridden { span.tag.bad { (view.t("Overridden: ", "已越过：")) (gate) } " " }
                    a href={ "/bundles/report/" (certificate.dossier) } {
                        @if manifest.as_ref().is_ok_and(|manifest| manifest.rule.follows_targets()) {
                            (view.t("Backtest report", "回测报告（英文）"))
                        } @else {
                            (view.t("Parity report", "一致性报告（英文）"))
                        }
                    }
                }
            }
            @if uses.certificates.is_empty() { p.quiet { (view.t("It has no certificate. `qlive parity` makes one.", "没有证书。可用 `qlive parity` 生成。")) } }
        }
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
        p.quiet { (i18n::rule(view.language, rule)) @for (tool, version) in provenance { " · " (tool) " " (version) } }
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

pub(crate) async fn report(State(console): Shared, Path(dossier): Path<String>, _: Visitor) -> Response {
    let context = Arc::clone(&console.service.context);
    let read = move || {
        DossierFiles::open(&context.home.dossier(dossier.parse().at("dossier")?)).map(DossierFiles::into_report)
    };
    match tokio::task::spawn_blocking(read).await {
        Ok(Ok(Some(report))) => ([(header::CONTENT_SECURITY_POLICY, REPORT_POLICY)], Html(report)).into_response(),
        _ => (StatusCode::NOT_FOUND, "There is no such report, or it has been changed.").into_response(),
    }
}
