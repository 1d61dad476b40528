//! How a day's volume is spread over its trading time.

use serde::{Deserialize, Serialize};

/// A curve has a point at the end of each half hour.
pub const HALF_HOURS_A_DAY: usize = 8;
const WHOLE: i64 = 1000;

/// The thousandths of a day's volume that have traded by the end of each half hour but the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeCurve([u16; HALF_HOURS_A_DAY - 1]);

impl VolumeCurve {
    /// The mean of 40 large A shares over 300 days from January 2025, with the auctions included.
    pub const USUAL: Self = Self([280, 410, 510, 590, 690, 780, 870]);

    /// Each day counts alike, so that one day of news does not set the shape. Every day must have some volume.
    pub fn mean_of(days: &[[f64; HALF_HOURS_A_DAY]]) -> Self {
        Self(std::array::from_fn(|last| {
            let shares = days.iter().map(|day| day[..=last].iter().sum::<f64>() / day.iter().sum::<f64>());
            (shares.sum::<f64>() / days.len() as f64 * WHOLE as f64).round() as u16
        }))
    }

    /// The millionths of the volume that have traded after `elapsed_ms` of a day that trades for `day_ms`.
    pub fn traded_by(self, elapsed_ms: i64, day_ms: i64) -> i64 {
        let period_ms = (day_ms / HALF_HOURS_A_DAY as i64).max(1);
        let period = ((elapsed_ms / period_ms) as usize).min(HALF_HOURS_A_DAY - 1);
        let by_end_of = |period: usize| self.0.get(period).map_or(WHOLE, |&part| part.into()) * 1000;
        let (at_start, at_end) = (period.checked_sub(1).map_or(0, by_end_of), by_end_of(period));
        at_start + (at_end - at_start) * (elapsed_ms - period as i64 * period_ms) / period_ms
    }
}
