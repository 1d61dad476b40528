//! The page's charts, each with its heading.

use maud::{Markup, html};
use qlive_replay::ReportRow;

use super::{
    figures::{Daily, Figures, cumulative, drawdown, periods, sum},
    format::{mark, number, percent, percent_mark},
};
use crate::output::{
    axis::month_of,
    chart::{Series, area_chart, bar_chart, chart},
};

const TALL: f64 = 320.0;
const SHORT: f64 = 180.0;
/// More bars than this are too thin to read, so they are summed by month.
const MOST_DAILY_BARS: usize = 130;

fn section(heading: &str, caption: &str, picture: &Markup) -> Markup {
    html! { section { h2 { (heading) } p.quiet { (caption) } div.wide { (picture) } } }
}

fn alone(points: Daily) -> Series {
    Series { class: "strategy", label: "", points }
}

/// The same curve for the strategy and, if there is one, for the benchmark.
fn with_benchmark(figures: &Figures, curve: impl Fn(&Daily) -> Daily) -> Vec<Series> {
    match &figures.benchmark {
        None => vec![alone(curve(&figures.returns))],
        Some(benchmark) => vec![
            Series { class: "strategy", label: "Strategy", points: curve(&figures.returns) },
            Series { class: "benchmark", label: "Benchmark", points: curve(&benchmark.returns) },
        ],
    }
}

pub(super) fn equity(figures: &Figures) -> Markup {
    let series = with_benchmark(figures, |returns| cumulative(returns));
    section("Equity", "The return so far, after costs.", &chart("Equity", TALL, &series, percent_mark))
}

pub(super) fn excess_return(figures: &Figures) -> Markup {
    let Some(benchmark) = &figures.benchmark else { return html! {} };
    let pairs = cumulative(&figures.returns).into_iter().zip(cumulative(&benchmark.returns));
    let series = [alone(pairs.map(|((day, own), (_, other))| (day, own - other)).collect())];
    let picture = area_chart("Excess return", SHORT, &series, percent_mark);
    section("Excess return", "The strategy's return so far, less the benchmark's.", &picture)
}

pub(super) fn drawdowns(figures: &Figures) -> Markup {
    let series = with_benchmark(figures, |returns| drawdown(returns));
    let mut caption = "The fall from the highest equity so far.".to_owned();
    let deepest = series[0].points.iter().min_by(|one, other| one.1.total_cmp(&other.1));
    if let Some(&(day, depth)) = deepest
        && depth < 0.0
    {
        caption += &format!(" The deepest was {}, on {day}.", percent(depth, 2));
    }
    section("Drawdown", &caption, &area_chart("Drawdown", SHORT, &series, percent_mark))
}

pub(super) fn turnover(figures: &Figures) -> Markup {
    let (period, points) = if figures.days() <= MOST_DAILY_BARS {
        ("day", figures.turnover.clone())
    } else {
        ("month", periods(&figures.turnover, month_of).map(|month| (month[0].0, sum(month))).collect())
    };
    let caption = format!("Half of each {period}'s buys and sells, as a share of equity.");
    let series = Series { class: "bars", label: "", points };
    section("Turnover", &caption, &bar_chart("Turnover", SHORT, series, percent_mark))
}

pub(super) fn costs(figures: &Figures, rows: &[ReportRow]) -> Markup {
    let mut caption = "The trading costs so far, in CNY.".to_owned();
    if figures.traded_value > 0.0 {
        let basis_points = number(figures.costs / figures.traded_value * 1e4, 1);
        let traded = number(figures.traded_value, 0);
        caption += &format!(" They come to {basis_points} basis points of the {traded} CNY that was traded.");
    }
    let series = [alone(rows.iter().map(|row| (row.date, row.total_cost)).collect())];
    section("Costs", &caption, &area_chart("Costs", SHORT, &series, mark))
}

pub(super) fn exposure(figures: &Figures) -> Markup {
    let mean = percent(sum(&figures.exposure) / figures.days() as f64, 1);
    let caption = format!("The share of equity that is invested at each close. The mean is {mean}.");
    let series = [alone(figures.exposure.clone())];
    section("Exposure", &caption, &area_chart("Exposure", SHORT, &series, percent_mark))
}
