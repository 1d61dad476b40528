//! One instrument over time: its closes, and the scores and ranks that instances gave it.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, Day, Fact, InstanceName, Rank, Symbol, bundle::Universe};
use qlive_strategies::portfolio::Ranking;

use crate::{context::AppContext, error::ReadError, journal::LedgerReader};

/// Returns the closes as the exchange quoted them, so that they compare with our fills. They are not adjusted.
pub fn closes(context: &AppContext, symbol: Symbol) -> Result<Vec<(Day, f64)>, BadInput> {
    let provider = context.history()?;
    let known = provider.known(&[symbol])?;
    let Some(board) = context.rules.market.board(symbol).filter(|_| !known.is_empty()) else {
        return Ok(Vec::new());
    };
    let history = provider.load(&Universe::Instruments(known), &["close", "factor"], 0)?;
    let close = |&day: &Day| {
        let row = history.at_close(day, &context.rules.as_of).ok()?;
        Some((day, row.raw_price("close", 0, board.tick)?.as_f64()))
    };
    Ok(history.days().iter().filter_map(close).collect())
}

/// Each instance's rank of an instrument, by signal day.
pub type Ranks = BTreeMap<InstanceName, BTreeMap<Day, Rank>>;

/// Returns the ranks that the journal has, which are those that plans were made from.
pub fn ranks(context: &AppContext, symbol: Symbol) -> Result<Ranks, ReadError> {
    let mut ranks = Ranks::new();
    LedgerReader::open_with_scores(
        &context.home,
        |_| true,
        |record, _| {
            let Fact::ScoresUsed { instance, day, scores, .. } = &record.fact else { return };
            let scores = scores.ranked();
            // A strategy with no model gives every name the same score, which ranks nothing.
            if scores.iter().all(|score| score.value == scores[0].value) {
                return;
            }
            if let Some((rank, score)) = Ranking::new(scores, [].into_iter(), |_| 0).pick(symbol).standing {
                let rank = Rank { rank: rank as u32, of: scores.len() as u32, score };
                ranks.entry(instance.clone()).or_default().insert(*day, rank);
            }
        },
    )?;
    Ok(ranks)
}
