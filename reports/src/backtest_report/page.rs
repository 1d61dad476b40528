//! Puts the parts of the page in order.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use qlive_contracts::CertificateKind;
use qlive_replay::{Gate, GateStatus, Replay, ReportRow, ReturnMetrics};

use super::{
    charts,
    figures::Figures,
    format::{counted, number},
    headline::headline,
    tables,
};
use crate::dossier::meaning;

/// All that the page shows.
#[derive(Debug, Clone, Copy)]
pub struct BacktestReport<'a> {
    pub title: &'a str,
    pub replay: &'a Replay,
    /// The equity before the first day, in CNY.
    pub capital: f64,
    /// The benchmark's name. Its returns are in the replay, and the page compares with them only if none is NaN.
    pub benchmark: Option<&'a str>,
    pub gates: &'a [Gate],
    /// The kind of certificate that the backtest earned, if it earned one.
    pub certificate: Option<CertificateKind>,
    /// Each is a name and a value, such as the rule or a policy.
    pub facts: &'a [(String, String)],
    /// Each is something that a reader should know before trusting the figures.
    pub notes: &'a [String],
}

/// Returns the whole of `report.html`.
pub fn render(report: &BacktestReport<'_>) -> String {
    let rows = &report.replay.report;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (report.title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (report.title) }
                @if let (Some(first), Some(last)) = (rows.first(), rows.last()) {
                    (results(report, first, last))
                } @else {
                    p { "The backtest has no trading day." }
                    (notes(report))
                }
                (tables::gates(report.gates))
                (tables::facts(report.facts))
                footer.quiet {
                    "A backtest is a simulation, and real trading will differ. A year is " (ReturnMetrics::DAYS_A_YEAR)
                    " trading days. The Sharpe ratio has no risk-free rate. The information ratio is the mean of the \
                    daily excess returns over their standard deviation, scaled to a year."
                }
            }
        }
    };
    page.into_string()
}

fn results(report: &BacktestReport<'_>, first: &ReportRow, last: &ReportRow) -> Markup {
    let rows = &report.replay.report;
    let figures = Figures::of(rows, report.capital);
    html! {
        p.period {
            "Backtest from " (first.date) " to " (last.date) ", " (counted(rows.len(), "trading day")) ". "
            (number(report.capital, 0)) " CNY became " (number(last.account, 0)) " CNY. "
            @match (report.benchmark, &figures.benchmark) {
                (Some(name), Some(_)) => { "The benchmark is " (name) "." }
                (Some(name), None) => { "The data lacks the returns of the benchmark, " (name) "." }
                (None, Some(_)) => {}
                (None, None) => "There is no benchmark.",
            }
        }
        (gate_summary(report.gates))
        (certificate(report.certificate))
        (headline(&figures, report.capital))
        (notes(report))
        (charts::equity(&figures))
        (charts::excess_return(&figures))
        (charts::drawdowns(&figures))
        (tables::monthly_returns(&figures))
        (charts::turnover(&figures))
        (charts::costs(&figures, rows))
        (charts::exposure(&figures))
        (tables::holdings(report.replay, last))
    }
}

fn certificate(kind: Option<CertificateKind>) -> Markup {
    html! {
        @if let Some(kind) = kind {
            p { "The certificate is " strong { (kind.word()) } ": " (meaning(kind)) "." }
        } @else {
            p { "There is no certificate." }
        }
    }
}

fn notes(report: &BacktestReport<'_>) -> Markup {
    html! { @for note in report.notes { p.note { (note) } } }
}

/// The gates are summed up above the figures, so that nobody admires a return without seeing that one failed.
fn gate_summary(gates: &[Gate]) -> Markup {
    let count = |status: GateStatus| gates.iter().filter(|gate| gate.status == status).count();
    let failed = count(GateStatus::Fail);
    let unchecked = count(GateStatus::Unchecked);
    html! {
        @if !gates.is_empty() {
            p.verdict {
                a href="#gates" { "Gates" } ": "
                span.pass { (count(GateStatus::Pass)) " passed" }
                @if failed > 0 { ", " span.fail { (failed) " failed" } }
                @if unchecked > 0 { ", " span.unchecked { (unchecked) " unchecked" } }
                "."
            }
        }
    }
}
