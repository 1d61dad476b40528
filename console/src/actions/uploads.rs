//! Takes a broker's trade file, or a table of target weights. The page's script sends the file in Base64.

use base64::{Engine, engine::general_purpose::STANDARD};
use qlive_contracts::{BadInput, Day};
use qlive_reports::{by_hand::Upload, tr};
use qlive_runtime::{
    control::{Role, target_rows, trade_message},
    proto::{self, control_server::Control},
};
use tonic::Status;

use super::{Action, Answer, Answered, invalid};

/// Reading a workbook can take a while, so it is done off the threads that serve.
async fn read<T: Send + 'static>(
    action: &Action<'_>,
    reader: impl FnOnce(&Upload) -> Result<T, BadInput> + Send + 'static,
) -> Result<T, Status> {
    action.require(Role::Trader)?;
    let content = match STANDARD.decode(action.text("content")) {
        Ok(content) if !content.is_empty() => content,
        _ => {
            return action
                .refuse("choose a file that is not empty, with scripts on", "请选择一个非空的文件，并启用脚本");
        }
    };
    let upload = Upload { name: action.text("file"), content };
    let reading = tokio::task::spawn_blocking(move || reader(&upload));
    reading.await.map_err(|cause| Status::internal(cause.to_string()))?.map_err(invalid)
}

pub(super) async fn trades(action: &Action<'_>) -> Answered {
    let language = action.language;
    let day: Option<Day> = action.has("day").then(|| action.text("day").parse()).transpose().map_err(invalid)?;
    let file = read(action, move |upload| upload.trades(day)).await?;
    let request = proto::EnterTradesRequest {
        instance: action.text("instance"),
        trades: file.trades.iter().map(trade_message).collect(),
        with_unplanned: action.has("unplanned"),
        dry_run: action.has("preview"),
        reason: action.text("reason"),
    };
    let answer = action.service.enter_trades(action.request(request)).await?.into_inner();

    let count = |word: &str| answer.outcomes.iter().filter(|outcome| *outcome == word).count();
    let booked = count("booked");
    let mut said = if action.has("preview") {
        tr!(language, "This is a preview. Trades that would be booked: {booked}.", "以下为预览。将入账 {booked} 笔。")
    } else {
        tr!(language, "Trades booked: {booked}.", "已入账 {booked} 笔。")
    };
    said += &tr!(
        language,
        " On record already: {}. In no plan, and left out: {}. Rows that are not trades: {}.",
        "已有记录 {} 笔；不在计划内而未入账 {} 笔；非成交记录 {} 行。",
        count("repeat"),
        count("unplanned"),
        file.others.len()
    );
    let said = action.with_warnings(said, &answer.warnings);
    Ok(if booked == 0 || action.has("preview") { Answer::Unchanged(said) } else { Answer::Noted(said) })
}

pub(super) async fn targets(action: &Action<'_>) -> Answered {
    let table = read(action, Upload::weights).await?;
    let name = action.text("instance");
    let rows = target_rows(table, &action.state(), &name.parse().map_err(invalid)?);
    let request =
        proto::SetTargetsRequest { instance: name.clone(), rows, sequence: None, reason: action.text("reason") };
    let dates = action.service.set_targets(action.request(request)).await?.into_inner().dates.len();
    Ok(Answer::Done(tr!(
        action.language,
        "Dates of the file for which {name} now has targets: {dates}. Each trades on the next trading day.",
        "{name} 现有该文件中 {dates} 个日期的目标权重，各在下一个交易日交易。"
    )))
}
