//! Holds requests to a rate.

use std::{num::NonZeroU32, thread, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};

pub(super) struct Pace {
    limiter: DefaultDirectRateLimiter,
    /// Each grant of the limiter covers this many requests.
    group: u32,
    left_in_group: u32,
}

impl Pace {
    /// `burst` requests may go at once.
    pub(super) fn per_second(requests: u32, burst: u32) -> Self {
        let count = |count| NonZeroU32::new(count).expect("a rate is above zero");
        Self::of(Quota::per_second(count(requests)).allow_burst(count(burst)), 1)
    }

    /// For a source that counts each minute's requests. They may all go at once, and the next ones wait for a minute.
    pub(super) fn per_minute(requests: u32) -> Self {
        Self::of(Quota::with_period(Duration::from_secs(61)).expect("the period is above zero"), requests)
    }

    fn of(quota: Quota, group: u32) -> Self {
        Self { limiter: RateLimiter::direct(quota), group, left_in_group: 0 }
    }

    /// Returns when the next request may go.
    pub(super) fn wait(&mut self) {
        if self.left_in_group == 0 {
            while let Err(refusal) = self.limiter.check() {
                thread::sleep(refusal.wait_time_from(self.limiter.clock().now()));
            }
            self.left_in_group = self.group;
        }
        self.left_in_group -= 1;
    }
}
