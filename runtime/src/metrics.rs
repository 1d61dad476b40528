//! The counters, latencies and current problems that the daemon's threads share with whoever watches them.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use crossbeam::channel::{Receiver, bounded};
use hdrhistogram::Histogram;
use qlive_config::QuoteVendor;
use qlive_contracts::{Calendar, Day};
use qlive_engine::HoldingPrices;
use qlive_gateway::proto::CalendarReport;
use tokio::sync::mpsc;

use crate::{
    disk::DiskStatus,
    proto,
    queue::{Queue, QueueMetrics, Request, Requests},
    sync::locked,
};

const LONGEST_NS: u64 = 3_600_000_000_000;

#[derive(Debug)]
pub(crate) struct Latency(Mutex<Histogram<u64>>);

impl Default for Latency {
    fn default() -> Self {
        Self(Mutex::new(Histogram::new_with_max(LONGEST_NS, 2).expect("the bounds are valid")))
    }
}

impl Latency {
    pub(crate) fn record_since(&self, start: Instant) {
        locked(&self.0).saturating_record(start.elapsed().as_nanos() as u64);
    }
}

fn summary((name, histogram): (&str, Histogram<u64>)) -> proto::Latency {
    let micros = |quantile: f64| histogram.value_at_quantile(quantile) as f64 / 1000.0;
    let p50_us = micros(0.5);
    let p99_us = micros(0.99);
    let p999_us = micros(0.999);
    let max_us = micros(1.0);
    proto::Latency { name: name.to_owned(), count: histogram.len(), p50_us, p99_us, p999_us, max_us }
}

#[derive(Debug, Default)]
pub struct Metrics {
    /// This count rises with each commit, and whenever `prices` change.
    pub changes: AtomicU64,
    pub prices: Mutex<HoldingPrices>,
    /// What keeps alerts from each webhook, by the webhook's number.
    pub(crate) alert_problems: Mutex<BTreeMap<usize, String>>,
    pub(crate) series_problem: Mutex<String>,
    /// The current problems, by the part that has each.
    problems: Mutex<BTreeMap<String, String>>,
    pub(crate) disk: Mutex<Option<DiskStatus>>,
    pub(crate) is_disk_exhausted: AtomicBool,
    pub(crate) is_stopping: AtomicBool,
    /// The calendar that the engine trades by.
    pub(crate) calendar: Mutex<Option<Calendar>>,
    pub(crate) calendar_report: Mutex<Option<CalendarReport>>,
    pub(crate) recorded_at: Mutex<Option<Instant>>,
    pub(crate) epoch: AtomicU32,
    pub(crate) inputs_recorded: AtomicU64,
    pub(crate) broker_ready: AtomicBool,
    pub(crate) is_reconciled: AtomicBool,
    /// The queries sent since the last account report that could be used.
    pub(crate) account_queries_unanswered: AtomicU64,
    pub(crate) is_feed_stale: AtomicBool,
    pub(crate) engine_time_ms: AtomicI64,
    /// The time of the gateway's latest frame.
    pub(crate) gateway_time_ms: AtomicI64,
    /// How far this machine's clock is ahead of the time that is believed. It is 0 while that clock is believed.
    pub(crate) clock_jump_ms: AtomicI64,
    pub(crate) feed_connected: AtomicBool,
    pub(crate) feed_problem: Mutex<String>,
    /// The public source that is answering, or was last. It is `None` for a gateway.
    pub(crate) feed_vendor: Mutex<Option<QuoteVendor>>,
    /// The latest day for which the history source has been asked, whatever it answered.
    pub(crate) history_asked_for: Mutex<Option<Day>>,
    /// The time of today's latest quote, or 0 if there has been none.
    pub(crate) latest_quote_ms: AtomicI64,
    pub(crate) quotes: AtomicU64,
    pub(crate) quotes_conflated: AtomicU64,
    pub(crate) refused_items: AtomicU64,
    /// The time from a frame being read off the socket to the engine having handled it.
    pub(crate) frame: Latency,
    pub(crate) engine: Latency,
    /// The time from an input's arrival to its facts being on disk.
    pub(crate) durable: Latency,
    pub(crate) scoring: Latency,
    /// The time from the input that closed a bar to the engine having planned and checked that bar's orders.
    pub(crate) bar: Latency,
    /// The time from a kill switch's arrival to its being in force.
    pub(crate) halt: Latency,
    queues: Mutex<Vec<(&'static str, usize, Arc<QueueMetrics>)>>,
}

impl Metrics {
    pub(crate) fn queue<T>(&self, name: &'static str, capacity: usize) -> (Queue<T>, Receiver<T>) {
        let (sender, receiver) = bounded(capacity);
        let metrics = Arc::<QueueMetrics>::default();
        locked(&self.queues).push((name, capacity, Arc::clone(&metrics)));
        (Queue { sender, metrics }, receiver)
    }

    pub(crate) fn requests(&self, capacity: usize) -> (Requests, mpsc::Receiver<Request>) {
        let (sender, receiver) = mpsc::channel(capacity);
        let metrics = Arc::<QueueMetrics>::default();
        locked(&self.queues).push(("requests", capacity, Arc::clone(&metrics)));
        (Requests { sender, metrics }, receiver)
    }

    /// Sets or clears the problem of `source`, and logs it when it begins.
    pub(crate) fn note_problem(&self, source: &str, problem: Option<String>) {
        let mut problems = locked(&self.problems);
        match problem {
            Some(problem) if problems.insert(source.to_owned(), problem.clone()).is_none() => {
                tracing::warn!("{problem}")
            }
            Some(_) => {}
            None => _ = problems.remove(source),
        }
    }

    pub(crate) fn since_recorded(&self) -> Duration {
        locked(&self.recorded_at).map_or(Duration::MAX, |at| at.elapsed())
    }

    /// Returns a copy of each latency histogram, in nanoseconds.
    pub(crate) fn histograms(&self) -> [(&'static str, Histogram<u64>); 6] {
        let latencies = [
            ("frame", &self.frame),
            ("engine", &self.engine),
            ("durable", &self.durable),
            ("scoring", &self.scoring),
            ("bar", &self.bar),
            ("halt", &self.halt),
        ];
        latencies.map(|(name, latency)| (name, locked(&latency.0).clone()))
    }

    pub fn health(&self) -> proto::Health {
        let queue = |(name, capacity, metrics): &(&str, usize, Arc<QueueMetrics>)| proto::Queue {
            name: (*name).to_owned(),
            capacity: *capacity as u32,
            deepest: metrics.deepest.load(Relaxed),
            times_full: metrics.times_full.load(Relaxed),
        };
        proto::Health {
            epoch: self.epoch.load(Relaxed),
            broker_ready: self.broker_ready.load(Relaxed),
            feed_stale: self.is_feed_stale.load(Relaxed),
            reconciled: self.is_reconciled.load(Relaxed),
            engine_time_ms: self.engine_time_ms.load(Relaxed),
            feed_connected: self.feed_connected.load(Relaxed),
            feed_problem: locked(&self.feed_problem).clone(),
            feed_source: locked(&self.feed_vendor).map_or("gateway".to_owned(), |vendor| vendor.to_string()),
            latest_quote_ms: self.latest_quote_ms.load(Relaxed),
            series_problem: locked(&self.series_problem).clone(),
            alert_problem: locked(&self.alert_problems).values().next().cloned().unwrap_or_default(),
            quotes: self.quotes.load(Relaxed),
            quotes_conflated: self.quotes_conflated.load(Relaxed),
            refused_items: self.refused_items.load(Relaxed),
            latencies: self.histograms().map(summary).into(),
            warnings: locked(&self.problems).values().cloned().collect(),
            queues: locked(&self.queues).iter().map(queue).collect(),
        }
    }
}
