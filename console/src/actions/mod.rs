//! What forms do. Each is a call of the gRPC service as the visitor, so roles and checks are the same.
//!
//! The engine takes a command that changes nothing without complaint. So an action compares the state before and after,
//! and says what really happened.

mod account;
mod deployment;
mod instances;
mod mandates;
mod plans;
mod seen;
mod switches;
mod uploads;
mod users;

use std::str::FromStr;

use axum::{
    Form,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use qlive_config::Language;
use qlive_reports::{i18n, tr};
use qlive_runtime::{
    control::{Role, Service},
    web::recorded_state,
};
use tonic::{Code, Request, Status};

use crate::{
    forms::{Fields, field, local_path},
    layout,
    session::Visitor,
    state::{Console, Shared},
};

/// What to tell the visitor.
enum Answer {
    Done(String),
    /// It was done, and there is more that the visitor must read.
    Noted(String),
    /// Nothing was changed, so the form keeps what was typed.
    Unchanged(String),
    /// Nothing was changed yet. The same form with `confirmed` goes ahead.
    Question(String),
}

type Answered = Result<Answer, Status>;

/// One form, as a visitor sent it.
struct Action<'a> {
    console: &'a Console,
    service: &'a Service,
    visitor: &'a Visitor,
    language: Language,
    fields: &'a Fields,
}

impl Action<'_> {
    fn text(&self, name: &str) -> String {
        field(self.fields, name).to_owned()
    }

    fn has(&self, name: &str) -> bool {
        !field(self.fields, name).is_empty()
    }

    fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Status> {
        let text = self.text(name);
        let refusal =
            |_| Status::invalid_argument(tr!(self.language, "{text:?} is not a whole number", "{text:?} 不是整数"));
        self.has(name).then(|| text.parse().map_err(refusal)).transpose()
    }

    fn refuse<T>(&self, english: &str, chinese: &str) -> Result<T, Status> {
        Err(Status::invalid_argument(self.language.pick(english, chinese)))
    }

    /// The service checks roles itself. This is for what is read or changed before it is called, or without it.
    fn require(&self, role: Role) -> Result<(), Status> {
        self.visitor.caller.require(role)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.extensions_mut().insert(self.visitor.caller.clone());
        request
    }

    fn state(&self) -> qlive_contracts::State {
        recorded_state(self.service)
    }

    /// Adds the service's warnings to what is said, one on each line.
    fn with_warnings(&self, said: String, warnings: &[String]) -> String {
        warnings.iter().fold(said, |said, warning| format!("{said}\n• {}", i18n::sentence(self.language, warning)))
    }

    fn done(&self, said: String, warnings: &[String]) -> Answer {
        if warnings.is_empty() { Answer::Done(said) } else { Answer::Noted(self.with_warnings(said, warnings)) }
    }

    async fn run(&self, name: &str) -> Answered {
        if !self.visitor.has_sent(self.fields) {
            let cause = self.language.pick("That page is out of date. Load it again.", "页面已过期，请重新加载。");
            return Err(Status::permission_denied(cause));
        }
        match name {
            "approve" => plans::approve(self).await,
            "reject" => plans::reject(self).await,
            "shrink" => plans::shrink(self).await,
            "approve-mandate" => mandates::approve(self).await,
            "withdraw-mandate" => mandates::withdraw(self).await,
            "halt" => switches::halt(self).await,
            "resume" => switches::resume(self).await,
            "stage" => instances::set_stage(self).await,
            "capital" => instances::move_capital(self).await,
            "acknowledge" => instances::acknowledge(self).await,
            "retire" => instances::retire(self).await,
            "deploy" => deployment::deploy(self).await,
            "go-live" => deployment::go_live(self).await,
            "replace" => deployment::replace(self).await,
            "roll-back" => deployment::roll_back(self).await,
            "settle" => account::settle(self).await,
            "void" => account::void(self).await,
            "trades" => uploads::trades(self).await,
            "targets" => uploads::targets(self).await,
            "add-user" => users::add(self),
            "remove-user" => users::remove(self),
            "dismiss-demotion" => seen::demotion(self),
            "dismiss-research" => seen::research(self),
            _ => Err(Status::not_found(self.language.pick("there is no such action", "没有该操作"))),
        }
    }
}

pub(crate) async fn act(
    State(console): Shared,
    Path(name): Path<String>,
    visitor: Visitor,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Response {
    let language = visitor.language();
    let action = Action { console: &console, service: &console.service, visitor: &visitor, language, fields: &fields };
    let (status, outcome, said) = match action.run(&name).await {
        Ok(Answer::Done(said)) => (StatusCode::OK, "done", said),
        Ok(Answer::Noted(said)) => (StatusCode::OK, "noted", said),
        Ok(Answer::Unchanged(said)) => (StatusCode::OK, "unchanged", said),
        Ok(Answer::Question(said)) => (StatusCode::CONFLICT, "question", said),
        Err(refusal) => {
            let cause = i18n::sentence(language, refusal.message());
            (status_of(&refusal), "refused", tr!(language, "Not done: {cause}", "未执行：{cause}"))
        }
    };
    if headers.contains_key("x-qlive-script") {
        return (status, [("x-qlive-outcome", outcome)], said).into_response();
    }
    let back = local_path(field(&fields, "back"));
    if outcome == "done" {
        return Redirect::to(back).into_response();
    }
    let confirmation = html! {
        @if outcome == "question" {
            form method="post" action={ "/act/" (name) } {
                @for (name, value) in &fields { input type="hidden" name=(name) value=(value); }
                button name="confirmed" value="1" { (language.pick("Go ahead", "继续")) }
            }
        }
    };
    (status, layout::answer(visitor.preferences, &said, &confirmation, back)).into_response()
}

fn status_of(refusal: &Status) -> StatusCode {
    match refusal.code() {
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Unavailable | Code::Internal => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}

fn invalid(cause: impl ToString) -> Status {
    Status::invalid_argument(cause.to_string())
}
