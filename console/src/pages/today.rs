//! Health, profit and loss, the open plans and the day's fills.

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::{Instance, Money, OpenPlan, Venue};
use qlive_policies::calendar_warning;
use qlive_replay::{FillSource, LedgerFill};
use qlive_reports::{
    i18n::{reconciliation_breaks, unplanned},
    tr,
};
use qlive_runtime::proto::Health;

use crate::{
    forms::Fields,
    parts::{change, grouped, table, text, yuan},
    view::View,
};

const FILLS_SHOWN: usize = 50;
const NOTICE_DAYS: i32 = 14;

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let state = view.state;
    let health = view.service.metrics().health();
    let mut plans: Vec<&OpenPlan> = state.plans.values().collect();
    plans.sort_by_key(|open| (!state.is_waiting(open), state.instances[&open.plan.instance].spec.venue != Venue::Live));
    let content = html! {
        div #health .lights { (lights(view, &health)) }
        div #warnings { @for warning in warnings(view, &health) { p.note.warn { (warning) } } }
        section #profit .card { (profits(view)) }
        div #plans {
            @for open in &plans { (super::plan::card(view, open)) }
            @if plans.is_empty() { p.quiet { (view.t("No plan is open. The next comes after the close.", "没有进行中的计划。下一份计划在收盘后生成。")) } }
        }
        section #fills .card { (fills(view)) }
    };
    view.page(view.t("Today", "今日"), true, &content)
}

fn lights(view: &View<'_>, health: &Health) -> Markup {
    let feed = match (health.feed_connected, health.feed_stale) {
        (false, _) => ("bad", view.t("Not connected", "未连接")),
        (true, true) => ("bad", view.t("Stale", "行情中断")),
        (true, false) => ("good", view.t("Connected", "已连接")),
    };
    let broker = match view.service.context.config.gateway.account {
        None => ("off", view.t("None", "未配置")),
        Some(_) if view.state.account.disagreement.is_some() => ("bad", view.t("Disagrees", "账目不符")),
        Some(_) if !health.broker_ready => ("bad", view.t("Not ready", "未就绪")),
        Some(_) if !health.reconciled => ("warn", view.t("Not reconciled", "未对账")),
        Some(_) => ("good", view.t("Reconciled", "已对账")),
    };
    // A journal that cannot be written stops the daemon, so what is left to show is one that falls behind.
    let slowest_ms = health
        .latencies
        .iter()
        .find(|latency| latency.name == "durable")
        .map_or(0.0, |latency| latency.p99_us / 1000.0);
    let store = if slowest_ms > 1000.0 {
        ("warn", view.t("Slow", "写入缓慢"))
    } else {
        ("good", view.t("Recording", "记录正常"))
    };
    let all = [(view.t("Feed", "行情"), feed), (view.t("Broker", "券商"), broker), (view.t("Store", "存储"), store)];
    let age = match health.quote_age_seconds() {
        Some(seconds) => tr!(view.language, "latest quote {seconds} s old", "最新行情距今 {seconds} 秒"),
        None => view.t("no quote today", "今日暂无行情").to_owned(),
    };
    let details = [Some(format!("{}, {age}", health.feed_source)), None, None];
    html! {
        @for ((name, (class, said)), detail) in all.into_iter().zip(details) {
            p.light.(class) { span { (name) } " " b { (said) } @if let Some(detail) = detail { " " small { (detail) } } }
        }
    }
}

fn warnings(view: &View<'_>, health: &Health) -> Vec<String> {
    let state = view.state;
    let language = view.language;
    let context = &view.service.context;
    let notices = state
        .notices
        .iter()
        .filter(|notice| notice.at.day().plus(NOTICE_DAYS) >= state.last_at.day())
        .map(|notice| notice.text.clone());
    let problems = [&health.feed_problem, &health.alert_problem, &health.series_problem]
        .into_iter()
        .chain(&health.warnings)
        .filter(|problem| !problem.is_empty())
        .cloned();
    let calendar = if context.is_simulated() {
        None
    } else {
        calendar_warning(&context.current_calendar(), view.service.now().day())
    };
    reconciliation_breaks(language, state)
        .chain(problems)
        .chain(unplanned(language, state))
        .chain(calendar)
        .chain(notices)
        .collect()
}

fn profits(view: &View<'_>) -> Markup {
    let row = |instance: &Instance| {
        let book = view.book(instance);
        let performance = &instance.performance;
        let equity = book.equity();
        let value = performance.unit_value(book.equity());
        let cells = [
            view.instance(&instance.spec.name),
            text(view.term(instance.stage)),
            text(yuan(equity)),
            text(yuan(book.cash)),
            change(
                performance.day_profit(equity),
                value.checked_div(performance.opening()).map(|ratio| ratio - Money::ONE),
            ),
            change(equity - instance.capital(), Some(value - Money::ONE)),
        ];
        (String::new(), cells)
    };
    let columns = [
        (view.t("Instance", "实例"), ""),
        (view.t("Stage", "阶段"), ""),
        (view.t("Equity", "总资产"), "number"),
        (view.t("Cash", "现金"), "number"),
        (view.t("Day's profit", "当日盈亏"), "number"),
        (view.t("Total profit", "累计盈亏"), "number"),
    ];
    table(
        columns,
        view.state.active_instances().map(row),
        view.t("Nothing is deployed. `qlive deploy` starts an instance.", "尚未部署任何实例。请运行 `qlive deploy`。"),
    )
}

fn fills(view: &View<'_>) -> Markup {
    let day = view.state.opened_day;
    let todays: Vec<&LedgerFill> =
        view.ledger.fills.iter().rev().take_while(|fill| Some(fill.trade.at.day()) == day).collect();
    let row = |LedgerFill { owner, source, trade, fees, .. }: &LedgerFill| {
        let cells = [
            text(trade.at.time()),
            owner.as_ref().map_or(text(view.t("Unassigned", "未分配")), |name| view.instance(name)),
            html! { (view.side(trade.side)) " " (view.instrument(trade.symbol)) },
            text(grouped(trade.quantity)),
            text(trade.price),
            text(yuan(*fees)),
            html! {
                @if let FillSource::Order { id, .. } | FillSource::DailyBar { id } = source { a href={ "/orders/" (id) } { (id) } }
                @if !source.has_slippage() { " " span.tag.warn { (view.t("From the daily bar", "按日线补成交")) } }
            },
        ];
        (String::new(), cells)
    };
    let columns = [
        (view.t("Time", "时间"), ""),
        (view.t("Instance", "实例"), ""),
        (view.t("Trade", "成交"), "wide first"),
        (view.t("Shares", "数量"), "number"),
        (view.t("Price", "价格"), "number"),
        (view.t("Fees", "费用"), "number"),
        (view.t("Order", "委托"), ""),
    ];
    html! {
        h2 { (view.t("Fills", "成交")) @if let Some(day) = day { " " small { (day) " · " (todays.len()) } } }
        (table(columns, todays.iter().copied().take(FILLS_SHOWN).map(row), view.t("None yet.", "暂无成交。")))
        @if todays.len() > FILLS_SHOWN { p { a href="/orders" { (view.t("All of the day's orders", "当日全部委托")) } } }
    }
}
