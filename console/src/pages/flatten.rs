//! What a flatten has left to sell, and why each holding is still there.

use maud::{Markup, html};
use qlive_contracts::{Instance, Position, Purpose, Side, Stage, Strength, Symbol};
use qlive_reports::tr;

use crate::{
    parts::{grouped, table, text, yuan},
    view::View,
};

pub(super) fn card(view: &View<'_>) -> Markup {
    if !view.state.halts.iter().any(|halt| halt.switch.strength == Strength::Flatten) {
        return html! {};
    }
    let mut rows = Vec::new();
    for instance in view.state.active_instances() {
        for (&symbol, position) in &view.book(instance).positions {
            if view.state.is_flattening(&instance.spec, Some(symbol)) {
                let cells = [
                    view.instrument(symbol),
                    view.instance(&instance.spec.name),
                    text(grouped(position.quantity)),
                    text(yuan(position.value())),
                    text(why_left(view, instance, symbol, position)),
                ];
                rows.push((String::new(), cells));
            }
        }
    }
    let columns = [
        (view.t("Instrument", "证券"), "wide first"),
        (view.t("Instance", "实例"), ""),
        (view.t("Shares", "数量"), "number"),
        (view.t("Value", "市值"), "number"),
        (view.t("Why it is left", "尚未卖出的原因"), "wide"),
    ];
    html! {
        section #flatten .card {
            h2 { (view.t("Left to sell", "待卖出的持仓")) }
            (table(columns, rows, view.t("Nothing is left to sell.", "没有待卖出的持仓。")))
        }
    }
}

fn why_left(view: &View<'_>, instance: &Instance, symbol: Symbol, position: &Position) -> String {
    let language = view.language;
    let name = &instance.spec.name;
    if instance.stage == Stage::Advice {
        return tr!(language, "At advice nothing is sent. Sell it by hand.", "仅建议阶段不会下单，请手工卖出。");
    }
    let mut orders = view.state.orders.open_in(symbol);
    if let Some(order) = orders.find(|order| order.terms.instance == *name && order.terms.side == Side::Sell) {
        let shares = grouped(order.open_quantity());
        return tr!(
            language,
            "An order for {shares} at {} has not filled yet.",
            "{shares} 股的委托（价格 {}）尚未成交。",
            order.terms.limit
        );
    }
    let plans =
        view.state.plans.values().filter(|open| open.plan.instance == *name && open.plan.purpose == Purpose::Flatten);
    let mut lines = plans.flat_map(|open| open.lines().map(move |(line, progress)| (open, line, progress)));
    let Some((open, line, progress)) =
        lines.find(|(_, line, progress)| line.symbol == symbol && progress.end.is_none())
    else {
        return tr!(language, "Its sale has not been planned yet.", "尚未生成卖出计划。");
    };
    let day = open.plan.trade_day;
    let conditions = view.conditions();
    if view.state.current_day() == Some(day) && !position.sellable.is_positive() {
        tr!(
            language,
            "These shares have not settled (T+1). They are sold on the next trading day.",
            "这些股份尚未交收（T+1），将在下一个交易日卖出。"
        )
    } else if let Some(cause) = conditions.general(open, line).or_else(|| conditions.own(progress)) {
        tr!(language, "{cause}. The sale is planned for {day}.", "{cause}。计划于 {day} 卖出。")
    } else {
        tr!(language, "It is sold when the market takes orders on {day}.", "将在 {day} 的交易时段卖出。")
    }
}
