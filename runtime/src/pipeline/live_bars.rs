//! Builds today's minute bars from the tape as it is written, and keeps them when the day has closed.
//!
//! The tape is flushed before any request for scores leaves the recorder, so it has every quote that the engine had seen.
//! Following it costs the engine nothing, and a restart finds the same bars by reading the same tape.

use std::{ops::Range, sync::Mutex};

use qlive_config::Home;
use qlive_contracts::{BadInput, Day, Locate};
use qlive_market::{FeedBars, LiveDay};
use qlive_store::{TapeReader, segment_path, segments};

use crate::sync::locked;

pub(crate) struct LiveBars {
    home: Home,
    today: Mutex<Follower>,
    /// The earlier day that was read last.
    earlier: Mutex<Option<LiveDay>>,
}

/// Reads one day's tape segments in order.
struct Follower {
    bars: LiveDay,
    /// The segment that is being read, and its epoch.
    tape: Option<TapeReader>,
    epoch: u32,
}

impl Follower {
    fn new(day: Day) -> Self {
        Self { bars: LiveDay::new(day), tape: None, epoch: 0 }
    }

    /// Reads all that has been written. `latest_epoch` spares it a look for newer segments.
    fn catch_up(&mut self, home: &Home, latest_epoch: u32) -> Result<(), BadInput> {
        let day = self.bars.day();
        let mut newer = if self.epoch < latest_epoch { segments(&home.tapes()) } else { Vec::new() };
        newer.retain(|&(of, epoch)| of == day && epoch > self.epoch);
        self.read()?;
        for (_, epoch) in newer {
            // A start that was killed at once may have left a segment without a whole header.
            if let Ok((_, tape)) = TapeReader::open(&segment_path(&home.tapes(), day, epoch)) {
                (self.tape, self.epoch) = (Some(tape), epoch);
                self.read()?;
            }
        }
        Ok(())
    }

    fn read(&mut self) -> Result<(), BadInput> {
        let Some(tape) = &mut self.tape else { return Ok(()) };
        while let Some(input) = tape.next_written_input().at("the tape")? {
            self.bars.take(input.at, &input.event);
        }
        Ok(())
    }
}

impl LiveBars {
    pub(crate) fn new(home: &Home) -> Self {
        Self { home: home.clone(), today: Mutex::new(Follower::new(Day::MIN)), earlier: Mutex::default() }
    }

    /// Brings the bars of `day` up to date, and shows them to `read`. `None` if the feed gave nothing on that day.
    fn with_day<T>(&self, (day, epoch): (Day, u32), read: impl FnOnce(&LiveDay) -> T) -> Result<Option<T>, BadInput> {
        let mut today = locked(&self.today);
        if today.bars.day() == day {
            today.catch_up(&self.home, epoch)?;
            return Ok((!today.bars.is_empty()).then(|| read(&today.bars)));
        }
        drop(today);
        let mut earlier = locked(&self.earlier);
        earlier.take_if(|bars| bars.day() != day);
        let bars = match &mut *earlier {
            Some(known) => known,
            unknown => unknown.insert(self.read_earlier(day)?),
        };
        Ok((!bars.is_empty()).then(|| read(bars)))
    }

    /// A daemon that stopped before the close has left only its tapes.
    fn read_earlier(&self, day: Day) -> Result<LiveDay, BadInput> {
        let path = self.home.feed_minutes(day);
        if path.exists() {
            return LiveDay::read(&path);
        }
        let mut follower = Follower::new(day);
        follower.catch_up(&self.home, u32::MAX)?;
        if !follower.bars.is_empty() {
            follower.bars.write(&path)?;
        }
        Ok(follower.bars)
    }

    /// Follows `day` from now on, and keeps the day that it followed before.
    pub(crate) fn follow(&self, day: Day, epoch: u32) -> Result<(), BadInput> {
        let followed = locked(&self.today).bars.day();
        if followed < day {
            if !self.home.feed_minutes(followed).exists() {
                self.keep(followed, u32::MAX)?;
            }
            let mut today = locked(&self.today);
            if today.bars.day() < day {
                *today = Follower::new(day);
            }
        }
        locked(&self.today).catch_up(&self.home, epoch)
    }

    /// Writes the bars of a day that has closed.
    pub(crate) fn keep(&self, day: Day, epoch: u32) -> Result<(), BadInput> {
        self.with_day((day, epoch), |bars| bars.write(&self.home.feed_minutes(day)))?.unwrap_or(Ok(()))
    }

    /// The bars of those minutes, as they are known once `known` minutes have closed.
    pub(crate) fn bars(&self, day: (Day, u32), minutes: Range<u32>, known: u32) -> Result<Option<FeedBars>, BadInput> {
        self.with_day(day, |bars| bars.bars(minutes, known))
    }

    /// An earlier day has as many bars as today, and is needed only until the scorers have taken it in.
    pub(crate) fn forget_earlier(&self) {
        *locked(&self.earlier) = None;
    }
}
