//! Targets: the weights that a strategy wants to hold on the next trading day.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Book, Day, InstancePolicies, Symbol};

/// Weights that were rounded, one by one, may sum to a little over 1.
const ROUNDING_OF_A_SUM: f64 = 1e-3;
/// The exchanges are never closed for so long.
const LONGEST_CLOSURE_DAYS: i32 = 15;
const MAX_NOTE_CHARS: usize = 500;

/// A whole portfolio. A holding that it does not list is sold, and what its weights leave is cash.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Targets {
    pub items: Vec<Target>,
    /// What shaped the portfolio as a whole, for `qlive why`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub symbol: Symbol,
    /// The share of the instance's equity, from 0 to 1.
    pub weight: f64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

impl Target {
    pub fn new(symbol: Symbol, weight: f64) -> Self {
        Self { symbol, weight, note: String::new() }
    }

    pub fn check(&self) -> Result<(), String> {
        let Self { symbol, weight, note } = self;
        if weight.is_nan() {
            Err(format!("the weight of {symbol} is not a number"))
        } else if *weight < 0.0 {
            Err(format!("the weight of {symbol} is {weight}, and a cash account cannot sell short"))
        } else if *weight > 1.0 + ROUNDING_OF_A_SUM {
            Err(format!("the weight of {symbol} is {weight}, which is over 1; write 5% as 0.05"))
        } else if note.chars().count() > MAX_NOTE_CHARS {
            Err(format!("the note of {symbol} has over {MAX_NOTE_CHARS} characters"))
        } else {
            Ok(())
        }
    }
}

impl Targets {
    /// This is well above the number of listed stocks and funds.
    pub const MAX_ITEMS: usize = 10_000;

    /// Checks the items, and puts them in one order so that equal portfolios compare equal. The largest comes first,
    /// because buys go out in this order.
    pub fn new(mut items: Vec<Target>) -> Result<Self, String> {
        if items.len() > Self::MAX_ITEMS {
            return Err(format!("there are {} weights, and the limit is {}", items.len(), Self::MAX_ITEMS));
        }
        let mut seen = BTreeSet::new();
        for item in &items {
            item.check()?;
            if !seen.insert(item.symbol) {
                return Err(format!("{} is listed twice", item.symbol));
            }
        }
        let total: f64 = items.iter().map(|item| item.weight).sum();
        if total > 1.0 + ROUNDING_OF_A_SUM {
            return Err(format!("the weights sum to {total:.4}, and a cash account can invest at most 1"));
        }
        items.sort_by(|one, other| other.weight.total_cmp(&one.weight).then(one.symbol.cmp(&other.symbol)));
        Ok(Self { items, note: String::new() })
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.items.iter().map(|item| item.symbol)
    }

    pub fn largest_weight(&self) -> f64 {
        self.items.iter().map(|item| item.weight).fold(0.0, f64::max)
    }
}

/// Targets by their date, as in a table of weights.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DatedTargets(pub BTreeMap<Day, Targets>);

impl DatedTargets {
    /// The targets that trade on `trade_day`. Those dated in a weekend or a holiday supersede the signal day's.
    pub fn trading_on(&self, signal_day: Day, trade_day: Day) -> Option<&Targets> {
        self.0.range(signal_day..trade_day.max(signal_day)).next_back().map(|(_, targets)| targets)
    }

    /// Leaves out the dates that can no longer trade, judging by the instance's latest signal day and by `today`. The last
    /// date is always kept, so that the engine can say why it is too old.
    pub fn without_past(mut self, last_signal_day: Option<Day>, today: Day) -> Self {
        let earliest = today.plus(-LONGEST_CLOSURE_DAYS).max(last_signal_day.unwrap_or(Day::MIN));
        let last = self.0.keys().next_back().copied().unwrap_or(earliest);
        Self(self.0.split_off(&earliest.min(last)))
    }

    pub fn symbols(&self) -> BTreeSet<Symbol> {
        self.0.values().flat_map(Targets::symbols).collect()
    }

    pub fn largest_weight(&self) -> f64 {
        self.0.values().map(Targets::largest_weight).fold(0.0, f64::max)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// What a worker needs to know of an instance in order to decide its targets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InstanceSnapshot {
    pub book: Book,
    pub policies: InstancePolicies,
    /// The latest signal day for which its present bundle gave targets.
    pub decided_on: Option<Day>,
    /// It has not yet traded with its present bundle and capital.
    pub is_building: bool,
    /// The targets that it has been given for this signal day and later ones.
    pub given: DatedTargets,
}

impl InstanceSnapshot {
    /// Whether targets that were decided from one still suit the other. Prices move by themselves, so they do not count.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let holdings =
            |book: &Book| book.positions.keys().map(|&symbol| (symbol, book.held(symbol))).collect::<Vec<_>>();
        self.book.cash == other.book.cash
            && holdings(&self.book) == holdings(&other.book)
            && self.policies == other.policies
            && self.given == other.given
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(weights: &[(&str, f64)]) -> Result<Targets, String> {
        Targets::new(weights.iter().map(|&(name, weight)| Target::new(name.parse().unwrap(), weight)).collect())
    }

    #[test]
    fn weights_that_a_cash_account_cannot_hold_are_refused_with_the_cause() {
        for (weights, cause) in [
            (&[("SH600000", f64::NAN)][..], "not a number"),
            (&[("SH600000", -0.1)], "cannot sell short"),
            (&[("SH600000", f64::INFINITY)], "over 1"),
            (&[("SH600000", 0.6), ("SZ000001", 0.6)], "sum to 1.2000"),
            (&[("SH600000", 0.1), ("SH600000", 0.1)], "listed twice"),
        ] {
            assert!(targets(weights).is_err_and(|error| error.contains(cause)), "{cause}");
        }
    }

    #[test]
    fn rounded_weights_pass_and_the_order_of_rows_means_nothing() {
        let rows = [("SH600000", 0.3334), ("SZ000001", 0.3334), ("SZ000002", 0.3334)];
        assert_eq!(targets(&rows).unwrap(), targets(&[rows[2], rows[0], rows[1]]).unwrap());
    }

    #[test]
    fn a_weekends_targets_supersede_fridays() {
        let day = |text: &str| text.parse::<Day>().unwrap();
        let rows = [("2025-01-03", 0.1), ("2025-01-04", 0.2), ("2025-01-06", 0.3)];
        let table = DatedTargets(rows.map(|(date, it)| (day(date), targets(&[("SH600000", it)]).unwrap())).into());
        assert_eq!(table.trading_on(day("2025-01-03"), day("2025-01-06")).unwrap().largest_weight(), 0.2);
        assert_eq!(table.trading_on(day("2025-01-07"), day("2025-01-08")), None);

        let left = |planned: Option<&str>, today| table.clone().without_past(planned.map(day), day(today)).0.len();
        assert_eq!(
            [left(None, "2025-01-06"), left(Some("2025-01-04"), "2025-01-06"), left(None, "2026-01-01")],
            [3, 2, 1]
        );
    }
}
