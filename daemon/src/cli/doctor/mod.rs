//! `qlive doctor`: whether a home could trade the next session. It changes nothing, and sends no order or alert.

mod gateway;
mod precautions;
mod sources;

use std::{
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use qlive_config::{ClockSource, Language};
use qlive_contracts::{Instance, Stage, State, Timestamp};
use qlive_engine::{Engine, is_admitted};
use qlive_gateway::{Clock, conformance::CheckResults};
use qlive_policies::{calendar_warning, provisional_warning};
use qlive_replay::HistoryVerdict;
use qlive_reports::{
    AppContext, i18n,
    journal::{database, journal_place, open_journal, recover},
    membership,
    scoring::BundleScorer,
};
use qlive_runtime::{
    DiskStatus, HomeLock, SecurityMaster, check_recovered,
    control::{Client, Users},
    ops::{HistoryFetcher, needs_gateway, questdb},
    web::listen,
};

use super::{checks::show_checks, options::HomeOption};

/// A daemon that has just connected needs two readings of the account, a quarter of a minute apart.
const RECONCILIATION_WAIT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub(super) struct Options {
    /// Print an array with one object for each check
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    home: HomeOption,
}

impl Options {
    pub(super) fn run(self, clock: Clock) -> Result<ExitCode> {
        let home = self.home.open()?;
        let mut results = CheckResults::default();
        match AppContext::load(&home) {
            Ok(context) => examine(&context, clock.now(), &mut results),
            Err(cause) => {
                results.add("configuration", Err(cause.into()));
                results.skip("the rest", "they need the configuration");
            }
        }
        Ok(show_checks(&results, self.json))
    }
}

fn examine(context @ AppContext { home, config, .. }: &AppContext, now: Timestamp, results: &mut CheckResults) {
    results.add("configuration", configuration(context));
    let mut state = State::default();
    results.add("journal", journal(context, &mut state));
    let now = (config.gateway.clock == ClockSource::Host).then_some(now);
    if let Some(now) = now.filter(|now| state.last_at > now.plus_seconds(60)) {
        let cause = anyhow!(
            "the journal reaches {}, but this machine's clock says {now}. Nothing trades until then. If the clock is \
             right, start with `qlive run --reset-clock`",
            state.last_at
        );
        results.add("clock", Err(cause));
    }
    calendar(context, now, results);
    history(context, &state, now, results);
    conventions(context, results);
    for warning in membership::warnings(context, &state) {
        results.warn("members", &warning);
    }
    for instance in state.active_instances() {
        examine_instance(context, instance, results);
    }
    let is_in_doubt = i18n::reconciliation_breaks(Language::English, &state).next().is_some();
    for doubt in i18n::reconciliation_breaks(Language::English, &state) {
        _ = results.add("account", Err(anyhow!(doubt)));
    }
    for halt in i18n::halts(Language::English, &state) {
        results.warn("kill switch", &halt);
    }
    if let Some(file) = home.halt_files().iter().find(|file| file.exists()) {
        results.warn("kill switch", &format!("{} asks for one", file.display()));
    }
    if home.demo_marker().exists() {
        results.skip("gateway", "the demo brings its own");
    } else if let Some((vendor, now)) = config.feed.vendor().zip(now) {
        sources::check_feed(context, vendor, now, results);
    } else if now.is_none() && HomeLock::standing_by(home).is_some() {
        results.skip("gateway", "the simulated one serves only the active daemon");
    } else if needs_gateway(config, &state) {
        if results.add("gateway", gateway::probe(context)) && !is_in_doubt {
            reconciliation(context, &state, results);
        }
    } else {
        results.skip("gateway", "every instance is traded by hand");
    }
    match DiskStatus::measure(context) {
        Ok(disk @ DiskStatus::Ample(_)) => _ = results.add("disk", Ok(disk.describe(Language::English))),
        Ok(disk @ DiskStatus::Short(_)) => results.warn("disk", &disk.describe(Language::English)),
        Ok(disk) => _ = results.add("disk", Err(anyhow!(disk.describe(Language::English)))),
        Err(cause) => _ = results.add("disk", Err(cause)),
    }
    precautions::privacy(context, results);
    precautions::tapes(context, results);
    unheard_trouble(context, now.is_some(), results);
}

/// Only a running daemon knows whether its books equal the broker's.
fn reconciliation(context: &AppContext, state: &State, results: &mut CheckResults) {
    let AppContext { home, config, rules } = context;
    if config.gateway.account.is_none() || !HomeLock::is_held(home) || HomeLock::standing_by(home).is_some() {
        return;
    }
    let began = Instant::now();
    let health = loop {
        match Client::connect(home).and_then(|mut client| client.health()) {
            Ok(health) if health.reconciled => {
                results.add("account", Ok("the books equal the broker's".to_owned()));
                return;
            }
            outcome if began.elapsed() > RECONCILIATION_WAIT => break outcome,
            _ => thread::sleep(Duration::from_millis(250)),
        }
    };
    let Ok(health) = health else {
        results.add("account", Err(anyhow!("the daemon does not answer, so its books may not be reconciled")));
        return;
    };
    let now = Timestamp::from_millis(health.engine_time_ms);
    let is_watched = rules.calendar.is_trading_day(now.day()) == Ok(true) && rules.account.watches(now.time());
    let is_linked = health.feed_connected && health.broker_ready && state.account.opened_on.is_some();
    let finding = "the books have not been found equal to the broker's, which holds live orders back";
    if is_linked && !is_watched {
        results.warn("account", &format!("{finding}; brokers may show odd balances outside trading hours"));
    } else {
        results.add("account", Err(anyhow!("{finding}; see `qlive status` and `qlive account`")));
    }
}

/// Checks all that a start reads, besides the journal.
fn configuration(context @ AppContext { home, config, .. }: &AppContext) -> Result<String> {
    Users::read(home)?;
    SecurityMaster::open(home)?;
    // A running daemon may have Tushare's token in its own environment.
    if !HomeLock::is_held(home) {
        HistoryFetcher::new(&config.history_source)?;
    }
    if config.questdb.is_some() {
        questdb::server(context)?;
    }
    if let Some(tls) = &config.console.tls {
        qlive_console::acceptor(tls)?;
    }
    if !HomeLock::is_held(home) {
        let monitoring = config.monitoring.listen.map(|address| address.0);
        let addresses = [config.control.listen.0, config.console.listen].into_iter().chain(monitoring);
        addresses.map(listen).collect::<Result<Vec<_>>>()?;
    }
    Ok("qlive.yaml, the policies and the users can be read".to_owned())
}

fn journal(AppContext { home, config, rules }: &AppContext, state: &mut State) -> Result<String> {
    let mut facts = 0;
    if let Some(mut journal) = open_journal(home)? {
        *state = recover(&mut journal)?;
        facts = journal.read_after(0, |_| Ok(()))?;
    }
    let place = journal_place(home)?;
    // Beside a daemon the journal may have moved on since it was read.
    if !HomeLock::is_held(home) {
        check_recovered(home, config, &place, state)?;
    }
    Engine::new(rules.clone(), state.clone())?;
    if let Some(database) = database(home, config)? {
        database.check_rights()?;
        if home.journal().exists() {
            return Ok(format!("{place}: a whole chain of {facts} facts, which the next start moves to {database}"));
        }
    }
    Ok(format!("{place}: a whole chain of {facts} facts"))
}

/// `now` is `None` where the clock is simulated.
fn calendar(AppContext { home, rules, .. }: &AppContext, now: Option<Timestamp>, results: &mut CheckResults) {
    let calendar = &rules.calendar;
    let Some(today) = now.map(Timestamp::day) else {
        results.add("calendar", Ok(format!("it ends on {}", calendar.last_day())));
        return;
    };
    let provisional = home.confirmed_calendar().ok().and_then(|confirmed| provisional_warning(&confirmed, today));
    match (calendar.next_trading_day(today), calendar_warning(calendar, today).or(provisional)) {
        (Ok(next), None) => _ = results.add("calendar", Ok(format!("the next trading day is {next}"))),
        (Ok(_), Some(warning)) => results.warn("calendar", &warning),
        (Err(outside), warning) => _ = results.add("calendar", Err(anyhow!(warning.unwrap_or(outside.to_string())))),
    }
}

fn history(context: &AppContext, state: &State, now: Option<Timestamp>, results: &mut CheckResults) {
    let AppContext { home, config, rules } = context;
    if config.history.is_none() && state.active_instances().next().is_none() {
        return results
            .warn("history", "`history` is not set in qlive.yaml, and no instance can be deployed without it");
    }
    let last = match context.history() {
        Ok(history) => history.last_day(),
        Err(cause) => {
            results.add("history", Err(cause.into()));
            return;
        }
    };
    let due = now.map_or(&[][..], |now| rules.calendar.between(last.plus(1), now.day()));
    let late: Vec<_> = due.iter().filter(|day| now >= Some(day.at(rules.as_of.history_deadline))).collect();
    match late.iter().find(|&&&day| !home.feed_bars(day).exists()) {
        None if late.is_empty() => _ = results.add("history", Ok(format!("it ends on {last}"))),
        _ if let Some(vendor) = config.history_source.source => {
            results.warn("history", &format!("it ends on {last}; a running daemon fetches the rest from {vendor}"));
        }
        None => results.warn("history", &format!("it ends on {last}, so the feed's bars stand in; update it")),
        Some(day) => {
            results.add("history", Err(anyhow!("it ends on {last}, and the feed gave no bars for {day}; update it")));
        }
    }
}

fn conventions(context: &AppContext, results: &mut CheckResults) {
    let Ok(history) = context.history() else { return };
    let conventions = history.conventions();
    match conventions.warning() {
        Some(warning) => results.warn("conventions", &format!("{conventions}. But {warning}")),
        None => _ = results.add("conventions", Ok(conventions.to_string())),
    }
}

fn examine_instance(context: &AppContext, instance: &Instance, results: &mut CheckResults) {
    let check = format!("instance {}", instance.spec.name);
    let is_stale = instance.stage > Stage::Advice && !is_admitted(&instance.spec, instance.admission.as_ref());
    match (bundle(context, instance), &instance.planning_problem) {
        (Err(cause), _) => _ = results.add(&check, Err(cause)),
        (Ok(_), Some(problem)) => results.warn(&check, &format!("it has no plan: {problem}")),
        (Ok(_), None) if is_stale => {
            results.warn(&check, "its certificate is from another decision version, and the next start proves it again")
        }
        (Ok((None | Some(HistoryVerdict::Agrees { .. }), detail)), None) => _ = results.add(&check, Ok(detail)),
        (Ok((_, detail)), None) => results.warn(&check, &detail),
    }
}

/// Loads the instance's bundle, and returns what there is to say of it and its history. A strategy with no research run
/// has nothing to hold the history against, and so no verdict.
fn bundle(context: &AppContext, instance: &Instance) -> Result<(Option<HistoryVerdict>, String)> {
    let bundle = context.bundle(instance.spec.bundle)?;
    let evidence = qlive_bridge::read_evidence(&bundle)?;
    let mut scorer = BundleScorer::new(context, &bundle, &evidence)?;
    let history = context.history()?;
    let universe = &bundle.manifest().universe;
    let verdict = scorer.verify(context, &bundle, &evidence)?;
    let missing = history.missing_field_warnings(universe, &scorer.strategy.fields())?;
    // A field that the run lacked too is no fault, and only the run's evidence can show that.
    if let (HistoryVerdict::Unchecked(_), Some(missing)) = (&verdict, missing.first()) {
        bail!("{missing}");
    }
    let mut parts =
        vec![format!("{}, {}", instance.spec.venue, instance.stage), format!("bundle {} loads", bundle.hash().short())];
    let verdict = Some(verdict).filter(|_| bundle.manifest().research.has_run());
    parts.extend(verdict.as_ref().map(ToString::to_string));
    parts.extend(missing);
    parts.extend(history.passed_over_warning(universe)?);
    Ok((verdict, parts.join("; ")))
}

fn unheard_trouble(AppContext { config, .. }: &AppContext, is_real: bool, results: &mut CheckResults) {
    if is_real && config.alerts.is_empty() {
        results.warn("alerts", "`alerts` lists no webhook, so nobody is told of trouble");
    }
    if is_real && config.monitoring.heartbeat_url.is_none() {
        results.warn("heartbeat", "`heartbeat_url` is not set, so nobody is told if this machine dies");
    }
}
