//! What several pages are made of.

use maud::{Markup, html};
use qlive_contracts::{Fact, InstanceName, Money, Record, Side, Symbol, cents};
use rust_decimal::Decimal;

use super::reader::View;
use crate::words::{self, tr};

/// With separators of thousands.
pub(super) fn grouped(number: impl ToString) -> String {
    let text = number.to_string();
    let (start, end) = (usize::from(text.starts_with('-')), text.find('.').unwrap_or(text.len()));
    let comma = |at: usize| (at > start && at < end && (end - at).is_multiple_of(3)).then_some(',');
    text.char_indices().flat_map(|(at, digit)| comma(at).into_iter().chain([digit])).collect()
}

pub(super) fn yuan(amount: Money) -> String {
    grouped(cents(amount))
}

pub(super) fn share(part: Money, whole: Money) -> String {
    part.checked_div(whole)
        .map_or("–".to_owned(), |ratio| format!("{:.1}%", (ratio * Decimal::ONE_HUNDRED).round_dp(1)))
}

/// The sign says what the colour does.
pub(super) fn change(amount: Money, ratio: Option<Decimal>) -> Markup {
    let signed = |value: Decimal| if cents(value) > Decimal::ZERO { format!("+{}", yuan(value)) } else { yuan(value) };
    html! {
        span .up[cents(amount) > Money::ZERO] .down[cents(amount) < Money::ZERO] {
            (signed(amount)) @if let Some(ratio) = ratio { " " small { (signed(ratio.saturating_mul(Decimal::ONE_HUNDRED))) "%" } }
        }
    }
}

/// A heading, with the class of its cells: `number`, or `wide` for one that takes a whole row on a phone.
pub(super) type Column<'a> = (&'a str, &'a str);

/// On a phone each row becomes a card, with the headings as labels. Each row has its id.
pub(super) fn table<const N: usize>(
    columns: [Column<'_>; N],
    rows: impl IntoIterator<Item = (String, [Markup; N])>,
    if_empty: &str,
) -> Markup {
    let mut rows = rows.into_iter().peekable();
    html! {
        @if rows.peek().is_none() { p.quiet { (if_empty) } } @else {
            table {
                thead { tr { @for (heading, class) in columns { th class=(class) scope="col" { (heading) } } } }
                tbody { @for (id, cells) in rows { tr id=[Some(id).filter(|id| !id.is_empty())] {
                    @for ((heading, class), cell) in columns.iter().zip(cells) { td class=(class) data-label=(heading) { (cell) } }
                } } }
            }
        }
    }
}

pub(super) fn text(value: impl ToString) -> Markup {
    html! { (value.to_string()) }
}

impl View<'_> {
    pub(super) fn instance(&self, name: &InstanceName) -> Markup {
        let venue = self.state.instances[name].spec.venue;
        html! { span.named { (name) " " span.venue.(venue) { (self.term(venue)) } } }
    }

    pub(super) fn instrument(&self, symbol: Symbol) -> Markup {
        html! {
            span.instrument {
                @if let Some(name) = self.service.directory.profile(symbol).name { b { (*name) } " " small { (symbol) } } @else { b { (symbol) } }
            }
        }
    }

    pub(super) fn side(&self, side: Side) -> Markup {
        html! { b .up[side == Side::Buy] .down[side == Side::Sell] { (self.term(side)) } }
    }

    pub(super) fn life_cycle(&self, events: &[Record]) -> Markup {
        let language = self.language;
        let told = |fact: &Fact| match fact {
            Fact::OrderUpdated { event, reason: Some(reason), .. } => {
                tr!(language, "{}: {}", "{}：{}", self.term(event), words::order_reason(language, reason))
            }
            Fact::OrderUpdated { event, .. } => self.term(event),
            Fact::Filled(fill) => tr!(
                language,
                "Filled {} at {}, fees {}",
                "成交 {} 股，价格 {}，费用 {}",
                grouped(fill.quantity),
                fill.price,
                yuan(fill.fees)
            ),
            _ => self.term("sent"),
        };
        html! { ol.life { @for record in events { li { time { (record.at.time()) } " " (told(&record.fact)) } } } }
    }
}
