//! The service behind gRPC and the console. Each method checks its caller's role, hands the request to the module
//! that knows it, and answers once the command is on disk.

use std::{sync::Arc, time::Duration};

use crossbeam::channel::{Receiver, Sender};
use qlive_contracts::{
    Actor, Command, Decision, Hash, InstanceName, PlanId, Shares, Shrink, ShrinkTo, State, Timestamp, Verdict,
};
use qlive_reports::AppContext;
use tonic::{Request, Response, Status};

use super::{
    books,
    deployment::{self, Deployer},
    entered_trades, mandates,
    messages::plan_message,
    promotion,
    request::{Checked, Reply, caller, invalid, named_instance, parsed, signed},
    switches, targets,
    upgrade::admission_for_rollback,
    users::{
        Access, Caller,
        Role::{Admin, Trader},
    },
};
use crate::{
    metrics::Metrics,
    pipeline::handle::EngineHandle,
    proto::{self, control_server, shrink_request::To},
    security_master::SecurityMaster,
};

const LINK_LIFE: Duration = Duration::from_secs(600);
const DONE: proto::BooksResponse = proto::BooksResponse {};

/// Gives a standby the home's files. It blocks until they are shared.
pub(crate) type ShareFiles = Arc<dyn Fn() -> anyhow::Result<()> + Send + Sync>;

#[derive(Clone)]
pub struct Service {
    pub context: Arc<AppContext>,
    pub access: Arc<Access>,
    pub security_master: Arc<SecurityMaster>,
    /// A message comes when a sign-in link is made, so that the console can get ready for its first page.
    pub links_made: Receiver<()>,
    pub(crate) link_made: Sender<()>,
    pub(crate) engine: EngineHandle,
    /// The console's address, with no path.
    pub(crate) console_url: String,
    /// This is `None` for a home that cannot have a standby.
    pub(crate) share_files: Option<ShareFiles>,
}

impl Service {
    pub fn metrics(&self) -> &Metrics {
        &self.engine.metrics
    }

    /// Returns the engine's time.
    pub fn now(&self) -> Timestamp {
        self.engine.now()
    }

    pub(crate) fn sign_in_link(&self, caller: &Caller, life: Duration) -> anyhow::Result<String> {
        _ = self.link_made.try_send(());
        Ok(format!("{}/sign-in?token={}", self.console_url, self.access.new_link(caller, life)?))
    }

    /// A standby must have a bundle or a certificate before the journal names it.
    pub(crate) async fn share_files(&self) -> Result<(), Status> {
        let Some(share) = self.share_files.clone() else { return Ok(()) };
        let shared = tokio::task::spawn_blocking(move || share()).await.unwrap_or_else(|panic| Err(panic.into()));
        shared.map_err(|cause| Status::unavailable(format!("its files could not be shared: {cause}")))
    }

    /// Checks a request, and submits the command that it gives. A check reads files, so it runs off the threads that serve.
    async fn check_and_submit<Q: Send + 'static, A: Send + 'static>(
        &self,
        (request, by): (Q, Actor),
        check: fn(&Self, &Q, &Actor) -> Checked<A>,
    ) -> Reply<A> {
        let service = self.clone();
        let checking = tokio::task::spawn_blocking(move || (check(&service, &request, &by), by));
        let (checked, by) = checking.await.map_err(|error| Status::internal(error.to_string()))?;
        let (command, answer) = checked.map_err(invalid)?;
        if let Some(command) = command {
            self.share_and_submit(command, by).await?;
        }
        Ok(Response::new(answer))
    }

    async fn share_and_submit(&self, command: Command, by: Actor) -> Result<(), Status> {
        let names_new_files = matches!(
            command,
            Command::Deploy { .. }
                | Command::ReplaceBundle { .. }
                | Command::SetStage { admission: Some(_), .. }
                | Command::RollBack { admission: Some(_), .. }
        );
        if names_new_files {
            self.share_files().await?;
        }
        Ok(self.engine.submit(command, by).await?)
    }

    fn deployer(&self) -> Deployer<'_> {
        Deployer {
            context: &self.context,
            security_master: &self.security_master,
            state: self.engine.snapshot(),
            now: self.now(),
        }
    }
}

async fn decide(
    engine: &EngineHandle,
    request: Request<proto::DecisionRequest>,
    verdict: Verdict,
) -> Reply<proto::DecisionResponse> {
    let (request, by) = signed(request, Trader, |request| &request.reason)?;
    let plan = PlanId::new(request.plan_id);
    let plan_hash = parsed("plan_hash", &request.plan_hash)?;
    engine
        .submit(Command::Decide(Decision { plan: plan.clone(), plan_hash, lines: request.lines, verdict }), by)
        .await?;
    Ok(lines_waiting(&engine.recorded(), &plan))
}

fn lines_waiting(state: &State, plan: &PlanId) -> Response<proto::DecisionResponse> {
    let waiting = state.plans.get(plan).map_or(0, |open| state.waiting_lines(open));
    Response::new(proto::DecisionResponse { lines_waiting: waiting as u32 })
}

fn stage_of(state: &State, name: &InstanceName) -> Response<proto::InstanceResponse> {
    Response::new(proto::InstanceResponse { stage: state.instances[name].stage.to_string() })
}

async fn change_instance(
    engine: &EngineHandle,
    name: &InstanceName,
    command: Command,
    by: Actor,
) -> Reply<proto::InstanceResponse> {
    engine.submit(command, by).await?;
    Ok(stage_of(&engine.recorded(), name))
}

#[tonic::async_trait]
impl control_server::Control for Service {
    async fn get_health(&self, _: Request<proto::GetHealthRequest>) -> Reply<proto::Health> {
        Ok(Response::new(self.metrics().health()))
    }

    async fn list_open_plans(&self, _: Request<proto::ListOpenPlansRequest>) -> Reply<proto::ListOpenPlansResponse> {
        Ok(Response::new(proto::ListOpenPlansResponse {
            plans: self.engine.recorded().plans.values().map(plan_message).collect(),
        }))
    }

    async fn create_sign_in_link(
        &self,
        request: Request<proto::CreateSignInLinkRequest>,
    ) -> Reply<proto::CreateSignInLinkResponse> {
        let url =
            self.sign_in_link(caller(&request)?, LINK_LIFE).map_err(|error| Status::internal(error.to_string()))?;
        Ok(Response::new(proto::CreateSignInLinkResponse { url }))
    }

    async fn approve(&self, request: Request<proto::DecisionRequest>) -> Reply<proto::DecisionResponse> {
        decide(&self.engine, request, Verdict::Approved).await
    }

    async fn reject(&self, request: Request<proto::DecisionRequest>) -> Reply<proto::DecisionResponse> {
        decide(&self.engine, request, Verdict::Rejected).await
    }

    async fn shrink(&self, request: Request<proto::ShrinkRequest>) -> Reply<proto::DecisionResponse> {
        let (request, by) = signed(request, Trader, |request| &request.reason)?;
        let to = match request.to.ok_or_else(|| invalid("give a quantity or a percent"))? {
            To::Quantity(shares) => ShrinkTo::Shares(Shares(shares)),
            To::Percent(percent) => ShrinkTo::Percent(percent),
        };
        let plan = PlanId::new(request.plan_id);
        let plan_hash = parsed("plan_hash", &request.plan_hash)?;
        self.engine
            .submit(Command::Shrink(Shrink { plan: plan.clone(), plan_hash, lines: request.lines, to }), by)
            .await?;
        Ok(lines_waiting(&self.engine.recorded(), &plan))
    }

    async fn approve_mandate(&self, request: Request<proto::ApproveMandateRequest>) -> Reply<proto::MandateResponse> {
        let (request, by) = signed(request, Trader, |request| &request.reason)?;
        let name: InstanceName = parsed("instance", &request.instance)?;
        let terms = mandates::read_terms(&request).map_err(invalid)?;
        self.engine.submit(Command::ApproveMandate { instance: name.clone(), terms }, by).await?;
        Ok(Response::new(mandates::response(&self.engine.recorded(), &name)))
    }

    async fn withdraw_mandate(&self, request: Request<proto::WithdrawMandateRequest>) -> Reply<proto::MandateResponse> {
        let (request, by) = signed(request, Trader, |request| &request.reason)?;
        let name: InstanceName = parsed("instance", &request.instance)?;
        self.engine.submit(Command::WithdrawMandate { instance: name.clone() }, by).await?;
        Ok(Response::new(mandates::response(&self.engine.recorded(), &name)))
    }

    async fn halt(&self, request: Request<proto::HaltRequest>) -> Reply<proto::HaltResponse> {
        let (request, by) = signed(request, Trader, |request| &request.reason)?;
        switches::throw(&self.engine, &request, by).await.map(Response::new)
    }

    async fn resume(&self, request: Request<proto::HaltRequest>) -> Reply<proto::HaltResponse> {
        let (request, by) = signed(request, Trader, |request| &request.reason)?;
        switches::lift(&self.context, &self.engine, &request, by).await.map(Response::new)
    }

    async fn set_stage(&self, request: Request<proto::SetStageRequest>) -> Reply<proto::SetStageResponse> {
        let proto::SetStageRequest { override_gates, certificate_path, .. } = request.get_ref();
        let needed = if *override_gates || !certificate_path.is_empty() { Admin } else { Trader };
        let request = signed(request, needed, |request| &request.reason)?;
        self.check_and_submit(request, |service, request, by| {
            promotion::check_stage(&service.context, &service.engine.snapshot(), request, by)
        })
        .await
    }

    async fn set_targets(&self, request: Request<proto::SetTargetsRequest>) -> Reply<proto::SetTargetsResponse> {
        let request = signed(request, Trader, |request| &request.reason)?;
        let name: InstanceName = parsed("instance", &request.0.instance)?;
        let checked = self.check_and_submit(request, |service, request, _| {
            let instance = named_instance(&service.engine.recorded(), &request.instance)?;
            let table = targets::read_rows(&request.rows)?;
            let today = service.now().day();
            let command = targets::check_targets(&service.context, &instance, today, table.clone(), request.sequence)?;
            Ok((Some(command), table))
        });
        let sent = checked.await?.into_inner();
        let given = self.engine.recorded().instances[&name].given_targets.clone();
        let taken = sent.0.iter().filter(|&(date, targets)| given.0.get(date) == Some(targets));
        Ok(Response::new(proto::SetTargetsResponse { dates: taken.map(|(date, _)| date.to_string()).collect() }))
    }

    async fn enter_trades(&self, request: Request<proto::EnterTradesRequest>) -> Reply<proto::EnterTradesResponse> {
        let request = signed(request, Trader, |request| &request.reason)?;
        self.check_and_submit(request, |service, request, _| {
            entered_trades::check_trades(&service.context, &service.security_master, service.now(), request)
        })
        .await
    }

    async fn void_trade(&self, request: Request<proto::VoidTradeRequest>) -> Reply<proto::BooksResponse> {
        let request = signed(request, Trader, |request| &request.reason)?;
        self.check_and_submit(request, |service, request, _| {
            Ok((entered_trades::check_void(&service.context, request)?, DONE))
        })
        .await
    }

    async fn deploy(&self, request: Request<proto::DeployRequest>) -> Reply<proto::DeployResponse> {
        let request = signed(request, Admin, |request| &request.reason)?;
        self.check_and_submit(request, |service, request, by| service.deployer().check_deploy(request, by)).await
    }

    async fn go_live(&self, request: Request<proto::GoLiveRequest>) -> Reply<proto::DeployResponse> {
        let request = signed(request, Admin, |request| &request.reason)?;
        self.check_and_submit(request, |service, request, by| service.deployer().check_going_live(request, by)).await
    }

    async fn replace_bundle(&self, request: Request<proto::ReplaceBundleRequest>) -> Reply<proto::DeployResponse> {
        let request = signed(request, Admin, |request| &request.reason)?;
        self.check_and_submit(request, |service, request, by| service.deployer().check_replacement(request, by)).await
    }

    async fn roll_back(&self, request: Request<proto::RollBackRequest>) -> Reply<proto::InstanceResponse> {
        let (request, by) = signed(request, Admin, |request| &request.reason)?;
        let name: InstanceName = parsed("instance", &request.instance)?;
        let to: Hash = parsed("to_bundle_hash", &request.to_bundle_hash)?;
        self.check_and_submit(((name.clone(), to), by), |service, (name, to), _| {
            let known = service.engine.recorded().instances.get(name).cloned();
            let admission = known.and_then(|known| admission_for_rollback(&service.context, known, *to));
            Ok((Some(Command::RollBack { instance: name.clone(), to: *to, admission }), ()))
        })
        .await?;
        Ok(stage_of(&self.engine.recorded(), &name))
    }

    async fn move_capital(&self, request: Request<proto::MoveCapitalRequest>) -> Reply<proto::InstanceResponse> {
        let (request, by) = signed(request, Admin, |request| &request.reason)?;
        let name: InstanceName = parsed("instance", &request.instance)?;
        let from = books::money(&request.from_capital).map_err(invalid)?;
        let to = books::money(&request.to_capital).map_err(invalid)?;
        change_instance(&self.engine, &name, Command::MoveCapital { instance: name.clone(), from, to }, by).await
    }

    async fn set_policies(&self, request: Request<proto::SetPoliciesRequest>) -> Reply<proto::InstanceResponse> {
        let (request, by) = signed(request, Admin, |request| &request.reason)?;
        let spec = named_instance(&self.engine.recorded(), &request.instance).map_err(invalid)?.spec;
        let policies =
            deployment::pin(&self.context, request.policies.as_ref(), Some(&spec.policies)).map_err(invalid)?;
        change_instance(&self.engine, &spec.name, Command::SetPolicies { instance: spec.name.clone(), policies }, by)
            .await
    }

    async fn acknowledge(&self, request: Request<proto::AcknowledgeRequest>) -> Reply<proto::InstanceResponse> {
        let (request, by) = signed(request, Admin, |request| &request.reason)?;
        let name: InstanceName = parsed("instance", &request.instance)?;
        self.check_and_submit((request, by), |service, request, by| {
            promotion::check_acknowledgement(&service.context, &service.engine.snapshot(), request, by)
        })
        .await?;
        Ok(stage_of(&self.engine.recorded(), &name))
    }

    async fn retire(&self, request: Request<proto::RetireRequest>) -> Reply<proto::InstanceResponse> {
        let (request, by) = signed(request, Admin, |request| &request.reason)?;
        let name: InstanceName = parsed("instance", &request.instance)?;
        let command = Command::Retire { instance: name.clone(), releases_holdings: request.release_holdings };
        change_instance(&self.engine, &name, command, by).await
    }

    async fn settle(&self, request: Request<proto::SettleRequest>) -> Reply<proto::BooksResponse> {
        let request = signed(request, Admin, |request| &request.reason)?;
        self.check_and_submit(request, |_, request, by| Ok((Some(books::settle(request, by)?), DONE))).await
    }

    async fn adopt(&self, request: Request<proto::AdoptRequest>) -> Reply<proto::BooksResponse> {
        let request = signed(request, Admin, |request| &request.reason)?;
        self.check_and_submit(request, |_, request, _| Ok((Some(books::adopt(request)?), DONE))).await
    }

    async fn adjust(&self, request: Request<proto::AdjustRequest>) -> Reply<proto::BooksResponse> {
        let request = signed(request, Admin, |request| &request.reason)?;
        self.check_and_submit(request, |_, request, by| Ok((Some(books::adjust(request, by)?), DONE))).await
    }
}
