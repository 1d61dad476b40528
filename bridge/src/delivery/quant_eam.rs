//! An idea for the Quant-EAM kernel, where it waits for a person's approval.

use qlive_contracts::{BadInput, bundle::Backtest};
use serde_json::json;

use super::{Brief, Parcel, Post};

impl Brief<'_> {
    /// `snapshot` is the kernel's id of data that reaches the end of the feedback's window.
    pub fn for_quant_eam(&self, snapshot: &str, template: Option<&str>) -> Result<Parcel, BadInput> {
        let (manifest, feedback) = (self.bundle.manifest(), self.feedback);
        let Backtest::QuantEam(run) = &manifest.research.backtest else {
            let cause = "its bundle is not from Quant-EAM; deliver it to qlib or rd-agent";
            return Err(BadInput::new(&feedback.strategy_instance_id, cause));
        };
        let card = format!("card_{}", manifest.provenance.get("quant-eam run").map_or("", String::as_str));
        // The kernel refuses keys that name its policies directly under `extensions`.
        let mut extensions = json!({"live_feedback": feedback.whole});
        extensions["live_feedback"]["card_id"] = card.clone().into();
        extensions["live_feedback"]["loop_budget"] = self.loops.into();
        template.into_iter().for_each(|template| extensions["strategy_template"] = template.into());
        let body = json!({
            "schema_version": "idea_spec_v1",
            "title": format!("Follow-up to {card}"),
            "hypothesis_text": format!("{}\nSpend at most {} iterations on it.", self.advice().join("\n"), self.loops),
            "symbols": run.symbols.iter().map(|(spelling, _)| spelling).collect::<Vec<&String>>(),
            "frequency": "1d",
            "start": manifest.research.start,
            "end": feedback.eval_window[1].max(manifest.research.last_signal_day),
            "evaluation_intent": "live_feedback",
            "snapshot_id": snapshot,
            "extensions": extensions,
        });
        let mut parcel = Parcel::default();
        parcel.add_json("idea.json", &body);
        parcel.post = Some(Post { route: "/jobs/idea", body, receipt: "job_id" });
        parcel.next.push("The job runs only once a person approves it in the kernel.".to_owned());
        Ok(parcel)
    }
}
