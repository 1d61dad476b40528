//! All instances together: today's progress, return and drawdown, and exposure by industry.

use std::collections::BTreeMap;

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::{Instance, LineEnd, Money, Venue};
use rust_decimal::Decimal;

use crate::{
    forms::{Fields, field, link_with},
    parts::{change, figures, meter, share, table, text, yuan},
    view::View,
};

pub(crate) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let title = view.t("Overview", "总览");
    let is_used = |venue: &Venue| view.state.active_instances().any(|instance| instance.spec.venue == *venue);
    // Paper money and real money are never added up.
    let venues: Vec<Venue> = [Venue::Live, Venue::Paper].into_iter().filter(is_used).collect();
    let asked = field(query, "venue").parse().ok().filter(is_used);
    let Some(venue) = asked.or(venues.first().copied()) else {
        return view.page(title, &super::deploy::first_steps(view));
    };
    let instances: Vec<&Instance> =
        view.state.active_instances().filter(|instance| instance.spec.venue == venue).collect();
    let content = html! {
        @if venues.len() > 1 { p.pills { @for other in venues {
            a href=(link_with(query, "venue", other)) aria-current=[(other == venue).then_some("true")] { (view.term(other)) }
        } } }
        section #totals .card.(venue) { (totals(view, &instances)) (super::positions::valuation_note(view)) }
        section #performance .card { (super::performance::charts(view, &instances, query)) }
        section #progress .card { (progress(view, &instances)) }
        section #industries .card { h2 { (view.t("Exposure by industry", "行业分布")) } (industries(view, &instances)) }
    };
    view.page(title, &content)
}

fn totals(view: &View<'_>, instances: &[&Instance]) -> Markup {
    let [mut equity, mut invested, mut day_profit, mut capital] = [Money::ZERO; 4];
    for instance in instances {
        let book = view.book(instance);
        equity += book.equity();
        invested += book.stock_value();
        day_profit += instance.performance.day_profit(book.equity());
        capital += instance.capital();
    }
    figures([
        (view.t("Equity", "总资产"), text(yuan(equity))),
        (view.t("Invested", "仓位"), text(share(invested, equity))),
        (view.t("Day's profit", "当日盈亏"), change(day_profit, None)),
        (view.t("Total profit", "累计盈亏"), change(equity - capital, None)),
    ])
}

fn progress(view: &View<'_>, instances: &[&Instance]) -> Markup {
    let day = view.state.opened_day;
    let plans: Vec<_> = view.ledger.plans().filter(|open| Some(open.plan.trade_day) == day).collect();
    let row = |instance: &&Instance| {
        let name = &instance.spec.name;
        let lines = || plans.iter().filter(|open| open.plan.instance == *name).flat_map(|open| &open.progress);
        let done = lines().filter(|line| line.end == Some(LineEnd::Done)).count();
        let all = lines().count();
        let traded = day.map_or(Money::ZERO, |day| view.state.orders.of_instance(day, name).filled_value());
        let equity = view.book(instance).equity();
        let performance = &instance.performance;
        let fall = (performance.peak - performance.unit_value(equity)).max(Decimal::ZERO);
        let cells = [
            html! { (view.instance(name)) " " span.tag { (view.term(instance.stage)) } },
            text(yuan(equity)),
            change(performance.day_profit(equity), None),
            text(share(fall, performance.peak)),
            text(yuan(traded)),
            html! { (done) " / " (all) (meter(Decimal::from(done).checked_div(all.into()).unwrap_or_default(), view.t("Lines done", "已完成的行"))) },
        ];
        (String::new(), cells)
    };
    let columns = [
        (view.t("Instance", "实例"), "wide first"),
        (view.t("Equity", "总资产"), "number"),
        (view.t("Day's profit", "当日盈亏"), "number"),
        (view.t("Drawdown", "回撤"), "number"),
        (view.t("Traded", "成交额"), "number"),
        (view.t("Lines done", "已完成的行"), "number"),
    ];
    html! {
        h2 { (view.t("The day's progress", "当日进度")) @if let Some(day) = day { " " small { (day) } } }
        (table(columns, instances.iter().map(row), ""))
    }
}

fn industries(view: &View<'_>, instances: &[&Instance]) -> Markup {
    let mut equity = Money::ZERO;
    let mut values = BTreeMap::<_, Money>::new();
    for book in instances.iter().map(|instance| view.book(instance)) {
        equity += book.equity();
        for (&symbol, position) in &book.positions {
            *values.entry(view.service.security_master.profile(symbol).industry).or_default() += position.value();
        }
    }
    let has_unknown = values.contains_key(&None);
    let mut values = Vec::from_iter(values);
    values.sort_by_key(|(_, value)| -*value);
    let rows = values.iter().map(|(industry, value)| {
        let name = industry.as_deref().unwrap_or(view.t("Not known", "未知"));
        let bar = meter(value.checked_div(equity).unwrap_or_default(), name);
        (String::new(), [text(name), bar, text(yuan(*value)), text(share(*value, equity))])
    });
    let columns = [
        (view.t("Industry", "行业"), ""),
        ("", "bars"),
        (view.t("Value", "市值"), "number"),
        (view.t("Weight", "权重"), "number"),
    ];
    html! {
        div.compact.drivers { (table(columns, rows, view.t("No holdings.", "没有持仓。"))) }
        @if has_unknown { p.quiet { (view.t("Industries come from the gateway, or from the home's ", "行业信息来自网关，或主目录中的 ")) code { "instruments.csv" } } }
    }
}
