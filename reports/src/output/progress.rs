//! Shows how far a long command has come.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::note;

const PLAIN_INTERVAL: Duration = Duration::from_secs(2);

/// A bar on a terminal, and a line now and then in a log. Both go to standard error.
pub struct Progress {
    bar: ProgressBar,
    activity: &'static str,
    unit: &'static str,
    last_line: Instant,
}

impl Progress {
    pub fn new(activity: &'static str) -> Self {
        Self::counting(activity, "days")
    }

    pub fn counting(activity: &'static str, unit: &'static str) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {prefix}, {elapsed}")
            .expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_message(activity).with_prefix(unit);
        // Years of history may be read and warmed up before the first day is done.
        bar.enable_steady_tick(Duration::from_millis(200));
        Self { bar, activity, unit, last_line: Instant::now() }
    }

    pub fn day_done(&mut self, total: usize) {
        self.set(self.bar.position() as usize + 1, total);
    }

    pub fn set(&mut self, done: usize, total: usize) {
        self.bar.set_length(total as u64);
        self.bar.set_position(done as u64);
        if self.bar.is_hidden() && self.last_line.elapsed() >= PLAIN_INTERVAL {
            self.last_line = Instant::now();
            note!("{}: {done} of {total} {}", self.activity, self.unit);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
