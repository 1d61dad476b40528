//! Works out a source's conventions: how long its bars are, and whether a stamp is a bar's start or its end.

use std::{collections::BTreeMap, fmt, str::FromStr};

use qlive_contracts::{BarLength, TimeOfDay};
use qlive_policies::Sessions;

use super::{
    placed::{PlacedBar, PlacedDays, push_bar},
    rows::StampedBar,
};
use crate::table_reader::one_of;

/// The moment of a bar that its stamp names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StampedAt {
    Start,
    End,
}

impl FromStr for StampedAt {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        one_of(&[("start", Self::Start), ("end", Self::End)], text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamps {
    pub frequency: BarLength,
    pub stamped_at: StampedAt,
}

impl fmt::Display for Stamps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moment = if self.stamped_at == StampedAt::Start { "start" } else { "end" };
        write!(f, "{} bars, stamped with their {moment}", self.frequency)
    }
}

impl Stamps {
    /// Takes each row's time of day and its volume.
    pub(in crate::user_files) fn of(
        rows: impl Iterator<Item = (TimeOfDay, f64)>,
        sessions: &Sessions,
    ) -> Result<Self, String> {
        let mut volumes: BTreeMap<TimeOfDay, f64> = BTreeMap::new();
        for (time, volume) in rows {
            *volumes.entry(time).or_default() += volume;
        }
        let seconds: Vec<i32> = volumes.keys().map(|&time| elapsed(time, sessions)).collect();
        let fits = |frequency: &BarLength| seconds.iter().all(|second| second % frequency.seconds() == 0);
        let frequency = BarLength::all().rfind(fits);
        let frequency = frequency.ok_or("its times are not whole minutes, so it has ticks or snapshots, not bars")?;
        if seconds.iter().all(|&second| second == seconds[0]) {
            let cause =
                "all its rows have one time of day, or lie outside trading hours in China, so they are no minute bars";
            return Err(cause.to_owned());
        }

        // Only a bar that is stamped with its start can have much volume at 13:00. Some sources that stamp ends have a
        // row there too, but then none at 09:30 or hardly any volume in it.
        let volume_at = |time: TimeOfDay| volumes.get(&time).copied().unwrap_or_default();
        let after = |time: TimeOfDay, bars: i32| {
            TimeOfDay::hms(0, 0, (time.millis() / 1000) as i32 + bars * frequency.seconds())
        };
        let opens_afternoon = volume_at(sessions.afternoon) > volume_at(after(sessions.afternoon, 1)) / 4.0;
        let ends_early = volume_at(sessions.close) == 0.0 && volume_at(after(sessions.close, -1)) > 0.0;
        let opens_morning = volume_at(sessions.morning) > 0.0;
        // A quiet stock may lack any one of these signs.
        let are_starts = [opens_morning, opens_afternoon, ends_early].into_iter().filter(|&sign| sign).count() >= 2;
        Ok(Self { frequency, stamped_at: if are_starts { StampedAt::Start } else { StampedAt::End } })
    }

    /// Returns one instrument's bars by day. Rows that fall into one bar, such as an auction's, are joined.
    pub(in crate::user_files) fn place(
        self,
        mut rows: Vec<StampedBar>,
        sessions: &Sessions,
    ) -> Result<PlacedDays, String> {
        rows.retain(StampedBar::has_traded);
        rows.sort_by_key(|row| row.stamp);
        rows.dedup_by(|row, before| row.stamp == before.stamp && row.values() == before.values());
        if let Some(pair) = rows.windows(2).find(|pair| pair[0].stamp == pair[1].stamp) {
            return Err(format!("it has two different bars for {}", pair[0].stamp));
        }
        let mut days = PlacedDays::new();
        // Trading after the close is at a fixed price, and is no part of the day's path.
        for StampedBar { stamp, prices, volume, amount } in
            rows.into_iter().filter(|row| row.stamp.time() <= sessions.close)
        {
            let from_second = self.start_of(stamp.time(), sessions);
            if from_second % self.frequency.seconds() != 0 {
                return Err(format!("{stamp} is no stamp of {self}"));
            }
            let to_second = from_second + self.frequency.seconds();
            let bar = PlacedBar { from_second, to_second, prices, volume, amount, vwap: None };
            push_bar(days.entry(stamp.day()).or_default(), bar);
        }
        Ok(days)
    }

    fn start_of(self, stamp: TimeOfDay, sessions: &Sessions) -> i32 {
        let second = elapsed(stamp, sessions);
        // No bar starts when a session ends, so such a row has that session's last prints.
        let ends_a_session = (sessions.lunch..sessions.afternoon).contains(&stamp) || stamp == sessions.close;
        if self.stamped_at == StampedAt::Start && !ends_a_session {
            second
        } else {
            (second - self.frequency.seconds()).max(0)
        }
    }
}

fn elapsed(time: TimeOfDay, sessions: &Sessions) -> i32 {
    (sessions.trading_millis(sessions.morning, time) / 1000) as i32
}
