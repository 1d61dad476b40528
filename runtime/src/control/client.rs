//! Calls the daemon of a home over gRPC.

use std::{env, thread, time::Duration};

use anyhow::{Result, anyhow, bail};
use qlive_config::{Home, LoopbackAddress};
use qlive_contracts::{BadInput, Verdict, files};
use qlive_gateway::read_token;
use qlive_reports::output::shell_word;
use tokio::runtime::{Builder, Runtime};
use tonic::{
    Code, Request, Response, Status,
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};

use crate::{
    home_lock::HomeLock,
    proto::{self, control_client::ControlClient},
};

const TIMEOUT: Duration = Duration::from_secs(30);
const LONG_TIMEOUT: Duration = Duration::from_secs(1800);

pub struct Client {
    stub: ControlClient<Channel>,
    authorization: AsciiMetadataValue,
    timeout: Duration,
    runtime: Runtime,
}

impl Client {
    pub fn connect(home: &Home) -> Result<Self> {
        if !HomeLock::is_held(home) {
            bail!("no daemon is running on this home; start one with `qlive run --home {}`", shell_word(home.root()));
        }
        if let Some(reason) = HomeLock::standing_by(home) {
            bail!("only the active daemon takes commands, and this home's is waiting ({reason})");
        }
        let address = files::read_text(&home.control_address()).ok().and_then(|text| text.trim().parse().ok());
        let Some(LoopbackAddress(address)) = address else { bail!("the daemon is starting or stopping; try again") };
        let own = env::var("QLIVE_TOKEN").ok().filter(|token| !token.trim().is_empty());
        let token = own.map_or_else(|| read_token(&home.control_token()), Ok)?;
        let authorization = format!("Bearer {}", token.trim())
            .parse()
            .map_err(|_| BadInput::new("QLIVE_TOKEN", "that is not a token"))?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let endpoint = Endpoint::from_shared(format!("http://{address}"))?.connect_timeout(TIMEOUT);
        let channel = runtime
            .block_on(endpoint.connect())
            .map_err(|error| anyhow!("the daemon at {address} is unreachable: {error}"))?;
        Ok(Self { stub: ControlClient::new(channel), authorization, timeout: TIMEOUT, runtime })
    }

    /// Waits longer for answers, as a command that scores history or replays tapes must.
    pub fn with_long_timeout(self) -> Self {
        Self { timeout: LONG_TIMEOUT, ..self }
    }

    /// Tries for a few seconds, because the command may follow `qlive run &` at once.
    pub fn connect_once_started(home: &Home) -> Result<Self> {
        let attempts = (0..50).map(|_| Self::connect(home).inspect_err(|_| thread::sleep(Duration::from_millis(100))));
        attempts.flatten().next().map_or_else(|| Self::connect(home), Ok)
    }

    pub fn call<Q, A>(
        &mut self,
        message: Q,
        method: impl AsyncFnOnce(&mut ControlClient<Channel>, Request<Q>) -> Result<Response<A>, Status>,
    ) -> Result<A> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.authorization.clone());
        request.set_timeout(self.timeout);
        let reply = self.runtime.block_on(method(&mut self.stub, request));
        reply.map(Response::into_inner).map_err(|status| match status.code() {
            Code::InvalidArgument
            | Code::NotFound
            | Code::FailedPrecondition
            | Code::PermissionDenied
            | Code::OutOfRange => BadInput::new("the daemon refused", status.message()).into(),
            _ => anyhow!("the daemon did not confirm it: {}", status.message()),
        })
    }

    pub fn health(&mut self) -> Result<proto::Health> {
        self.call(proto::GetHealthRequest {}, async |stub, request| stub.get_health(request).await)
    }

    /// Finds an open plan by its id, or by the name of an instance that has just one. A plan's id always means the
    /// same plan, so the daemon's hash for it is the hash of what was shown.
    pub fn open_plan(&mut self, plan_or_instance: &str) -> Result<proto::Plan> {
        let open =
            self.call(proto::ListOpenPlansRequest {}, async |stub, request| stub.list_open_plans(request).await)?.plans;
        if let Some(found) = open.iter().find(|open| open.plan_id == plan_or_instance) {
            return Ok(found.clone());
        }
        let ids =
            |plans: &[&proto::Plan]| plans.iter().map(|open| open.plan_id.as_str()).collect::<Vec<_>>().join(", ");
        let of_instance: Vec<&proto::Plan> = open.iter().filter(|open| open.instance == plan_or_instance).collect();
        let cause = match of_instance[..] {
            [only] => return Ok(only.clone()),
            [] if open.is_empty() => "unknown, finished or expired; no plan is open".to_owned(),
            [] => format!("unknown, finished or expired; open now: {}", ids(&Vec::from_iter(&open))),
            _ => format!("that instance has several open plans, so name one: {}", ids(&of_instance)),
        };
        Err(BadInput::new(format_args!("plan {plan_or_instance}"), cause).into())
    }

    pub fn decide(
        &mut self,
        plan: proto::Plan,
        lines: &[u32],
        verdict: Verdict,
        reason: String,
    ) -> Result<proto::DecisionResponse> {
        let decision =
            proto::DecisionRequest { plan_id: plan.plan_id, plan_hash: plan.hash, lines: lines.to_vec(), reason };
        self.call(decision, async |stub, request| match verdict {
            Verdict::Approved => stub.approve(request).await,
            Verdict::Rejected => stub.reject(request).await,
        })
    }
}
