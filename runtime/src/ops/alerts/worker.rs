//! One webhook's thread. It follows the journal, and sends what is waiting until the service has taken it.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{MutexGuard, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use crossbeam::channel::{Receiver, RecvTimeoutError};
use qlive_config::Webhook;
use qlive_contracts::{Day, Fact, Hash, InstanceName, Record, State, files};
use qlive_reports::{AppContext, journal::open_journal, tr};
use qlive_store::{Entry, Journal, Selection};

use super::{
    message::Alert,
    webhook::{DeliveryRefused, WebhookSender},
};
use crate::{pipeline::handle::EngineHandle, sync::locked};

const POLL: Duration = Duration::from_millis(250);
/// WeCom and DingTalk take 20 messages a minute, so alerts that come closer together share a message.
const SPACING: Duration = Duration::from_millis(3100);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// Past this many waiting, the oldest of the least urgent are only counted.
pub(crate) const MAX_WAITING: usize = 100;

/// An alert that has not been delivered.
struct Waiting {
    alert: Alert,
    form: Form,
}

/// Each time that a service refuses a message for its content, the alerts in it take the next form. So one that it
/// will never accept holds up no other, and a person still hears that there was one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    WithOthers,
    Alone,
    WithoutText,
}

pub(crate) struct WebhookWorker {
    number: usize,
    sender: WebhookSender,
    journal: Journal,
    cursor: std::path::PathBuf,
    facts_read: u64,
    waiting: VecDeque<Waiting>,
    left_out: usize,
    /// The latest day on which each instance was said to have skipped a bar.
    skips_told: BTreeMap<InstanceName, Day>,
    engine: EngineHandle,
}

impl WebhookWorker {
    /// A new webhook starts at the journal's end.
    pub(crate) fn open(context: &AppContext, number: usize, webhook: &Webhook, engine: EngineHandle) -> Result<Self> {
        let mut journal = open_journal(&context.home)?.context("the journal has gone")?;
        let checkpoint = journal.latest_checkpoint()?;
        let end = journal.read(Selection::facts_after(checkpoint), |_| Ok(()))?;
        let cursor = context.home.alert_cursor(Hash::of(&webhook.url.0));
        let facts_read = files::read_json::<u64>(&cursor).map_or(end, |delivered| delivered.min(end));
        files::write_whole(&cursor, facts_read.to_string())?;
        let sender = WebhookSender::new(webhook.clone());
        let waiting = VecDeque::new();
        Ok(Self {
            number,
            sender,
            journal,
            cursor,
            facts_read,
            waiting,
            left_out: 0,
            skips_told: BTreeMap::new(),
            engine,
        })
    }

    pub(crate) fn run(mut self, stop: &Receiver<Option<String>>, inbox: &Receiver<Alert>) {
        let mut changes = None;
        let mut next_try = Instant::now();
        let mut retry = FIRST_RETRY;
        let failure = loop {
            match stop.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                stopped => break stopped.ok().flatten(),
            }
            self.enqueue(inbox.try_iter());
            let now = Some(self.engine.metrics.changes.load(Relaxed));
            if Instant::now() < next_try || (changes == now && self.waiting.is_empty()) {
                continue;
            }
            match self.catch_up().and_then(|()| self.deliver()) {
                Ok(has_sent) => {
                    locked(&self.engine.metrics.alert_problems).remove(&self.number);
                    changes = now;
                    retry = FIRST_RETRY;
                    next_try = Instant::now() + if has_sent { SPACING } else { Duration::ZERO };
                }
                Err(cause) => {
                    let problem = format!("alerts are not reaching the {:?}: {cause}", self.sender.webhook);
                    if locked(&self.engine.metrics.alert_problems).insert(self.number, problem.clone()).is_none() {
                        tracing::warn!("{problem}; trying again");
                    }
                    next_try = Instant::now() + retry;
                    retry = (retry * 2).min(LONGEST_RETRY);
                }
            }
        };
        _ = self.catch_up();
        self.enqueue(inbox.try_iter());
        let language = self.sender.webhook.language;
        self.enqueue(failure.map(|cause| Alert::of_failure(language, &cause)));
        _ = self.deliver();
    }

    fn catch_up(&mut self) -> Result<()> {
        let language = self.sender.webhook.language;
        let mut found = Vec::new();
        // A reading that fails is made again from the same fact, so nothing counts as told until one has ended.
        let mut skips_told = self.skips_told.clone();
        self.facts_read = self.journal.read(Selection::facts_after(self.facts_read), |entry| {
            if let Entry::Fact(record) = entry {
                // The day's first skipped bar is news, and `qlive status` counts the rest.
                if let Fact::BarsSkipped { instance, trade_day, .. } = &record.fact
                    && skips_told.insert(instance.clone(), *trade_day) == Some(*trade_day)
                {
                    return Ok(());
                }
                let state = after(&self.engine, &record);
                found.extend(Alert::of(language, &record, &state));
                found.extend(Alert::of_close(language, &record, &state));
            }
            Ok(())
        })?;
        self.skips_told = skips_told;
        self.enqueue(found);
        Ok(())
    }

    fn enqueue(&mut self, alerts: impl IntoIterator<Item = Alert>) {
        for alert in alerts {
            self.waiting.retain(|earlier| !alert.supersedes(&earlier.alert));
            self.waiting.push_back(Waiting { alert, form: Form::WithOthers });
            if self.waiting.len() > MAX_WAITING {
                self.waiting
                    .remove(self.waiting.iter().position(|waiting| !waiting.alert.is_urgent).unwrap_or_default());
                self.left_out += 1;
            }
        }
    }

    /// Sends one message, the urgent alerts first. Returns whether there was any to send.
    fn deliver(&mut self) -> Result<bool> {
        if self.waiting.is_empty() {
            return Ok(false);
        }
        self.waiting.make_contiguous().sort_by_key(|waiting| !waiting.alert.is_urgent);
        let sent = match self.sender.send(&self.next_message(), self.left_out) {
            Ok(sent) => sent,
            Err(cause) => return self.change_form(cause).map(|()| true),
        };
        self.waiting.drain(..sent);
        self.left_out = 0;
        if self.waiting.is_empty() {
            _ = files::write_whole(&self.cursor, self.facts_read.to_string())
                .inspect_err(|cause| tracing::warn!("{cause}"));
        }
        Ok(true)
    }

    fn next_message(&self) -> Vec<Alert> {
        let first = &self.waiting[0];
        match first.form {
            Form::WithOthers => {
                let together = self.waiting.iter().take_while(|waiting| waiting.form == Form::WithOthers);
                together.map(|waiting| waiting.alert.clone()).collect()
            }
            Form::Alone => vec![first.alert.clone()],
            Form::WithoutText => {
                let kind = first.alert.kind;
                let text = tr!(
                    self.sender.webhook.language,
                    "This service refused the text of a {kind} alert. See the console",
                    "一条 {kind} 告警的内容被本服务拒收，请查看控制台"
                );
                vec![Alert { text, ..first.alert.clone() }]
            }
        }
    }

    /// Gives `cause` back unless another form of the message is worth trying.
    fn change_form(&mut self, cause: anyhow::Error) -> Result<()> {
        let Some(&DeliveryRefused { is_for_content: true, count, .. }) = cause.downcast_ref() else {
            return Err(cause);
        };
        let first = &mut self.waiting[0];
        if first.form == Form::WithoutText {
            // The service refuses anything, so the text was not at fault and is kept for when that is mended.
            first.form = Form::Alone;
            return Err(cause);
        }
        if count == 1 {
            first.form = Form::WithoutText;
            tracing::warn!("the {:?} refused the alert {:?}: {cause}", self.sender.webhook, first.alert.text);
        } else {
            for waiting in self.waiting.iter_mut().take(count) {
                waiting.form = Form::Alone;
            }
        }
        Ok(())
    }
}

/// A fact can be read from the journal a moment before the state has it. A recorder that fails never adds it.
fn after<'a>(engine: &'a EngineHandle, record: &Record) -> MutexGuard<'a, State> {
    let began = Instant::now();
    loop {
        let state = engine.recorded();
        if (state.epoch, state.last_input) >= (record.epoch, record.input) || began.elapsed() > POLL {
            return state;
        }
        drop(state);
        thread::sleep(Duration::from_millis(1));
    }
}
