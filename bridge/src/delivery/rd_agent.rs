//! RD-Agent takes feedback only as words in a prompt, and upstream also as a list of base factors.

use indexmap::IndexMap;
use qlive_contracts::{
    BadInput, Hash, Locate,
    bundle::{Rule, TableId, Universe},
    files,
};
use qlive_strategies::table_named_by;
use serde_json::{Value, json};

use super::{Brief, Parcel, Post, advice::MARK};
use crate::{Remote, RemoteError, remote::segment};

pub const PROMPTS_PATH: &str = "rdagent/scenarios/qlib/prompts.yaml";
const SCENARIO: &str = "qlib";
const PROMPT_KEYS: [&str; 2] = ["factor_hypothesis_specification", "model_hypothesis_specification"];

/// The prompts of one template version of the fork.
pub fn current_prompts(remote: &Remote, version: &str) -> Result<String, RemoteError> {
    let route = format!("/scheduler/templates/{SCENARIO}/{}/file?path={PROMPTS_PATH}", segment(version));
    remote.get(&route)?["content"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| remote.unexpected(&route, "it sent no content"))
}

/// A published key replaces the default, and keys that are left out fall back to it. So all of the base is kept.
fn patched(base: &str, place: &str, advice: &[String]) -> Result<String, BadInput> {
    let mut prompts: IndexMap<String, Value> = files::parse_python_yaml(base, place)?;
    if PROMPT_KEYS.iter().all(|&key| !prompts.get(key).is_some_and(Value::is_string)) {
        return Err(format!("it has no {}; give the fork's own {PROMPTS_PATH} as --prompts", PROMPT_KEYS[0])).at(place);
    }
    for (_, prompt) in
        prompts.iter_mut().filter(|(key, prompt)| PROMPT_KEYS.contains(&key.as_str()) && prompt.is_string())
    {
        let kept = prompt.as_str().unwrap_or_default().lines().filter(|line| !line.starts_with(MARK));
        *prompt = kept.chain(advice.iter().map(String::as_str)).collect::<Vec<&str>>().join("\n").into();
    }
    files::to_yaml(&prompts).at(place)
}

impl Brief<'_> {
    fn generated(&self, name: &str) -> Option<TableId> {
        table_named_by(&self.bundle.manifest().features[name])?.parse().ok()
    }

    /// The factors that have not decayed, with their expressions.
    fn kept_factors(&self) -> Result<Vec<(&str, &str)>, BadInput> {
        let (features, decayed) = (&self.bundle.manifest().features, self.feedback.decayed());
        if features.is_empty() {
            let cause = "its bundle has signals and no factors; deliver it to quant-eam";
            return Err(BadInput::new(&self.feedback.strategy_instance_id, cause));
        }
        Ok(features
            .iter()
            .map(|(name, it)| (name.as_str(), it.as_str()))
            .filter(|(name, _)| !decayed.contains(name))
            .collect())
    }

    /// With `prompts`, a template's text and where it is from, the patch is also published as a new version.
    pub fn for_rd_agent(&self, prompts: Option<(&str, &str)>) -> Result<Parcel, BadInput> {
        let (advice, mut parcel) = (self.advice(), Parcel::default());
        let content = prompts.map(|(base, place)| patched(base, place, &advice)).transpose()?;
        // Publishing erases a version of the same name, so only equal content may have one.
        let version_of = |content: &str| format!("live_{}", Hash::of(content).short());
        let version = version_of(&advice.join("\n"));
        let patch: IndexMap<&str, Value> = PROMPT_KEYS.map(|key| (key, json!({"append": advice}))).into();
        let task = json!({
            "mode": "factor_evolve",
            "task_id": version,
            "scenario": SCENARIO,
            "version": version,
            "loop_n": self.loops,
            "prompt_patch": patch,
        });
        parcel.add_json("task_config.json", &task);
        parcel.add_json("experiment_request.json", &self.experiment_request(&version)?);
        parcel.next.push(format!(
            "To spend {} loops on it: python template_tools/aistock_task_runner.py --task-config task_config.json",
            self.loops
        ));
        if let Some(content) = content {
            let version = version_of(&content);
            let body = json!({"scenario": SCENARIO, "version": version, "files": [{"path": PROMPTS_PATH, "content": content}]});
            parcel.files.insert("prompts.yaml".to_owned(), content);
            parcel.post = Some(Post { route: "/scheduler/templates/publish", body, receipt: "manifest_hash" });
            parcel.next.push(format!(
                "Or start RD-Agent yourself, with --loop_n {} and: RD_AGENT_SETTINGS__APP_TPL=../app_tpl/{SCENARIO}/{version}/rdagent",
                self.loops
            ));
        }
        Ok(parcel)
    }

    fn experiment_request(&self, name: &str) -> Result<Value, BadInput> {
        let (manifest, feedback) = (self.bundle.manifest(), self.feedback);
        let factor = |(name, _): (&str, &str)| {
            let source = if self.generated(name).is_some() { "rdagent_generated" } else { "qlib_alpha158" };
            json!({"name": name, "source": source, "version": null})
        };
        let trading_rule = match manifest.rule {
            Rule::TopkDropout(rule) => json!({"topk": rule.topk, "n_drop": rule.n_drop}),
            Rule::EnhancedTopk(rule) => json!({"topk": rule.topk}),
            Rule::TargetWeights(rule) => json!({"topk": rule.topk}),
            Rule::Signals => json!({}),
        };
        let mut workflow = self.workflow()?;
        super::qlib::roll(&mut workflow, self.days_to_roll(feedback.eval_window[1]).unwrap_or_default());
        let mut train_test = json!({});
        for part in ["train", "valid", "test"] {
            let segment = &workflow["task"]["dataset"]["kwargs"]["segments"][part];
            (train_test[format!("{part}_start")], train_test[format!("{part}_end")]) =
                (segment[0].clone(), segment[1].clone());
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

    pub fn for_upstream_rd_agent(&self) -> Result<Parcel, BadInput> {
        let (mut parcel, mut expressions) = (Parcel::default(), IndexMap::new());
        for (name, expression) in self.kept_factors()? {
            let Some(table) = self.generated(name) else {
                expressions.insert(name, expression);
                continue;
            };
            match self.bundle.text(&format!("code/{table}.py")) {
                Ok(code) => _ = parcel.files.insert(format!("{table}.py"), code),
                Err(_) => parcel.warnings.push(format!("{name} is a table with no code, and is left out")),
            }
        }
        if expressions.is_empty() {
            let cause = "it has no expression left, and RD-Agent would silently use its own base factors";
            return Err(BadInput::new(&self.feedback.strategy_instance_id, cause));
        }
        parcel.add_json("base_factors.json", &json!(expressions));
        parcel.files.insert("instruction.txt".to_owned(), self.advice().join("\n") + "\n");
        parcel.next = vec![
            format!(
                "To spend {0} loops on it: python -m rdagent.app.qlib_rd_loop.factor --base_features_path . --loop_n {0}",
                self.loops
            ),
            "Only `rdagent server_ui` takes the instruction: upload base_factors.json there, and paste instruction.txt.".to_owned(),
        ];
        Ok(parcel)
    }
}
