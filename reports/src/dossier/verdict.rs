//! What a dossier says to a person.

use qlive_contracts::CertificateKind;
use qlive_replay::{Basis, Check, Divergence, Evidence, Gate, GateStatus, Layer};

use super::evaluation::{Dossier, gates_with};

fn shown(value: Option<f64>) -> String {
    value.map_or("nothing".to_owned(), |value| value.to_string())
}

/// Says what a kind of certificate stands for, and what it admits.
pub fn meaning(kind: CertificateKind) -> &'static str {
    match kind {
        CertificateKind::Reproduced => {
            "qlive repeats an outside research run. It admits any stage on paper, and live by promotion"
        }
        CertificateKind::Backtested => {
            "it rests on qlive's own backtest, with no outside run. It admits any stage on paper, and live by promotion"
        }
        CertificateKind::Unproved => {
            "nothing proves that its scores were known in time. It admits paper, and live only on its own paper record"
        }
    }
}

/// `kind` is `None` for what is no certificate.
pub(super) fn admission(kind: Option<CertificateKind>, gates: &[Gate]) -> String {
    let Some(kind) = kind else { return "NOT ADMITTED: it can run at advice only.".to_owned() };
    let mut text = match &gates_with(gates, GateStatus::Fail)[..] {
        [] => format!("ADMITTED as {kind}: {}. Give this dossier to `qlive deploy`.", meaning(kind)),
        failed => {
            format!("NOT ADMITTED: it failed {}, so it can run at advice only. Its kind is {kind}.", failed.join(", "))
        }
    };
    let unchecked = gates_with(gates, GateStatus::Unchecked);
    if !unchecked.is_empty() {
        text += &format!(" Unchecked: {}.", unchecked.join(", "));
    }
    text
}

impl Dossier<'_> {
    /// Says what the dossier is good for, in a few sentences.
    pub fn admission(&self) -> String {
        admission(self.kind(), &self.gates)
    }

    /// Gives the verdict of parity, in a sentence or two.
    pub fn verdict(&self) -> String {
        let own_files = self.parity.own_files.join(", ");
        match self.parity.first_divergence() {
            Some((check, first @ Divergence { date, instrument, item, research, replay })) => format!(
                "FAILED in the {} layer, first on {date}{}: {item} is {} in {} and {} in the replay. {}",
                check.layer.word(),
                instrument.map(|symbol| format!(" for {symbol}")).unwrap_or_default(),
                shown(*research),
                if own_files.is_empty() { "the research run" } else { "the export's files" },
                shown(*replay),
                self.hint(check, first)
            ),
            None if !own_files.is_empty() => {
                format!("PASSED as a backtest only: qlive itself wrote {own_files}, so no outside run confirms it.")
            }
            None if self.parity.passes() => "PASSED: every layer with evidence equals the research run.".to_owned(),
            None => {
                "FAILED: nothing proves this bundle. Import it again with the run's pred.parquet, or its report.csv \
                     and positions.csv."
                    .to_owned()
            }
        }
    }

    fn hint(&self, check: &Check, first: &Divergence) -> &'static str {
        let features = &self.bundle.manifest().features;
        let drifts =
            |expression: &String| ["Kurt", "Skew", "kurt", "skew"].iter().any(|name| expression.contains(name));
        let sample = match &self.evidence {
            Evidence::Qlib(evidence) => evidence.inputs.as_ref().or(evidence.features.as_ref()),
            Evidence::QuantEam(_) if check.layer == Layer::Features => return "Use the snapshot that the run used.",
            Evidence::QuantEam(_) => return "The data is the run's, so look at its signals and policies.",
        };
        match (check.layer, check.basis) {
            (Layer::Features, _) if features.get(&first.item).is_some_and(drifts) => {
                "Here the research value may be the faulty one: pandas' running sums for Skew and Kurt drift, and qlive's moments are exact."
            }
            (Layer::Features, _) => {
                "The data, an expression, a processor or the start of the features is not the run's."
            }
            (Layer::Scores, _) if sample.is_some_and(|sample| !sample.columns.iter().eq(features.keys())) => {
                "features.json does not list the columns in the order of the run's sample."
            }
            (Layer::Scores, Basis::Alone) => "The model gives another score from the run's own inputs.",
            (Layer::Scores, Basis::EndToEnd) => {
                "Look at that instrument's data and membership, then at the model and the column order."
            }
            (Layer::Orders, _) => "Look at the strategy's settings and that day's prices.",
            (Layer::Equity, _) => "Look at the costs, the deal price and that day's prices.",
        }
    }
}
