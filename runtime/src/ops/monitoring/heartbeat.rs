//! A dead machine sends no alert, so a living one says so, to a service that notices when that stops.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use qlive_config::{HttpUrl, Monitoring};
use qlive_gateway::http;
use ureq::Agent;

use super::role::NodeRole;
use crate::sync::locked;

const TIMEOUT: Duration = Duration::from_secs(10);
const UNTIL_HEALTHY: Duration = Duration::from_millis(500);

pub(super) fn start(config: &Monitoring, current_role: Arc<Mutex<NodeRole>>) -> Result<()> {
    let Some(url) = config.heartbeat_url.clone() else { return Ok(()) };
    let agent = http::agent(&url, TIMEOUT);
    let interval = Duration::from_secs(config.heartbeat_seconds.get().into());
    thread::Builder::new().name("heartbeat".to_owned()).spawn(move || {
        loop {
            let role = locked(&current_role).clone();
            if !role.health_faults().is_empty() {
                thread::sleep(UNTIL_HEALTHY);
                continue;
            }
            let problem =
                beat(&agent, &url).err().map(|cause| format!("the heartbeat is not reaching {url:?}: {cause}"));
            match role {
                NodeRole::Active { engine, .. } => engine.metrics.note_problem("heartbeat", problem),
                _ => {
                    if let Some(problem) = problem {
                        tracing::warn!("{problem}");
                    }
                }
            }
            thread::sleep(interval);
        }
    })?;
    Ok(())
}

fn beat(agent: &Agent, url: &HttpUrl) -> Result<()> {
    let status = agent.get(&url.0).call().map_err(|error| http::without_url(&error, url))?.status();
    ensure!(status.is_success(), "it answered {status}");
    Ok(())
}
