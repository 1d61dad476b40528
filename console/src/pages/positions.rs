//! Each book's holdings, with the age of each price.

use axum::response::Html;
use maud::{Markup, html};
use qlive_contracts::{Book, Instance, MarkDate, Position, Reason, Symbol, Timestamp};
use qlive_reports::{i18n, tr};

use crate::{
    forms::Fields,
    parts::{change, grouped, share, table, text, yuan},
    view::View,
};

/// A stock whose quote is this far behind the rest of the feed has stopped being quoted.
const LONGEST_LAG_MS: i64 = 300_000;

pub(crate) fn page(view: &View<'_>, _: &Fields) -> Html<String> {
    let account = &view.state.account;
    let content = html! {
        @if view.state.active_instances().next().is_none() { (super::deploy::first_steps(view)) }
        @for instance in view.state.active_instances() {
            section.card.(instance.spec.venue) id={ "book-" (instance.spec.name) } {
                h2 { (view.instance(&instance.spec.name)) }
                (book(view, Some(instance), &view.book(instance)))
            }
        }
        @if account.opened_on.is_some() {
            section #unassigned .card.live { h2 { (view.t("The rest of the broker's account", "券商账户中未分配的部分")) } (book(view, None, &account.unassigned)) }
        }
    };
    view.page(view.t("Positions", "持仓"), &content)
}

/// Says how old the prices behind a total are.
pub(super) fn valuation_note(view: &View<'_>) -> Markup {
    let is_behind = view.conditions().feed_trouble().is_some();
    html! {
        @if view.state.current_day().is_some() {
            p.quiet { small.trouble[is_behind] { (tr!(view.language, "Valued at the feed's prices: {}.", "按实时行情估值：{}。", view.latest_quote())) } }
        } @else if let Some(day) = view.state.closed_day {
            p.quiet { small { (tr!(view.language, "Valued as {day} closed.", "按 {day} 收盘时估值。")) } }
        }
    }
}

/// Says where a holding's price is from, and when. It is marked as trouble if the market has moved on since.
pub(super) fn price_age(view: &View<'_>, instance: Option<&Instance>, symbol: Symbol, position: &Position) -> Markup {
    let language = view.language;
    let quoted_at = instance.and_then(|instance| view.quoted(&instance.spec.name, symbol)).map(|(_, at)| at);
    let now = view.service.now();
    let is_trading =
        view.state.current_day().is_some() && now.time() >= view.service.context.rules.market.sessions.morning;
    let age = |at: Timestamp| view.duration((now.millis() - at.millis()).max(0) / 1000);
    let is_frozen = |at: Timestamp| {
        let lag_ms = view.health.latest_quote_ms - at.millis();
        view.conditions().feed_trouble().is_some() || lag_ms > LONGEST_LAG_MS
    };
    let (said, is_behind) = match (quoted_at, position.mark_date) {
        (Some(at), _) if is_frozen(at) => {
            let time = at.time();
            (tr!(language, "frozen since {time}, {} ago", "{time} 起未更新，已 {}", age(at)), true)
        }
        (Some(at), _) => (tr!(language, "feed, {} ago", "实时，{}前", age(at)), false),
        (None, Some(MarkDate { day, is_close: true })) => {
            (tr!(language, "close of {day}", "{day} 收盘"), is_trading || Some(day) < view.state.closed_day)
        }
        (None, Some(MarkDate { day, is_close: false })) => {
            (tr!(language, "before the close of {day}", "{day} 收盘之前"), true)
        }
        (None, None) => (tr!(language, "last booked price, not quoted since", "最近入账价，此后没有行情"), true),
    };
    html! { small.age.trouble[is_behind] { (said) } }
}

fn book(view: &View<'_>, instance: Option<&Instance>, book: &Book) -> Markup {
    let mut positions: Vec<(&Symbol, &Position)> = book.positions.iter().collect();
    positions.sort_by_key(|(_, position)| -position.value());
    let holdings = positions.into_iter().map(|(&symbol, _)| (view.instrument(symbol), instance, book, symbol));
    html! {
        p.quiet { (tr!(view.language, "Equity {} · cash {}", "总资产 {} · 现金 {}", yuan(book.equity()), yuan(book.cash))) }
        (list(view, view.t("Instrument", "证券"), holdings))
    }
}

/// Each holding comes with what its first cell shows, and with its owner and book.
pub(super) fn list<'a>(
    view: &View<'_>,
    heading: &str,
    holdings: impl Iterator<Item = (Markup, Option<&'a Instance>, &'a Book, Symbol)>,
) -> Markup {
    let row = |(title, instance, book, symbol): (Markup, Option<&Instance>, &Book, Symbol)| {
        let position = &book.positions[&symbol];
        let profit = position.value() - position.cost;
        let exit = instance.and_then(|instance| instance.exits.get(&symbol));
        let cells = [
            html! { (title) @if let Some(exit) = exit { br; span.trouble { (i18n::reason(view.language, &Reason::Stop(exit.stop))) } } },
            text(grouped(position.quantity)),
            text(grouped(position.sellable)),
            html! { (position.mark) br; (price_age(view, instance, symbol, position)) },
            text(yuan(position.value())),
            text(share(position.value(), book.equity())),
            change(profit, profit.checked_div(position.cost)),
        ];
        (String::new(), cells)
    };
    let columns = [
        (heading, "wide first"),
        (view.t("Shares", "数量"), "number"),
        (view.t("Sellable", "可卖"), "number"),
        (view.t("Price", "价格"), "number"),
        (view.t("Value", "市值"), "number"),
        (view.t("Weight", "权重"), "number"),
        (view.t("Over cost", "浮动盈亏"), "number"),
    ];
    table(columns, holdings.map(row), view.t("No holdings.", "没有持仓。"))
}
