//! The gRPC service. It checks what callers send, and answers a command once it is on disk.

use std::{
    fmt::Display,
    net::TcpListener,
    str::FromStr,
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use qlive_config::{Config, Home};
use qlive_contracts::{
    BadInput, Command, Decision, HaltScope, Hash, Locate, OpenPlan, PlanId, Signature, State, Verdict,
};
use qlive_engine::{CommandError, Rules};
use tokio::sync::oneshot;
use tonic::{
    Request, Response, Status,
    service::interceptor::InterceptedService,
    transport::{Server, server::TcpIncoming},
};

use super::{
    books,
    engine_thread::Control,
    health::{Meters, locked},
    queue::Queue,
};
use crate::proto::control::{self as wire, control_server};

pub(super) const MAX_INSTANCES: usize = 256;
/// The largest is a file of trades.
const MAX_REQUEST_BYTES: usize = 4 << 20;
const MAX_SIGNATURE_CHARS: usize = 1000;

const DONE: wire::BooksResponse = wire::BooksResponse {};

/// A command that has passed, unless it is needless, and the answer to give once it is on disk.
pub(super) type Checked<T> = Result<(Option<Command>, T), BadInput>;
type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(super) struct Service {
    pub(super) home: Home,
    pub(super) config: Config,
    pub(super) rules: Rules,
    pub(super) control: Queue<Control>,
    pub(super) recorded: Arc<Mutex<State>>,
    pub(super) meters: Arc<Meters>,
}

impl Service {
    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener, token: String) -> anyhow::Result<()> {
        // Comparing hashes tells a caller nothing about how much of a guess was right.
        let expected = Hash::of(format!("Bearer {token}"));
        let authenticate = move |request: Request<()>| match request.metadata().get("authorization") {
            Some(given) if Hash::of(given.as_bytes()) == expected => Ok(request),
            _ => Err(Status::unauthenticated("the token is missing or wrong; it is in the home's control.token")),
        };
        let service = control_server::ControlServer::from_arc(self).max_decoding_message_size(MAX_REQUEST_BYTES);
        listener.set_nonblocking(true)?;
        let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?).with_nodelay(Some(true));
        Ok(Server::builder().serve_with_incoming(InterceptedService::new(service, authenticate), incoming).await?)
    }

    pub(super) fn recorded(&self) -> MutexGuard<'_, State> {
        locked(&self.recorded)
    }

    /// A command is never dropped unnoticed: with the queue full, its caller is told.
    pub(super) async fn submit(&self, command: Command, by: Signature) -> Result<(), Status> {
        let (answer, answered) = oneshot::channel();
        let sent = self.control.try_send(Control::Command { command, by, answer, arrived: Instant::now() });
        sent.map_err(|_| Status::unavailable("the daemon is busy or stopping, and did not take the command"))?;
        let outcome =
            answered.await.map_err(|_| Status::unavailable("the daemon stopped before it recorded the command"))?;
        outcome.map_err(|refusal| match refusal {
            CommandError::UnknownInstance(_) | CommandError::PlanNotOpen(_) => Status::not_found(refusal.to_string()),
            _ => Status::failed_precondition(refusal.to_string()),
        })
    }

    /// The check reads files, so it runs off the threads that serve. It gives the answer, and the command if one is needed.
    async fn check_and_submit<T: Send + 'static>(
        &self,
        by: Option<wire::Signature>,
        check: impl FnOnce(&Self, &Signature) -> Checked<T> + Send + 'static,
    ) -> Reply<T> {
        let (service, by) = (self.clone(), signature(by)?);
        let checked = tokio::task::spawn_blocking(move || check(&service, &by).map(|checked| (checked, by))).await;
        let ((command, answer), by) = checked.map_err(|error| Status::internal(error.to_string()))?.map_err(invalid)?;
        if let Some(command) = command {
            self.submit(command, by).await?;
        }
        Ok(Response::new(answer))
    }

    async fn decide(&self, request: wire::DecisionRequest, verdict: Verdict) -> Reply<wire::DecisionResponse> {
        let plan_hash = parsed("plan_hash", &request.plan_hash)?;
        let decision = Decision { plan: PlanId(request.plan_id), plan_hash, lines: request.lines, verdict };
        self.submit(Command::Decide(decision), signature(request.by)?).await?;
        Ok(Response::new(wire::DecisionResponse {}))
    }

    async fn switch(&self, request: wire::HaltRequest, command: fn(HaltScope) -> Command) -> Reply<wire::HaltResponse> {
        let instance = request.instance.map(|name| parsed("instance", &name)).transpose()?;
        let scope = instance.map_or(HaltScope::Everything, HaltScope::Instance);
        self.submit(command(scope.clone()), signature(request.by)?).await?;
        let open_orders =
            self.recorded().open_orders().filter(|order| scope.covers(&order.terms.instance)).count() as u32;
        Ok(Response::new(wire::HaltResponse { open_orders }))
    }
}

fn invalid(cause: impl Display) -> Status {
    Status::invalid_argument(cause.to_string())
}

fn parsed<T: FromStr<Err = String>>(field: &str, text: &str) -> Result<T, Status> {
    text.parse().at(field).map_err(invalid)
}

fn signature(given: Option<wire::Signature>) -> Result<Signature, Status> {
    let wire::Signature { who, reason } = given.unwrap_or_default();
    if who.chars().count().max(reason.chars().count()) > MAX_SIGNATURE_CHARS {
        return Err(invalid(format_args!("a name or a reason has at most {MAX_SIGNATURE_CHARS} characters")));
    }
    Ok(Signature { who, reason })
}

fn plan_message(open: &OpenPlan) -> wire::Plan {
    let lines = open.lines().map(|(line, progress)| wire::Line {
        line: line.number,
        instrument: line.symbol.to_string(),
        side: line.side.to_string(),
        quantity: line.quantity.0,
        price: line.price.to_string(),
        max_value: line.max_value.to_string(),
        lowest_price: line.lowest_price.to_string(),
        highest_price: line.highest_price.to_string(),
        reason: line.reason.clone(),
        conditional: line.size.is_conditional(),
        warning: line.warning.as_ref().map(ToString::to_string).unwrap_or_default(),
        verdict: progress.verdict.map(|verdict| verdict.to_string()).unwrap_or_default(),
    });
    wire::Plan {
        plan_id: open.plan.id.to_string(),
        hash: open.hash.to_string(),
        instance: open.plan.instance.to_string(),
        trade_day: open.plan.trade_day.to_string(),
        expires_at_ms: open.plan.expires_at.millis(),
        lines: lines.collect(),
    }
}

#[tonic::async_trait]
impl control_server::Control for Service {
    async fn deploy(&self, request: Request<wire::DeployRequest>) -> Reply<wire::DeployResponse> {
        let request = request.into_inner();
        self.check_and_submit(request.by.clone(), move |service, by| service.check_deploy(&request, by)).await
    }

    async fn set_stage(&self, request: Request<wire::SetStageRequest>) -> Reply<wire::SetStageResponse> {
        let request = request.into_inner();
        self.check_and_submit(request.by.clone(), move |service, by| service.check_stage(&request, by)).await
    }

    async fn list_open_plans(&self, _: Request<wire::ListOpenPlansRequest>) -> Reply<wire::ListOpenPlansResponse> {
        Ok(Response::new(wire::ListOpenPlansResponse {
            plans: self.recorded().plans.values().map(plan_message).collect(),
        }))
    }

    async fn approve(&self, request: Request<wire::DecisionRequest>) -> Reply<wire::DecisionResponse> {
        self.decide(request.into_inner(), Verdict::Approved).await
    }

    async fn reject(&self, request: Request<wire::DecisionRequest>) -> Reply<wire::DecisionResponse> {
        self.decide(request.into_inner(), Verdict::Rejected).await
    }

    async fn halt(&self, request: Request<wire::HaltRequest>) -> Reply<wire::HaltResponse> {
        self.switch(request.into_inner(), Command::Halt).await
    }

    async fn resume(&self, request: Request<wire::HaltRequest>) -> Reply<wire::HaltResponse> {
        self.switch(request.into_inner(), Command::Resume).await
    }

    async fn settle(&self, request: Request<wire::SettleRequest>) -> Reply<wire::BooksResponse> {
        let request = request.into_inner();
        self.check_and_submit(request.by.clone(), move |_, by| Ok((Some(books::settle(&request, by)?), DONE))).await
    }

    async fn adopt(&self, request: Request<wire::AdoptRequest>) -> Reply<wire::BooksResponse> {
        let request = request.into_inner();
        self.check_and_submit(request.by.clone(), move |_, _| Ok((Some(books::adopt(&request)?), DONE))).await
    }

    async fn adjust(&self, request: Request<wire::AdjustRequest>) -> Reply<wire::BooksResponse> {
        let request = request.into_inner();
        self.check_and_submit(request.by.clone(), move |_, by| Ok((Some(books::adjust(&request, by)?), DONE))).await
    }

    async fn enter_trades(&self, request: Request<wire::EnterTradesRequest>) -> Reply<wire::EnterTradesResponse> {
        let request = request.into_inner();
        self.check_and_submit(request.by.clone(), move |service, _| service.check_trades(&request)).await
    }

    async fn void_trade(&self, request: Request<wire::VoidTradeRequest>) -> Reply<wire::BooksResponse> {
        let request = request.into_inner();
        self.check_and_submit(request.by.clone(), move |service, _| Ok((service.check_void(&request)?, DONE))).await
    }

    async fn get_health(&self, _: Request<wire::GetHealthRequest>) -> Reply<wire::Health> {
        Ok(Response::new(self.meters.health()))
    }
}
