//! Writes the page's numbers. One that could not be computed is a dash.

const NO_FIGURE: &str = "–";

/// Writes a number with commas between its thousands, a real minus sign, and never as minus zero.
pub(super) fn number(value: f64, decimals: usize) -> String {
    if !value.is_finite() {
        return NO_FIGURE.to_owned();
    }
    let mut text = format!("{:.decimals$}", value.abs());
    let mut group_end = text.find('.').unwrap_or(text.len());
    while group_end > 3 {
        group_end -= 3;
        text.insert(group_end, ',');
    }
    if value < 0.0 && !is_zero(&text) { format!("−{text}") } else { text }
}

fn is_zero(text: &str) -> bool {
    !text.contains(|character| matches!(character, '1'..='9'))
}

pub(super) fn percent(fraction: f64, decimals: usize) -> String {
    if fraction.is_finite() { format!("{}%", number(fraction * 100.0, decimals)) } else { NO_FIGURE.to_owned() }
}

/// Writes a gain with a plus sign, so that colour is not all that tells it from a loss.
pub(super) fn signed_percent(fraction: f64, decimals: usize) -> String {
    let text = percent(fraction, decimals);
    if fraction > 0.0 && !is_zero(&text) { format!("+{text}") } else { text }
}

/// Writes a round mark of an axis with no more decimals than it has.
pub(super) fn mark(value: f64) -> String {
    number(value, 3).trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub(super) fn percent_mark(fraction: f64) -> String {
    format!("{}%", mark(fraction * 100.0))
}

/// Writes a count with its noun, such as "1 day" or "1,200 days".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as f64, 0), if count == 1 { "" } else { "s" })
}
