//! What stands in the way of trading, as far as the journal knows.

use qlive_config::Language;
use qlive_contracts::{OrderState, State};

use super::{catalogue::sentence, events::switch};
use crate::tr;

const DIFFERENCES_SHOWN: usize = 2;

/// The command line shows these texts too, so their English stays as it was stored.
fn in_chinese(language: Language, stored: &str) -> String {
    if language == Language::Chinese { sentence(language, stored) } else { stored.to_owned() }
}

pub fn reconciliation_breaks(language: Language, state: &State) -> impl Iterator<Item = String> {
    let differences = state.account.disagreement.iter().map(move |disagreement| {
        let shown = disagreement.differences.iter().take(DIFFERENCES_SHOWN);
        let mut listed: Vec<String> = shown.map(|difference| in_chinese(language, &difference.to_string())).collect();
        if let more @ 1.. = disagreement.differences.len() - listed.len() {
            listed.push(tr!(
                language,
                "and {more} more, which `qlive account` lists",
                "另有 {more} 项，见 `qlive account`"
            ));
        }
        tr!(
            language,
            "No live order goes out until an admin runs `qlive settle`: {}",
            "实盘买入已暂停，需管理员运行 `qlive settle`：{}",
            listed.join("; ")
        )
    });
    let unknown = state.orders.open().filter(|order| order.state == OrderState::Unknown).map(move |order| {
        tr!(
            language,
            "The outcome of order {} is unknown, so no live buy goes out.",
            "委托 {} 状态未知，实盘买入已暂停。",
            order.terms.id
        )
    });
    differences.chain(unknown)
}

pub fn halts(language: Language, state: &State) -> impl Iterator<Item = String> {
    let told = move |what: String| tr!(language, "A kill switch is in force ({what}).", "熔断开关生效中（{what}）。");
    state.halts.iter().map(move |halt| told(switch(language, &halt.switch)))
}

pub fn unplanned(language: Language, state: &State) -> impl Iterator<Item = String> {
    state.active_instances().filter_map(move |instance| {
        let problem = in_chinese(language, instance.planning_problem.as_ref()?);
        Some(tr!(language, "{} has no plan: {problem}", "{} 没有计划：{problem}", instance.spec.name))
    })
}
