//! A day's course between its auctions: the price and the volume so far at each snapshot.
//!
//! With minute bars it follows them. Without, the order of the high and the low, the straight lines between them and the
//! spread of volume are invented.

use std::collections::BTreeSet;

use qlive_contracts::{Bar, Price, Shares, TimeOfDay};
use qlive_policies::Sessions;

use crate::{history::nearest_tick, minute_history::MinuteBar};

/// Snapshots of continuous trading, as (hour, minute). They are dense where plans trade.
#[rustfmt::skip]
const CONTINUOUS: [(i32, i32); 22] = [
    (9, 30), (9, 31), (9, 32), (9, 33), (9, 34), (9, 35), (9, 40), (9, 45), (9, 55), (10, 0), (10, 30), (11, 15),
    (13, 15), (14, 0), (14, 30), (14, 50), (14, 51), (14, 52), (14, 53), (14, 54), (14, 55), (14, 56),
];
const FIRST_EXTREME: TimeOfDay = TimeOfDay::hms(10, 30, 0);
const SECOND_EXTREME: TimeOfDay = TimeOfDay::hms(14, 0, 0);
/// Shares of the day's volume, in basis points.
const OPENING_VOLUME: i64 = 400;
const CLOSING_VOLUME: i64 = 600;
const WHOLE: i64 = 10_000;

pub(super) struct Course {
    pub(super) opening_volume: Shares,
    /// The time, the last price and the day's volume so far.
    pub(super) points: Vec<(TimeOfDay, Price, Shares)>,
    pub(super) closing_volume: Shares,
}

/// That part of the day's volume, in whole lots.
pub(super) fn part(bar: &Bar, basis_points: i64) -> Shares {
    Shares(bar.volume.0 * basis_points / WHOLE / 100 * 100)
}

impl Course {
    pub(super) fn invented(bar: &Bar, tick: Price, sessions: &Sessions) -> Self {
        let elapsed = |time: TimeOfDay| sessions.trading_millis(sessions.morning, time);
        let (first, second) = if bar.close >= bar.open { (bar.low, bar.high) } else { (bar.high, bar.low) };
        let corners = [
            (sessions.morning, bar.open),
            (FIRST_EXTREME, first),
            (SECOND_EXTREME, second),
            (sessions.close, bar.close),
        ]
        .map(|(time, price)| (elapsed(time), price));
        let point = |time: TimeOfDay| {
            let continuous = (WHOLE - OPENING_VOLUME - CLOSING_VOLUME) * elapsed(time) / elapsed(sessions.close).max(1);
            (time, along(&corners, elapsed(time), tick), part(bar, OPENING_VOLUME + continuous))
        };
        Self {
            opening_volume: part(bar, OPENING_VOLUME),
            points: usual_times().map(point).collect(),
            closing_volume: part(bar, CLOSING_VOLUME),
        }
    }

    /// Prices keep to the daily bar's range, and volumes are scaled to add up to it.
    pub(super) fn following(minutes: &[MinuteBar], bar: &Bar, tick: Price, sessions: &Sessions) -> Self {
        let elapsed = |time: TimeOfDay| sessions.trading_millis(sessions.morning, time);
        let price = |yuan: f32| nearest_tick(yuan.into(), tick).unwrap_or(bar.open).clamp(bar.low, bar.high);
        let mut corners = vec![(0, bar.open)];
        for minute in minutes {
            let from = i64::from(minute.from_second) * 1000;
            // The price stands still through the minutes in which nothing traded.
            let (last_at, last_price) = corners[corners.len() - 1];
            corners.extend((last_at < from).then_some((from, last_price)));
            corners.extend(corners_of(minute).map(|(second, yuan)| (i64::from(second) * 1000, price(yuan))));
        }

        let total: f64 = minutes.iter().map(|minute| f64::from(minute.volume)).sum();
        let in_lots = |volume: f64| Shares((bar.volume.0 as f64 * volume / total) as i64 / 100 * 100).min(bar.volume);
        let opening_volume = part(bar, OPENING_VOLUME).min(in_lots(f64::from(minutes[0].volume) / 2.0));
        let mut before = vec![0.0];
        for minute in minutes {
            before.push(before[before.len() - 1] + f64::from(minute.volume));
        }
        let volume_by = |millis: i64| {
            let second = millis as f64 / 1000.0;
            let number = minutes.partition_point(|minute| f64::from(minute.from_second) < second).saturating_sub(1);
            let MinuteBar { from_second, to_second, volume, .. } = minutes[number];
            let done = (second - f64::from(from_second)) / f64::from(to_second - from_second);
            in_lots(before[number] + f64::from(volume) * done.clamp(0.0, 1.0))
        };

        let mut times: BTreeSet<TimeOfDay> = corners.iter().map(|&(millis, _)| time_after(millis, sessions)).collect();
        times.extend(usual_times());
        times.retain(|&time| time < sessions.closing_auction);
        let point = |time: TimeOfDay| (time, along(&corners, elapsed(time), tick), volume_by(elapsed(time)));
        let points: Vec<_> = times.into_iter().map(point).collect();
        Self { opening_volume, closing_volume: bar.volume - points[points.len() - 1].2, points }
    }
}

/// Returns the second and the price of a bar's two extremes and its close. The price moves at one speed, so a small dip
/// before a rise is soon over.
fn corners_of(bar: &MinuteBar) -> [(i32, f32); 3] {
    let (first, second) = if bar.close >= bar.open { (bar.low, bar.high) } else { (bar.high, bar.low) };
    let legs = [first - bar.open, second - first, bar.close - second].map(f32::abs);
    let distance = legs.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    // Instruments share these moments, which keeps a day's steps few.
    let length = bar.to_second - bar.from_second;
    let grain = (length / 30).max(10);
    let grains = length / grain;
    let after = |covered: f32| (covered / distance * grains as f32).round() as i32;
    let to_first = after(legs[0]).clamp(1, grains - 2);
    let to_second = after(legs[0] + legs[1]).clamp(to_first + 1, grains - 1);
    [
        (bar.from_second + to_first * grain, first),
        (bar.from_second + to_second * grain, second),
        (bar.to_second, bar.close),
    ]
}

fn usual_times() -> impl Iterator<Item = TimeOfDay> {
    CONTINUOUS.into_iter().map(|(hour, minute)| TimeOfDay::hms(hour, minute, 0))
}

/// The time of day after so much trading time.
fn time_after(millis: i64, sessions: &Sessions) -> TimeOfDay {
    let morning = sessions.trading_millis(sessions.morning, sessions.lunch);
    let of_day = if millis <= morning {
        sessions.morning.millis() + millis
    } else {
        sessions.afternoon.millis() + millis - morning
    };
    TimeOfDay::hms(0, 0, (of_day / 1000) as i32)
}

/// The price on the straight line between the two corners around `elapsed`.
pub(super) fn along(corners: &[(i64, Price)], elapsed: i64, tick: Price) -> Price {
    let next = corners.partition_point(|&(time, _)| time <= elapsed).clamp(1, corners.len() - 1);
    let (start, from) = corners[next - 1];
    let (end, to) = corners[next];
    from + tick.ticks((to - from).0 / tick.0 * (elapsed.min(end) - start) / (end - start).max(1))
}
