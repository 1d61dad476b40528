//! RD-Agent's results, as the latest sync left them.

use axum::response::Html;
use maud::html;
use qlive_bridge::catalogue::Catalogue;
use serde_json::Value;

use crate::{
    console::{
        parts::{table, text},
        reader::View,
        session::Fields,
    },
    output::review_rows,
    words::tr,
};

const LOOPS_SHOWN: usize = 300;

pub(super) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let row = |it: &Value| {
        let share = |name: &str| text(it[name].as_f64().map(|it| format!("{:.2}%", it * 100.0)).unwrap_or_default());
        let factors = it["factors"].as_array().into_iter().flatten().filter_map(|factor| factor["factor"].as_str());
        let cells = [
            html! {
                (it["task"].as_str().unwrap_or_default()) " · " (it["loop"])
                @if it["new"] == true { " " span.tag.warn { (view.t("New", "新")) } }
                @if it["accepted"] == true { " " span.tag.good { (view.t("Accepted", "已采纳")) } }
                br; small { (factors.collect::<Vec<&str>>().join(", ")) }
            },
            text(it["ic"].as_f64().map(|ic| format!("{ic:.4}")).unwrap_or_default()),
            share("annual_return"),
            share("max_drawdown"),
            html! { code { (it["export_command"].as_str().unwrap_or_default()) } },
        ];
        (String::new(), cells)
    };
    let columns = [
        (view.t("Task and loop", "任务与轮次"), "wide first"),
        ("IC", "number"),
        (view.t("Excess return", "年化超额"), "number"),
        (view.t("Drawdown", "最大回撤"), "number"),
        (view.t("To import it", "导入方法"), "wide"),
    ];
    let content = html! {
        @match Catalogue::open(&view.service.setting.home.catalogue()).map(|it| review_rows::results(&it)) {
            Err(cause) => p.note.bad { (cause) },
            Ok(mut rows) => section #results .card {
                @let () = rows.sort_by_key(|row| row["new"] != true);
                p.quiet { (view.t("These figures are RD-Agent's own, until parity confirms them.", "以下为 RD-Agent 自报的数据，须经一致性验证确认。")) }
                (table(columns, rows.iter().take(LOOPS_SHOWN).map(row), view.t("None yet. `qlive research sync` fetches them.", "暂无结果。请运行 `qlive research sync`。")))
                @if rows.len() > LOOPS_SHOWN { p.quiet { (tr!(view.language, "{LOOPS_SHOWN} of {}.", "共 {} 条，仅显示 {LOOPS_SHOWN} 条。", rows.len())) } }
            },
        }
    };
    view.page(view.t("Research", "研究"), false, &content)
}
