//! The fork's Results API, through four of its read routes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::findings::{Factor, Findings, Loop, Task, factor_name};
use crate::remote::{Remote, RemoteError, segment};

const PAGE: usize = 200;
const MAX_TASKS: usize = 20_000;

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// A task that the server cannot describe is a warning. A server that goes away is an error.
pub fn read_results_api(remote: &Remote) -> Result<Findings, RemoteError> {
    let mut findings = Findings::default();
    for (id, has_best) in list_tasks(remote)? {
        let mut task = Task { api: Some(remote.url.clone()), ..Task::default() };
        let mut ask = |route: String| match remote.get(&route) {
            Err(refusal) if refusal.is_refusal => {
                findings.warnings.push(refusal.to_string());
                Ok(Value::Null)
            }
            answer => answer,
        };
        let name = segment(&id);
        task.loops = ask(format!("/tasks/{name}/loops"))?["loops"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(read_loop)
            .collect();
        if has_best {
            let preview = ask(format!("/tasks/{name}/v2_alignment_preview"))?;
            task.is_exportable = preview["is_aligned"].as_bool();
            if let Some(best) = task.best_loop().and_then(|number| task.loops.get_mut(&number)) {
                best.workspace = text(&preview["workspace_path"]);
            }
            let aligned = ask(format!("/api/extractors/sota_factors/v2/{name}/aligned"))?;
            for (name, listed) in aligned["aligned_factors"].as_object().into_iter().flatten() {
                let factor = Factor {
                    formula: text(&listed["factor_formulation"]),
                    description: text(&listed["factor_description"]),
                };
                task.factors.insert(factor_name(name), factor);
            }
        }
        for name in task.loops.values().flat_map(|found| &found.factors) {
            task.factors.entry(name.clone()).or_default();
        }
        findings.tasks.insert(id, task);
    }
    Ok(findings)
}

/// There is no total, and a task that is written to meanwhile moves to the first page, so pages may overlap.
fn list_tasks(remote: &Remote) -> Result<BTreeMap<String, bool>, RemoteError> {
    let mut tasks = BTreeMap::new();
    let mut offset = 0;
    loop {
        let route = format!("/tasks?limit={PAGE}&offset={offset}");
        let known = tasks.len();
        let page = remote.get(&route)?;
        let items = page["items"].as_array().ok_or_else(|| remote.unexpected(&route, "it sent no list of tasks"))?;
        tasks.extend(items.iter().filter_map(|item| Some((text(&item["task_id"])?, item["has_sota"] == true))));
        offset += items.len();
        let page_size = page["limit"].as_u64().map_or(PAGE, |limit| PAGE.min(limit as usize));
        if items.len() < page_size || tasks.len() == known {
            return Ok(tasks);
        }
        if tasks.len() > MAX_TASKS {
            return Err(remote.unexpected(&route, &format!("it lists more than the limit of {MAX_TASKS} tasks")));
        }
    }
}

fn read_loop(row: &Value) -> Option<(i64, Loop)> {
    let number = row["loop_id"].as_i64().or_else(|| row["loop_id"].as_str()?.parse().ok())?;
    let kind = text(&row["exp_type"]).map(|class| if class.contains("Model") { "model" } else { "factor" }.to_owned());
    let factors = row["tested_factors"].as_array().into_iter().flatten().filter_map(Value::as_str).map(factor_name);
    let found = Loop {
        kind,
        ic: row["valid_score"].as_f64(),
        annual_return: row["annualized_return"].as_f64(),
        max_drawdown: row["max_drawdown"].as_f64().map(f64::abs),
        is_accepted: row["is_sota"].as_bool(),
        factors: factors.collect(),
        ..Loop::default()
    };
    Some((number, found))
}
