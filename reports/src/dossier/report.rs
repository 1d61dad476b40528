//! `report.html`, which needs no other file and runs no script.

use maud::{DOCTYPE, PreEscaped, html};
use qlive_contracts::Day;

use super::evaluation::Dossier;
use crate::output::chart::{Series, chart};

const STYLE: &str = "
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 880px; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.1em; margin-top: 1.8em }
.verdict { padding: .8em 1em; border-left: 5px solid; overflow-wrap: anywhere }
.passed { border-color: #1a7f5a; background: #eaf6f0 } .failed { border-color: #b3261e; background: #fcebea }
table { border-collapse: collapse; width: 100% } th, td { text-align: left; padding: .3em .6em; border-bottom: 1px solid #dde1e8 }
td { overflow-wrap: anywhere } .count { text-align: right } .name { white-space: nowrap } .differs, .fail { color: #b3261e; font-weight: 600 } .unchecked { color: #667085 }
svg text { font-size: 12px; fill: #475063 } .grid { stroke: #dde1e8 }
.research { fill: none; stroke: #9db4d6; stroke-width: 5; stroke-linejoin: round } .replay { fill: none; stroke: #1c2330; stroke-width: 1.2 }
";
/// The console also adds this to a report that was sealed without it.
pub const PHONE_STYLE: &str = "@media (max-width: 620px) {
body { margin: 1em auto; padding: 0 .6em } p { overflow-wrap: anywhere } table { font-size: 11px } th, td { padding: .3em .25em }
td:not(:last-child) { overflow-wrap: normal } .name { white-space: normal } svg text { font-size: 22px }
}";

fn drawdown(series: &Series) -> Series {
    let below_peak = |peak: &mut f64, &(day, value): &(Day, f64)| {
        *peak = peak.max(value);
        Some((day, value / *peak - 1.0))
    };
    Series { points: series.points.iter().scan(1.0, below_peak).collect(), ..*series }
}

pub(super) fn render(dossier: &Dossier<'_>) -> String {
    let parity = &dossier.parity;
    let manifest = dossier.bundle.manifest();
    let run_label = if parity.own_files.is_empty() { "research" } else { "qlive's earlier replay" };
    let equity = [
        Series { class: "research", label: run_label, points: parity.research_curve.clone() },
        Series { class: "replay", label: "replay", points: parity.replay_curve.clone() },
    ];
    let drawdowns = equity.each_ref().map(drawdown);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Parity of bundle " (dossier.bundle.hash().short()) }
                style { (PreEscaped(STYLE)) (PreEscaped(PHONE_STYLE)) }
            }
            body {
                h1 { "Parity of bundle " (dossier.bundle.hash().short()) }
                p.verdict.passed[parity.passes()].failed[!parity.passes()] { (dossier.verdict()) }
                p.verdict.passed[dossier.is_admitted()].failed[!dossier.is_admitted()] { (dossier.admission()) }
                @for note in &parity.notes { p { (note) } }
                p { (dossier.breaches) }
                h2 { "Layers" }
                table {
                    tr { th { "Layer" } th { "Computed from" } th { "Result" } th.count { "Compared" } th.count { "Differing" } }
                    @for row in dossier.check_rows() {
                        @let result = row["result"].as_str().unwrap_or_default();
                        tr {
                            td { (row["layer"].as_str().unwrap_or_default()) }
                            td { @if row["basis"] == "alone" { "the run's previous layer" } @else { "the data" } }
                            td class=(result) { (result) }
                            td.count { (row["compared"]) }
                            td.count { (row["differing"]) }
                        }
                    }
                }
                @if !dossier.gates.is_empty() {
                    h2 { "Gates" }
                    table {
                        tr { th { "Gate" } th { "Result" } th { "Finding" } }
                        @for gate in &dossier.gates {
                            @let result = gate.status.word();
                            tr { td.name { (gate.id) } td.name.(result) { (result) } td { (gate.finding) } }
                        }
                    }
                }
                h2 { "Equity, as a multiple of the opening account" }
                (chart("Equity", 300.0, &equity, |value| format!("{value:.3}")))
                h2 { "Drawdown" }
                (chart("Drawdown", 180.0, &drawdowns, |value| format!("{:.2}%", value * 100.0)))
                h2 { "What was tested" }
                table {
                    @if let Some(kind) = dossier.kind() { tr { th { "Kind of certificate" } td { (kind) } } }
                    tr { th { "Bundle" } td { (dossier.bundle.hash()) } }
                    tr { th { "Data" } td { (parity.data) } }
                    tr { th { "Conventions" } td { (dossier.conventions) } }
                    tr { th { "Period" } td { (dossier.period.first_day()) " to " (dossier.period.last_day()) } }
                    tr { th { "Gate policy" } td { (dossier.policy.id) } }
                    @for (tool, version) in &manifest.provenance { tr translate="no" { th { (tool) } td { (version) } } }
                }
            }
        }
    };
    page.into_string()
}
