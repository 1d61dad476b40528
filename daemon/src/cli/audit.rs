use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Args;
use qlive_config::Home;
use qlive_contracts::{Day, Fact, Record, State};
use qlive_engine::apply;
use qlive_policies::Library;
use qlive_replay::{SegmentAudit, Verdict};
use qlive_store::{Entry, Journal, TapeReader, segment_path, segments_beyond};
use serde_json::{Value, json};

use super::HomeOption;
use crate::{
    output::{self, Progress, note, say, table},
    record::recover,
};

const AFTER_A_CRASH: &str = "after the last commit before a crash";

#[derive(Args)]
pub(super) struct Options {
    /// Replay only this day's tapes; the whole journal is still verified
    #[arg(long, value_name = "D")]
    day: Option<Day>,
    /// Print an array with one object for each tape segment
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    home: HomeOption,
}

/// Walks the journal, and audits each segment once it has all of that segment's facts.
pub(crate) struct Auditor {
    home: Home,
    library: Arc<Library>,
    only: Option<Day>,
    state: State,
    segment: SegmentAudit,
    pub(crate) rows: Vec<Value>,
}

impl Options {
    pub(super) fn run(self) -> Result<ExitCode> {
        let mut auditor = Auditor::new(self.home.open()?, self.day)?;
        let facts = match auditor.walk() {
            Err(error) if error.is_damage() => {
                note!("FAILED: {error}");
                return Ok(ExitCode::FAILURE);
            }
            facts => facts?,
        };
        let rows = auditor.rows;
        let count = |result: &str| rows.iter().filter(|row| row["result"] == result).count();
        let (matched, mismatched, unchecked) = (count("matched"), count("mismatch"), count("unchecked"));
        let passed = mismatched == 0 && matched > 0 && (self.day.is_none() || unchecked == 0);
        if self.json {
            say!("{}", output::json(&rows));
        } else {
            let is_torn = |row: &Value| row["detail"].as_str().is_some_and(|detail| detail.contains(AFTER_A_CRASH));
            let others: Vec<Value> =
                rows.iter().filter(|row| row["result"] != "matched" || is_torn(row)).cloned().collect();
            if !others.is_empty() {
                say!("{}\n", table(&others, "date epoch result detail"));
            }
            say!("Journal: the chain of {facts} facts is whole.");
            say!("Tape segments: {matched} matched, {mismatched} mismatched, {unchecked} unchecked.");
            say!(
                "{}",
                if passed {
                    "PASSED"
                } else if matched + mismatched == 0 {
                    "FAILED: nothing was checked"
                } else {
                    "FAILED"
                }
            );
        }
        Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Auditor {
    pub(crate) fn new(home: Home, only: Option<Day>) -> Result<Self> {
        let library = Arc::new(Library::open(&home.policies())?);
        Ok(Self { home, library, only, state: State::default(), segment: SegmentAudit::default(), rows: Vec::new() })
    }

    /// Returns the number of facts.
    pub(crate) fn walk(&mut self) -> Result<u64, qlive_store::JournalError> {
        let Some(mut journal) = Journal::open_to_read(&self.home.journal())? else { return Ok(0) };
        let (days, mut progress) = (recover(&mut journal)?.days_closed as usize, Progress::new("auditing"));
        let facts = journal.read_after(0, |entry| match entry {
            Entry::Fact(record) => self.take(record),
            Entry::Checkpoint(saved) if *saved == self.state => {
                progress.day_done(days);
                Ok(())
            }
            Entry::Checkpoint(_) => Err("its checkpoint is not the sum of the facts before it".to_owned()),
        })?;
        self.finish_segment(None);
        for (day, epoch) in segments_beyond(&self.home.tapes(), self.state.epoch) {
            let detail = "the journal lacks this start: it has lost its end, or was replaced by an older copy";
            self.rows.push(json!({"date": day, "epoch": epoch, "result": "mismatch", "detail": detail}));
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
        if self.only.is_some_and(|only| only != day) {
            return;
        }
        let verdict = match TapeReader::open(&segment_path(&self.home.tapes(), day, epoch)) {
            Ok((header, mut tape)) => segment.run(header, || tape.next_input(), &self.library),
            Err(error) => Verdict::Unchecked(error.to_string()),
        };
        let (result, detail) = match verdict {
            Verdict::Matched { inputs, torn_tail } => {
                let tail = torn_tail.map(|torn| format!("; {AFTER_A_CRASH}, {torn}")).unwrap_or_default();
                ("matched", format!("{inputs} inputs gave the same {} facts{tail}", segment.records.len()))
            }
            Verdict::Mismatch(detail) => ("mismatch", detail),
            Verdict::Unchecked(detail) => ("unchecked", detail),
        };
        self.rows.push(json!({"date": day, "epoch": epoch, "result": result, "detail": detail}));
    }
}
