//! Works out reference prices from unadjusted bars and their adjusted twins.
//!
//! Between two ex-dates, adjusted prices lie on a straight line against the real ones, whether the source multiplies
//! by a factor or adds the dividends back. An ex-date is a day that leaves the line. Its reference price is the real
//! price that the new line gives to the previous adjusted close.

use std::collections::BTreeMap;

use qlive_contracts::{Bar, Day, Price};

use crate::sources::units::tick_of;

/// A real price with its adjusted twin, in thousandths of a yuan.
type Point = (f64, f64);

/// The line through the lowest and the highest price since the last ex-date.
#[derive(Clone, Copy)]
struct Line {
    lowest: Point,
    highest: Point,
    /// How far rounding may have moved an adjusted price.
    rounding: f64,
}

impl Line {
    fn through(points: &[Point; 4], rounding: f64) -> Self {
        Self { lowest: points[0], highest: points[0], rounding }.with(points)
    }

    fn with(mut self, points: &[Point; 4]) -> Self {
        for &point in points {
            self.lowest = if point.0 < self.lowest.0 { point } else { self.lowest };
            self.highest = if point.0 > self.highest.0 { point } else { self.highest };
        }
        self
    }

    /// The slope, with how far off it may be. It lies between 1, for a source that adds, and the ratio of the prices.
    fn slope(self) -> (f64, f64) {
        let span = self.highest.0 - self.lowest.0;
        let ratio = self.highest.1 / self.highest.0;
        let measured = ((self.highest.1 - self.lowest.1) / span, 2.0 * self.rounding / span);
        let bounded = (ratio, (ratio - 1.0).abs() + 2.0 * self.rounding / self.highest.0);
        if span > 0.0 && measured.1 < bounded.1 && (measured.0 - ratio).abs() > measured.1 {
            return measured;
        }
        (ratio, if span > 0.0 { bounded.1.min(2.0 * measured.1) } else { bounded.1 })
    }

    fn fits(self, (real, adjusted): Point) -> bool {
        let (slope, doubt) = self.slope();
        let inside = real.clamp(self.lowest.0, self.highest.0);
        let span = self.highest.0 - self.lowest.0;
        let share = if span > 0.0 { (inside - self.lowest.0) / span } else { 0.0 };
        let expected = self.lowest.1 + share * (self.highest.1 - self.lowest.1) + (real - inside) * slope;
        (adjusted - expected).abs() <= 2.0 * self.rounding + (real - inside).abs() * doubt + 1e-6
    }

    fn real_price_of(self, adjusted: f64) -> f64 {
        let nearest = if adjusted < self.lowest.1.midpoint(self.highest.1) { self.lowest } else { self.highest };
        nearest.0 + (adjusted - nearest.1) / self.slope().0
    }
}

/// Gives each bar but the first its reference price.
pub(in crate::sources) fn set_references(
    bars: &mut BTreeMap<Day, Bar>,
    adjusted: &BTreeMap<Day, Bar>,
) -> Result<(), String> {
    let prices = |bar: &Bar| [bar.open, bar.high, bar.low, bar.close];
    let has_three_decimals = adjusted.values().flat_map(prices).any(|price| price.0 % 10 != 0);
    let rounding = if has_three_decimals { 0.5 } else { 5.0 };
    let mut days: Vec<[Point; 4]> = Vec::new();
    for (day, bar) in &*bars {
        let twin = prices(adjusted.get(day).ok_or(format!("its adjusted bars lack {day}"))?);
        days.push(std::array::from_fn(|field| (prices(bar)[field].0 as f64, twin[field].0 as f64)));
    }
    // Each run of days between two ex-dates, by its first day.
    let mut runs: Vec<(usize, Line)> = Vec::new();
    for (position, points) in days.iter().enumerate() {
        match runs.last_mut() {
            Some((_, line)) if points.iter().all(|&point| line.fits(point)) => *line = line.with(points),
            _ => runs.push((position, Line::through(points, rounding))),
        }
    }
    for (position, bar) in bars.values_mut().enumerate().skip(1) {
        let [.., (previous_close, adjusted_close)] = days[position - 1];
        let ex_date = runs.binary_search_by_key(&position, |&(first, _)| first).ok();
        let reference = ex_date.map_or(previous_close, |run| runs[run].1.real_price_of(adjusted_close));
        let tick = if ex_date.is_some() { tick_of(bar.symbol).0 as f64 } else { 1.0 };
        let reference =
            Price::from_yuan((reference / tick).round() * tick / 1000.0).filter(|price| price.is_positive());
        bar.reference = reference.ok_or("its adjusted prices do not follow its real ones")?;
    }
    Ok(())
}
