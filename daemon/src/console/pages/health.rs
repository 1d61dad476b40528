//! One bundle's health, on the page of the gap.

use maud::{Markup, html};
use qlive_replay::{Estimate, Health, Realised};

use crate::console::{
    parts::{table, text},
    reader::View,
};

pub(super) fn card(view: &View<'_>, health: &Health) -> Markup {
    let too_little = || view.t("too little data", "数据不足").to_owned();
    let estimate =
        |it: Option<Estimate>| it.map_or_else(too_little, |it| format!("{:.3} ± {:.3}", it.value, it.standard_error));
    let row =
        |name: Markup, it: &Realised| (String::new(), [name, text(estimate(it.research)), text(estimate(it.live))]);
    let decayed = health.factors.iter().filter(|factor| factor.status == "decayed");
    let decayed =
        decayed.map(|it| row(html! { (it.factor) " " span.tag.bad { (view.t("Decayed", "已衰减")) } }, &it.rank_ic));
    let rows = [row(text("IC"), &health.ic), row(text("Rank IC"), &health.rank_ic)].into_iter().chain(decayed);
    html! {
        section.card id={ "health-" (health.bundle) } {
            h2 { (view.t("Health", "健康度")) " " small { (health.bundle.short()) " · " (health.first_date) " – " (health.last_date) } }
            dl.figures { @for (monitor, figure) in health.observed() {
                div { dt { (view.term(monitor)) } dd { (figure.map_or_else(too_little, |it| format!("{:.1}%", it * 100.0))) } }
            } }
            div.compact { (table([("", ""), (view.term("research").as_str(), "number"), (view.term("actual").as_str(), "number")], rows, "")) }
        }
    }
}
