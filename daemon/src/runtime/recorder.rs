//! Writes the tape, then commits facts in groups, and only then lets anyone know.

use std::{
    iter,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result};
use crossbeam::channel::Receiver;
use qlive_config::Home;
use qlive_contracts::{Fact, Input, Record, ScoreRequest, SegmentHeader, State, files};
use qlive_engine::{CommandError, Effects, apply};
use qlive_store::{Entry, Journal, TapeWriter};
use tokio::sync::oneshot;
use tracing::{debug, error, info, warn};

use super::{
    engine_thread::Answer,
    health::{Meters, locked},
    queue::Queue,
};

/// Bounds how long the first input of a group waits for its commit.
const MAX_GROUP: usize = 256;

/// An input, and all that came of it.
pub(super) struct Handled {
    pub(super) header: Option<Box<SegmentHeader>>,
    pub(super) input: Input,
    pub(super) effects: Effects,
    pub(super) arrived: Instant,
    pub(super) answer: Option<(Answer, Result<(), CommandError>)>,
    pub(super) step_done: Option<oneshot::Sender<()>>,
}

pub(super) struct Recorder {
    home: Home,
    journal: Journal,
    tape: Option<TapeWriter>,
    /// Rebuilt here from the facts, so that checkpoints and readers cost the engine nothing.
    state: State,
    published: Arc<Mutex<State>>,
    score_requests: Queue<ScoreRequest>,
    meters: Arc<Meters>,
}

impl Recorder {
    pub(super) fn new(
        home: Home,
        journal: Journal,
        state: State,
        published: Arc<Mutex<State>>,
        score_requests: Queue<ScoreRequest>,
        meters: Arc<Meters>,
    ) -> Self {
        Self { home, journal, tape: None, state, published, score_requests, meters }
    }

    pub(super) fn run(mut self, handled: &Receiver<Handled>) -> Result<()> {
        for first in handled {
            let group: Vec<Handled> = iter::once(first).chain(handled.try_iter()).take(MAX_GROUP).collect();
            self.store(&group).inspect_err(|cause| error!("nothing more can be recorded: {cause}"))?;
            group.into_iter().for_each(|handled| self.announce(handled));
        }
        Ok(())
    }

    fn store(&mut self, group: &[Handled]) -> Result<()> {
        let mut entries = Vec::new();
        for Handled { header, input, effects, .. } in group {
            if let Some(header) = header {
                self.tape.as_mut().map(TapeWriter::flush).transpose()?;
                self.tape = Some(TapeWriter::create(&self.home.tapes(), header)?);
            }
            self.tape.as_mut().context("the first input opens a segment")?.append(input)?;
            if let Some(bars) = &effects.day_bars {
                files::write_whole(&self.home.feed_bars(bars.day), serde_json::to_vec(bars)?)?;
            }
            for record in &effects.records {
                apply(&mut self.state, record)?;
                entries.push(Entry::Fact(record.clone()));
                if matches!(record.fact, Fact::DayClosed { .. }) {
                    entries.push(Entry::Checkpoint(self.state.clone()));
                }
            }
        }
        self.tape.as_mut().map(TapeWriter::flush).transpose()?;
        if !entries.is_empty() {
            self.journal.commit(&entries)?;
            locked(&self.published).clone_from(&self.state);
        }
        Ok(())
    }

    fn announce(&self, Handled { effects, arrived, answer, step_done, .. }: Handled) {
        if !effects.records.is_empty() {
            self.meters.durable.record_since(arrived);
        }
        // Whoever waited may have gone, which is no fault.
        _ = answer.map(|(answer, outcome)| answer.send(outcome));
        _ = step_done.map(|done| done.send(()));
        effects.score_requests.into_iter().for_each(|request| _ = self.score_requests.send(request));
        effects.records.iter().for_each(log);
    }
}

fn log(Record { at, fact, .. }: &Record) {
    match fact {
        Fact::Started { epoch, .. } => info!(epoch, "started"),
        Fact::DayOpened { day } => info!(%day, "day opened"),
        Fact::DayClosed { day, .. } => info!(%day, "day closed"),
        Fact::Deployed { spec, stage, by, .. } => info!(instance = %spec.name, %stage, who = ?by.who, "deployed"),
        Fact::StageChanged { instance, stage, by } => info!(%instance, %stage, who = ?by.who, "stage changed"),
        Fact::Halted { scope, by } => warn!(%scope, who = ?by.who, reason = ?by.reason, "halted"),
        Fact::Resumed { scope, by } => info!(%scope, who = ?by.who, "resumed"),
        Fact::PlanDelayed { instance, reason, .. } => warn!(%instance, %at, "no plan yet: {reason}"),
        Fact::PlanMissed { instance, reason, .. } => warn!(%instance, %at, "{reason}"),
        Fact::PlanMade { plan, .. } => {
            info!(plan = %plan.id, lines = plan.lines.len(), bars_from = %plan.source, "plan made");
            plan.members_as_of.inspect(|day| warn!(plan = %plan.id, "index membership is carried forward from {day}"));
        }
        Fact::Decided { decision, by } => {
            info!(plan = %decision.plan, lines = ?decision.lines, who = ?by.who, "{}", decision.verdict)
        }
        Fact::LineBlocked { plan, line, refusal } => info!(%plan, line, %at, "blocked: {refusal}"),
        Fact::OrderPlaced(o) => info!(order = %o.id, %at, "{} {} {} at {}", o.side, o.quantity, o.symbol, o.limit),
        Fact::Filled(fill) => info!(order = %fill.order, %at, "filled {} at {}", fill.quantity, fill.price),
        Fact::ScoresUsed { .. } => {}
        other => debug!(%at, "{other:?}"),
    }
}
