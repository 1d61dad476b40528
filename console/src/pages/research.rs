//! RD-Agent's results, as the syncs have left them, and the way from one to trading it.

use axum::response::Html;
use maud::{Markup, html};
use qlive_bridge::catalogue::{Catalogue, Loop};
use qlive_reports::{
    output::{review_rows::export_command, shell_word},
    tr,
};

use crate::{
    forms::Fields,
    listing::paged,
    parts::{table, text},
    view::View,
};

/// Names the latest sync in what a user has seen.
pub(crate) const SUBJECT: &str = "research";

struct Found<'a> {
    task: &'a str,
    number: i64,
    result: &'a Loop,
    export_command: Option<String>,
    is_new: bool,
}

pub(crate) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let content = match Catalogue::open(&view.service.context.home.catalogue()) {
        Ok(catalogue) => results(view, &catalogue, query),
        Err(cause) => view.failure(cause),
    };
    view.page(view.t("Research", "研究"), &content)
}

fn results(view: &View<'_>, catalogue: &Catalogue, query: &Fields) -> Markup {
    let seen = view.memory.seen(&view.visitor.caller.name, SUBJECT).unwrap_or_default();
    let mut all = Vec::new();
    for (id, task) in catalogue.tasks.iter().rev() {
        for (&number, result) in task.loops.iter().rev() {
            let export_command = export_command(task, id, number);
            let has_result = result.ic.or(result.annual_return).is_some() || export_command.is_some();
            all.push(Found {
                task: id,
                number,
                result,
                export_command,
                is_new: has_result && u64::from(result.found_in) > seen,
            });
        }
    }
    all.sort_by_key(|found| !found.is_new);
    let (shown, paging) = paged(view, query, &all);
    let columns = [
        (view.t("Task and loop", "任务与轮次"), "wide first"),
        ("IC", "number"),
        (view.t("Excess return", "年化超额"), "number"),
        (view.t("Drawdown", "最大回撤"), "number"),
        ("", "wide"),
    ];
    let mark = html! { input type="hidden" name="number" value=(catalogue.syncs); button { (view.t("Mark all as seen", "全部标为已读")) } };
    html! {
        section #results .card {
            @if all.is_empty() {
                p.quiet { (view.t("None yet. This fetches RD-Agent's results: ", "暂无结果。以下命令可获取 RD-Agent 的结果：")) code { "qlive research sync" } }
            } @else {
                p.quiet { (view.t("These figures are RD-Agent's own, until parity confirms them.", "以下为 RD-Agent 自报的数据，须经一致性验证确认。")) }
                @if all[0].is_new { (view.form("dismiss-research", "", &mark)) }
                (table(columns, shown.iter().map(|found| row(view, found)), ""))
                (paging)
            }
        }
    }
}

fn row(view: &View<'_>, found: &Found<'_>) -> (String, [Markup; 5]) {
    let result = found.result;
    let percent =
        |figure: Option<f64>| text(figure.map(|figure| format!("{:.2}%", figure * 100.0)).unwrap_or_default());
    let cells = [
        html! {
            (found.task) " · " (found.number)
            @if found.is_new { " " span.tag.warn { (view.t("New", "新")) } }
            @if result.is_accepted == Some(true) { " " span.tag.good { (view.t("Accepted", "已采纳")) } }
            br; small translate="no" { (result.factors.join(", ")) }
        },
        text(result.ic.map(|ic| format!("{ic:.4}")).unwrap_or_default()),
        percent(result.annual_return),
        percent(result.max_drawdown),
        html! { details { summary { (view.t("Trade it", "用它交易")) } (steps(view, found)) } },
    ];
    (format!("loop-{}-{}", found.task, found.number), cells)
}

fn steps(view: &View<'_>, found: &Found<'_>) -> Markup {
    let data = view.service.context.config.history.as_deref().map_or("DATA".to_owned(), shell_word);
    html! {
        ol {
            li {
                @if found.export_command.is_some() { (view.t("Export it, in RD-Agent's Python:", "在 RD-Agent 的 Python 环境中导出：")) }
                @else { (tr!(view.language, "The sync did not say where loop {} is. Export it from its workspace folder:", "同步结果中没有第 {} 轮的位置。请从其工作区文件夹导出：", found.number)) }
                br; code { (found.export_command.as_deref().unwrap_or("qlive-export --out export WORKSPACE")) }
            }
            li { (view.t("Prove it:", "验证：")) br; code { "qlive parity export --data " (data) " --out proof" } }
            li { @if view.visitor.is_admin() { a href="/deploy" { (view.t("Deploy it on paper", "部署到模拟盘")) } } @else { (view.t("Have an admin deploy it on paper", "请管理员把它部署到模拟盘")) } }
        }
    }
}
