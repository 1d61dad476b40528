//! An intraday instance's mandate: whether it is in force, and the form that approves it.

use maud::{Markup, html};
use qlive_contracts::{Instance, Stage};
use qlive_reports::{mandate::offered_terms, tr};
use rust_decimal::Decimal;

use crate::{
    parts::{no_default_button, yuan},
    view::View,
};

/// Only an intraday instance at stage `approve` has one.
pub(super) fn card(view: &View<'_>, instance: &Instance) -> Markup {
    if instance.spec.deal.intraday.is_none() || instance.stage != Stage::Approve {
        return html! {};
    }
    let terms = match offered_terms(&view.service.context, view.state, instance) {
        Ok(terms) => terms,
        Err(cause) => return view.failure(cause),
    };
    let (name, day) = (&instance.spec.name, terms.day);
    let given = instance.intraday.mandate.as_ref().filter(|mandate| mandate.terms == terms);
    let (tone, standing) = match given {
        Some(mandate) if mandate.is_in_force_on(day) => ("good", view.t("In force", "已生效")),
        Some(_) => ("warn", view.t("Waiting for a second person", "等待第二人审批")),
        None => ("warn", view.t("Not approved, so each plan waits", "尚未授权，每个计划都要等待审批")),
    };
    let limit = |field: &str, label: &str, share: Decimal| {
        let percent = (share * Decimal::ONE_HUNDRED).normalize();
        html! { label { (label) input name=(field) type="number" min="0" step="any" required value=(percent); } }
    };
    let only: Vec<String> = terms.universe.iter().flatten().map(ToString::to_string).collect();
    let fields = html! {
        (no_default_button())
        input type="hidden" name="instance" value=(name);
        input type="hidden" name="day" value=(day);
        input type="hidden" name="bundle" value=(terms.bundle);
        (limit("gross", view.t("Holdings, %", "总仓位（%）"), terms.max_gross_exposure))
        (limit("turnover", view.t("Turnover, %", "换手（%）"), terms.max_turnover))
        (limit("loss", view.t("Day's loss, %", "当日亏损（%）"), terms.max_loss))
        label.grow { (view.t("Buy only these (empty for all)", "仅买入这些证券（留空为全部）")) input name="only" value=(only.join(", ")); }
        button { (view.t("Approve the mandate", "批准授权")) }
    };
    let withdrawal = html! {
        input type="hidden" name="instance" value=(name);
        button.danger { (view.t("Withdraw it", "撤回授权")) }
    };
    let equity = yuan(view.book(instance).equity());
    html! {
        section id={ "mandate-" (name) } .card.(instance.spec.venue) {
            h2 { (view.instance(name)) " " (tr!(view.language, "Mandate for {day}", "{day} 的授权")) " " span.tag.status.(tone) { (standing) } }
            p.quiet { (tr!(
                view.language,
                "Lines within these shares of its equity, now {equity} CNY, trade with nobody asked. The others wait for you.",
                "以下限额是总资产（现为 {equity} 元）的百分比。限额之内的行自动下单，其余的行等待审批。"
            )) }
            @if view.visitor.may_trade() {
                (view.form("approve-mandate", "row", &fields))
                @if given.is_some() { (view.form("withdraw-mandate", "row", &withdrawal)) }
            }
        }
    }
}
