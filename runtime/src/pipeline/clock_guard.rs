//! Keeps a jump of this machine's clock from the engine, whose time can never go back.
//!
//! The monotonic clock says how much time has really passed. When the two disagree, time goes on by the monotonic clock
//! until something bears the jump out. A machine that wakes from sleep jumps rightly, so no jump is refused for ever.

use std::time::{Duration, Instant};

use qlive_contracts::Timestamp;

/// Clocks that are nearer than this agree. Setting a clock moves it by less, and a wrong time zone by more.
const AGREEMENT_MS: u64 = 60_000;
/// A gateway on this machine shares its clock, so it cannot alone bear out a jump that is longer than any holiday.
const LONGEST_HOLIDAY_MS: u64 = 12 * 86_400_000;
const LONG_JUMP_WAIT: Duration = Duration::from_secs(60);
/// With no gateway to ask, a jump is believed once it has lasted this long.
const UNWITNESSED_WAIT: Duration = Duration::from_secs(600);

/// What the clocks say at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Readings {
    pub(crate) host: Timestamp,
    pub(crate) monotonic: Instant,
    /// The time of the gateway's latest frame. It soon agrees with nothing if no more frames come.
    pub(crate) gateway: Timestamp,
}

#[derive(Default)]
pub(crate) struct ClockGuard {
    /// The latest time that was believed, and when.
    believed: Option<(Timestamp, Instant)>,
    /// Since when the host's clock has jumped with no gateway contradicting it.
    unopposed_since: Option<Instant>,
    /// How far the host's clock is ahead of the believed time, while it is not believed.
    jump_ms: Option<i64>,
}

impl ClockGuard {
    /// Makes the guard for a start at which the gateway contradicts the host's clock.
    pub(crate) fn starting_at(time: Timestamp, monotonic: Instant) -> Self {
        Self { believed: Some((time, monotonic)), ..Self::default() }
    }

    pub(crate) fn jump_ms(&self) -> Option<i64> {
        self.jump_ms
    }

    /// Returns the time to go by.
    pub(crate) fn read(&mut self, readings: Readings) -> Timestamp {
        let steady = match self.believed {
            Some((time, at)) => time.plus_millis(readings.monotonic.duration_since(at).as_millis() as i64),
            None => readings.host,
        };
        if agree(steady, readings.host) || self.is_borne_out(steady, readings) {
            *self = Self::starting_at(readings.host, readings.monotonic);
            return readings.host;
        }
        self.jump_ms = Some(readings.host.millis() - steady.millis());
        steady
    }

    fn is_borne_out(&mut self, steady: Timestamp, readings: Readings) -> bool {
        if agree(readings.gateway, steady) {
            self.unopposed_since = None;
            return false;
        }
        let lasted = readings.monotonic.duration_since(*self.unopposed_since.get_or_insert(readings.monotonic));
        let needed = if !agree(readings.gateway, readings.host) {
            UNWITNESSED_WAIT
        } else if readings.host.millis().abs_diff(steady.millis()) > LONGEST_HOLIDAY_MS {
            LONG_JUMP_WAIT
        } else {
            Duration::ZERO
        };
        lasted >= needed
    }
}

pub(super) fn agree(one: Timestamp, other: Timestamp) -> bool {
    one.millis().abs_diff(other.millis()) <= AGREEMENT_MS
}

#[cfg(test)]
mod tests {
    use qlive_testkit::moment;

    use super::*;

    const HOUR: i64 = 3600;
    const FOUR_MONTHS: i64 = 120 * 24 * HOUR;

    /// Reads the clocks each second. Each closure gives that clock's error in seconds, or `None` for a silent gateway.
    /// Returns the first second at which the guard follows the host away from the true time.
    fn follows_after(host: impl Fn(i64) -> i64, gateway: impl Fn(i64) -> Option<i64>) -> Option<i64> {
        let start = moment("2026-01-05 10:00:00");
        let monotonic_start = Instant::now();
        let mut guard = ClockGuard::default();
        let mut latest_frame = Timestamp::default();
        (0..2000).find(|&second| {
            let time = |error: i64| start.plus_millis((second + error) * 1000);
            latest_frame = gateway(second).map_or(latest_frame, time);
            let monotonic = monotonic_start + Duration::from_secs(second as u64);
            guard.read(Readings { host: time(host(second)), monotonic, gateway: latest_frame }) != time(0)
        })
    }

    #[test]
    fn a_jump_is_followed_only_once_something_bears_it_out() {
        let from_ten = |error: i64| move |second: i64| if second >= 10 { error } else { 0 };
        let briefly = |error: i64| move |second: i64| if (10..15).contains(&second) { error } else { 0 };
        for error in [FOUR_MONTHS, 8 * HOUR, -8 * HOUR] {
            assert_eq!(follows_after(from_ten(error), |_| Some(0)), None);
            assert_eq!(follows_after(briefly(error), |_| None), None);
            assert_eq!(follows_after(from_ten(error), |_| None), Some(610));
        }
        assert_eq!(follows_after(briefly(FOUR_MONTHS), |second| Some(briefly(FOUR_MONTHS)(second))), None);
        assert_eq!(follows_after(from_ten(FOUR_MONTHS), |second| Some(from_ten(FOUR_MONTHS)(second))), Some(70));
        // A machine that slept through the night wakes with its gateway.
        assert_eq!(follows_after(from_ten(8 * HOUR), |second| Some(from_ten(8 * HOUR)(second))), Some(10));
        assert_eq!(follows_after(from_ten(30), |_| Some(0)), Some(10));
    }
}
