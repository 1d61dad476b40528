//! The bars on which an intraday instance decides, and how long each decision may take.

use qlive_contracts::{BarEnd, BarLength, Calendar, Day, Intraday, Timestamp, minute_start};

/// Scores are late once half of the bar that they are for has passed, or this much of it.
const LONGEST_DELAY_SECONDS: u32 = 60;

/// The latest bar that there is to decide on, when `signal_day` is the latest day to have closed and so many minutes of
/// `today` have.
pub(super) fn latest(schedule: Intraday, signal_day: Day, (today, closed): (Day, u32)) -> Option<BarEnd> {
    let of_today = schedule.decisions().rfind(|&minutes| today > signal_day && minutes <= closed);
    let of_today = of_today.map(|minutes| BarEnd { day: today, minutes });
    of_today.or_else(|| schedule.decisions().next_back().map(|minutes| BarEnd { day: signal_day, minutes }))
}

pub(super) fn trade_day(bar: BarEnd, calendar: &Calendar) -> Day {
    if bar.is_close() { calendar.next_trading_day(bar.day).unwrap_or(bar.day.plus(1)) } else { bar.day }
}

/// From then on the bar is skipped, since its scores would trade late.
pub(super) fn deadline(schedule: Intraday, bar: BarEnd, trade_day: Day) -> Timestamp {
    let minutes = schedule.trade_minutes(bar);
    trade_day.at(minute_start(minutes.start)).plus_seconds((30 * minutes.len() as u32).min(LONGEST_DELAY_SECONDS))
}

/// The decisions after `earlier` and before `later`.
pub(super) fn between(schedule: Intraday, earlier: BarEnd, later: BarEnd, calendar: &Calendar) -> Vec<BarEnd> {
    let days = calendar.between(earlier.day, later.day).iter();
    let all = days.flat_map(|&day| schedule.decisions().map(move |minutes| BarEnd { day, minutes }));
    all.filter(|&bar| earlier < bar && bar < later).collect()
}

/// How many bars have ended after `earlier`, up to `later`.
pub(super) fn count(length: BarLength, earlier: BarEnd, later: BarEnd, calendar: &Calendar) -> u32 {
    let days = calendar.between(earlier.day, later.day).len().saturating_sub(1) * length.bars_a_day();
    (days as u32 + later.minutes / length.minutes()).saturating_sub(earlier.minutes / length.minutes())
}
