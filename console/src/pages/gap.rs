//! Why an instance's profit differs from research: the ladder as a waterfall, the trades behind it, and its costs.

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::{Instance, Money, RefusalCode, Venue};
use qlive_replay::{Dealt, Ladder, Step, Summary};
use qlive_reports::{output::review_rows::yuan, trade_effects::TradeEffect};
use rust_decimal::prelude::ToPrimitive;

use super::fills::basis_points;
use crate::{
    forms::{Fields, encoded, field},
    listing::paged,
    parts::{change, grouped, table, text},
    review_cache::Explanation,
    view::View,
};

fn path(instance: &Instance) -> String {
    format!("/gap?instance={}", encoded(&instance.spec.name.to_string()))
}

pub(crate) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let instances = &view.state.instances;
    let asked = field(query, "instance").parse().ok().and_then(|name| instances.get(&name));
    let chosen = asked.or(view.state.active_instances().next());
    let content = html! {
        p #choice .pills { @for (name, instance) in instances {
            a href=(path(instance)) aria-current=[chosen.filter(|chosen| chosen.spec.name == *name).map(|_| "true")] { (name) }
        } }
        @match chosen {
            Some(instance) => (explanation(view, instance, query)),
            None => (super::deploy::first_steps(view)),
        }
    };
    view.page(view.t("The gap to research", "与回测的差异"), &content)
}

fn explanation(view: &View<'_>, instance: &Instance, query: &Fields) -> Markup {
    let step = Step::ALL.into_iter().find(|step| step.word() == field(query, "step"));
    html! {
        @match view.explanation(instance) {
            None => (view.pending()),
            Some(Err(cause)) => (view.failure(cause)),
            Some(Ok(found)) if found.ladder.days.is_empty() => p.quiet { (view.t("It begins after the first close.", "首个交易日收盘后开始显示。")) },
            Some(Ok(found)) => {
                section #ladder .card.(instance.spec.venue) { (waterfall(view, instance, &found.ladder)) }
                @if let Some(step) = step { section #behind .card { (trades(view, &found, step, query)) } }
                section #costs .card {
                    (costs(view, &found.costs))
                    p { a href={ "/orders?sort=cost&instance=" (encoded(&instance.spec.name.to_string())) } { (view.t("The costliest orders", "成本最高的委托")) } }
                }
                @match view.health_of(instance) {
                    None => (view.pending()),
                    Some(Err(cause)) => (view.failure(cause)),
                    Some(Ok(all)) => @for health in all.iter().rev() { (super::health::card(view, health)) },
                }
            }
        }
    }
}

fn definition(view: &View<'_>, step: Step) -> &'static str {
    match step {
        Step::LiveData => view.t("The data on the day, against today's history", "当时所用的数据与现在的历史数据之差"),
        Step::ExchangeRules => view.t("Whole lots, price limits, suspensions and T+1", "整手、涨跌停、停牌和 T+1"),
        Step::Fees => view.t("Real fees and tax, against the backtest's", "实际费用和税与回测假设之差"),
        Step::Risk => view.t("Lines that risk held back, stops and flattens", "被风控拦截的行、止盈止损和清仓"),
        Step::People => view.t(
            "Lines rejected, shrunk or approved late, and trades by hand",
            "被拒绝、缩减或较晚批准的行，以及手工交易",
        ),
        Step::Unfilled => view.t("What the market did not fill", "市场未能成交的部分"),
        Step::Slippage => view.t("Real prices, against the backtest's", "实际成交价与回测价格之差"),
        Step::Residual => view.t("What the other steps leave over", "其他环节未能解释的部分"),
    }
}

fn waterfall(view: &View<'_>, instance: &Instance, ladder: &Ladder) -> Markup {
    let total = ladder.total();
    let (low, high) = total
        .profits
        .iter()
        .fold((Money::ZERO, Money::ZERO), |(low, high), &shortfall| (low.min(shortfall), high.max(shortfall)));
    let x = |profit: Money| {
        (profit - low).checked_div(high - low).and_then(|share| share.to_f64()).unwrap_or_default() * 1000.0
    };
    let bar = |from: Money, to: Money, is_step: bool| {
        html! {
            svg.bar viewBox="-3 0 1006 10" preserveAspectRatio="none" aria-hidden="true" {
                line x1=(x(Money::ZERO)) x2=(x(Money::ZERO)) y1="0" y2="10" {}
                rect .up[is_step && to > from] .down[is_step && to < from] x=(x(from.min(to))) width=((x(to) - x(from)).abs().max(2.0)) height="10" {}
            }
        }
    };
    let end = |word: &str, profit: Money| {
        (String::new(), [html! { b { (view.term(word)) } }, bar(Money::ZERO, profit, false), change(profit, None)])
    };
    let steps = Step::ALL.map(|step| {
        let name = html! { a href={ (path(instance)) "&step=" (step.word()) "#behind" } { (view.term(step.word())) } br; small { (definition(view, step)) } };
        let [from, to] = [0, 1].map(|after| total.profits[step as usize + after]);
        (format!("step-{}", step.word()), [name, bar(from, to, true), change(to - from, None)])
    });
    let rows = [end("research", total.research())].into_iter().chain(steps).chain([end("actual", total.actual())]);
    html! {
        h2 { (view.t("Profit", "盈亏")) " " small { @if let Some((first, last)) = ladder.days[0].date.zip(total.date) { (first) " – " (last) } } }
        p #total {
            (view.t("Trading made ", "实际盈亏 ")) (change(total.actual(), None))
            (view.t(" CNY, and research would have made ", " 元，回测盈亏 ")) (change(total.research(), None))
            (view.t(" CNY. The gap is ", " 元，差异为 ")) b { (change(total.actual() - total.research(), None)) } (view.t(" CNY.", " 元。"))
        }
        @if let Some(profit) = ladder.t_plus_one {
            p { (view.t("Of the exchange's rules, T+1 accounts for ", "交易所规则中，T+1 的影响为 ")) (change(profit, None)) (view.t(" CNY.", " 元。")) }
        }
        @if instance.spec.venue == Venue::Paper { p.quiet { (view.t("Its fills are simulated.", "成交为模拟成交。")) } }
        @if ladder.is_unexplained() { p.note.warn { (view.t("A large part of the gap cannot be explained.", "差异中有较大部分无法解释。")) } }
        div.compact.drivers.waterfall { (table([(view.t("Step", "环节"), ""), ("", ""), (view.t("CNY", "元"), "number")], rows, "")) }
    }
}

fn cause(view: &View<'_>, TradeEffect { line, rule, .. }: &TradeEffect) -> Markup {
    let rule = match rule {
        Some(RefusalCode::PriceLimit) => view.t(
            "It opened or closed at its price limit, or had one price all day.",
            "开盘或收盘时处于涨跌停价，或全天一字板。",
        ),
        Some(RefusalCode::Suspended) => view.t("It was suspended.", "当日停牌。"),
        Some(_) => view.t("The order was under one lot.", "委托不足一手。"),
        None => view.t(
            "No limit, suspension or lot rule shows on that day. The two books held different stocks or cash by then.",
            "当日未见涨跌停、停牌或不足一手。此时两个账簿的持仓或现金已经不同。",
        ),
    };
    html! { (view.order_reason(&line.cause)) @if line.step == Step::ExchangeRules { br; small { (rule) } } }
}

fn trades(view: &View<'_>, found: &Explanation, step: Step, query: &Fields) -> Markup {
    let effects: Vec<&TradeEffect> = found.effects.iter().filter(|trade| trade.line.step == step).collect();
    let (shown, paging) = paged(view, query, &effects);
    let money = |amount: f64| Money::try_from(amount).unwrap_or_default();
    let listed = money(effects.iter().filter_map(|trade| trade.effect).sum());
    let dealt = |dealt: Dealt| {
        html! {
            @if dealt.shares > 0.0 { (grouped(dealt.shares.round())) " × " (format!("{:.3}", dealt.value / dealt.shares)) br; small { (view.t("fees ", "费用 ")) (yuan(dealt.fees)) } } @else { "–" }
        }
    };
    let row = |trade: &&TradeEffect| {
        let line = &trade.line;
        let cells = [
            text(line.date),
            view.trade(line.side, line.symbol),
            trade.effect.map_or(text("–"), |effect| change(money(effect), None)),
            dealt(line.before),
            dealt(line.after),
            cause(view, trade),
            html! { @for id in &line.orders { @if id.starts_with('E') { a href={ "/orders/" (id) } { (id) } } @else { (id) } " " } },
        ];
        (String::new(), cells)
    };
    let columns = [
        (view.t("Day", "日期"), "fixed"),
        (view.t("Trade", "方向与证券"), "wide first"),
        (view.t("Effect, CNY", "影响（元）"), "number effect"),
        (view.t("Without this step", "计入前"), "number"),
        (view.t("With it", "计入后"), "number"),
        (view.t("Cause", "原因"), "wide"),
        (view.t("Orders", "委托"), "fixed"),
    ];
    html! {
        h2 { (view.term(step.word())) " " (change(found.ladder.total().step(step), None)) }
        @if !effects.is_empty() {
            p {
                (view.t("The trades below come to ", "下列交易合计 ")) (change(listed, None))
                (view.t(" CNY. The other ", " 元。其余 ")) (change(found.ladder.total().step(step) - listed, None))
                (view.t(" CNY is from sizes and later trades that only follow from another book.", " 元来自账簿不同所带来的数量差异和后续交易。"))
            }
            p.quiet {
                (view.t("The costliest is first. ", "成本最高的在前。"))
                @if !matches!(step, Step::Fees | Step::Slippage) { (view.t(
                    "An effect values the shares that differ at the last close, so a purchase and its later sale partly cancel.",
                    "影响按期末收盘价计算相差的股份，因此一笔买入与其后的卖出会部分抵消。",
                )) }
            }
        }
        (table(columns, shown.iter().map(row), view.t("No trade was added, dropped or changed in itself. Any amount is from sizes that follow from another book.", "没有交易被增加、取消或直接改变。若有金额，则来自账簿不同所带来的数量差异。")))
        (paging)
    }
}

fn costs(view: &View<'_>, costs: &Summary) -> Markup {
    let against = [
        view.t("Against research", "对比回测价"),
        view.t("Against the plan", "对比决策价"),
        view.t("Against arrival", "对比到达价"),
        view.t("Against VWAP", "对比区间均价"),
    ];
    let shortfall = costs.shortfall;
    let parts = [
        ("approval_delay", shortfall.approval_delay),
        ("spread", shortfall.spread),
        ("impact", shortfall.impact),
        ("fees", shortfall.fees),
        ("missed", shortfall.missed),
    ];
    html! {
        h2 { (view.t("Slippage", "滑点")) " " small { (view.t("a cost is positive", "正数为成本")) } @if costs.is_simulated { " " span.tag { (view.t("Simulated", "模拟")) } } }
        dl.figures { @for (name, cost) in against.into_iter().zip(costs.slippage()) {
            div { dt { (name) } dd { (basis_points(cost)) } }
        } }
        h3 { (view.t("Implementation shortfall", "执行落差")) " " (grouped(yuan(shortfall.total()))) }
        dl.figures { @for (word, amount) in parts { div { dt { (view.term(word)) } dd { (grouped(yuan(amount))) } } } }
    }
}
