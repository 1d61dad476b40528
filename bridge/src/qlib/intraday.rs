//! Reads what makes a Qlib run an intraday one: its length of bar, and the times at which its periods begin and end.

use qlive_contracts::{BadInput, BarLength, Stamp, bundle::Rule};

use crate::node::Node;

/// `None` for daily bars.
pub(super) fn bar_length(setting: &Node<'_>) -> Result<Option<BarLength>, BadInput> {
    match setting.optional(Node::text)?.unwrap_or("day") {
        "day" | "1day" | "1d" => Ok(None),
        _ => setting.parsed().map(Some),
    }
}

/// Qlib can deal in longer steps than its data's bars, but then at one bar's price and from scores that are a step old.
pub(super) fn require_length(setting: &Node<'_>, length: Option<BarLength>) -> Result<(), BadInput> {
    if bar_length(setting).is_ok_and(|given| given == length) {
        return Ok(());
    }
    let bars = length.map_or("day".to_owned(), |length| length.to_string());
    let given = if setting.is_given() { setting.value.to_string() } else { "the default, \"day\",".to_owned() };
    setting.fail(format!("{given} is not supported; the handler's freq is {bars:?}, and this must be the same"))
}

pub(super) fn require_rule(strategy: &Node<'_>, rule: Rule) -> Result<(), BadInput> {
    match rule {
        Rule::EnhancedTopk(_) => {
            strategy.fail("EnhancedTopkDropoutStrategy's stops are made for days, not for minute bars")
        }
        _ => Ok(()),
    }
}

/// The last row of a period that ends at `stamp`. To Qlib a bare date is its midnight, which comes before its minute bars.
pub(super) fn last_row(stamp: Stamp, length: Option<BarLength>) -> Stamp {
    if length.is_some() && stamp.time.is_none() { Stamp::end_of(stamp.day.plus(-1)) } else { stamp }
}

/// The same for a segment, which pandas cuts. To pandas a bare date in quotes is the whole of that day.
pub(super) fn last_row_of_segment(stamp: Stamp, length: Option<BarLength>) -> Stamp {
    if length.is_some() && stamp.time.is_none() { Stamp::end_of(stamp.day) } else { stamp }
}
