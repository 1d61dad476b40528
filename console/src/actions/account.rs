//! Ends a doubt about the broker's account, and voids a fill that was entered.

use qlive_reports::tr;
use qlive_runtime::proto::{self, control_server::Control, settle_request::Subject};

use super::{Action, Answer, Answered};

pub(super) async fn settle(action: &Action<'_>) -> Answered {
    let language = action.language;
    let number = action.number("disagreement")?;
    let request = proto::SettleRequest {
        subject: Some(number.map_or_else(|| Subject::OrderId(action.text("order")), Subject::Disagreement)),
        instance: action.has("instance").then(|| action.text("instance")),
        reason: action.text("reason"),
    };
    let before = action.state();
    action.service.settle(action.request(request)).await?;
    let after = action.state();
    Ok(if before.account.disagreement == after.account.disagreement && before.orders == after.orders {
        Answer::Unchanged(tr!(language, "Nothing changed: that was settled already.", "没有变化：此前已处理。"))
    } else {
        Answer::Done(tr!(
            language,
            "Settled. Live buys go out again once the books are found equal to the broker's.",
            "已处理。账目与券商核对一致后，实盘买入即恢复。"
        ))
    })
}

pub(super) async fn void(action: &Action<'_>) -> Answered {
    let id = action.text("fill");
    let request = proto::VoidTradeRequest { order_id: id.clone(), reason: action.text("reason") };
    action.service.void_trade(action.request(request)).await?;
    Ok(Answer::Done(tr!(action.language, "{id} is void.", "{id} 已作废。")))
}
