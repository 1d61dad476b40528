//! Keeps the live bars up to date between decisions, and has each intraday bundle read its history before the open.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::Duration,
};

use anyhow::Result;
use qlive_contracts::{BadInput, Day, Hash, ScoreRequest, TimeOfDay};

use super::{handle::EngineHandle, live_bars::LiveBars, scoring::preparation_of};
use crate::queue::Queue;

const PAUSE: Duration = Duration::from_millis(100);
/// History may be updated all night. From this time there is half an hour to read it.
const PREPARE_AT: TimeOfDay = TimeOfDay::hms(9, 0, 0);

pub(crate) struct IntradayWatch {
    engine: EngineHandle,
    bars: Arc<LiveBars>,
    score_requests: Queue<ScoreRequest>,
    prepared: BTreeSet<(Day, Hash)>,
    kept: Option<Day>,
}

impl IntradayWatch {
    pub(crate) fn new(engine: EngineHandle, bars: Arc<LiveBars>, score_requests: Queue<ScoreRequest>) -> Self {
        Self { engine, bars, score_requests, prepared: BTreeSet::new(), kept: None }
    }

    pub(crate) fn run(mut self) -> Result<()> {
        while !self.engine.metrics.is_stopping.load(Relaxed) {
            let problem = self.look().err().map(|cause| format!("today's minute bars are not being built: {cause}"));
            self.engine.metrics.note_problem("live_bars", problem);
            thread::sleep(PAUSE);
        }
        Ok(())
    }

    fn look(&mut self) -> Result<(), BadInput> {
        let now = self.engine.now();
        let state = self.engine.recorded();
        for retired in state.instances.values().filter(|instance| instance.is_retired) {
            self.engine.metrics.note_problem(&preparation_of(&retired.spec.name), None);
        }
        let mut intraday = state.active_instances().filter(|instance| instance.spec.deal.intraday.is_some()).peekable();
        let Some(day) = state.opened_day.filter(|_| intraday.peek().is_some()) else { return Ok(()) };
        let is_open = state.current_day().is_some();
        let unprepared = intraday.filter(|instance| {
            is_open && now >= day.at(PREPARE_AT) && !self.prepared.contains(&(day, instance.spec.bundle))
        });
        let requests: Vec<ScoreRequest> = unprepared.map(|instance| instance.score_request(day, now)).collect();
        let epoch = state.epoch;
        drop(state);

        self.bars.follow(day, epoch)?;
        self.prepared.retain(|&(of, _)| of == day);
        for request in requests {
            let key = (day, request.bundle);
            if self.score_requests.try_send(request).is_ok() {
                self.prepared.insert(key);
            }
        }
        if !is_open && self.kept.replace(day) != Some(day) {
            self.bars.keep(day, epoch)?;
        }
        Ok(())
    }
}
