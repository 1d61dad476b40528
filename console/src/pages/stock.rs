//! One instrument: who holds it, its price with our trades, and its score and rank over time.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use qlive_contracts::{Book, Day, Instance, Rank, Side, Symbol};
use qlive_replay::LedgerFill;
use qlive_reports::{
    by_hand::parse_instrument,
    instrument_history::Ranks,
    output::chart::{Marker, Series},
};

use crate::{
    charts::{Format, figure, range_links, range_start},
    forms::{Fields, field, link_with},
    parts::grouped,
    review_cache::Curve,
    view::View,
};

const FILLS_SHOWN: usize = 10;
const PRICE: Format = [|price| format!("{price:.2}"), |price| format!("{price:.3}")];
const SCORE: Format = [|score| format!("{score:.3}"), |score| format!("{score:.5}")];
/// Ranks are drawn below zero, so that the best is at the top. No rank is zero or a fraction.
const RANK: Format = [|rank| if rank < 0.0 && rank.fract() == 0.0 { (-rank).to_string() } else { String::new() }; 2];

pub(crate) fn page(view: &View<'_>, code: &str, query: &Fields) -> Response {
    let symbol = match parse_instrument(code) {
        Ok(symbol) => symbol,
        Err(cause) => {
            return view.refusal_page(StatusCode::NOT_FOUND, view.t("Instrument", "证券"), &view.sentence(cause));
        }
    };
    let profile = view.service.security_master.profile(symbol);
    let fills: Vec<&LedgerFill> = view.ledger.fills.iter().rev().filter(|fill| fill.trade.symbol == symbol).collect();
    let today = view.state.opened_day;
    let content = html! {
        @if let Some(industry) = &profile.industry { p.quiet { (**industry) } }
        section #holders .card { h2 { (view.t("Position", "持仓")) } (holders(view, symbol)) }
        (range_links(view, query))
        section #price .card { @match view.closes(symbol) {
            None => (view.pending()),
            Some(Err(cause)) => (view.failure(cause)),
            Some(Ok(closes)) => (price_chart(view, &closes, &fills, query, today)),
        } }
        section #scores .card { @match view.ranks(symbol) {
            None => (view.pending()),
            Some(Err(cause)) => (view.failure(cause)),
            Some(Ok(ranks)) => (score_charts(view, &ranks, query, today)),
        } }
        section #fills .card {
            h2 { (view.t("Our trades", "我们的成交")) }
            (super::fills::list(view, &fills[..fills.len().min(FILLS_SHOWN)], view.t("None yet.", "暂无成交。")))
            @if fills.len() > FILLS_SHOWN { p { a href={ "/fills?q=" (symbol) } { (view.t("All of its fills", "全部成交")) } } }
        }
    };
    let title = profile.name.map_or(symbol.to_string(), |name| format!("{name} {symbol}"));
    view.page(&title, &content).into_response()
}

fn holders(view: &View<'_>, symbol: Symbol) -> Markup {
    let books: Vec<(&Instance, Book)> =
        view.state.active_instances().map(|instance| (instance, view.book(instance))).collect();
    let own = books.iter().map(|(instance, book)| (view.instance(&instance.spec.name), Some(*instance), book, symbol));
    let unassigned = (html! { (view.t("Unassigned", "未分配")) }, None, &view.state.account.unassigned, symbol);
    let holdings = own.chain([unassigned]).filter(|(_, _, book, _)| book.positions.contains_key(&symbol));
    super::positions::list(view, view.t("Instance", "实例"), holdings)
}

/// A simulated home's history runs on past its clock, so the chart ends at the last close.
fn price_chart(view: &View<'_>, closes: &Curve, fills: &[&LedgerFill], query: &Fields, today: Option<Day>) -> Markup {
    let last = view.state.closed_day.unwrap_or(Day::MAX);
    let Some(&(latest, _)) = closes.iter().rfind(|(day, _)| *day <= last) else {
        return html! { p.quiet { (view.t("The history has no prices of it.", "历史数据中没有它的价格。")) } };
    };
    let start = range_start(query, today.unwrap_or(latest));
    let points = closes.iter().copied().filter(|(day, _)| (start..=last).contains(day)).collect();
    let marker = |fill: &&LedgerFill| {
        let trade = &fill.trade;
        Marker {
            class: if trade.side == Side::Buy { "up" } else { "down" },
            day: trade.at.day(),
            value: trade.price.as_f64(),
            note: format!("{} {} × {}", view.term(trade.side), grouped(trade.quantity), trade.price),
        }
    };
    let markers: Vec<Marker> = fills.iter().filter(|fill| fill.trade.at.day() >= start).map(marker).collect();
    let series = [Series { class: "own", label: view.t("Close", "收盘价"), points }];
    html! {
        (figure(view.t("Price, not adjusted, with our trades", "价格（不复权）与我们的成交"), 300.0, &series, &markers, PRICE))
        p.quiet { span.up { "● " (view.term(Side::Buy)) } " " span.down { "● " (view.term(Side::Sell)) } }
    }
}

fn score_charts(view: &View<'_>, ranks: &Ranks, query: &Fields, today: Option<Day>) -> Markup {
    let asked = field(query, "instance").parse().ok().and_then(|name| ranks.get_key_value(&name));
    let Some((chosen, days)) = asked.or(ranks.first_key_value()) else {
        return html! { p.quiet { (view.t("No instance has scored it.", "没有实例给它打过分。")) } };
    };
    let start = today.map_or(Day::MIN, |today| range_start(query, today));
    let series = |label, value: fn(&Rank) -> f64| {
        [Series { class: "own", label, points: days.range(start..).map(|(&day, rank)| (day, value(rank))).collect() }]
    };
    let score = view.t("Score", "得分");
    let rank = view.t("Rank", "排名");
    html! {
        p.pills { @for name in ranks.keys() {
            a href={ (link_with(query, "instance", name)) "#scores" } aria-current=[(name == chosen).then_some("true")] { (name) }
        } }
        (figure(score, 200.0, &series(score, |rank| rank.score), &[], SCORE))
        (figure(rank, 200.0, &series(rank, |rank| -f64::from(rank.rank)), &[], RANK))
    }
}
