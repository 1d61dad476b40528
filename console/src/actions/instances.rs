//! Changes an instance's stage or capital, acknowledges its breaches, and retires it.

use qlive_contracts::{Instance, State};
use qlive_reports::{i18n, tr};
use qlive_runtime::proto::{self, control_server::Control};

use super::{Action, Answer, Answered};
use crate::parts::yuan;

/// Reads something of the instance that the form names.
fn of_instance<T>(action: &Action<'_>, state: &State, read: fn(&Instance) -> T) -> Option<T> {
    state.instances.get(&action.text("instance").parse().ok()?).map(read)
}

pub(super) async fn set_stage(action: &Action<'_>) -> Answered {
    let language = action.language;
    let name = action.text("instance");
    let change = proto::SetStageRequest {
        instance: name.clone(),
        stage: action.text("stage"),
        override_gates: action.has("override"),
        certificate_path: action.text("certificate"),
        reason: action.text("reason"),
    };
    let trust = || of_instance(action, &action.state(), |instance| (instance.stage, instance.admission.clone()));
    let before = trust();
    let answer = action.service.set_stage(action.request(change)).await?.into_inner();
    let stage = i18n::term(language, action.text("stage"));
    if trust() == before {
        let said = tr!(
            language,
            "Nothing changed: {name} was at stage {stage} already.",
            "没有变化：{name} 已经处于{stage}阶段。"
        );
        return Ok(Answer::Unchanged(action.with_warnings(said, &answer.warnings)));
    }
    Ok(action.done(tr!(language, "{name} is set to stage {stage}.", "{name} 的阶段已设为{stage}。"), &answer.warnings))
}

pub(super) async fn move_capital(action: &Action<'_>) -> Answered {
    let language = action.language;
    let name = action.text("instance");
    let change = proto::MoveCapitalRequest {
        instance: name.clone(),
        from_capital: action.text("from"),
        to_capital: action.text("capital"),
        reason: action.text("reason"),
    };
    let capital = || yuan(of_instance(action, &action.state(), Instance::capital).unwrap_or_default());
    let before = capital();
    action.service.move_capital(action.request(change)).await?;
    let after = capital();
    Ok(if after == before {
        Answer::Unchanged(tr!(
            language,
            "Nothing changed: the capital of {name} was {after} CNY already.",
            "没有变化：{name} 的本金已经是 {after} 元。"
        ))
    } else {
        Answer::Done(tr!(
            language,
            "The capital of {name} went from {before} to {after} CNY.",
            "{name} 的本金已由 {before} 元改为 {after} 元。"
        ))
    })
}

pub(super) async fn acknowledge(action: &Action<'_>) -> Answered {
    let language = action.language;
    let name = action.text("instance");
    let request = proto::AcknowledgeRequest { instance: name.clone(), reason: action.text("reason") };
    let stage = i18n::term(language, action.service.acknowledge(action.request(request)).await?.into_inner().stage);
    Ok(Answer::Done(tr!(
        language,
        "{name} now has no unacknowledged breach, and is at stage {stage}.",
        "{name} 现在没有未确认的超限，处于{stage}阶段。"
    )))
}

pub(super) async fn retire(action: &Action<'_>) -> Answered {
    let name = action.text("instance");
    let request = proto::RetireRequest {
        instance: name.clone(),
        release_holdings: action.has("release"),
        reason: action.text("reason"),
    };
    action.service.retire(action.request(request)).await?;
    Ok(Answer::Done(tr!(action.language, "{name} is retired.", "{name} 已退役。")))
}
