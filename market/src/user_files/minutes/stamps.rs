//! Works out a source's conventions: how long its bars are, and whether a stamp is a bar's start or its end.

use std::collections::BTreeMap;

use qlive_contracts::{Day, TimeOfDay};
use qlive_policies::Sessions;

use super::rows::StampedBar;
use crate::minute_history::MinuteBar;

const LENGTHS_IN_MINUTES: [i32; 7] = [1, 2, 5, 10, 15, 30, 60];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamps {
    pub(super) bar_seconds: i32,
    pub(super) are_starts: bool,
}

impl Stamps {
    pub(super) fn of<'a>(bars: impl Iterator<Item = &'a StampedBar>, sessions: &Sessions) -> Result<Self, String> {
        let mut volumes: BTreeMap<TimeOfDay, f64> = BTreeMap::new();
        for bar in bars {
            *volumes.entry(bar.stamp.time()).or_default() += f64::from(bar.volume);
        }
        let seconds: Vec<i32> = volumes.keys().map(|&time| elapsed(time, sessions)).collect();
        let fits = |length: &i32| seconds.iter().all(|second| second % length == 0);
        let bar_seconds = LENGTHS_IN_MINUTES.map(|minutes| minutes * 60).into_iter().rfind(fits);
        let bar_seconds =
            bar_seconds.ok_or("its times are not whole minutes, so it has ticks or snapshots, not bars")?;
        if seconds.iter().all(|&second| second == seconds[0]) {
            return Err("all its rows have one time of day, so they are no minute bars".to_owned());
        }

        // Only a bar that is stamped with its start can have much volume at 13:00. Some sources that stamp ends have a
        // row there too, but then none at 09:30 or hardly any volume in it.
        let volume_at = |time: TimeOfDay| volumes.get(&time).copied().unwrap_or_default();
        let next = TimeOfDay::hms(0, 0, (sessions.afternoon.millis() / 1000) as i32 + bar_seconds);
        let are_starts = volume_at(sessions.morning) > 0.0 && volume_at(sessions.afternoon) > volume_at(next) / 4.0;
        Ok(Self { bar_seconds, are_starts })
    }

    /// Returns one instrument's bars by day. Rows that fall into one bar, such as an auction's, are joined.
    pub(super) fn place(
        self,
        mut rows: Vec<StampedBar>,
        sessions: &Sessions,
    ) -> Result<BTreeMap<Day, Vec<MinuteBar>>, String> {
        rows.sort_by_key(|row| row.stamp);
        rows.dedup();
        if let Some(pair) = rows.windows(2).find(|pair| pair[0].stamp == pair[1].stamp) {
            return Err(format!("it has two different bars for {}", pair[0].stamp));
        }
        let mut days: BTreeMap<Day, Vec<MinuteBar>> = BTreeMap::new();
        // Trading after the close is at a fixed price, and is no part of the day's path.
        for row in rows.iter().filter(|row| row.stamp.time() <= sessions.close) {
            let [open, high, low, close] = row.prices;
            let from_second = self.start_of(row.stamp.time(), sessions);
            let bars = days.entry(row.stamp.day()).or_default();
            match bars.last_mut().filter(|last| last.from_second == from_second) {
                Some(bar) => {
                    *bar = MinuteBar { high: bar.high.max(high), low: bar.low.min(low), close, ..*bar };
                    bar.volume += row.volume;
                }
                None => {
                    let to_second = from_second + self.bar_seconds;
                    bars.push(MinuteBar { from_second, to_second, open, high, low, close, volume: row.volume });
                }
            }
        }
        Ok(days)
    }

    fn start_of(self, stamp: TimeOfDay, sessions: &Sessions) -> i32 {
        let second = elapsed(stamp, sessions);
        // No bar starts when a session ends, so such a row has that session's last prints.
        let ends_a_session = (sessions.lunch..sessions.afternoon).contains(&stamp) || stamp == sessions.close;
        if self.are_starts && !ends_a_session { second } else { (second - self.bar_seconds).max(0) }
    }
}

fn elapsed(time: TimeOfDay, sessions: &Sessions) -> i32 {
    (sessions.trading_millis(sessions.morning, time) / 1000) as i32
}
