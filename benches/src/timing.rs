use std::{
    hint, thread,
    time::{Duration, Instant},
};

use hdrhistogram::Histogram;
use serde_json::{Value, json};

/// A sleep may overrun by about this much, so the rest of a wait is spun.
const SLEEP_ERROR: Duration = Duration::from_micros(300);

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A fixed schedule. Latency counts from when a request was due, so a stall is charged to all that it delays.
#[derive(Debug)]
pub struct Pace {
    due: Instant,
    interval: Duration,
}

impl Pace {
    pub fn per_second(rate: u32) -> Self {
        Self { due: Instant::now(), interval: Duration::from_secs(1) / rate }
    }

    /// Returns when the next request was due.
    pub fn wait(&mut self) -> Instant {
        self.due += self.interval;
        if let Some(far) = self.due.saturating_duration_since(Instant::now()).checked_sub(SLEEP_ERROR) {
            thread::sleep(far);
        }
        while Instant::now() < self.due {
            hint::spin_loop();
        }
        self.due
    }
}

#[derive(Debug)]
pub struct Latencies(Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new_with_max(3_600_000_000_000, 3).expect("the bounds are valid"))
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        self.0.saturating_record(latency.as_nanos() as u64);
    }

    pub fn summary(&self) -> Value {
        let micros = |quantile: f64| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        json!({"samples": self.0.len(), "p50_us": micros(0.5), "p99_us": micros(0.99), "max_us": micros(1.0)})
    }
}
