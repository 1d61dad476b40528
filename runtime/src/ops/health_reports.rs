//! Measures each instance's health once its plan is made, and tells the engine. That reads history, and may take minutes.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow};
use qlive_contracts::{Actor, Command, Day, Hash, Instance, InstanceName, Monitor};
use qlive_replay::InstanceHistory;
use qlive_reports::{
    AppContext,
    review::{Review, health},
};
use rust_decimal::Decimal;
use tokio::sync::mpsc;

use crate::pipeline::handle::EngineHandle;

const POLL: Duration = Duration::from_secs(1);

pub(crate) async fn watch_health(context: Arc<AppContext>, engine: EngineHandle) {
    let mut measured: BTreeMap<InstanceName, (Option<Day>, Hash)> = BTreeMap::new();
    loop {
        tokio::time::sleep(POLL).await;
        let latest =
            |instance: &Instance| (instance.spec.name.clone(), (instance.last_signal_day, instance.spec.bundle));
        let watched: Vec<_> = engine
            .recorded()
            .active_instances()
            .filter(|instance| is_watched(&context, instance))
            .map(latest)
            .collect();
        let is_due = |(name, basis): &(InstanceName, _)| measured.insert(name.clone(), *basis) != Some(*basis);
        let due: Vec<InstanceName> = watched.into_iter().filter(is_due).map(|(name, _)| name).collect();
        if due.is_empty() {
            continue;
        }
        let (reports, mut to_submit) = mpsc::unbounded_channel();
        let context = Arc::clone(&context);
        tokio::task::spawn_blocking(move || measure_all(&context, due, &reports));
        while let Some(report) = to_submit.recv().await {
            _ = engine.submit(report, Actor::of_daemon("")).await;
        }
    }
}

fn is_watched(context: &AppContext, instance: &Instance) -> bool {
    let Ok(risk) = context.rules.library.risk(&instance.spec.policies.risk.id) else { return false };
    let mut nightly = Monitor::ALL.iter().filter(|monitor| !Monitor::ALL_DAY.contains(monitor));
    instance.performance.openings.len() >= risk.monitors.min_days
        && nightly.any(|&monitor| risk.monitors.alarm(monitor).is_some())
}

/// The journal is read once for them all, and each report goes out as soon as it is made.
fn measure_all(context: &AppContext, names: Vec<InstanceName>, reports: &mpsc::UnboundedSender<Command>) {
    let review = match Review::of_all(context, names.into_iter().map(InstanceHistory::new).collect()) {
        Ok(review) => review,
        Err(cause) => return tracing::warn!("no instance's health could be measured: {cause}"),
    };
    // Nobody listens once the daemon is stopping.
    for history in review.instance_histories.iter().take_while(|_| !reports.is_closed()) {
        let measured = catch_unwind(AssertUnwindSafe(|| measure(&review, history)));
        match measured.unwrap_or_else(|_| Err(anyhow!("an internal error, which the log shows"))) {
            Ok(None) => {}
            Ok(Some(report)) => _ = reports.send(report),
            Err(cause) => tracing::warn!("the health of {} could not be measured: {cause}", history.name),
        }
    }
}

fn measure(review: &Review<'_>, history: &InstanceHistory) -> Result<Option<Command>> {
    let found = review.attribute_to(history, |attribution| health(attribution, 1))?.pop();
    Ok(found.map(|health| {
        let exact =
            |(monitor, figure): (Monitor, Option<f64>)| Some((monitor, Decimal::try_from(figure?).ok()?.round_dp(6)));
        Command::ReportHealth {
            instance: history.name.clone(),
            bundle: health.bundle,
            observed: health.observed().into_iter().filter_map(exact).collect(),
        }
    }))
}
