//! Measures each instance's health once its plan is made, and tells the engine. That reads history, and may take minutes.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use qlive_contracts::{Command, Day, Hash, Instance, InstanceName, Monitor, Signature};
use rust_decimal::Decimal;

use super::service::Service;
use crate::review::{Review, health};

const POLL: Duration = Duration::from_secs(1);

impl Service {
    pub(super) async fn watch_health(self: Arc<Self>) {
        let mut measured: BTreeMap<InstanceName, (Option<Day>, Hash)> = BTreeMap::new();
        loop {
            tokio::time::sleep(POLL).await;
            let latest = |it: &Instance| (it.spec.name.clone(), (it.last_signal_day, it.spec.bundle));
            let watched: Vec<_> =
                self.recorded().active_instances().filter(|it| self.is_watched(it)).map(latest).collect();
            for (name, basis) in watched {
                if measured.insert(name.clone(), basis) == Some(basis) {
                    continue;
                }
                let (service, own) = (Arc::clone(&self), name.clone());
                match tokio::task::spawn_blocking(move || service.measure(own))
                    .await
                    .unwrap_or_else(|panic| Err(panic.into()))
                {
                    Ok(None) => {}
                    Ok(Some(report)) => _ = self.submit(report, Signature::of_daemon("")).await,
                    Err(cause) => tracing::warn!("the health of {name} could not be measured: {cause}"),
                }
            }
        }
    }

    fn is_watched(&self, instance: &Instance) -> bool {
        let Ok(risk) = self.setting.rules.library.risk(&instance.spec.policies.risk.id) else { return false };
        let mut nightly = Monitor::ALL.iter().filter(|monitor| !Monitor::ALL_DAY.contains(monitor));
        instance.performance.openings.len() >= risk.monitors.min_days
            && nightly.any(|&it| risk.monitors.alarm(it).is_some())
    }

    fn measure(&self, instance: InstanceName) -> Result<Option<Command>> {
        let found = Review::of(&self.setting, &instance)?.inquire(|inquiry| health(inquiry, 1))?.pop();
        Ok(found.map(|health| {
            let exact = |(monitor, figure): (Monitor, Option<f64>)| {
                Some((monitor, Decimal::try_from(figure?).ok()?.round_dp(6)))
            };
            Command::ReportHealth {
                instance,
                bundle: health.bundle,
                observed: health.observed().into_iter().filter_map(exact).collect(),
            }
        }))
    }
}
