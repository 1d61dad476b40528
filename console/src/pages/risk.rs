//! The kill switches in full, and how near each instance is to its limits.

use std::collections::BTreeMap;

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::{Instance, Monitor, Profile, StopKind, Strength, Symbol, percent};
use qlive_policies::RiskPolicy;
use qlive_reports::tr;
use qlive_risk::{Account, BrokerView, Gauge, Gauged, gauges};
use rust_decimal::{Decimal, dec};

use crate::{
    forms::Fields,
    parts::{grouped, meter, no_default_button},
    view::View,
};

const NEAR: Decimal = dec!(0.8);

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let content = html! {
        @if view.visitor.may_trade() { section #throw .card { h2 { (view.t("Kill switch", "熔断开关")) } (switch_form(view)) } }
        (super::flatten::card(view))
        @for instance in view.state.active_instances() { (limits(view, instance)) }
    };
    view.page(view.t("Risk", "风控"), &content)
}

fn switch_form(view: &View<'_>) -> Markup {
    let button = |strength: Strength, class, confirm: Option<&str>| {
        html! {
            button class=(class) name="strength" value=(strength) data-confirm=[confirm] { (view.term(strength)) }
        }
    };
    // The ids keep the choice on its own option when instances come and go.
    let scope = |value: &str, label: &str, named: &str| html! { option id={ "scope " (value) } value=(value) data-named=(named) { (label) } };
    let fields = html! {
        (no_default_button())
        label {
            (view.t("Scope", "范围"))
            select name="scope" required data-stays data-names-scope {
                option value="" { (view.t("Choose…", "请选择…")) }
                (scope("everything", view.t("Everything", "全部"), view.t("EVERY instance, paper and live", "所有实例（含模拟盘和实盘）")))
                (scope("account", view.t("The live account", "实盘账户"), view.t("the LIVE account", "实盘账户")))
                @for instance in view.state.active_instances() {
                    @let label = format!("{} ({})", instance.spec.name, view.term(instance.spec.venue));
                    (scope(&format!("instance {}", instance.spec.name), &label, &tr!(view.language, "instance {label}", "实例 {label}")))
                }
                (scope("instrument", view.t("One instrument", "单只证券"), view.t("instrument", "证券")))
            }
        }
        label { (view.t("Its code", "证券代码")) input.short name="instrument" data-stays placeholder="600000"; }
        (view.reason_field(false))
        (button(Strength::ReduceOnly, "", None))
        (button(Strength::Halt, "danger", None))
        (button(Strength::Flatten, "danger", Some(view.t("Sell at the market all holdings of {scope}?", "按市价卖出以下范围的全部持仓：{scope}？"))))
    };
    html! {
        (view.form("halt", "row", &fields))
        p.quiet { (view.t("Reduce only stops buys. Halt cancels and stops all orders. Flatten sells what is held, over as many days as that takes.", "只减仓：停止买入。停止交易：撤单并停止一切委托。清仓：卖出全部持仓，当日卖不完的次日继续。")) }
    }
}

fn limits(view: &View<'_>, instance: &Instance) -> Markup {
    let spec = &instance.spec;
    let rules = &view.service.context.rules;
    let book = view.book(instance);
    let Ok(risk) = rules.library.risk(&spec.policies.risk.id) else { return html! {} };
    let symbols = book.positions.keys().copied().chain(view.state.orders.open().map(|order| order.terms.symbol));
    let profiles: BTreeMap<Symbol, Profile> =
        symbols.map(|symbol| (symbol, view.service.security_master.profile(symbol))).collect();
    let account = Account { state: view.state, instance, broker: &BrokerView::default() };
    let day = view.state.opened_day.unwrap_or(view.service.now().day());
    let all = gauges(account, &book, rules.limits(&risk), &|symbol| profiles.get(&symbol), day);
    let stops = [
        (StopKind::Loss, risk.stops.stop_loss),
        (StopKind::Profit, risk.stops.take_profit),
        (StopKind::Trailing, risk.stops.trailing_stop),
    ];
    html! {
        section.card.(spec.venue) id={ "limits-" (spec.name) } {
            h2 { (view.instance(&spec.name)) " " small { code { (spec.policies.risk.id) } } }
            div.gauges { @for measured in &all { (gauge(view, measured, None)) } }
            h3 { (view.t("Health, measured each evening", "健康度（每晚测量）")) }
            (health_gauges(view, instance, &risk))
            p.tags { @for (kind, level) in stops { span.tag { (view.term(kind)) " " (level.map_or(view.t("off", "关闭").to_owned(), percent)) } " " } }
        }
    }
}

/// A breach is in the journal, so it shows at once, and even if health cannot be measured now.
fn health_gauges(view: &View<'_>, instance: &Instance, risk: &RiskPolicy) -> Markup {
    let outcome = view.health_of(instance);
    let all = outcome.as_ref().and_then(|outcome| outcome.as_ref().ok());
    let health = all.and_then(|all| all.iter().rfind(|health| health.bundle == instance.spec.bundle));
    let one = |&monitor: &Monitor| {
        let measured = health.and_then(|health| health.observed().into_iter().find(|(other, _)| *other == monitor)?.1);
        let breach = instance.breaches.get(&monitor);
        let observed =
            measured.and_then(|figure| Decimal::try_from(figure).ok()).or(breach.map(|breach| breach.observed));
        let wording = match health {
            Some(health) => super::health::unproved(view, health, monitor),
            None => (outcome.is_none() && breach.is_none()).then_some("…"),
        };
        let limit = risk.monitors.alarm(monitor).map(|alarm| alarm.limit);
        let subject = breach.map(|breach| tr!(view.language, "breached on {}", "{} 超限", breach.day));
        gauge(view, &Gauge { of: Gauged::Monitor(monitor), subject, limit, observed }, wording)
    };
    html! {
        div.gauges.health.pending[outcome.is_none()] { @for monitor in Monitor::ALL.iter().filter(|monitor| !Monitor::ALL_DAY.contains(monitor)) { (one(monitor)) } }
        @if let Some(Err(cause)) = &outcome { (view.failure(cause)) }
    }
}

/// `wording` stands in place of the observed figure.
fn gauge(view: &View<'_>, Gauge { of, subject, limit, observed }: &Gauge, wording: Option<&str>) -> Markup {
    let shown = |value: Decimal| if matches!(of, Gauged::Count(_)) { grouped(value) } else { percent(value) };
    let used = observed.zip(*limit).and_then(|(observed, limit)| observed.checked_div(limit)).unwrap_or_default();
    let figure = observed.map_or(view.t("not known yet", "数据不足").to_owned(), shown);
    let limit_text = limit.map_or(view.t("no limit", "不限").to_owned(), shown);
    html! {
        div.gauge.warn[used >= NEAR].bad[used > Decimal::ONE].off[limit.is_none()] {
            p { span { (view.term(of.word())) @if let Some(subject) = subject { " " small { (view.term(subject)) } } } b { (wording.unwrap_or(&figure)) " / " (limit_text) } }
            (meter(used, &view.term(of.word())))
        }
    }
}
