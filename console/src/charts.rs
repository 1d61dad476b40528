//! Charts with a readout under the pointer, and the choice of their range.

use maud::{Markup, html};
use qlive_contracts::Day;
use qlive_reports::output::chart::{Marker, Series, chart_with_readout};

use crate::{
    forms::{Fields, field, link_with},
    view::View,
};

/// Each range's word in a query, its length in calendar days, and its labels.
const RANGES: [(&str, i32, &str, &str); 3] =
    [("month", 31, "1 month", "1 个月"), ("quarter", 92, "3 months", "3 个月"), ("year", 366, "1 year", "1 年")];

/// How a chart writes a value: on its axis, and in its readout.
pub(crate) type Format = [fn(f64) -> String; 2];

pub(crate) const PERCENT: Format =
    [|value| format!("{:.1}%", value * 100.0), |value| format!("{:+.2}%", value * 100.0)];

/// Returns the first day of the range that the query asks for.
pub(crate) fn range_start(query: &Fields, last: Day) -> Day {
    let chosen = RANGES.iter().find(|(word, ..)| *word == field(query, "range"));
    chosen.map_or(Day::MIN, |(_, days, ..)| last.plus(-days))
}

pub(crate) fn range_links(view: &View<'_>, query: &Fields) -> Markup {
    let ranges = RANGES.map(|(word, _, english, chinese)| (word, view.t(english, chinese)));
    html! {
        p.pills.ranges { @for (word, label) in ranges.into_iter().chain([("", view.t("All", "全部"))]) {
            a href=(link_with(query, "range", word)) aria-current=[(word == field(query, "range")).then_some("true")] { (label) }
        } }
    }
}

/// The script fills in the caption. Refreshing the page leaves that as it is.
pub(crate) fn figure(title: &str, height: f64, series: &[Series], markers: &[Marker], format: Format) -> Markup {
    html! {
        figure.chart { h3 { (title) } (chart_with_readout(title, height, series, markers, format)) figcaption data-keep {} }
    }
}
