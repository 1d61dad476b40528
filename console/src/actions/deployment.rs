//! Deploys an instance, takes one live, and changes its bundle. With `preview`, a form only shows what it would do.

use qlive_reports::{i18n, tr};
use qlive_runtime::proto::{self, control_server::Control};

use super::{Action, Answer, Answered};
use crate::parts::grouped;

fn policies(action: &Action<'_>) -> Option<proto::Policies> {
    Some(proto::Policies { cost: action.text("cost"), risk: action.text("risk"), execution: action.text("execution") })
}

fn answer(action: &Action<'_>, done: String, response: proto::DeployResponse) -> Answer {
    let language = action.language;
    let mut remarks = [response.warnings, response.notes].concat();
    if !action.has("preview") {
        return action.done(done, &remarks);
    }
    let mut said = tr!(language, "This is a preview, and nothing was changed.", "以下为预览，未作任何更改。");
    if let Some(preview) = response.preview {
        said += &tr!(
            language,
            " From the scores of {} it would sell {} CNY, buy {} CNY, and leave {} CNY in cash.",
            "按 {} 的得分，将卖出 {} 元，买入 {} 元，剩余现金 {} 元。",
            preview.signal_day,
            grouped(&preview.sells),
            grouped(&preview.buys),
            grouped(&preview.idle_cash)
        );
        let describe = |line: &proto::Line| {
            format!(
                "{} {} {} × {}",
                i18n::term(language, &line.side),
                line.instrument,
                grouped(line.quantity),
                line.price
            )
        };
        remarks.extend(preview.lines.iter().map(describe));
    }
    Answer::Unchanged(action.with_warnings(said, &remarks))
}

pub(super) async fn deploy(action: &Action<'_>) -> Answered {
    let name = action.text("name");
    let request = proto::DeployRequest {
        bundle_path: action.text("bundle"),
        name: name.clone(),
        capital: action.text("capital"),
        venue: action.text("venue"),
        stage: action.text("stage"),
        policies: policies(action),
        certificate_path: action.text("certificate"),
        override_gates: action.has("override"),
        dry_run: action.has("preview"),
        reason: action.text("reason"),
    };
    let response = action.service.deploy(action.request(request)).await?.into_inner();
    Ok(answer(action, tr!(action.language, "{name} is deployed.", "{name} 已部署。"), response))
}

pub(super) async fn go_live(action: &Action<'_>) -> Answered {
    let name = action.text("name");
    let request = proto::GoLiveRequest {
        paper_instance: action.text("instance"),
        name: name.clone(),
        capital: action.text("capital"),
        override_gates: action.has("override"),
        dry_run: action.has("preview"),
        reason: action.text("reason"),
        ..Default::default()
    };
    let response = action.service.go_live(action.request(request)).await?.into_inner();
    Ok(answer(action, tr!(action.language, "{name} is deployed with live money.", "{name} 已部署为实盘。"), response))
}

pub(super) async fn replace(action: &Action<'_>) -> Answered {
    let name = action.text("instance");
    let request = proto::ReplaceBundleRequest {
        instance: name.clone(),
        bundle_path: action.text("bundle"),
        certificate_path: action.text("certificate"),
        override_gates: action.has("override"),
        dry_run: action.has("preview"),
        reason: action.text("reason"),
    };
    let before = action.state();
    let response = action.service.replace_bundle(action.request(request)).await?.into_inner();
    let earlier = name.parse().ok().and_then(|name| before.instances.get(&name));
    let said = if earlier.is_some_and(|instance| instance.spec.bundle.to_string() == response.bundle_hash) {
        tr!(action.language, "{name} ran that bundle already.", "{name} 此前已在运行该策略包。")
    } else {
        tr!(action.language, "{name} now runs the new bundle.", "{name} 已改用新的策略包。")
    };
    Ok(answer(action, said, response))
}

pub(super) async fn roll_back(action: &Action<'_>) -> Answered {
    let name = action.text("instance");
    let request = proto::RollBackRequest {
        instance: name.clone(),
        to_bundle_hash: action.text("to"),
        reason: action.text("reason"),
    };
    let stage =
        i18n::term(action.language, action.service.roll_back(action.request(request)).await?.into_inner().stage);
    Ok(Answer::Done(tr!(
        action.language,
        "{name} runs its earlier bundle, at stage {stage}.",
        "{name} 已回滚到上一个策略包，处于{stage}阶段。"
    )))
}
