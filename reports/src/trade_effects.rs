//! What each trade of a gap ladder did to the profit, and the exchange's rule that bore on it.

use std::collections::BTreeSet;

use qlive_contracts::{BadInput, Day, RefusalCode, Side, Symbol, bundle::Universe};
use qlive_market::{History, Row, instrument_day};
use qlive_policies::Board;
use qlive_replay::{AttributionContext, Ladder, Step, StepLine};

pub struct TradeEffect {
    pub line: StepLine,
    /// What the change in this trade added to the profit, with the shares that differ valued at the ladder's last
    /// close. So the effects of a purchase and of its later sale add up to what holding the stock made.
    /// In the steps of fees and slippage it is the fees or the price alone. It is `None` if the history lacks a price.
    pub effect: Option<f64>,
    /// In the step of exchange rules, the rule that the day's bar shows to have applied.
    pub rule: Option<RefusalCode>,
}

/// Returns the ladder's trades, the costliest first.
pub fn trade_effects(context: &AttributionContext<'_>, ladder: &Ladder) -> Result<Vec<TradeEffect>, BadInput> {
    let Some(last_day) = ladder.total().date else { return Ok(Vec::new()) };
    let traded: BTreeSet<Symbol> = ladder.lines.iter().map(|line| line.symbol).collect();
    let symbols = context.provider.known(&Vec::from_iter(traded))?;
    let load = || context.provider.load_bars(&Universe::Instruments(symbols.clone()), &[], 0);
    let history: Option<History> = (!symbols.is_empty()).then(load).transpose()?;
    let row = |day: Day| history.as_ref()?.at_close(day, &context.rules.as_of).ok();

    let mut effects = Vec::new();
    for line in &ladder.lines {
        let mut found = TradeEffect { line: line.clone(), effect: None, rule: None };
        if let Some(then) = row(line.date)
            && let Some(last) = row(last_day)
            && let Some(board) = context.rules.market.board(line.symbol)
            && let Ok(index) = then.symbols().binary_search(&line.symbol)
        {
            found.effect = last_value(then, last, index).map(|value| effect(line, value));
            if line.step == Step::ExchangeRules {
                found.rule = rule(line, then, index, board);
            }
        }
        effects.push(found);
    }
    effects.sort_by(|one, other| one.effect.unwrap_or_default().total_cmp(&other.effect.unwrap_or_default()));
    Ok(effects)
}

/// What a share of the day `then` was worth on the day `last`, with its dividends and bonus shares.
fn last_value(then: Row<'_>, last: Row<'_>, index: usize) -> Option<f64> {
    let factor = then.last_traded(index)?.value("factor", index);
    let value = f64::from(last.last_traded(index)?.value("close", index)) / f64::from(factor);
    value.is_finite().then_some(value)
}

fn effect(line: &StepLine, last_value: f64) -> f64 {
    let StepLine { before, after, .. } = line;
    let gain_of_buying = match line.step {
        // In these two steps a size differs only because the book does, which is not this trade's doing.
        Step::Fees => 0.0,
        Step::Slippage if before.shares.min(after.shares) > 0.0 => {
            after.shares * before.value / before.shares - after.value
        }
        _ => (after.shares - before.shares) * last_value - (after.value - before.value),
    };
    let gain = if line.side == Side::Buy { gain_of_buying } else { -gain_of_buying };
    if line.step == Step::Slippage { gain } else { gain - (after.fees - before.fees) }
}

fn rule(line: &StepLine, row: Row<'_>, index: usize, board: &Board) -> Option<RefusalCode> {
    let (details, bar) = instrument_day(row, index, board)?;
    let Some(bar) = bar else { return Some(RefusalCode::Suspended) };
    // The history does not show a stock's risk warning, so a day of one price counts as sealed at whatever limit.
    let is_sealed_all_day = bar.high == bar.low && (bar.close >= bar.reference) == (line.side == Side::Buy);
    if is_sealed_all_day || details.limits.is_some_and(|limits| [bar.open, bar.close].contains(&limits.edge(line.side)))
    {
        return Some(RefusalCode::PriceLimit);
    }
    let is_dropped_buy = line.side == Side::Buy && line.after.shares == 0.0;
    (is_dropped_buy && line.before.shares < board.lot.minimum.0 as f64).then_some(RefusalCode::BelowOneLot)
}

#[cfg(test)]
mod tests {
    use qlive_replay::Dealt;
    use qlive_testkit::day;

    use super::*;

    #[test]
    fn missed_trades_add_up_to_the_missed_profit_and_a_price_or_a_fee_counts_alone() {
        let missed = |side, value| StepLine {
            step: Step::People,
            date: day("2026-01-05"),
            symbol: "SH600000".parse().unwrap(),
            side,
            before: Dealt { shares: 100.0, value, fees: 5.0 },
            after: Dealt::default(),
            orders: Vec::new(),
            cause: String::new(),
        };
        assert_eq!(effect(&missed(Side::Buy, 1000.0), 15.0), -495.0);
        assert_eq!(effect(&missed(Side::Buy, 1000.0), 15.0) + effect(&missed(Side::Sell, 1200.0), 15.0), -190.0);

        let dearer = Dealt { shares: 200.0, value: 2010.0, fees: 7.0 };
        let of_step = |step| effect(&StepLine { step, after: dearer, ..missed(Side::Buy, 1000.0) }, 15.0);
        assert_eq!((of_step(Step::Slippage), of_step(Step::Fees)), (-10.0, -2.0));
    }
}
