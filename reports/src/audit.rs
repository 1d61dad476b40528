//! Verifies a home's journal, and replays its tapes against it.

use std::{ops::RangeInclusive, sync::Arc};

use qlive_config::Home;
use qlive_contracts::{Day, Fact, InstanceName, Record, State, Timestamp};
use qlive_engine::apply;
use qlive_policies::Library;
use qlive_replay::{SegmentAudit, Verdict};
use qlive_store::{Entry, Selection, TapeReader, segment_path, segments_beyond};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::{
    error::ReadError,
    journal::{open_journal, recover},
};

pub const AFTER_A_CRASH: &str = "after the last commit before a crash";

/// Walks the journal, and audits each segment once it has all of that segment's facts.
pub struct Auditor {
    home: Home,
    library: Arc<Library>,
    /// The days whose tapes are replayed.
    days: RangeInclusive<Day>,
    state: State,
    segment: SegmentAudit,
    /// The segments that wait to be replayed side by side, each with its day and epoch.
    waiting: Vec<(Day, u32, SegmentAudit)>,
    pub rows: Vec<Value>,
    /// The verdict behind each row, with its day.
    pub verdicts: Vec<(Day, Verdict)>,
}

impl Auditor {
    pub fn new(home: Home, days: RangeInclusive<Day>) -> Result<Self, ReadError> {
        let library = Arc::new(Library::open(&home.policies())?);
        Ok(Self {
            home,
            library,
            days,
            state: State::default(),
            segment: SegmentAudit::default(),
            waiting: Vec::new(),
            rows: Vec::new(),
            verdicts: Vec::new(),
        })
    }

    /// Returns the number of facts. `progress` is told of each day, with the number that there are.
    pub fn walk(&mut self, mut progress: impl FnMut(usize)) -> Result<u64, ReadError> {
        let Some(mut journal) = open_journal(&self.home)? else { return Ok(0) };
        let days = recover(&mut journal)?.days_closed as usize;
        let replayed = self.days.clone();
        let scores = &|_: &InstanceName, at: Timestamp| replayed.contains(&at.day());
        let facts =
            journal.read(Selection { checkpoints: true, scores, ..Selection::facts_after(0) }, |entry| match entry {
                Entry::Fact(record) => self.take(record),
                Entry::Checkpoint(saved) if *saved == self.state => {
                    progress(days);
                    Ok(())
                }
                Entry::Checkpoint(_) => Err("its checkpoint is not the sum of the facts before it".to_owned()),
            });
        // What was found before any damage is still reported.
        let facts = facts.inspect_err(|_| self.replay_waiting())?;
        self.finish_segment(None);
        self.replay_waiting();
        for (day, epoch) in segments_beyond(&self.home.tapes(), self.state.epoch) {
            let detail = "the journal lacks this start: it has lost its end, or was replaced by an older copy";
            self.report(day, epoch, Verdict::Mismatch(detail.to_owned()), 0);
        }
        Ok(facts)
    }

    fn take(&mut self, record: Record) -> Result<(), String> {
        let segment_of = |record: &Record| (record.at.day(), record.epoch);
        if self.segment.records.first().is_some_and(|first| segment_of(first) != segment_of(&record)) {
            self.finish_segment(Some(record.epoch));
        }
        apply(&mut self.state, &record).map_err(|contradiction| contradiction.0)?;
        self.segment.records.push(record);
        Ok(())
    }

    fn finish_segment(&mut self, next_epoch: Option<u32>) {
        let last = self.segment.records.last();
        self.segment.is_complete =
            last.is_some_and(|last| Some(last.epoch) == next_epoch || last.fact == Fact::Stopped {});
        let segment = std::mem::replace(
            &mut self.segment,
            SegmentAudit { state_before: self.state.clone(), ..SegmentAudit::default() },
        );
        let Some((day, epoch)) = segment.records.first().map(|first| (first.at.day(), first.epoch)) else { return };
        if !self.days.contains(&day) {
            return;
        }
        self.waiting.push((day, epoch, segment));
        if self.waiting.len() >= rayon::current_num_threads() {
            self.replay_waiting();
        }
    }

    fn replay_waiting(&mut self) {
        let tapes = self.home.tapes();
        let replay = |(day, epoch, segment): &(Day, u32, SegmentAudit)| {
            let path = segment_path(&tapes, *day, *epoch);
            match TapeReader::open(&path) {
                Ok((header, mut tape)) => segment.run(header, || tape.next_input(), &self.library),
                Err(error) => Verdict::Unchecked(error.to_string()),
            }
        };
        let verdicts: Vec<Verdict> = self.waiting.par_iter().map(replay).collect();
        for ((day, epoch, segment), verdict) in std::mem::take(&mut self.waiting).into_iter().zip(verdicts) {
            self.report(day, epoch, verdict, segment.records.len());
        }
    }

    fn report(&mut self, day: Day, epoch: u32, verdict: Verdict, facts: usize) {
        self.verdicts.push((day, verdict.clone()));
        let (result, detail) = match verdict {
            Verdict::Matched { inputs, torn_tail } => {
                let tail = torn_tail.map(|torn| format!("; {AFTER_A_CRASH}, {torn}")).unwrap_or_default();
                ("matched", format!("{inputs} inputs gave the same {facts} facts{tail}"))
            }
            Verdict::Mismatch(detail) => ("mismatch", detail),
            Verdict::Unchecked(detail) | Verdict::Superseded(detail) => ("unchecked", detail),
        };
        self.rows.push(json!({"date": day, "epoch": epoch, "result": result, "detail": detail}));
    }
}
