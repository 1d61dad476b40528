//! Charts over dates, as inline SVG. Days are evenly spaced, so that a holiday leaves no gap.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use qlive_contracts::Day;

use super::axis::{date_marks, value_marks};

const WIDTH: f64 = 860.0;
const LEFT: f64 = 76.0;
const MARGIN: f64 = 32.0;
const PLOT_WIDTH: f64 = WIDTH - LEFT - MARGIN;
/// A label that is nearer than this to the right edge ends at its mark, so that it is not cut off.
const HALF_LABEL: f64 = 36.0;
const WIDEST_BAR: f64 = 40.0;

pub struct Series {
    pub class: &'static str,
    /// A series with an empty label is not in the legend.
    pub label: &'static str,
    pub points: Vec<(Day, f64)>,
}

impl Series {
    fn finite_points(&self) -> impl Iterator<Item = (Day, f64)> {
        self.points.iter().copied().filter(|(_, value)| value.is_finite())
    }
}

/// A dot on a line, such as a trade.
pub struct Marker {
    pub class: &'static str,
    pub day: Day,
    pub value: f64,
    /// The readout of its day says this too.
    pub note: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Line,
    Area,
    Bars,
}

/// Draws each series as a line. `label` writes a value of the vertical axis.
pub fn chart(title: &str, height: f64, series: &[Series], label: fn(f64) -> String) -> Markup {
    draw(Shape::Line, title, height, series, label)
}

/// Draws each series as a line, and shades between the first series and zero.
pub fn area_chart(title: &str, height: f64, series: &[Series], label: fn(f64) -> String) -> Markup {
    draw(Shape::Area, title, height, series, label)
}

/// Draws each point as a bar from zero.
pub fn bar_chart(title: &str, height: f64, series: Series, label: fn(f64) -> String) -> Markup {
    draw(Shape::Bars, title, height, &[series], label)
}

/// Draws lines and markers for a page with scripts. Its `data-readout` has a line for each day: the day's place
/// across the picture, a space, and its values as `exact` writes them.
pub fn chart_with_readout(
    title: &str,
    height: f64,
    series: &[Series],
    markers: &[Marker],
    [label, exact]: [fn(f64) -> String; 2],
) -> Markup {
    let Some(scale) = Scale::of(Shape::Line, height, series, markers) else { return html! {} };
    let mut readouts: BTreeMap<Day, String> = BTreeMap::new();
    for series in series {
        for (day, value) in series.finite_points() {
            *readouts.entry(day).or_default() += &format!(" · {} {}", series.label, exact(value));
        }
    }
    for marker in markers {
        *readouts.entry(marker.day).or_default() += &format!(" · {}", marker.note);
    }
    let readout: String = readouts.iter().map(|(&day, values)| format!("{} {day}{values}\n", scale.x(day))).collect();
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label=(title) data-readout=(readout) {
            (scale.plot(series, label))
            @for marker in markers { circle class=(marker.class) cx=(scale.x(marker.day)) cy=(scale.y(marker.value)) r="5" {} }
        }
    }
}

/// Places days and values in the picture.
struct Scale {
    shape: Shape,
    height: f64,
    days: Vec<Day>,
    value_marks: Vec<f64>,
}

impl Scale {
    /// Returns `None` if there is nothing to draw.
    fn of(shape: Shape, height: f64, series: &[Series], markers: &[Marker]) -> Option<Self> {
        let marked = || markers.iter().map(|marker| (marker.day, marker.value));
        let points = || series.iter().flat_map(Series::finite_points).chain(marked());
        let days: BTreeSet<Day> = points().map(|(day, _)| day).collect();
        let mut low = points().map(|(_, value)| value).reduce(f64::min)?;
        let mut high = points().map(|(_, value)| value).reduce(f64::max)?;
        if shape != Shape::Line {
            low = low.min(0.0);
            high = high.max(0.0);
        }
        Some(Self { shape, height, days: Vec::from_iter(days), value_marks: value_marks(low, high) })
    }

    fn x(&self, day: Day) -> f64 {
        let position = self.days.partition_point(|&other| other < day) as f64;
        let count = self.days.len() as f64;
        let share =
            if self.shape == Shape::Bars { (position + 0.5) / count } else { position / (count - 1.0).max(1.0) };
        tenths(LEFT + share * PLOT_WIDTH)
    }

    fn y(&self, value: f64) -> f64 {
        let low = self.value_marks[0];
        let high = self.value_marks[self.value_marks.len() - 1];
        tenths(self.height - MARGIN - (value - low) / (high - low) * (self.height - 2.0 * MARGIN))
    }

    fn line(&self, points: impl Iterator<Item = (Day, f64)>) -> String {
        points.map(|(day, value)| format!("{},{} ", self.x(day), self.y(value))).collect()
    }

    fn shade(&self, series: &Series) -> Markup {
        let start = series.finite_points().next().map(|(day, _)| (day, 0.0));
        let end = series.finite_points().last().map(|(day, _)| (day, 0.0));
        let outline = start.into_iter().chain(series.finite_points()).chain(end);
        html! { polygon.shade points=(self.line(outline)) {} }
    }

    fn bars(&self, series: &Series) -> Markup {
        let width = tenths(0.7 * PLOT_WIDTH / self.days.len() as f64).min(WIDEST_BAR);
        let bar = |(day, value): (Day, f64)| format!("M{},{}V{}", self.x(day), self.y(0.0), self.y(value));
        html! { path class=(series.class) stroke-width=(width) d=(series.finite_points().map(bar).collect::<String>()) {} }
    }

    /// Draws the axes, the series and the legend.
    fn plot(&self, series: &[Series], label: fn(f64) -> String) -> Markup {
        let drawn = || (0..).zip(series).filter(|(_, series)| !series.points.is_empty());
        html! {
            @for &value in &self.value_marks {
                @let y = self.y(value);
                line.grid.zero[value == 0.0] x1=(LEFT) x2=(WIDTH - MARGIN) y1=(y) y2=(y) {}
                text x=(LEFT - 8.0) y=(tenths(y + 4.0)) text-anchor="end" { (label(value)) }
            }
            @for (position, date) in date_marks(&self.days) {
                @let x = self.x(self.days[position]);
                line.grid x1=(x) x2=(x) y1=(self.height - MARGIN) y2=(self.height - MARGIN + 6.0) {}
                text x=(x) y=(self.height - 8.0) text-anchor=(if x + HALF_LABEL > WIDTH { "end" } else { "middle" }) { (date) }
            }
            @if self.shape == Shape::Area { (self.shade(&series[0])) }
            @for (position, series) in drawn() {
                @if self.shape == Shape::Bars {
                    (self.bars(series))
                } @else {
                    polyline class=(series.class) points=(self.line(series.finite_points())) {}
                }
                @if !series.label.is_empty() {
                    @let key = LEFT + 190.0 * f64::from(position);
                    line class=(series.class) x1=(key) x2=(key + 24.0) y1="12" y2="12" {}
                    text x=(key + 30.0) y="17" { (series.label) }
                }
            }
        }
    }
}

/// Rounds a coordinate, which keeps the page small.
fn tenths(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}

fn draw(shape: Shape, title: &str, height: f64, series: &[Series], label: fn(f64) -> String) -> Markup {
    let Some(scale) = Scale::of(shape, height, series, &[]) else { return html! {} };
    html! { svg viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label=(title) { (scale.plot(series, label)) } }
}
