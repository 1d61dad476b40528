//! Whether the daemon could trade now, and telling people before the open and when the link fails.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use qlive_config::{Config, Language};
use qlive_contracts::{Day, State, Timestamp, Venue};
use qlive_policies::calendar_warning;
use qlive_reports::{AppContext, i18n, tr};

use super::alerts::ProcessAlerts;
use crate::{disk::DiskStatus, pipeline::handle::EngineHandle, sync::locked};

const POLL: Duration = Duration::from_millis(200);
/// A start, or a terminal's restart, takes this long without being news.
const GRACE_SECONDS: i32 = 60;
/// After this many queries in a row with no usable answer, the account counts as unreadable.
const QUERIES_UNANSWERED: u64 = 3;

/// A home needs no gateway if every instance is traded by hand.
pub fn needs_gateway(config: &Config, state: &State) -> bool {
    let mut instances = state.active_instances().peekable();
    config.gateway.account.is_some()
        || instances.peek().is_none()
        || instances.any(|instance| instance.spec.venue == Venue::Paper)
}

fn outage(context: &AppContext, engine: &EngineHandle, language: Language) -> Option<String> {
    let metrics = &engine.metrics;
    let config = &context.config;
    if !needs_gateway(config, &engine.recorded()) {
        None
    } else if let Some(vendor) = config.feed.vendor().filter(|_| !metrics.feed_connected.load(Relaxed)) {
        Some(tr!(language, "The feed {vendor} does not answer.", "行情源 {vendor} 无响应。"))
    } else if !metrics.feed_connected.load(Relaxed) {
        Some(tr!(language, "The gateway is not connected.", "网关未连接。"))
    } else if config.gateway.account.is_some() && !metrics.broker_ready.load(Relaxed) {
        Some(tr!(language, "The broker's terminal is not ready.", "券商终端未就绪。"))
    } else if metrics.is_feed_stale.load(Relaxed) {
        Some(tr!(language, "No quotes are coming.", "没有收到行情。"))
    } else {
        account_problem(context, engine, language)
    }
}

/// Returns why the account cannot be reconciled. Brokers show odd balances overnight, so a difference counts only in
/// trading hours. An account that cannot be read counts at any hour.
fn account_problem(context: &AppContext, engine: &EngineHandle, language: Language) -> Option<String> {
    context.config.gateway.account.as_ref()?;
    let now = engine.now();
    let sessions = &context.rules.market.sessions;
    let is_trading_day = engine.recorded().current_day() == Some(now.day());
    let is_open = is_trading_day && (sessions.opening_auction..sessions.close).contains(&now.time());
    let was_never_read = engine.recorded().account.opened_on.is_none();
    if was_never_read || engine.metrics.account_queries_unanswered.load(Relaxed) >= QUERIES_UNANSWERED {
        Some(tr!(language, "The broker's account has not been read.", "尚未读到券商账户。"))
    } else if is_open && !engine.metrics.is_reconciled.load(Relaxed) {
        Some(tr!(language, "The books have not been found equal to the broker's.", "账目尚未与券商核对一致。"))
    } else {
        None
    }
}

/// Returns all that keeps orders from going out now.
pub(crate) fn obstacles(context: &AppContext, engine: &EngineHandle, language: Language) -> Vec<String> {
    let mut found: Vec<String> = outage(context, engine, language).into_iter().collect();
    if engine.metrics.is_stopping.load(Relaxed) {
        found.push(tr!(language, "The daemon is stopping.", "服务正在停止。"));
    }
    let state = engine.recorded();
    found.extend(i18n::reconciliation_breaks(language, &state).chain(i18n::halts(language, &state)));
    found
}

fn readiness_report(context: &AppContext, engine: &EngineHandle, language: Language, day: Day) -> String {
    let mut troubles = obstacles(context, engine, language);
    let calendar = context.current_calendar();
    let state = engine.recorded();
    troubles.extend(i18n::unplanned(language, &state));
    let last = calendar.last_day();
    let is_ending = !context.is_simulated() && calendar_warning(&calendar, day).is_some();
    let ending = is_ending.then(|| tr!(language, "The trading calendar ends on {last}.", "交易日历于 {last} 到期。"));
    let (past, near) = if day > last { (ending, None) } else { (None, ending) };
    troubles.extend(past);

    let plans = || state.plans.values().filter(|open| open.plan.trade_day == day);
    let count = plans().count();
    let waiting = plans().filter(|open| state.is_waiting(open)).count();
    let verdict = match troubles.is_empty() {
        true => tr!(language, "Ready for {day}.", "{day} 已就绪。"),
        false => tr!(language, "NOT READY for {day}.", "{day} 未就绪。"),
    };
    let outlook =
        tr!(language, "Plans: {count}; waiting for approval: {waiting}.", "计划 {count} 份，其中 {waiting} 份待审批。");
    let disk = locked(&engine.metrics.disk).filter(|disk| !matches!(disk, DiskStatus::Ample(_)));
    let notes = [outlook].into_iter().chain(near).chain(disk.map(|disk| disk.describe(language)));
    [verdict].into_iter().chain(troubles).chain(notes).collect::<Vec<String>>().join(" ")
}

pub(crate) async fn watch_readiness(context: Arc<AppContext>, engine: EngineHandle, process_alerts: ProcessAlerts) {
    let began = engine.now();
    let sessions = context.rules.market.sessions;
    let mut told_on = None;
    let mut is_outage_told = false;
    let mut out_since = None::<Timestamp>;
    loop {
        tokio::time::sleep(POLL).await;
        let now = engine.now();
        // Past the calendar's end nothing trades, which is what a person must hear.
        let trades = |calendar: &qlive_contracts::Calendar| {
            calendar.is_trading_day(now.day()).unwrap_or(now.day() > calendar.last_day())
        };
        let is_trading_day = !now.day().is_weekend() && locked(&engine.metrics.calendar).as_ref().is_some_and(trades);
        if !is_trading_day || !(context.config.monitoring.readiness_at..sessions.close).contains(&now.time()) {
            is_outage_told = false;
            out_since = None;
            continue;
        }
        let is_out = outage(&context, &engine, Language::English).is_some();
        out_since = is_out.then(|| out_since.unwrap_or(now));
        if told_on != Some(now.day()) && now.time() < sessions.morning {
            let is_settled = !is_out && i18n::unplanned(Language::English, &engine.recorded()).next().is_none();
            if is_settled || now >= began.plus_seconds(GRACE_SECONDS) {
                process_alerts
                    .post("readiness", now, |language| readiness_report(&context, &engine, language, now.day()));
                told_on = Some(now.day());
                is_outage_told = is_out;
            }
        } else if !is_outage_told && out_since.is_some_and(|since| now >= since.plus_seconds(GRACE_SECONDS)) {
            let back = |language| tr!(language, "The link has been failing.", "连接曾中断。");
            process_alerts
                .post("outage", now, |language| outage(&context, &engine, language).unwrap_or_else(|| back(language)));
            is_outage_told = true;
        } else if is_outage_told && !is_out {
            process_alerts.post("outage", now, |language| tr!(language, "The outage is over.", "故障已恢复。"));
            is_outage_told = false;
        }
    }
}
