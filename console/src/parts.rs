//! What several pages are made of.

use maud::{Markup, html};
use qlive_contracts::{Fact, InstanceName, Money, PlanId, Record, Side, Symbol, cents};
use qlive_reports::{i18n, tr};
use rust_decimal::Decimal;

use crate::{forms::encoded, view::View};

/// Writes a number with separators of thousands.
pub(crate) fn grouped(number: impl ToString) -> String {
    let text = number.to_string();
    let start = usize::from(text.starts_with('-'));
    let end = text.find('.').unwrap_or(text.len());
    let comma = |at: usize| (at > start && at < end && (end - at).is_multiple_of(3)).then_some(',');
    text.char_indices().flat_map(|(at, digit)| comma(at).into_iter().chain([digit])).collect()
}

pub(crate) fn yuan(amount: Money) -> String {
    grouped(cents(amount))
}

pub(crate) fn share(part: Money, whole: Money) -> String {
    part.checked_div(whole)
        .map_or("–".to_owned(), |ratio| format!("{:.1}%", (ratio * Decimal::ONE_HUNDRED).round_dp(1)))
}

/// Shows a gain or a loss. Its sign says the same as its colour, for those who cannot tell the colours apart.
pub(crate) fn change(amount: Money, ratio: Option<Decimal>) -> Markup {
    let signed = |value: Decimal| if cents(value) > Decimal::ZERO { format!("+{}", yuan(value)) } else { yuan(value) };
    html! {
        span .up[cents(amount) > Money::ZERO] .down[cents(amount) < Money::ZERO] {
            (signed(amount)) @if let Some(ratio) = ratio { " " small { (signed(ratio.saturating_mul(Decimal::ONE_HUNDRED))) "%" } }
        }
    }
}

/// A heading, with the class of its cells: `number`, or `wide` for one that takes a whole row on a phone.
pub(crate) type Column<'a> = (&'a str, &'a str);

/// On a phone each row becomes a card, with the headings as labels. Each row has its id.
pub(crate) fn table<const N: usize>(
    columns: [Column<'_>; N],
    rows: impl IntoIterator<Item = (String, [Markup; N])>,
    if_empty: &str,
) -> Markup {
    let mut rows = rows.into_iter().peekable();
    html! {
        @if rows.peek().is_none() { p.quiet { (if_empty) } } @else {
            table {
                thead { tr { @for (heading, class) in columns { th class=(class) scope="col" { (heading) } } } }
                tbody { @for (id, cells) in rows { tr id=[(!id.is_empty()).then_some(id)] {
                    @for ((heading, class), cell) in columns.iter().zip(cells) { td class=(class) data-label=(heading) { (cell) } }
                } } }
            }
        }
    }
}

pub(crate) fn text(value: impl ToString) -> Markup {
    html! { (value.to_string()) }
}

/// Shows named figures side by side.
pub(crate) fn figures<'a>(all: impl IntoIterator<Item = (&'a str, Markup)>) -> Markup {
    html! { dl.figures { @for (name, value) in all { div { dt { (name) } dd { (value) } } } } }
}

/// Shows how much of something is used or done, as a fraction.
pub(crate) fn meter(fraction: Decimal, label: &str) -> Markup {
    html! { progress max="1" value=(fraction.clamp(Decimal::ZERO, Decimal::ONE).round_dp(3)) aria-label=(label) {} }
}

pub(crate) fn instance_path(name: &InstanceName) -> String {
    format!("/instances/{}", encoded(&name.to_string()))
}

pub(crate) fn plan_path(id: &PlanId) -> String {
    format!("/plans/{}", encoded(id.as_str()))
}

/// A form starts with this, so that Enter in a field presses none of its buttons.
pub(crate) fn no_default_button() -> Markup {
    html! { button disabled hidden {} }
}

impl View<'_> {
    pub(crate) fn reason_field(&self, is_required: bool) -> Markup {
        html! { label.grow { (self.t("Why", "原因")) input name="reason" maxlength="1000" required[is_required]; } }
    }

    pub(crate) fn trade(&self, side: Side, symbol: Symbol) -> Markup {
        html! { (self.side(side)) " " (self.instrument(symbol)) }
    }

    pub(crate) fn duration(&self, seconds: i64) -> String {
        match seconds {
            ..120 => tr!(self.language, "{seconds} s", "{seconds} 秒"),
            120..7200 => tr!(self.language, "{} min", "{} 分钟", seconds / 60),
            _ => tr!(self.language, "{} h", "{} 小时", seconds / 3600),
        }
    }

    pub(crate) fn order_reason(&self, reason: &str) -> String {
        self.sentence(i18n::order_reason(self.language, reason))
    }

    /// Stands for what is still being worked out. The page fills it in by itself.
    pub(crate) fn pending(&self) -> Markup {
        html! { p.quiet.pending { (self.t("This is being worked out…", "正在计算…")) } }
    }

    pub(crate) fn failure(&self, cause: impl ToString) -> Markup {
        html! { p.note.bad { (self.sentence(cause)) } }
    }

    pub(crate) fn instance(&self, name: &InstanceName) -> Markup {
        let venue = self.state.instances[name].spec.venue;
        html! { span.named { a href=(instance_path(name)) { (name) } " " span.venue.(venue) { (self.term(venue)) } } }
    }

    pub(crate) fn instrument(&self, symbol: Symbol) -> Markup {
        html! {
            a.instrument href={ "/stocks/" (symbol) } {
                @if let Some(name) = self.service.security_master.profile(symbol).name { b { (*name) } " " small { (symbol) } } @else { b { (symbol) } }
            }
        }
    }

    pub(crate) fn side(&self, side: Side) -> Markup {
        html! { b .up[side == Side::Buy] .down[side == Side::Sell] { (self.term(side)) } }
    }

    pub(crate) fn life_cycle(&self, events: &[Record]) -> Markup {
        let language = self.language;
        let told = |fact: &Fact| match fact {
            Fact::OrderUpdated { event, reason: Some(reason), .. } => {
                tr!(language, "{}: {}", "{}：{}", self.term(event), self.order_reason(reason))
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
