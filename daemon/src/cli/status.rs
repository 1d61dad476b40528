//! `qlive status`: the instances, the feed and the latencies.

use anyhow::Result;
use clap::Args;
use qlive_config::{ClockSource, Home};
use qlive_contracts::{Admission, Instance, State, Strength, Timestamp, files};
use qlive_gateway::Clock;
use qlive_policies::{calendar_warning, first_provisional_day, provisional_warning, with_provisional_days};
use qlive_reports::{
    AppContext,
    journal::read_state,
    membership,
    output::{self, printable, rows, table},
    say,
};
use qlive_runtime::{HomeLock, control::Client, proto};
use serde_json::{Value, json};

use super::{account, options::HomeOption};

#[derive(Args)]
pub(super) struct Options {
    /// Print an array of objects: one for each instance, then one for the daemon
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    home: HomeOption,
}

impl Options {
    pub(super) fn run(self) -> Result<()> {
        let home = self.home.open()?;
        let state = read_state(&home).inspect_err(|_| {
            if HomeLock::standing_by(&home).is_some() {
                output::warn(["the daemon is running, and waits for its database".to_owned()]);
            }
        })?;
        let mut rows: Vec<Value> = state.instances.values().map(|instance| instance_row(instance, &state)).collect();
        let daemon = daemon_row(&home, &state);
        if self.json {
            rows.push(daemon);
            say!("{}", output::json(&rows));
        } else {
            describe(&home, &daemon, &rows);
        }
        Ok(())
    }
}

fn instance_row(
    instance @ Instance { spec, stage, admission, overridden, book, planning_problem, .. }: &Instance,
    state: &State,
) -> Value {
    let certificate = admission.as_ref().and_then(Admission::certificate);
    let waiting = state.plans.values().filter(|open| open.plan.instance == spec.name && state.is_waiting(open));
    json!({
        "kind": "instance",
        "instance": spec.name,
        "venue": spec.venue,
        "stage": stage,
        "retired": instance.is_retired,
        "halted": state.switch_on(spec).is_some_and(|switch| switch.strength != Strength::ReduceOnly),
        "switch": state.switch_on(spec).map(|switch| switch.strength),
        "breaches": instance.breaches.values().map(ToString::to_string).collect::<Vec<String>>(),
        "bundle": spec.bundle,
        "certificate": certificate.map(|certificate| certificate.dossier),
        "certificate_kind": certificate.and_then(|certificate| certificate.kind),
        "paper_record": spec.paper_record,
        "overridden_gates": overridden,
        "capital": rows::money(instance.capital()),
        "cash": rows::money(book.cash),
        "equity": rows::money(book.equity()),
        "profit": rows::money(book.equity() - instance.capital()),
        "positions": book.positions.len(),
        "open_orders": state.orders.open().filter(|order| order.terms.instance == spec.name).count(),
        "plans_waiting": waiting.count(),
        "planning_problem": planning_problem,
        "intraday": spec.deal.intraday.map(|schedule| json!({
            "schedule": schedule,
            "last_bar": instance.intraday.last_bar,
            "bars_skipped": state.opened_day.map_or(0, |day| instance.intraday.skipped_on(day)),
            "mandate": instance.intraday.mandate,
        })),
    })
}

fn daemon_row(home: &Home, state: &State) -> Value {
    let running = HomeLock::is_held(home);
    let mut warnings = account::warnings(state).collect::<Vec<String>>();
    let standby = HomeLock::standing_by(home);
    let health = if standby.is_some() {
        None
    } else if running {
        let asked = Client::connect(home).and_then(|mut client| client.health());
        asked.inspect_err(|error| warnings.push(error.to_string())).ok()
    } else {
        // A daemon that was killed saved nothing, and an earlier one's figures are not its own.
        files::read_json::<proto::Health>(&home.last_health()).ok().filter(|health| health.epoch == state.epoch)
    };
    let health = health.unwrap_or_default();
    let problems = [&health.alert_problem, &health.series_problem].into_iter().chain(&health.warnings).chain(&standby);
    warnings.extend(problems.filter(|problem| running && !problem.is_empty()).cloned());
    let now = state.last_at.max(Timestamp::from_millis(health.engine_time_ms));
    warnings.extend(warning_about_calendar(home).unwrap_or_else(|error| Some(error.to_string())));
    warnings.extend(AppContext::load(home).iter().flat_map(|context| membership::warnings(context, state)));
    let halts = state.halts.iter().map(|halt| {
        json!({"scope": halt.switch.scope.to_string(), "strength": halt.switch.strength, "since": halt.at.to_string(), "who": halt.by.who, "reason": halt.by.reason})
    });
    let latencies = health.latencies.iter().filter(|latency| latency.count > 0).map(|latency| {
        let [p50, p99, p999, max] =
            [latency.p50_us, latency.p99_us, latency.p999_us, latency.max_us].map(|micros| (micros * 10.0).round() / 10.0);
        json!({"latency": latency.name, "count": latency.count, "p50_us": p50, "p99_us": p99, "p999_us": p999, "max_us": max})
    });
    let queues = health
        .queues
        .iter()
        .map(|queue| json!({"queue": queue.name, "capacity": queue.capacity, "deepest": queue.deepest, "times_full": queue.times_full}));
    json!({
        "kind": "daemon",
        "running": running,
        "standby": standby.is_some(),
        "epoch": state.epoch,
        "engine_time": (now != Timestamp::default()).then(|| now.to_string()),
        "days_closed": state.days_closed,
        "feed_source": (running && !health.feed_source.is_empty()).then_some(&health.feed_source),
        "quote_age_seconds": health.quote_age_seconds().filter(|_| running),
        "feed_connected": running && health.feed_connected,
        "feed_stale": running && health.feed_stale,
        "feed_problem": (running && !health.feed_problem.is_empty()).then_some(&health.feed_problem),
        "account": state.account.id,
        "broker_ready": running && health.broker_ready,
        "reconciled": running && health.reconciled && state.account.disagreement.is_none(),
        "quotes": health.quotes,
        "quotes_conflated": health.quotes_conflated,
        "refused_items": health.refused_items,
        "halts": halts.collect::<Vec<Value>>(),
        "latencies": latencies.collect::<Vec<Value>>(),
        "queues": queues.collect::<Vec<Value>>(),
        "warnings": warnings,
    })
}

/// A simulation has a date of its own, so this machine's says nothing about its calendar.
fn warning_about_calendar(home: &Home) -> Result<Option<String>> {
    let clock = home.config()?.gateway.clock;
    let confirmed = home.confirmed_calendar()?;
    if clock != ClockSource::Host {
        return Ok(None);
    }
    let today = Clock::HOST.now().day();
    Ok(calendar_warning(&home.calendar()?, today).or_else(|| provisional_warning(&confirmed, today)))
}

/// A calendar that cannot be read is among the warnings.
fn describe_calendar(home: &Home) {
    let Ok(confirmed) = home.confirmed_calendar() else { return };
    let provisional = first_provisional_day(&confirmed).map(|day| format!("; provisional from {day}"));
    say!("Calendar: to {}{}", with_provisional_days(confirmed).last_day(), provisional.unwrap_or_default());
}

fn describe(home: &Home, daemon: &Value, instances: &[Value]) {
    let text = |value: &Value| printable(value.as_str().unwrap_or("not set"));
    let list = |name: &str| daemon[name].as_array().map_or(&[][..], Vec::as_slice);
    let is_active = daemon["running"] == true && daemon["standby"] == false;
    let running = match (is_active, daemon["standby"] == true) {
        (true, _) => "running",
        (_, true) => "standby",
        _ => "not running",
    };
    say!(
        "Daemon: {running}; epoch {}; engine time {}; {} days closed",
        daemon["epoch"],
        text(&daemon["engine_time"]),
        daemon["days_closed"]
    );
    describe_calendar(home);
    if is_active {
        let link = if daemon["feed_connected"] == true { "connected" } else { "NOT CONNECTED" };
        let stale = if daemon["feed_stale"] == true { ", STALE" } else { "" };
        let age =
            daemon["quote_age_seconds"].as_i64().map_or("none today".to_owned(), |seconds| format!("{seconds} s old"));
        say!(
            "Feed: {link}{stale}; {} quotes, {} conflated, {} refused\nLatest quote: {age}, from {}",
            daemon["quotes"],
            daemon["quotes_conflated"],
            daemon["refused_items"],
            text(&daemon["feed_source"])
        );
    }
    if is_active && !daemon["account"].is_null() {
        let link = if daemon["broker_ready"] == true { "ready" } else { "NOT READY" };
        let books = if daemon["reconciled"] == true { "reconciled" } else { "NOT RECONCILED" };
        say!("Broker: account {}; {link}; {books}", text(&daemon["account"]));
    }
    let problems = [&daemon["feed_problem"]].into_iter().filter(|problem| !problem.is_null());
    for warning in problems.chain(list("warnings")) {
        say!("Warning: {}", text(warning));
    }
    for row in instances.iter().filter(|row| !row["planning_problem"].is_null()) {
        say!("Warning: {} has no plan: {}", text(&row["instance"]), text(&row["planning_problem"]));
    }
    for row in instances {
        for gate in row["overridden_gates"].as_array().into_iter().flatten() {
            say!("Warning: {} was admitted past the failed gate {}", text(&row["instance"]), text(gate));
        }
        if let Some(count @ 1..) = row["intraday"]["bars_skipped"].as_u64() {
            say!("Warning: {} has skipped {count} bars on its latest trading day", text(&row["instance"]));
        }
        for breach in row["breaches"].as_array().into_iter().flatten() {
            say!("Warning: {} breached {}", text(&row["instance"]), text(breach));
        }
    }
    if !list("halts").is_empty() {
        say!("\nHALTED\n{}", table(list("halts"), "scope strength since who reason"));
    }
    match instances {
        [] => say!("\nNo instances."),
        _ => say!(
            "\n{}",
            table(
                &instances.iter().cloned().map(mark_retired).collect::<Vec<Value>>(),
                "instance venue stage certificate_kind switch capital equity profit cash positions open_orders plans_waiting"
            )
        ),
    }
    if !list("latencies").is_empty() {
        say!("\n{}", table(list("latencies"), "latency count p50_us p99_us p999_us max_us"));
    }
}

fn mark_retired(mut row: Value) -> Value {
    if row["retired"] == true {
        row["stage"] = "retired".into();
    }
    row
}
