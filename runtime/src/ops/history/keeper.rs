//! Decides when the daemon fetches history and starts the nightly job.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::Duration,
};

use anyhow::Result;
use qlive_contracts::{Day, Hash, Timestamp};
use qlive_gateway::{proto::CalendarReport, protocol::days_to_ask_for};
use qlive_policies::is_near_its_end;
use qlive_reports::AppContext;

use super::{
    fetcher::{HistoryFetcher, last_closed_day},
    nightly,
};
use crate::{
    needs::{Needs, active_bundles, instruments_in_use},
    pipeline::{handle::EngineHandle, link::CALENDAR_QUERY},
    security_master::SecurityMaster,
    sync::locked,
};

const NAP: Duration = Duration::from_millis(500);
/// Each round that leaves something to do is followed by a wait twice as long as the last.
const FIRST_WAIT_SECONDS: i32 = 60;
const LONGEST_WAIT_SECONDS: i32 = 900;

pub(crate) struct HistoryKeeper {
    context: Arc<AppContext>,
    engine: EngineHandle,
    security_master: Arc<SecurityMaster>,
    fetcher: Option<HistoryFetcher>,
    needs: Needs,
    /// The latest closed day, and what has been done for it.
    evening: Evening,
}

struct Evening {
    day: Day,
    bundles: BTreeSet<Hash>,
    has_history: bool,
    has_tables: bool,
    next_round: Timestamp,
    wait_seconds: i32,
}

impl Evening {
    fn of(day: Day, bundles: BTreeSet<Hash>) -> Self {
        Self {
            day,
            bundles,
            has_history: false,
            has_tables: false,
            next_round: Timestamp::default(),
            wait_seconds: FIRST_WAIT_SECONDS,
        }
    }
}

impl HistoryKeeper {
    pub(crate) fn new(
        context: Arc<AppContext>,
        engine: EngineHandle,
        security_master: Arc<SecurityMaster>,
        fetcher: Option<HistoryFetcher>,
    ) -> Self {
        Self {
            context,
            engine,
            security_master,
            fetcher,
            needs: Needs::default(),
            evening: Evening::of(Day::MIN, BTreeSet::new()),
        }
    }

    pub(crate) fn run(mut self) -> Result<()> {
        let metrics = Arc::clone(&self.engine.metrics);
        while !metrics.is_stopping.load(Relaxed) {
            let now = self.engine.now();
            if let Some(outcome) = self.round_if_due(now).transpose() {
                metrics
                    .note_problem("history", outcome.err().map(|cause| format!("the history is not current: {cause}")));
                *locked(&metrics.history_asked_for) = Some(self.evening.day);
                self.evening.next_round = self.engine.now().plus_seconds(self.evening.wait_seconds);
                self.evening.wait_seconds = (self.evening.wait_seconds * 2).min(LONGEST_WAIT_SECONDS);
            }
            thread::sleep(NAP);
        }
        Ok(())
    }

    /// Returns `None` if there was nothing to do yet.
    fn round_if_due(&mut self, now: Timestamp) -> Result<Option<()>> {
        let Some(day) = last_closed_day(&self.context, now) else { return Ok(None) };
        let state = self.engine.recorded();
        let bundles = active_bundles(&state);
        let is_waiting = state.active_instances().any(|instance| instance.last_signal_day < Some(day));
        // The feed's bars of a day are on disk once that day has closed in the journal.
        let is_closing = state.current_day().is_some_and(|open| open <= day);
        drop(state);
        if bundles.is_empty() || is_closing {
            return Ok(None);
        }
        if day != self.evening.day || bundles != self.evening.bundles {
            self.evening = Evening::of(day, bundles.clone());
        }
        let is_done = self.evening.has_history && self.evening.has_tables && !is_waiting;
        if is_done || now < self.evening.next_round {
            return Ok(None);
        }
        self.needs.follow(&self.context, bundles)?;
        self.round(day).map(Some)
    }

    fn round(&mut self, day: Day) -> Result<()> {
        let is_first_round = self.evening.next_round == Timestamp::default();
        let mut last_day = day;
        if let Some(fetcher) = &mut self.fetcher {
            let in_use = instruments_in_use(&self.engine.recorded());
            last_day = fetcher.fetch(&self.context, (&self.needs, &in_use), day, &mut |_, _| ())?;
            if last_day >= day && !self.evening.has_history {
                tracing::info!("the history now ends on {last_day}");
            }
        }
        self.evening.has_history = last_day >= day;
        match &self.context.config.nightly {
            Some(command) if self.needs.has_tables && !self.evening.has_tables => {
                if self.evening.has_history {
                    nightly::run(&self.context, command, day)?;
                    self.evening.has_tables = true;
                }
            }
            _ => self.evening.has_tables = true,
        }
        if is_first_round { self.fetch_reference_data(day) } else { Ok(()) }
    }

    /// Tushare has industries and the calendar, for an account with enough points.
    fn fetch_reference_data(&mut self, day: Day) -> Result<()> {
        let Some(tushare) = self.fetcher.as_mut().and_then(HistoryFetcher::tushare) else { return Ok(()) };
        let mut is_changed = false;
        for (symbol, profile) in tushare.profiles()? {
            is_changed |= self.security_master.learn(symbol, &profile);
        }
        if is_changed {
            self.security_master.save()?;
        }
        let confirmed = self.context.home.confirmed_calendar()?;
        let (first, last) = days_to_ask_for(&confirmed, day);
        if is_near_its_end(&confirmed, day)
            && let Some(calendar) = tushare.calendar(first, last)?
        {
            let trading_days = calendar.between(first, last).iter().map(Day::to_string).collect();
            let report = CalendarReport {
                id: CALENDAR_QUERY,
                trading_days,
                last_day: calendar.last_day().min(last).to_string(),
            };
            *locked(&self.engine.metrics.calendar_report) = Some(report);
        }
        Ok(())
    }
}
