//! Health, profit and loss, the open plans and the day's fills.

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::{Instance, Money, OpenPlan, Stage, Venue};
use qlive_policies::calendar_warning;
use qlive_replay::LedgerFill;
use qlive_reports::tr;

use super::plan::{Place, card, unsent_lines};
use crate::{
    forms::Fields,
    parts::{change, grouped, plan_path, table, text, yuan},
    view::View,
};

const FILLS_SHOWN: usize = 20;
const NOTICE_DAYS: i32 = 14;
const UNSENT_PLANS_SHOWN: usize = 5;
const UNSENT_LINES_SHOWN: usize = 5;

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let state = view.state;
    let mut plans: Vec<&OpenPlan> = state.plans.values().collect();
    plans.sort_by_key(|open| state.instances[&open.plan.instance].spec.venue != Venue::Live);
    let (waiting, others): (Vec<&OpenPlan>, Vec<&OpenPlan>) = plans.iter().partition(|open| state.is_waiting(open));
    let content = html! {
        div #health .lights { (lights(view)) }
        div #warnings { @for warning in warnings(view) { p.note.warn { (warning) } } }
        @if state.active_instances().next().is_none() { (super::deploy::first_steps(view)) } @else {
            section #profit .card { (profits(view)) }
            div #mandates { @for instance in state.active_instances() { (super::mandate::card(view, instance)) } }
            div #plans {
                @for open in waiting.iter().chain(&others) { (card(view, open, Place::AmongOthers)) }
                @if plans.is_empty() { p.quiet { (view.t("No plan is open.", "没有进行中的计划。")) " " a href="/plans" { (view.t("Past plans", "历史计划")) } } }
            }
            (unsent(view))
            section #fills .card { (fills(view)) }
        }
    };
    view.page(view.t("Today", "今日"), &content)
}

/// Says what the latest trading day's plans left undone. At advice nothing is sent, so that is no news.
fn unsent(view: &View<'_>) -> Markup {
    let state = view.state;
    let is_news = |open: &&OpenPlan| {
        Some(open.plan.trade_day) >= state.closed_day
            && state.instances[&open.plan.instance].stage > Stage::Advice
            && !unsent_lines(view, open).is_empty()
    };
    let plans: Vec<&OpenPlan> = view.ledger.plans().rev().filter(is_news).take(UNSENT_PLANS_SHOWN).collect();
    html! {
        @if !plans.is_empty() { section #unsent .card {
            h2 { (view.t("Expired before it was done", "过期时尚未完成")) }
            @for open in plans {
                @let count = unsent_lines(view, open).len();
                p.note.warn {
                    a href=(plan_path(&open.plan.id)) { (open.plan.id) }
                    (tr!(view.language, " expired at {}. Lines not traded in full: {count}.", " 已于 {} 过期，{count} 行未全部成交。", open.plan.expires_at))
                    @for (line, progress) in unsent_lines(view, open).into_iter().take(UNSENT_LINES_SHOWN) {
                        br; (view.trade(line.side, line.symbol)) " " (grouped(progress.quantity_of(line) - progress.filled))
                    }
                    @if count > UNSENT_LINES_SHOWN { br; "…" }
                }
            }
            p { a href="/plans?state=expired" { (view.t("All plans with expired lines", "所有含过期行的计划")) } }
        } }
    }
}

fn lights(view: &View<'_>) -> Markup {
    let health = &view.health;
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
    let details = [Some(format!("{} · {}", view.term(&health.feed_source), view.latest_quote())), None, None];
    html! {
        @for ((name, (class, said)), detail) in all.into_iter().zip(details) {
            p.light.(class) { span { (name) } " " b { (said) } @if let Some(detail) = detail { " " small { (detail) } } }
        }
    }
}

fn warnings(view: &View<'_>) -> Vec<String> {
    let health = &view.health;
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
    let unplanned = state.active_instances().filter_map(|instance| {
        let problem = view.sentence(instance.planning_problem.as_ref()?);
        Some(tr!(language, "{} has no plan: {problem}", "{} 没有计划：{problem}", instance.spec.name))
    });
    let stored = problems.chain(calendar).chain(notices).map(|stored| view.sentence(stored));
    let skipping = state.active_instances().filter_map(|instance| {
        let count = Some(instance.intraday.skipped_on(state.opened_day?)).filter(|&count| count > 0)?;
        Some(tr!(
            language,
            "Bars that {} has skipped today: {count}",
            "{} 今日已跳过 {count} 根 K 线",
            instance.spec.name
        ))
    });
    unplanned.chain(skipping).chain(stored).collect()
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
    html! { (table(columns, view.state.active_instances().map(row), "")) (super::positions::valuation_note(view)) }
}

fn fills(view: &View<'_>) -> Markup {
    let Some(day) = view.state.opened_day else {
        return html! { p.quiet { (view.t("No trading day has opened yet.", "尚未开始任何交易日。")) } };
    };
    let todays: Vec<&LedgerFill> = view.ledger.fills.iter().rev().filter(|fill| fill.trade.at.day() == day).collect();
    html! {
        h2 { (view.t("Fills", "成交")) " " small { (day) " · " (todays.len()) } }
        (super::fills::list(view, &todays[..todays.len().min(FILLS_SHOWN)], view.t("None yet.", "暂无成交。")))
        @if todays.len() > FILLS_SHOWN { p { a href={ "/fills?day=" (day) } { (view.t("All of the day's fills", "当日全部成交")) } } }
    }
}
