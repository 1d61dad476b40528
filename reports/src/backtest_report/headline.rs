//! The figures at the top of the page.

use maud::{Markup, html};
use qlive_replay::ReturnMetrics;

use super::{
    figures::{Figures, sum},
    format::{number, percent, signed_percent},
};

/// Over fewer days than this, a yearly figure or a ratio would only mislead.
const FEWEST_DAYS_FOR_RATIOS: usize = 20;

pub(super) fn headline(figures: &Figures, capital: f64) -> Markup {
    let has_ratios = figures.days() >= FEWEST_DAYS_FOR_RATIOS;
    let relative = figures.benchmark.as_ref().map(|benchmark| benchmark.relative);
    // Each of these cards shows the benchmark's own figure under the strategy's.
    let compared = |name: &str, write: fn(&ReturnMetrics) -> String| {
        let detail = relative.map(|relative| format!("Benchmark {}", write(&relative.benchmark)));
        card(name, &write(&figures.metrics), &detail.unwrap_or_default())
    };
    let turnover = sum(&figures.turnover);
    let yearly_turnover = format!("{}× a year", number(turnover / figures.years(), 1));
    html! {
        dl.cards {
            (compared("Return", |metrics| signed_percent(metrics.total_return, 2)))
            @if has_ratios {
                (compared("Yearly return", |metrics| signed_percent(or_nan(metrics.annual_return), 2)))
                (compared("Volatility", |metrics| percent(or_nan(metrics.volatility), 2)))
                (compared("Sharpe ratio", |metrics| number(or_nan(metrics.sharpe), 2)))
            }
            (compared("Largest drawdown", |metrics| percent(-metrics.max_drawdown, 2)))
            @if let Some(relative) = relative {
                @let yearly = format!("{} a year", signed_percent(or_nan(relative.annual_excess_return), 2));
                (card("Excess return", &signed_percent(relative.excess_return, 2), if has_ratios { &yearly } else { "" }))
                @if has_ratios {
                    (card("Information ratio", &number(or_nan(relative.information_ratio), 2), ""))
                    (card("Beta", &number(or_nan(relative.beta), 2), ""))
                }
            }
            (card("Turnover, one way", &format!("{}×", number(turnover, 2)), if has_ratios { &yearly_turnover } else { "" }))
            (card("Costs, CNY", &number(figures.costs, 0), &format!("{} of capital", percent(figures.costs / capital, 2))))
        }
        @if !has_ratios {
            p.quiet { "Yearly figures, volatility and ratios are left out, because they need at least " (FEWEST_DAYS_FOR_RATIOS) " trading days." }
        } @else if figures.years() < 1.0 {
            p.quiet { "The period is shorter than a year, so its yearly figures are extrapolated." }
        }
    }
}

fn or_nan(figure: Option<f64>) -> f64 {
    figure.unwrap_or(f64::NAN)
}

fn card(name: &str, figure: &str, detail: &str) -> Markup {
    html! { div { dt { (name) } dd { (figure) } @if !detail.is_empty() { dd.quiet { (detail) } } } }
}
