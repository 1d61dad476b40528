//! The scores that a step of a week or a month trades.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Price, Score, StepScores, Symbol};
use qlive_market::Row;

/// Each name's latest score, in symbol order. As in Qlib, a name that lost its score during the days keeps its last one.
pub fn latest_scores<'a>(oldest_first: impl IntoIterator<Item = &'a Vec<Score>>) -> Vec<Score> {
    let mut latest: BTreeMap<Symbol, Score> = BTreeMap::new();
    for score in oldest_first.into_iter().flatten() {
        latest.insert(score.symbol, *score);
    }
    latest.into_values().collect()
}

/// The latest scores of `days`, with the prices of `today`, on whose evening the plan is made.
pub fn step_scores(days: &[Day], scored: &BTreeMap<Day, Vec<Score>>, today: Row<'_>) -> StepScores {
    let days: Vec<Day> = days.iter().copied().filter(|day| scored.contains_key(day)).collect();
    let mut scores = latest_scores(days.iter().map(|day| &scored[day]));
    for score in &mut scores {
        let Ok(index) = today.symbols().binary_search(&score.symbol) else { continue };
        let close = today.last_traded(index).and_then(|row| row.raw_price("close", index, Price(1)));
        score.close = close.unwrap_or(score.close);
        score.suspended = today.value("close", index).is_nan();
    }
    StepScores { days, scores }
}
