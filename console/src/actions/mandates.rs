//! Approves and withdraws an intraday instance's mandate.

use qlive_reports::tr;
use qlive_runtime::proto::{self, control_server::Control};
use rust_decimal::Decimal;
use tonic::Status;

use super::{Action, Answer, Answered};

/// The form has percentages, and the service takes shares.
fn share(action: &Action<'_>, name: &str) -> Result<String, Status> {
    match action.text(name).parse::<Decimal>() {
        Ok(percent) => Ok((percent / Decimal::ONE_HUNDRED).normalize().to_string()),
        Err(_) => action.refuse("each limit must be a number", "每项限额都必须是数字"),
    }
}

pub(super) async fn approve(action: &Action<'_>) -> Answered {
    let name = action.text("instance");
    let only = action.text("only");
    let request = proto::ApproveMandateRequest {
        instance: name.clone(),
        bundle_hash: action.text("bundle"),
        day: action.text("day"),
        instruments: only.split([',', '，', '、', ' ']).filter(|it| !it.is_empty()).map(str::to_owned).collect(),
        max_gross_exposure: share(action, "gross")?,
        max_turnover: share(action, "turnover")?,
        max_loss: share(action, "loss")?,
        reason: String::new(),
    };
    Ok(match action.service.approve_mandate(action.request(request)).await?.into_inner().approvals_needed {
        0 => Answer::Done(tr!(action.language, "The mandate of {name} is in force.", "{name} 的授权已生效。")),
        _ => Answer::Noted(tr!(
            action.language,
            "You have approved the mandate of {name}. A second person must too.",
            "你已批准 {name} 的授权，还需第二人批准。"
        )),
    })
}

pub(super) async fn withdraw(action: &Action<'_>) -> Answered {
    let name = action.text("instance");
    let request = proto::WithdrawMandateRequest { instance: name.clone(), reason: String::new() };
    action.service.withdraw_mandate(action.request(request)).await?;
    Ok(Answer::Done(tr!(
        action.language,
        "{name} has no mandate, so each of its plans waits.",
        "{name} 现在没有授权，每个计划都要等待审批。"
    )))
}
