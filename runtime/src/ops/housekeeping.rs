//! What a daemon that nobody looks after must do for itself: watch the disk, delete old tapes, and keep its calendar ahead.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use qlive_config::Language;
use qlive_contracts::{Actor, Command, Day, HaltScope, Switch};
use qlive_reports::{AppContext, tr};

use super::{alerts::ProcessAlerts, calendar::CalendarKeeper, clock_watch::ClockWatch, failover::Mirror, retention};
use crate::{disk::DiskStatus, pipeline::handle::EngineHandle, queue::Requests, sync::locked};

const INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Housekeeping {
    context: Arc<AppContext>,
    engine: EngineHandle,
    mirror: Option<Arc<Mirror>>,
    calendar: CalendarKeeper,
    clock: ClockWatch,
    process_alerts: ProcessAlerts,
    warned_on: Option<Day>,
}

impl Housekeeping {
    pub(crate) fn new(
        context: Arc<AppContext>,
        engine: EngineHandle,
        mirror: Option<Arc<Mirror>>,
        requests: Requests,
        process_alerts: ProcessAlerts,
    ) -> Self {
        let calendar = CalendarKeeper::new(Arc::clone(&context), engine.clone(), requests, process_alerts.clone());
        Self { context, engine, mirror, calendar, clock: ClockWatch::default(), process_alerts, warned_on: None }
    }

    pub(crate) async fn run(mut self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            self.round().await;
        }
    }

    pub(crate) async fn round(&mut self) {
        let metrics = Arc::clone(&self.engine.metrics);
        tokio::task::block_in_place(|| {
            metrics.note_problem("tapes", self.prune_tapes().err().map(|cause| cause.to_string()));
            metrics.note_problem("calendar", self.calendar.round());
        });
        // The runtime may have shut down meanwhile, and a timer would then panic. A task that yields is dropped instead.
        tokio::task::yield_now().await;
        metrics.note_problem("clock", self.clock.round(&self.engine, &self.process_alerts));
        metrics.note_problem("sharing", self.mirror.as_ref().and_then(|mirror| mirror.problem()));
        let problem = self.guard_disk().await.unwrap_or_else(|cause| Some(cause.to_string()));
        metrics.note_problem("disk", problem);
    }

    fn prune_tapes(&mut self) -> Result<()> {
        let AppContext { home, config, rules } = &*self.context;
        let now = self.engine.now();
        let in_use = self.engine.recorded().opened_day.unwrap_or(now.day());
        let calendar = locked(&self.engine.metrics.calendar).clone().unwrap_or_else(|| rules.calendar.clone());
        if let Some(last) = retention::prune(home, in_use, &calendar, &config.disk)? {
            self.process_alerts.post("notice", now, |language| {
                tr!(
                    language,
                    "The disk was nearly full, so the tapes up to {last} were deleted",
                    "磁盘将满，已删除 {last} 及之前的行情记录"
                )
            });
        }
        Ok(())
    }

    /// Returns the warning to show.
    async fn guard_disk(&mut self) -> Result<Option<String>> {
        let engine = &self.engine;
        let now = self.engine.now();
        let disk = DiskStatus::measure(&self.context)?;
        *locked(&engine.metrics.disk) = Some(disk);
        let is_exhausted = matches!(disk, DiskStatus::Exhausted(_));
        let switch = Switch::halt(HaltScope::Everything);
        engine.metrics.is_disk_exhausted.store(is_exhausted, Relaxed);
        if is_exhausted && !engine.recorded().halts.iter().any(|halt| halt.switch == switch) {
            let by = Actor::of_daemon(format_args!("low_disk: {} MB are free", disk.megabytes()));
            _ = engine.submit(Command::Halt(switch), by).await;
        }
        if matches!(disk, DiskStatus::Ample(_)) {
            return Ok(None);
        }
        if self.warned_on.replace(now.day()) != Some(now.day()) {
            self.process_alerts.post("disk", now, |language| disk.describe(language));
        }
        Ok(Some(disk.describe(Language::English)))
    }
}
