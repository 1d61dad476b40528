//! The page's tables, each with its heading.

use maud::{Markup, html};
use qlive_contracts::Day;
use qlive_replay::{Gate, PositionRow, Replay, ReportRow};

use super::{
    figures::{Figures, compounded, periods},
    format::{counted, number, percent, signed_percent},
};
use crate::output::axis::{month_of, year_of};

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// A month with this return, or this loss, has the deepest colour.
const DEEPEST_RETURN: f64 = 0.1;
/// Further holdings are folded away.
const HOLDINGS_SHOWN: usize = 15;

pub(super) fn monthly_returns(figures: &Figures) -> Markup {
    let benchmark_years: Option<Vec<f64>> =
        figures.benchmark.as_ref().map(|benchmark| periods(&benchmark.returns, year_of).map(compounded).collect());
    html! {
        section {
            h2 { "Monthly returns" }
            p.quiet { "The first and last months and years count only the days of the backtest." }
            div.wide { table.months {
                tr {
                    th {}
                    @for month in MONTHS { th { (month) } }
                    th.total { "Year" }
                    @if benchmark_years.is_some() { th { "Benchmark" } th { "Excess" } }
                }
                @for (position, year) in periods(&figures.returns, year_of).enumerate() {
                    tr {
                        th { (year_of(year[0].0)) }
                        @for month in months_of(year) { (month_cell(month)) }
                        td.total { (signed_percent(compounded(year), 1)) }
                        @if let Some(benchmark_years) = &benchmark_years {
                            td { (signed_percent(benchmark_years[position], 1)) }
                            td { (signed_percent(compounded(year) - benchmark_years[position], 1)) }
                        }
                    }
                }
            } }
        }
    }
}

/// The return of each month of one year, from January on.
fn months_of(year: &[(Day, f64)]) -> [Option<f64>; 12] {
    let mut months = [None; 12];
    for month in periods(year, month_of) {
        let (number, _) = month[0].0.month_and_day();
        months[number as usize - 1] = Some(compounded(month));
    }
    months
}

fn month_cell(change: Option<f64>) -> Markup {
    let Some(change) = change else { return html! { td {} } };
    let depth = (change.abs() / DEEPEST_RETURN).min(1.0);
    html! { td.gain[change > 0.0].loss[change < 0.0] style=(format!("--depth:{depth:.2}")) { (signed_percent(change, 1)) } }
}

pub(super) fn holdings(replay: &Replay, last: &ReportRow) -> Markup {
    let mut held: Vec<&PositionRow> =
        replay.positions.iter().filter(|position| position.date == last.date && position.amount != 0.0).collect();
    held.sort_by(|one, other| other.weight.total_cmp(&one.weight));
    let (largest, rest) = held.split_at(held.len().min(HOLDINGS_SHOWN));
    // Only exchange rules give fills. Under research rules amounts and prices are adjusted, and would mislead.
    let has_real_shares = replay.fills.is_some();
    let table = |positions: &[&PositionRow]| {
        html! {
            div.wide { table.holdings {
                tr {
                    th { "Instrument" }
                    @if has_real_shares { th { "Shares" } th { "Price" } }
                    th { "Value, CNY" } th { "Weight" } th { "Days held" }
                }
                @for position in positions {
                    tr {
                        td { (position.instrument) }
                        @if has_real_shares { td { (number(position.amount, 0)) } td { (number(position.price, 3)) } }
                        td { (number(position.amount * position.price, 0)) }
                        td { (percent(position.weight, 2)) }
                        td { (position.count_day) }
                    }
                }
            } }
        }
    };
    html! {
        section {
            h2 { "Holdings on " (last.date) }
            p.quiet {
                (counted(held.len(), "holding")) ", and " (number(last.cash, 0)) " CNY of cash, which is "
                (percent(last.cash / last.account, 1)) " of equity."
            }
            @if !largest.is_empty() { (table(largest)) }
            @if !rest.is_empty() { details { summary { (counted(rest.len(), "smaller holding")) } (table(rest)) } }
        }
    }
}

pub(super) fn gates(gates: &[Gate]) -> Markup {
    html! {
        section #gates {
            h2 { "Gates" }
            @if gates.is_empty() {
                p.quiet { "No gate was checked." }
            } @else {
                table {
                    tr { th { "Gate" } th { "Result" } th { "Finding" } }
                    @for gate in gates {
                        @let result = gate.status.word();
                        tr { td { (gate.id) } td class=(result) { (result) } td.prose { (gate.finding) } }
                    }
                }
            }
        }
    }
}

pub(super) fn facts(facts: &[(String, String)]) -> Markup {
    html! {
        @if !facts.is_empty() {
            section {
                h2 { "What was tested" }
                table { @for (name, value) in facts { tr { th { (name) } td.prose { (value) } } } }
            }
        }
    }
}
