//! One bundle's health, on the page of the gap.

use maud::{Markup, html};
use qlive_contracts::Monitor;
use qlive_replay::{Estimate, Health, IcComparison};

use crate::{
    parts::{table, text},
    view::View,
};

/// A decay of zero means only that none was proved, so it is said in words.
pub(super) fn unproved(view: &View<'_>, health: &Health, monitor: Monitor) -> Option<&'static str> {
    let decay = match monitor {
        Monitor::IcDecay => health.ic_decay,
        Monitor::FactorDecay => health.factor_decay,
        _ => None,
    };
    (decay == Some(0.0)).then(|| view.t("not proved", "未证实"))
}

pub(super) fn card(view: &View<'_>, health: &Health) -> Markup {
    let too_little = || view.t("too little data", "数据不足").to_owned();
    let estimate = |found: Option<Estimate>| {
        found.map_or_else(too_little, |found| format!("{:.3} ± {:.3}", found.value, found.standard_error))
    };
    let row = |name: Markup, realised: &IcComparison| {
        (String::new(), [name, text(estimate(realised.research)), text(estimate(realised.live))])
    };
    let decayed = health.factors.iter().filter(|factor| factor.status == "decayed");
    let decayed = decayed.map(|factor| {
        row(
            html! { span translate="no" { (factor.factor) } " " span.tag.bad { (view.t("Decayed", "已衰减")) } },
            &factor.rank_ic,
        )
    });
    let rows = [row(text("IC"), &health.ic), row(text("Rank IC"), &health.rank_ic)].into_iter().chain(decayed);
    html! {
        section.card id={ "health-" (health.bundle) } {
            h2 { (view.t("Health", "健康度")) " " small { (health.bundle.short()) " · " (health.first_date) " – " (health.last_date) } }
            dl.figures { @for (monitor, figure) in health.observed() {
                div { dt { (view.term(monitor)) } dd {
                    @if let Some(wording) = unproved(view, health, monitor) { (wording) }
                    @else { (figure.map_or_else(too_little, |share| format!("{:.1}%", share * 100.0))) }
                } }
            } }
            p.quiet { (view.t(
                "A decay counts only if research had a clear signal and the fall is too large to be chance. Until then it is not proved, even if the IC below has fallen.",
                "只有研究中信号显著、且下降幅度不可能出于偶然时，才计为衰减。在此之前，即使下表的 IC 已下降，也只是未证实。",
            )) }
            div.compact { (table([("", ""), (view.term("research").as_str(), "number"), (view.term("actual").as_str(), "number")], rows, "")) }
        }
    }
}
