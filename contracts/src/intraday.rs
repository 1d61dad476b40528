//! The trading day in minutes, and the times at which an intraday strategy decides.
//!
//! Minutes are counted in trading time from the morning's open: 120 until lunch, and 240 until the close. The opening
//! auction belongs to the first minute, and the closing auction to the last three. This is the grid of Qlib's minute data.

use std::{fmt, ops::Range, str::FromStr};

use crate::{Day, Stamp, TimeOfDay, Timestamp, text_type::serde_as_text};

pub const MINUTES_A_DAY: u32 = 240;
const MORNING_MINUTES: u32 = 120;
/// The closing auction begins after so many minutes. An order that is sent in it cannot be taken back.
pub const CONTINUOUS_MINUTES: u32 = 237;
const MORNING: TimeOfDay = TimeOfDay::hms(9, 30, 0);
const AFTERNOON: TimeOfDay = TimeOfDay::hms(13, 0, 0);
const MINUTE_MS: i64 = 60_000;
/// An exchange sends a snapshot every three seconds, so a bar's last one may come this long after its end.
pub const BAR_GRACE_SECONDS: u32 = 3;
/// Prints trail the morning's end for longer, and nothing can trade over lunch anyway.
const LUNCH_GRACE_SECONDS: u32 = 300;
/// A silent feed, or one that lags, holds a bar open for at most this much longer.
const LONGEST_LAG_SECONDS: i32 = 10;

/// When trading goes on after so many minutes.
pub fn minute_start(minutes: u32) -> TimeOfDay {
    match minutes.checked_sub(MORNING_MINUTES) {
        None => MORNING.plus_seconds(60 * minutes as i32),
        Some(since_lunch) => AFTERNOON.plus_seconds(60 * since_lunch as i32),
    }
}

/// When so many minutes have been traded. It must be at least one.
pub fn minute_end(minutes: u32) -> TimeOfDay {
    minute_start(minutes - 1).plus_seconds(60)
}

/// The minute, from 0, that a trade at this time belongs to. A minute includes its end, and prints that trail a session
/// join its last minute.
pub fn minute_of(time: TimeOfDay) -> u32 {
    let (start, earlier) = if time < AFTERNOON { (MORNING, 0) } else { (AFTERNOON, MORNING_MINUTES) };
    let begun = (time.millis() - start.millis() - 1).div_euclid(MINUTE_MS);
    earlier + begun.clamp(0, i64::from(MORNING_MINUTES) - 1) as u32
}

/// How many of today's minutes are closed to further trades. The day's last minute closes with the day itself.
///
/// The exchange's time decides, as the latest snapshot shows it. It is believed only near this machine's time, so that
/// one wrong stamp cannot close a bar early, and silence cannot hold it open.
pub fn closed_minutes(now: Timestamp, latest_quote: Timestamp) -> u32 {
    let exchange = latest_quote.clamp(now.plus_seconds(-LONGEST_LAG_SECONDS), now);
    if exchange.day() != now.day() {
        return 0;
    }
    let closes_at = |minutes: u32| {
        let grace = if minutes == MORNING_MINUTES { LUNCH_GRACE_SECONDS } else { BAR_GRACE_SECONDS };
        minute_end(minutes).plus_seconds(grace as i32)
    };
    let mut closed = (minute_of(exchange.time()) + 1).min(MINUTES_A_DAY - 1);
    while closed > 0 && exchange.time() < closes_at(closed) {
        closed -= 1;
    }
    closed
}

/// The length of a bar, such as `15min`. It divides the morning, so that no bar spans lunch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct BarLength(u32);

impl BarLength {
    pub const MINUTE: Self = Self(1);
    pub const HALF_HOUR: Self = Self(30);

    pub fn of_minutes(minutes: u32) -> Option<Self> {
        (minutes > 0 && MORNING_MINUTES.is_multiple_of(minutes)).then_some(Self(minutes))
    }

    /// Every length that there is, shortest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        (1..=MORNING_MINUTES).filter_map(Self::of_minutes)
    }

    pub fn minutes(self) -> u32 {
        self.0
    }

    pub fn bars_a_day(self) -> usize {
        (MINUTES_A_DAY / self.0) as usize
    }

    pub fn seconds(self) -> i32 {
        self.0 as i32 * 60
    }

    /// Whether a whole number of these bars makes one of the other's.
    pub fn divides(self, other: Self) -> bool {
        other.0.is_multiple_of(self.0)
    }

    /// The longest of the `offered` numbers of minutes whose bars add up to these. Bars of one minute always do.
    pub fn longest_part(self, offered: &[u32]) -> Self {
        Self(offered.iter().copied().filter(|&minutes| self.0.is_multiple_of(minutes)).max().unwrap_or(1))
    }

    /// When each of a day's bars begins.
    pub fn starts(self, day: Day) -> Vec<Timestamp> {
        self.bars().map(|minutes| day.at(minute_start(minutes.start))).collect()
    }

    /// The minutes of each of a day's bars.
    pub fn bars(self) -> impl Iterator<Item = Range<u32>> {
        (0..MINUTES_A_DAY).step_by(self.0 as usize).map(move |first| first..first + self.0)
    }
}

impl fmt::Display for BarLength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}min", self.0)
    }
}

impl FromStr for BarLength {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let count = ["minutes", "minute", "min"].iter().find_map(|unit| lower.strip_suffix(unit));
        let minutes = count.and_then(|count| if count.is_empty() { Some(1) } else { count.trim().parse().ok() });
        minutes.and_then(Self::of_minutes).ok_or_else(|| {
            format!("{text:?} is not a length of bar: write minutes that divide 120, such as 1min, 15min or 60min")
        })
    }
}

serde_as_text!(BarLength);

/// The moment up to which an intraday decision has seen the market. It is the end of a whole minute of trading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct BarEnd {
    pub day: Day,
    /// The minutes that have been traded by then, from 1 to 240.
    pub minutes: u32,
}

impl BarEnd {
    pub fn close_of(day: Day) -> Self {
        Self { day, minutes: MINUTES_A_DAY }
    }

    pub fn at(self) -> Timestamp {
        self.day.at(minute_end(self.minutes))
    }

    /// A decision at the close trades on the next trading day.
    pub fn is_close(self) -> bool {
        self.minutes == MINUTES_A_DAY
    }
}

impl fmt::Display for BarEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.at().fmt(f)
    }
}

impl FromStr for BarEnd {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Stamp { day, time } = text.parse()?;
        let minutes = time.and_then(minutes_ending_at);
        minutes.map(|minutes| Self { day, minutes }).ok_or_else(|| format!("no minute of trading ends at {text:?}"))
    }
}

serde_as_text!(BarEnd);

fn minutes_ending_at(time: TimeOfDay) -> Option<u32> {
    Some(minute_of(time) + 1).filter(|&minutes| minute_end(minutes) == time)
}

/// When a strategy decides during the day.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intraday {
    /// At the end of each bar, from bars of that length. It trades during the next one.
    EachBar(BarLength),
    /// Once, after so many minutes, from daily bars and the day so far. It trades until the close.
    DaySoFar(u32),
}

impl Intraday {
    pub fn day_so_far(time: TimeOfDay) -> Result<Self, String> {
        let minutes = minutes_ending_at(time).filter(|&minutes| minutes < CONTINUOUS_MINUTES);
        minutes
            .map(Self::DaySoFar)
            .ok_or_else(|| format!("{time} is not a whole minute of trading from 09:31 to 14:56"))
    }

    pub fn bar_length(self) -> Option<BarLength> {
        if let Self::EachBar(length) = self { Some(length) } else { None }
    }

    /// The minutes after which it decides. It does not decide inside the closing auction.
    pub fn decisions(self) -> impl DoubleEndedIterator<Item = u32> {
        let (step, count) = match self {
            Self::EachBar(length) => (length.0, MINUTES_A_DAY / length.0),
            Self::DaySoFar(minutes) => (minutes, 1),
        };
        (1..=count).map(move |number| number * step).filter(|at| !(CONTINUOUS_MINUTES..MINUTES_A_DAY).contains(at))
    }

    /// The minutes in which a decision trades. They are of the next trading day for a decision at the close.
    pub fn trade_minutes(self, decision: BarEnd) -> Range<u32> {
        let first = decision.minutes % MINUTES_A_DAY;
        first..self.bar_length().map_or(MINUTES_A_DAY, |length| first + length.0)
    }
}

impl fmt::Display for Intraday {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::EachBar(length) => length.fmt(f),
            Self::DaySoFar(minutes) => minute_end(minutes).fmt(f),
        }
    }
}

impl FromStr for Intraday {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains(':') { Self::day_so_far(text.parse()?) } else { text.parse().map(Self::EachBar) }
    }
}

serde_as_text!(Intraday);

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> TimeOfDay {
        text.parse().unwrap()
    }

    #[test]
    fn auctions_and_trailing_prints_join_the_minutes_beside_them() {
        let times = ["09:25:00", "09:31:00", "09:31:00.001", "11:30:02", "13:00:00", "14:59:01", "15:00:03"];
        assert_eq!(times.map(|text| minute_of(time(text))), [0, 0, 1, 119, 120, 239, 239]);
        assert_eq!([minute_end(120), minute_start(120), minute_end(240)], ["11:30", "13:00", "15:00"].map(time));
    }

    #[test]
    fn a_minute_closes_by_the_exchanges_time_as_far_as_that_is_believable() {
        let day: Day = "2025-10-09".parse().unwrap();
        for (now, latest_quote, closed) in [
            ("00:00:01", "00:00:00", 0),
            ("09:31:02", "09:31:02", 0),
            ("09:31:03", "09:31:03", 1),
            ("09:31:09", "09:31:01", 0),
            ("09:31:13", "09:30:40", 1),
            ("09:30:50", "09:31:30", 0),
            ("11:31:00", "11:30:05", 119),
            ("12:00:00", "11:30:05", 120),
            ("13:00:01", "13:00:01", 120),
            ("18:00:00", "15:00:00", 239),
        ] {
            assert_eq!(closed_minutes(day.at(time(now)), day.at(time(latest_quote))), closed, "{now}");
        }
    }

    #[test]
    fn decisions_leave_out_the_closing_auction_and_the_last_trades_next_morning() {
        let decisions = |text: &str| text.parse::<Intraday>().unwrap().decisions().collect::<Vec<_>>();
        assert_eq!(decisions("60min"), [60, 120, 180, 240]);
        assert_eq!(decisions("1min")[234..], [235, 236, 240]);
        assert_eq!(decisions("14:50"), [230]);
        let close = "2025-10-09 15:00:00".parse().unwrap();
        assert_eq!("15min".parse::<Intraday>().unwrap().trade_minutes(close), 0..15);
        for wrong in ["7min", "0min", "240min", "day", "12:00", "14:57", "14:50:30"] {
            assert!(wrong.parse::<Intraday>().is_err(), "{wrong}");
        }
    }
}
