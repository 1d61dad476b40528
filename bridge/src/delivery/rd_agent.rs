//! The RD-Agent fork takes feedback only as words in a prompt.
//!
//! Its runner loads the prompts of the template version that a TaskConfig names, and falls back to the defaults in
//! silence if there is no such version. So the version must be made first, by the fork's builder or by publishing.

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Hash, Locate,
    bundle::{Rule, TableId, Universe},
    files,
};
use qlive_strategies::table_named_by;
use serde_json::{Value, json};

use super::{
    advice::MARK,
    brief::Brief,
    output::{Delivery, Post},
    prompts::{BasePrompts, PROMPTS_PATH},
    qlib::roll,
};

const SCENARIO: &str = "qlib";
const FACTOR_PROMPT: &str = "factor_hypothesis_specification";
pub(super) const PROMPT_KEYS: [&str; 2] = [FACTOR_PROMPT, "model_hypothesis_specification"];

/// A template version with the advice in it.
struct NewVersion {
    /// The text of its [`PROMPTS_PATH`].
    prompts: String,
    /// Each file has its `path` and `content`, as both the builder and the server take them.
    files: Vec<Value>,
    /// The builder's patch. It gives the same prompts as `files` has, so that the advice is not added twice.
    patch: IndexMap<&'static str, Value>,
}

impl NewVersion {
    fn of(base: &BasePrompts, advice: &[String]) -> Result<Self, BadInput> {
        let mut prompts: IndexMap<String, Value> = files::parse_python_yaml(&base.hypothesis_prompts, &base.place)?;
        if !prompts.get(FACTOR_PROMPT).is_some_and(Value::is_string) {
            let cause = format!("it has no {FACTOR_PROMPT}; give the fork's own {PROMPTS_PATH} as --prompts");
            return Err(BadInput::new(&base.place, cause));
        }
        let mut patch = IndexMap::new();
        for key in PROMPT_KEYS {
            let Some(Value::String(prompt)) = prompts.get_mut(key) else { continue };
            let own_lines: Vec<&str> = prompt.lines().filter(|line| !line.starts_with(MARK)).collect();
            let own_text = own_lines.join("\n").trim_end().to_owned();
            *prompt = format!("{own_text}\n{}", advice.join("\n"));
            patch.insert(key, json!({"replace": own_text, "append": advice}));
        }
        let prompts = files::to_yaml(&prompts).at(&base.place)?;
        let mut files = vec![json!({"path": PROMPTS_PATH, "content": prompts})];
        files.extend(base.other_files.iter().map(|(path, content)| json!({"path": path, "content": content})));
        Ok(Self { prompts, files, patch })
    }
}

/// Publishing erases a version of the same name, so only equal content may have one.
fn version_name(content: &Value) -> String {
    format!("live_{}", Hash::of(content.to_string()).short())
}

impl Brief<'_> {
    pub(super) fn generated(&self, name: &str) -> Option<TableId> {
        table_named_by(&self.bundle.manifest().features[name])?.parse().ok()
    }

    /// The factors that have not decayed, with their expressions.
    pub(super) fn kept_factors(&self) -> Result<Vec<(&str, &str)>, BadInput> {
        let features = &self.bundle.manifest().features;
        let decayed = self.feedback.decayed();
        if features.is_empty() {
            let cause = "its bundle has signals and no factors; deliver it to quant-eam";
            return Err(BadInput::new(&self.feedback.strategy_instance_id, cause));
        }
        Ok(features
            .iter()
            .map(|(name, expression)| (name.as_str(), expression.as_str()))
            .filter(|(name, _)| !decayed.contains(name))
            .collect())
    }

    /// Without `base`, the advice is added to the fork's default prompts, and there is nothing to publish.
    pub fn for_rd_agent(&self, base: Option<&BasePrompts>, publish: bool) -> Result<Delivery, BadInput> {
        let advice = self.advice();
        let new_version = base.map(|base| NewVersion::of(base, &advice)).transpose()?;
        let version = version_name(&new_version.as_ref().map_or_else(|| json!(advice), |new| json!(new.files)));
        let patch: IndexMap<&str, Value> = PROMPT_KEYS.map(|key| (key, json!({"append": advice}))).into();
        let mut task = json!({
            "mode": "factor_evolve",
            "task_id": version,
            "scenario": SCENARIO,
            "version": version,
            "loop_n": self.loops,
            "prompt_patch": patch,
        });

        let mut parcel = Delivery::default();
        let task_config = (self.shell_path)("task_config.json");
        parcel.next = vec![
            format!("To spend {} loops on it, run this in the fork's folder:", self.loops),
            format!(
                "  python template_tools/template_bundle_builder.py --task-config {task_config} --overwrite \
                 && python template_tools/aistock_task_runner.py --task-config {task_config}"
            ),
        ];
        if let Some(NewVersion { prompts, files, patch }) = new_version {
            task["prompt_patch"] = json!(patch);
            task["template_base"] = "none".into();
            task["template_files"] = json!(files);
            parcel.files.insert("prompts.yaml".to_owned(), prompts);
            if publish {
                let body = json!({"scenario": SCENARIO, "version": version, "files": files});
                parcel.post = Some(Post { route: "/scheduler/templates/publish", body, receipt: "manifest_hash" });
                parcel.next.push(format!("Or start it yourself, with --loop_n {} and this in its .env:", self.loops));
                parcel.next.push(format!("  RD_AGENT_SETTINGS__APP_TPL=../app_tpl/{SCENARIO}/{version}/rdagent"));
            }
        } else {
            let note =
                "That uses the fork's default prompts. To keep those of a template version, give --base-version.";
            parcel.next.push(note.to_owned());
        }
        parcel.add_json("task_config.json", &task);
        parcel.add_json("experiment_request.json", &self.experiment_request(&version)?);
        Ok(parcel)
    }

    fn experiment_request(&self, name: &str) -> Result<Value, BadInput> {
        let manifest = self.bundle.manifest();
        let feedback = self.feedback;
        let factor = |(name, _): (&str, &str)| {
            let source = if self.generated(name).is_some() { "rdagent_generated" } else { "qlib_alpha158" };
            json!({"name": name, "source": source, "version": null})
        };
        let trading_rule = match manifest.rule {
            Rule::TopkDropout(rule) => json!({"topk": rule.topk, "n_drop": rule.n_drop}),
            Rule::EnhancedTopk(rule) => json!({"topk": rule.topk}),
            Rule::TargetWeights(rule) => json!({"topk": rule.topk}),
            Rule::Signals | Rule::Targets(_) => json!({}),
        };
        let mut workflow = self.workflow()?;
        roll(&mut workflow, self.days_to_roll(feedback.eval_window[1]).unwrap_or_default());
        let mut train_test = json!({});
        for part in ["train", "valid", "test"] {
            let segment = &workflow["task"]["dataset"]["kwargs"]["segments"][part];
            train_test[format!("{part}_start")] = segment[0].clone();
            train_test[format!("{part}_end")] = segment[1].clone();
        }
        let market = if let Universe::Market(market) = &manifest.universe { json!(market) } else { json!("all") };
        train_test["dataset_extra"] = json!({"market": market, "provider_uri": workflow["qlib_init"]["provider_uri"]});
        Ok(json!({
            "kind": "research",
            "strategy": {
                "strategy_type": "topk",
                "name": feedback.strategy_instance_id,
                "description": null,
                "risk_model": {},
                "trading_rule": trading_rule,
                "benchmark": manifest.research.benchmark.first(),
                "prompt_template_id": name,
                "extra": {"open_cost": feedback.cost_model.buy.rate(), "close_cost": feedback.cost_model.sell.rate()},
            },
            "factor_set": {
                "factors": self.kept_factors()?.into_iter().map(factor).collect::<Vec<Value>>(),
                "tags": ["qlive"],
                "extra": {"factor_set_id": feedback.factor_set_id, "decayed": feedback.decayed()},
            },
            "train_test": train_test,
            "objective": {"primary_metric": "ic", "direction": "maximize", "constraints": feedback.whole["desired_improvement"]},
            "name": name,
            "description": self.advice().join("\n"),
            "user_tags": ["qlive", feedback.venue],
            "extra": {"loop_n": self.loops, "evidence": feedback.whole["evidence"]},
        }))
    }
}
