//! Gaps, jumps and bars that contradict themselves. They are reported, never mended.

use qlive_contracts::{Day, Price, Symbol};
use qlive_policies::{Listing, MarketPolicy, built_in_calendar};

use super::{
    series::Series,
    sheet::{Columns, FACTOR},
    warnings::Warnings,
};
use crate::fund_terms::usual_terms;

pub(super) const FINDINGS_HEADER: &str = "kind,instrument,first_day,last_day,detail\n";
/// The most calendar days from one trading day to the next. The longest holiday since 2003 took 11 days.
const LONGEST_CLOSURE: i32 = 13;
/// How far the adjusted return may lie from `change`. Reference prices are rounded, so a cent comes on top.
const CHANGE_TOLERANCE: f64 = 0.005;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    Jump,
    Gap,
    OddBar,
}

impl FindingKind {
    pub const ALL: [Self; 3] = [Self::Jump, Self::Gap, Self::OddBar];

    pub fn word(self) -> &'static str {
        ["jump", "gap", "odd bar"][self as usize]
    }
}

/// Something in the imported bars that a person should look at.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    pub symbol: Symbol,
    pub first: Day,
    pub last: Day,
    /// Ranks findings of one kind.
    pub size: f64,
    pub detail: String,
}

impl Finding {
    pub(super) fn line(&self) -> String {
        let Self { kind, symbol, first, last, detail, .. } = self;
        format!("{},{symbol},{first},{last},\"{detail}\"\n", kind.word())
    }
}

/// The text of `findings.csv` with more findings, each after the others of its instrument.
pub(super) fn listing_with(listing: &str, more: &[Finding]) -> String {
    let earlier = listing.lines().skip(1).map(|line| format!("{line}\n"));
    let mut lines: Vec<String> = earlier.chain(more.iter().map(Finding::line)).collect();
    lines.sort_by(|one, other| one.split(',').nth(1).cmp(&other.split(',').nth(1)));
    FINDINGS_HEADER.to_owned() + &lines.concat()
}

/// Where a series lies in the folder.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    /// The positions of its days in the calendar.
    pub(super) rows: &'a [usize],
    pub(super) calendar: &'a [Day],
    /// How many bars the instrument had before them, if it was listed within the calendar.
    pub(super) bars_before: Option<usize>,
}

pub(super) fn find(
    series: &Series,
    fields: &Columns,
    Placed { rows, calendar, bars_before }: Placed<'_>,
    market: &MarketPolicy,
    has_unadjusted_change: bool,
) -> Vec<Finding> {
    let symbol = series.symbol;
    let mut found = Vec::new();
    let mut add = |kind, first, last, size, detail| found.push(Finding { kind, symbol, first, last, size, detail });
    let [open, high, low, close] = ["open", "high", "low", "close"].map(|name| series.columns.get(name));
    let [adjusted, change, factor] = ["close", "change", FACTOR].map(|name| fields.get(name));
    let board = market.board(symbol);
    for (row, &day) in series.days.iter().enumerate() {
        let open = open.at(row);
        let high = high.at(row);
        let low = low.at(row);
        let close = close.at(row);
        let excess = open.max(close).max(low) / open.min(close).min(high).max(0.0);
        if open.max(close).max(low) > high * 1.000_001 || open.min(close) < low * 0.999_999 {
            add(FindingKind::OddBar, day, day, excess, format!("open {open}, high {high}, low {low}, close {close}"));
        }
        let Some(before) = row.checked_sub(1) else { continue };
        let missed = rows[row] - rows[before] - 1;
        let previous = series.days[before];
        if missed > 0 {
            let detail = format!("no bar on {missed} trading day{}", if missed == 1 { "" } else { "s" });
            add(FindingKind::Gap, calendar[rows[before] + 1], calendar[rows[row] - 1], missed as f64, detail);
        } else if day > previous.plus(LONGEST_CLOSURE) {
            let days = day.days_since_1970() - previous.days_since_1970() - 1;
            add(FindingKind::Gap, previous.plus(1), day.plus(-1), days.into(), format!("no bar for {days} days"));
        }

        let moved = adjusted.at(row) / adjusted.at(before);
        let change = change.at(row);
        let cent = 0.011 * factor.at(row).max(1.0) / adjusted.at(row).min(adjusted.at(before));
        let is_change = |ratio: f64| change.is_nan() || (ratio / (1.0 + change) - 1.0).abs() <= CHANGE_TOLERANCE + cent;
        let unadjusted = moved * factor.at(before) / factor.at(row);
        let is_explained = is_change(moved) || (has_unadjusted_change && is_change(unadjusted));
        let explanation = if !is_explained {
            let from = factor.at(before) as f32;
            let to = factor.at(row) as f32;
            Some(format!("but its change is {:+.1}%; the factor goes from {from} to {to}", change * 100.0))
        } else if (moved - 1.0).abs() > 0.1 {
            let days_listed = bars_before.map(|bars| (bars + row) as u32);
            let listing = Listing { risk_warning: false, days_listed, limit_rate: usual_terms(symbol).limit_rate };
            let limit = Price::from_yuan(100.0).and_then(|base| board?.price_limits(day, base, listing));
            let limit = limit.map(|limits| limits.up.as_f64() / 100.0 - 1.0);
            limit
                .filter(|limit| (moved - 1.0).abs() > limit + cent)
                .map(|limit| format!("beyond the limit of {:.0}%", limit * 100.0))
        } else {
            None
        };
        if let Some(explanation) = explanation {
            let detail = format!("the adjusted close moves {:+.1}%, {explanation}", (moved - 1.0) * 100.0);
            add(FindingKind::Jump, day, day, moved.ln().abs(), detail);
        }
    }
    found
}

/// A day that every instrument lacks is no gap in the folder: it is not there at all.
pub(super) fn check_calendar(days: &[Day], warnings: &mut Warnings) {
    let (Some(&first), Some(&last)) = (days.first(), days.last()) else { return };
    for day in built_in_calendar().between(first, last).iter().filter(|day| days.binary_search(day).is_err()) {
        warnings.add(day, "the exchanges traded, but no source has a row, so expressions will skip the day");
    }
    for day in days.iter().filter(|day| day.is_weekend()) {
        warnings.add(day, "there are bars on a weekend, which exchange rules refuse; check the dates");
    }
    let wide_steps = days.windows(2).filter(|pair| pair[1] > pair[0].plus(4)).count();
    if wide_steps > 2 && wide_steps * 2 > days.len() {
        warnings.add("the dates", "most are a week or more apart, though strategies take the bars for daily ones");
    }
}
